"""Putting together what a run trains: its model, and each task's method."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from data_utils.errors import InputError
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import model_source, trained_folder
from mt_dnn.adversarial.methods import Method, described, resolve, unused_settings
from mt_dnn.config import AdversaryConfig, TrainConfig
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.encoder import load_encoder, pretrained_classifier
from mt_dnn.modeling.heads import HEADS
from mt_dnn.modeling.metadata import HeadMetadata, ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.run.folder import CONFIG
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.loading import TrainData
from mt_dnn.training.head_init import fit_head, pass_through

log = logging.getLogger(__name__)

# A random head learns little in a run that falls short of both.
FEWEST_UPDATES, LEAST_RATE_IN_ALL = 200, 0.01


def task_methods(
    tasks: Mapping[str, TaskDef], config: AdversaryConfig, *, has_attention_site: bool = True
) -> dict[str, Method | None]:
    """Each task's method: the run's settings, with the task's own on top."""
    methods: dict[str, Method | None] = {}
    unused = []
    for name, task in tasks.items():
        method = resolve(config.for_task(task), has_attention_site=has_attention_site)
        unused.append(unused_settings(config, method))
        if own := sorted(unused_settings(task, method)) if method else None:
            log.warning("%s: no effect with its method: %s.", name, ", ".join(own))
        if method and method.label == "targeted":
            kind = TASK_TYPES[task.task_type]
            if not HEADS[task.task_type].has_prior:
                log.info(
                    "%s: a %s task has no wrong label to aim at, so pkg_adv falls back to alice.", name, task.task_type
                )
                method = replace(method, name="alice", label="climb")
            elif len(task.label_names) == 2 and kind.named_labels and not kind.several_labels:
                log.info("%s: with two classes there is one wrong label, so the prior of pkg_adv does nothing.", name)
        methods[name] = method
        log.info("%s: %s", name, described(method))
    if (everywhere := sorted(set.intersection(*unused))) and any(methods.values()):
        log.warning("No effect with this method: %s.", ", ".join(f"--{name}" for name in everywhere))
    return methods


def check_adversary(tasks: Mapping[str, TaskDef], config: TrainConfig) -> None:
    """Refuse settings that suggest an adversary where none would be trained. `--adv_method none` means no adversary."""
    if config.adv_method == "none" or (config.resume and (config.output_dir / CONFIG).is_file()):
        return
    remedy = "Pass --adv_method, such as alice, or --adv_method none to train without one."
    for name, task in tasks.items():
        own = sorted(unused_settings(task, None))
        if own and task.enable_adv and not task.adv_method and config.method_name == "none":
            raise InputError(f"the task {name!r} sets `{own[0]}`, but no adversarial method is named. {remedy}")
    if any(resolve(config.for_task(task)) for task in tasks.values()):
        return
    if config.method_name != "none":
        raise InputError(
            f"no task would train with {config.method_name}, as each has `enable_adv: false` or `adv_method: none`. "
            "Remove that from a task, or pass --adv_method none."
        )
    if given := sorted(unused_settings(config, None)):
        raise InputError(f"--{given[0]} is set, but no adversarial method is named. {remedy}")


def warn_of_unused_flags(
    data: TrainData, methods: Mapping[str, Method | None], config: TrainConfig, *, selects: bool
) -> None:
    """`selects` is whether the best model is chosen on dev."""
    tasks, several = data.tasks.values(), len(data.tasks) > 1
    stackable = any(m and m.label and m.consistency == "climb" and not m.shared_dropout for m in methods.values())
    needs = {
        "sampling_temperature": (config.task_sampling == "temperature", "--task_sampling temperature"),
        **dict.fromkeys(("task_sampling", "mix_opt", "ratio"), (several, "a second task")),
        "bin_on": (not all(task.shared_context for task in tasks), "a task that is read row by row"),
        "layer_decay": (not config.update_bert_opt, "an encoder that learns"),
        "bin_size": (config.bin_on, "--bin_on"),
        "masked_lm_prob": (any(HEADS[task.task_type].masks_tokens for task in tasks), "a MaskLM task"),
        "dropout_p": (any(task.dropout_p is None for task in tasks), "a task that does not set its own"),
        "adam_eps": (config.optimizer != "sgd", "Adam or Adamax"),
        "patience": (
            selects and any(split.role == "dev" for split in data.held_out),
            "a dev split to choose by",
        ),
        "substitutions": (any(m and m.text_share for m in methods.values()), "--adv_method text or --adv_text_share"),
        "adv_stack": (stackable, "two perturbed passes with fresh dropout"),
    }
    for flag, (met, need) in needs.items():
        if not met and getattr(config, flag) != TrainConfig.model_fields[flag].default:
            log.warning("--%s has no effect without %s.", flag, need)
    weights = {task.loss_weight for task in tasks}
    if len(weights) == 1 and weights - {0, 1} and config.optimizer != "sgd":
        log.warning("`loss_weight` has no effect while all tasks have the same, as Adam ignores a gradient's scale.")


def distilled_tasks(data: TrainData, config: TrainConfig) -> list[str]:
    if not config.mkd_opt:
        return []
    for rows in data.train.values():
        if 0 < rows.soft_labels < len(rows):
            raise InputError(
                f"{rows.split.task}: only {rows.soft_labels:,} of {len(rows):,} rows "
                "have a `softlabel` with a number for each output. Write them all with predict.py --soft_labels."
            )
    names = [name for name, rows in data.train.items() if rows.soft_labels and not rows.split.kind.per_token]
    if not names:
        raise InputError(
            "--mkd_opt needs training rows with a `softlabel`. Write them with predict.py --soft_labels, "
            "and pass --data_dir."
        )
    log.info("Distilling from soft labels: %s", ", ".join(names))
    return names


def new_model(data: TrainData, config: TrainConfig, runtime: Runtime) -> MultiTaskModel:
    """The model at the start of a run."""
    model = unfitted_model(data, config)
    if config.head_init == "fitted":
        for name in model.heads:
            fit_head(model, name, data.train[name], runtime)
    return model


def unfitted_model(data: TrainData, config: TrainConfig) -> MultiTaskModel:
    """From a trained model, it takes the heads that suit its tasks."""
    heads = {
        name: HeadMetadata(
            definition=task if task.dropout_p is not None else task.model_copy(update={"dropout_p": config.dropout_p}),
            label_counts=data.train[name].label_counts,
            rows=len(data.train[name].split),
            bounded_features=task.shared_context and task.events == 2,
            target_mean=data.train[name].target_mean,
            target_scale=data.train[name].target_scale,
        )
        for name, task in data.tasks.items()
    }
    for own in heads.values():
        own.offsets = own.balance_offsets()
    source, named = model_source(data.source), config.init_checkpoint or data.source
    trained = load_model(folder, config.bert_dropout_p) if (folder := trained_folder(source)) else None
    encoder = trained.encoder if trained else load_encoder(source, config.bert_dropout_p)
    model = MultiTaskModel(encoder, data.tokenizer, ModelMetadata(max_seq_len=data.max_seq_len, tasks=heads))
    stock = None if trained else pretrained_classifier(source)
    new = list(model.heads)
    for name, head in model.heads.items():
        if trained is None:
            head.start_from(source)
            if stock and (cause := head.take(stock)):
                log.info("%s: a new head. The one in %s is dropped, as %s.", name, named, cause)
            elif stock:
                new.remove(name)
                log.info("%s: continuing with the head in %s.", name, named)
        elif (old := trained.heads.get(name)) is None:
            log.info("%s: a new head.", name)
        elif not head.can_continue_from(old):
            log.warning(
                "%s: a new head, as the one in %s has other labels, events, task type, pooling or shared_context.",
                name,
                named,
            )
        else:
            new.remove(name)
            head.continue_from(old)
            log.info("%s: continuing with the head in %s.", name, named)
    if config.head_init == "fitted":
        for name in new:
            pass_through(model.heads[name])
    elif new and config.epochs and config.learning_rate is not None:
        _warn_of_few_updates(config.epochs * len(data.sampler(config)), config.learning_rate)
    return model


def _warn_of_few_updates(updates: int, rate: float) -> None:
    if updates < FEWEST_UPDATES and updates * rate < LEAST_RATE_IN_ALL:
        log.warning(
            "This run has only %d updates at a learning rate of %g, often too few for a new head to learn. Raise "
            "--epochs or --learning_rate, or use `mt-dnn fit`, which is made for small files.",
            updates,
            rate,
        )
