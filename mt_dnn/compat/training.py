"""What upstream's flags and .pt files mean for a training run."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from data_utils.errors import InputError
from data_utils.tasks.definition import TaskDef
from mt_dnn.compat.flags import Flags
from mt_dnn.compat.paths import locate
from mt_dnn.compat.scratch import scratch_folder
from mt_dnn.compat.scripts import is_on, lacking
from mt_dnn.config import USUAL_AVERAGE, TrainConfig
from mt_dnn.run.folder import CONFIG, RunFolder

log = logging.getLogger(__name__)

LARGEST_UPSTREAM_SIZE = 1e-3


def resolve_flags(config: TrainConfig, tasks: Mapping[str, TaskDef], flags: Flags) -> TrainConfig:
    """The settings, with what upstream's flags imply."""
    _check_answer_heads(tasks, flags.extras.get("answer_opt"))
    config = _with_upstream_rule(config, flags)
    if is_on("ema_opt", flags.extras.get("ema_opt", "0")):
        del flags.extras["ema_opt"]
        config = config.model_copy(update={"weight_average": _ema_decay(flags.extras.pop("ema_gamma", None), config)})
    if config.resume and "model_ckpt" in flags.extras:
        return config.model_copy(
            update={"init_checkpoint": _resumed_from(Path(flags.extras.pop("model_ckpt")), config)}
        )
    return config


def _ema_decay(gamma: str | None, config: TrainConfig) -> float:
    if gamma is not None and not (is_on("ema_gamma", gamma) and float(gamma) < 1):
        raise InputError(f"--ema_gamma cannot be {gamma}. It should be above 0 and below 1.")
    return float(gamma or config.weight_average or USUAL_AVERAGE)


def _is_lost(start: str) -> bool:
    """Whether a .pt file has gone, which need not stop a run that is being resumed."""
    return not (Path(start).exists() or (Path(start).parent / CONFIG).is_file())


def _check_answer_heads(tasks: Mapping[str, TaskDef], answer_opt: str | None) -> None:
    asked = answer_opt is not None and is_on("answer_opt", answer_opt)
    if names := ", ".join(name for name, task in tasks.items() if task.enable_san):
        if asked:
            where = f"--answer_opt {answer_opt}, with `enable_san` in {names},"
            raise lacking(where, "the SAN answer head", "Pass --answer_opt 0 for the plain head.")
        log.warning("%s: `enable_san` has no effect, and the plain head is used.", names)


def _with_upstream_rule(config: TrainConfig, flags: Flags) -> TrainConfig:
    """Upstream's sizes would perturb nothing under our rule, where they are shares of the activations' RMS."""
    sizes = {name: getattr(config, name) for name in ("adv_epsilon", "adv_step_size", "adv_noise_var")}
    small = [f"--{name} {size:g}" for name, size in sizes.items() if size and size <= LARGEST_UPSTREAM_SIZE]
    has_rule = "adv_rule" in config.model_fields_set or any(re.match("--adv[_-]rule", word) for word in flags.argv)
    if has_rule or not (small and config.adv_train and config.adv_method is None):
        return config
    log.info("%s: a size in MT-DNN's units, so --adv_rule mtdnn is used. Leave it out for ours.", ", ".join(small))
    return config.model_copy(update={"adv_rule": "mtdnn"})


def _resumed_from(saved: Path, config: TrainConfig) -> str | None:
    """The starting point under `--resume --model_ckpt`. A run in --output_dir simply goes on."""
    folder = config.output_dir
    if (folder / CONFIG).is_file():
        if not saved.exists() and saved.parent.resolve() == folder.resolve():
            return config.init_checkpoint
    elif any(folder.glob("*_scores_*")):
        raise InputError(f"{folder} holds the score files of upstream's run. Pass another --output_dir to keep them.")
    else:
        log.info("Starting from the weights of %s. The optimiser, the epochs and the schedule start anew.", saved)
    return str(saved)


@contextmanager
def converted_start(config: TrainConfig, flags: Flags | None = None) -> Iterator[tuple[TrainConfig, str | None]]:
    """The settings, and a model folder to read in place of --init_checkpoint if that is a .pt file."""
    flags, start, resumes = flags or Flags(), config.init_checkpoint, RunFolder(config).resume_point
    if start and not (resumes and _is_lost(start)):
        config = config.model_copy(update={"init_checkpoint": (start := locate(start))})
    path, layers = Path(start or ""), flags.extras.get("num_hidden_layers", "0")
    if path.is_file() and is_on("num_hidden_layers", layers):
        raise lacking(f"--num_hidden_layers {layers}", "an encoder that is cut short")
    tokenizer = flags.extras.pop("tokenizer", None) if config.starts_from_pt else None
    flags.report_unused()
    if not path.is_file() or (resumes and not config.folds):  # a run that goes on has its own weights
        yield config, None
        return
    from mt_dnn.compat.pt.conversion import convert

    with scratch_folder(path) as folder:
        convert(path, folder, tokenizer, config.task_def)
        yield config, str(folder)
