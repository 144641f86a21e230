"""The flags of upstream's three scripts, and what each means here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from data_utils.errors import InputError
from data_utils.settings import Settings
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from mt_dnn.config import PredictConfig, PreproConfig, TrainConfig

Rewrite = Callable[[str], list[str] | None]  # from a flag's value to our words, or to None if it has no effect


@dataclass(frozen=True)
class Script:
    settings: type[Settings]
    shared: tuple[str, ...]  # spelled and meant as here
    rewrites: Mapping[str, Rewrite]
    extras: tuple[str, ...] = ()  # no settings of ours, but the command acts on them
    unused: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()  # take no value, and have no effect unless they are rewritten
    older: Mapping[str, Rewrite] = field(default_factory=dict)  # gone from upstream, so never meant by a prefix


def lacking(asked: str, what: str, remedy: str = "Remove the flag.") -> InputError:
    return InputError(f"{asked} asks for {what}, and that is not supported. {remedy} See docs/from-mt-dnn.md.")


def is_on(flag: str, value: str) -> bool:
    """Upstream turns a feature on with a number above 0."""
    try:
        return float(value) > 0
    except ValueError:
        raise InputError(f"--{flag} cannot be {value!r}. It should be a number.") from None


def _only_off(flag: str, what: str) -> Rewrite:
    def rewrite(value: str) -> None:
        if is_on(flag, value):
            raise lacking(f"--{flag} {value}", what)

    return rewrite


def _never(flag: str, what: str, remedy: str) -> Rewrite:
    def rewrite(_: str) -> None:
        raise lacking(f"--{flag}", what, remedy)

    return rewrite


def _all_but(flag: str, refused: str, what: str, remedy: str) -> Rewrite:
    def rewrite(value: str) -> list[str]:
        if value == refused:
            raise lacking(f"--{flag} {value}", what, remedy)
        return [f"--{flag}", value]

    return rewrite


def _no_effect(_: str) -> None:
    return None


def _anyway(_: str) -> list[str]:
    """For what happens here without being asked."""
    return []


def _cuda(value: str) -> list[str]:
    return ["--device", "cpu" if value.lower() in ("", "0", "false", "no") else "cuda"]


def _scheduler_type(value: str) -> list[str] | None:
    if value in ("ms", "rop", "exp"):
        return None
    return ["--scheduler_type", {"0": "linear", "1": "cosine", "2": "constant", "3": "linear"}.get(value, value)]


def _encoder_type(value: str) -> None:
    if value == "4":
        raise lacking("--encoder_type 4", "the SAN encoder", "Use a BERT-like encoder.")
    if value.isdecimal() and int(value) >= 8:
        raise lacking(f"--encoder_type {value}", "a T5 model or generation", "Use a BERT-like encoder.")


def _lacked(what: str, remedy: str, *flags: str) -> dict[str, Rewrite]:
    return {flag: _never(flag, what, remedy) for flag in flags}


EMA = ("ema_opt", "ema_gamma")
_AVERAGE = "The nearest is --weight_average."
_ALICE_FORK: dict[str, Rewrite] = {
    "virtual_teacher": lambda _: ["--adv_method", "alice"],
    "vat_alpha": lambda value: ["--adv_alpha", value],
    "vat_eps": lambda value: ["--adv_rule", "authors", "--adv_step_size", value],
    "vat_nosiy": lambda value: ["--adv_rule", "authors", "--adv_noise_var", value],
    **_lacked("a second weight of the consistency term", "Use --adv_alpha.", "vat_lambda"),
    **_lacked(
        "the authors' choice of layers", "Use --adv_method ml_alice and --adv_max_layer.", "vat_opt", "vat_max_layer"
    ),
    **_lacked("the Lookahead optimiser", _AVERAGE, "lookahead"),
    **_lacked("a mean teacher", _AVERAGE, "mean_teacher"),
    **_lacked("a perturbed copy of the model", "Use --adv_method alice.", "use_noisycopy", "use_advcopy"),
    **dict.fromkeys(("vat_stable_eps", "lookahead_k", "lookahead_alpha", "noisycopy_eps", "advcopy_eps"), _no_effect),
    **dict.fromkeys((f"mean_teacher_{x}" for x in ("avg", "lambda", "rampup", "alpha1", "alpha2")), _no_effect),
    "mt_kd_tau": _no_effect,
}

PREPRO = Script(
    PreproConfig,
    shared=("root_dir", "task_def"),
    rewrites={"model": lambda value: ["--model", DEFAULT_MODEL if value == "roberta" else value]},
    unused=("workers", "transformer_cache"),
    switches=("do_padding", "do_lower"),
    older={"do_lower_case": _no_effect, "roberta_path": _no_effect},
)

TRAIN = Script(
    TrainConfig,
    shared=(
        *("task_def", "data_dir", "train_datasets", "test_datasets", "init_checkpoint", "output_dir", "log_file"),
        *("epochs", "batch_size", "batch_size_eval", "grad_accumulation_step", "seed", "max_seq_len", "resume"),
        *("learning_rate", "warmup", "global_grad_clipping", "weight_decay", "adam_eps", "fp16"),
        *("dropout_p", "bert_dropout_p", "update_bert_opt", "mkd_opt", "masked_lm_prob"),
        *("mix_opt", "ratio", "bin_on", "bin_size"),
        *("adv_train", "adv_alpha", "adv_k", "adv_step_size", "adv_noise_var", "adv_epsilon"),
        *("log_per_updates", "save_per_updates", "save_per_updates_on", "glue_format_on", "tensorboard_logdir"),
    ),
    rewrites={
        "cuda": _cuda,
        "scheduler_type": _scheduler_type,
        "encoder_type": _encoder_type,
        "optimizer": _all_but("optimizer", "radam", "RAdam", "Use adam or adamax."),
        "adv_p_norm": _all_but("adv_p_norm", "l1", "the L1 norm", "Use inf or l2."),
        "adv_norm_level": _only_off("adv_norm_level", "a norm over the whole sentence"),
        "dropout_w": _only_off("dropout_w", "word dropout"),
        "encode_mode": _never("encode_mode", "a dump of encodings", "`Predictor.embed` gives sentence vectors."),
        "tensorboard": _anyway,
        "debug": _anyway,
        "local_rank": _anyway,  # the launcher also sets LOCAL_RANK
    },
    extras=("tokenizer", "model_ckpt", "answer_opt", "num_hidden_layers", *EMA),
    unused=(
        *("adv_opt", "grad_clipping", "momentum", "warmup_schedule", "pooler_actf", "mtl_opt", "init_ratio", "name"),
        *("bert_model_type", "short_seq_prob", "max_predictions_per_seq", "max_answer_len", "bin_grow_ratio"),
        *("world_size", "backend", "master_addr", "master_port", "fp16_opt_level"),
        *("transformer_cache", "dataloader_num_workers"),
        *("mem_cum_type", "answer_num_turn", "answer_mem_drop_p", "answer_att_hidden_size", "answer_att_type"),
        *("answer_rnn_type", "answer_sum_att_type", "answer_merge_opt", "answer_mem_type", "answer_dropout_p"),
    ),
    switches=(
        *("tensorboard", "debug", "encode_mode", "multi_gpu_on", "do_padding", "do_lower_case", "vb_dropout"),
        *("data_sort_on", "answer_weight_norm_on", "dump_state_on"),
    ),
    older={
        **dict.fromkeys(("have_lr_scheduler", "multi_step_lr", "lr_gamma", "label_size", *EMA), _no_effect),
        **_ALICE_FORK,
    },
)

PREDICT = Script(
    PredictConfig,
    shared=("task_def", "task", "score", "checkpoint", "with_label", "metric", "batch_size_eval", "max_seq_len"),
    rewrites={"prep_input": lambda value: ["--input", value], "cuda": _cuda},
    extras=("task_id", "tokenizer"),
)
