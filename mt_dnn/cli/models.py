"""The commands that work on a stored model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from data_utils.errors import InputError, require_packages
from data_utils.files import new_folder, refuse_used
from data_utils.settings import Settings
from data_utils.task_loading import pick_task
from mt_dnn.cli.flags import parse, values_of
from mt_dnn.compat.paths import locate
from mt_dnn.fitting.folder import RECORD, ROWS
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.onnx_folder import metadata_folder
from mt_dnn.run.card import write_card
from mt_dnn.run.summary import summary

log = logging.getLogger(__name__)

_ONNX_PACKAGES = ("onnx", "onnxruntime", "onnxscript")


class InfoConfig(Settings):
    """Say what a model or a run holds. It reads no weights."""

    positional = "path"

    path: Path
    """A run folder, a model folder or an ONNX export."""


def info(argv: Sequence[str]) -> None:
    """Show a model's or a run's tasks, labels, encoder, method and scores."""
    path = parse(InfoConfig, "mt-dnn info", argv).path
    log.info("%s", summary(Path(metadata_folder(path))))


class ExportConfig(Settings):
    """Write the encoder, or one task, in a form that runs without this package."""

    checkpoint: str = "checkpoint"
    """A run folder (its best model), a model folder or its hub name."""
    output_dir: Path
    """The folder to write. It must be new or empty."""
    task: str | None = None
    """The task to export. Unset: the encoder alone, or with --int8 the model's only task."""
    format: Literal["hf", "onnx"] = "hf"
    """hf is a folder for Hugging Face transformers. onnx needs the `onnx` extra."""
    int8: bool = False
    """Write a task as ONNX with 8-bit weights, which is smaller, and faster on a CPU."""
    sample: Path | None = None
    """With --int8: rows on which to count the answers that change. Unset: those that `fit` learnt from, or else
    random tokens."""


def export(argv: Sequence[str]) -> None:
    """Write the encoder, or one task, as a Hugging Face folder or as ONNX."""
    config = parse(ExportConfig, "mt-dnn export", argv)
    if Path(config.checkpoint).is_file():
        raise InputError(
            f"--checkpoint {config.checkpoint} is a file. Pass a run or model folder; "
            "`mt-dnn convert` makes one from a .pt file of upstream's."
        )
    refuse_used(config.output_dir)
    if config.sample and not config.int8:
        raise InputError("--sample has no effect without --int8. Add that, or leave it out.")
    if config.int8 and values_of("format", argv)[-1:] == ["hf"]:
        raise InputError("--int8 writes one task as ONNX. Pass no other --format.")
    task, sample = config.task, config.sample
    if config.int8:
        task = pick_task(task, ModelMetadata.find(config.checkpoint).tasks, config.checkpoint)
        if sample is None and all(Path(config.checkpoint, name).is_file() for name in (RECORD, ROWS)):
            sample = Path(config.checkpoint, ROWS)
    form = "onnx" if config.int8 else config.format
    if form == "onnx":
        require_packages(_ONNX_PACKAGES, "--int8" if config.int8 else "--format onnx")

    from mt_dnn.export import write_export

    write_export(config.checkpoint, task, form, config.output_dir, int8=config.int8, sample=sample)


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
    """Unset: the one that the file's layout implies. A run from September 2021 to October 2022 does not show it: pass
    tanh for one before February 2022, and otherwise none."""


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
        write_card(folder, ModelMetadata.read(folder).tasks, None)
    heads = ", ".join(name for name, left_out in tasks.items() if not left_out)
    log.info("Wrote %s, with %s.", config.output_dir, f"the tasks {heads}" if heads else "the encoder and no task")
