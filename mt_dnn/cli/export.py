"""The export command."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from data_utils.adv_settings import Settings
from data_utils.errors import InputError
from data_utils.files import refuse_used
from mt_dnn.cli.flags import parse

_ONNX_PACKAGES = ("onnx", "onnxruntime", "onnxscript")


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
