"""The convert command."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from data_utils.adv_settings import Settings
from data_utils.errors import InputError
from data_utils.files import refuse_used, replacing_folder
from mt_dnn.cli.flags import parse
from mt_dnn.compat.paths import locate

log = logging.getLogger(__name__)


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

    from mt_dnn.compat import conversion

    with replacing_folder(config.output_dir.resolve()) as folder:
        tasks = conversion.convert(path, folder, config.tokenizer, config.task_def, config.pooler_activation)
    heads = ", ".join(name for name, left_out in tasks.items() if not left_out)
    log.info("Wrote %s, with %s.", config.output_dir, f"the tasks {heads}" if heads else "the encoder and no task")
