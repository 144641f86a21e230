"""The commands that work on a stored model."""

import importlib.util
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from data_utils.errors import InputError
from data_utils.files import new_folder, refuse_used
from data_utils.settings import Settings
from mt_dnn.cli.flags import parse
from mt_dnn.compat.paths import locate
from mt_dnn.run.summary import summary

log = logging.getLogger(__name__)

_ONNX_PACKAGES = ("onnx", "onnxruntime", "onnxscript")


class InfoConfig(Settings):
    """Say what a model or a run holds. It reads no weights."""

    path: Path
    """A run folder or a model folder."""


def info(argv: Sequence[str]) -> None:
    """Show a model's or a run's tasks, labels, encoder, method and scores."""
    log.info("%s", summary(parse(InfoConfig, "mt-dnn info", argv, positional="path").path))


class ExportConfig(Settings):
    """Write the encoder, or one task, in a form that runs without this package."""

    checkpoint: str = "checkpoint"
    """A run folder (its best model) or a model folder."""
    output_dir: Path
    """The folder to write. It must be new or empty."""
    task: str | None = None
    """The task to export. Unset: the encoder alone."""
    format: Literal["hf", "onnx"] = "hf"
    """hf is a folder for Hugging Face transformers. onnx needs the `onnx` extra."""


def export(argv: Sequence[str]) -> None:
    """Write the encoder, or one task, as a Hugging Face folder or as ONNX."""
    config = parse(ExportConfig, "mt-dnn export", argv)
    if Path(config.checkpoint).is_file():
        raise InputError(
            f"--checkpoint {config.checkpoint} is a file. Pass a run or model folder; "
            "`mt-dnn convert` makes one from a .pt file of upstream's."
        )
    refuse_used(config.output_dir)
    if config.format == "onnx" and (missing := [name for name in _ONNX_PACKAGES if not importlib.util.find_spec(name)]):
        raise InputError(f"--format onnx needs packages that are not installed. Run: pip install {' '.join(missing)}")

    from mt_dnn.export import write_export

    write_export(config.checkpoint, config.task, config.format, config.output_dir)


class ConvertConfig(Settings):
    """Turn a .pt file of upstream MT-DNN into a model folder."""

    checkpoint: Path
    """The .pt file. No code in it is run."""
    output_dir: Path
    """The model folder to write. It must be new or empty."""
    tokenizer: str | None = None
    """The model that the data was preprocessed with: a hub name or a folder. Unset: the one that the file hints at."""
    task_def: str | None = None
    """The task definitions, for a file from before 2020, which does not hold them."""
    pooler_activation: Literal["tanh", "none"] | None = None
    """Unset: the one that the file's layout implies. Runs from September 2021 to January 2022 need tanh."""


def convert(argv: Sequence[str]) -> None:
    """Turn a .pt file of upstream MT-DNN into a model folder."""
    config = parse(ConvertConfig, "mt-dnn convert", argv)
    path = config.checkpoint
    if not Path(locate(str(path))).is_file():
        raise InputError(f"--checkpoint {path} is not a file. Pass a .pt file that upstream MT-DNN wrote.")
    refuse_used(config.output_dir)

    from mt_dnn.compat.pt import conversion

    with new_folder(config.output_dir) as folder:
        tasks = conversion.convert(path, folder, config.tokenizer, config.task_def, config.pooler_activation)
    heads = ", ".join(name for name, left_out in tasks.items() if not left_out)
    log.info("Wrote %s, with %s.", config.output_dir, f"the tasks {heads}" if heads else "the encoder and no task")
