"""Training from Python."""

from typing import Any

from mt_dnn.compat.flags import Flags
from mt_dnn.compat.training import settled, starting_folder
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import console_unless_configured
from mt_dnn.training import trainer
from mt_dnn.training.data.in_memory import with_rows
from mt_dnn.training.data.loading import chosen_tasks


def train(config: TrainConfig, data: Any = None) -> trainer.TrainResult:
    """Train as `train.py` does. Bad settings or data raise `InputError`.

    `data` takes the place of the tasks' files: a DataFrame, a list of dicts or a Hugging Face dataset, a dict of those
    by split, or for several tasks a dict of either by task. The run folder gets a copy.

    Example:
        >>> import mt_dnn
        >>> model = "sentence-transformers/all-MiniLM-L6-v2"
        >>> config = mt_dnn.TrainConfig(task_def="demo", init_checkpoint=model, epochs=1, output_dir="runs/first")
        >>> result = mt_dnn.train(config)
    """
    with console_unless_configured():
        config = config if data is None else with_rows(config, data)
        config = settled(config, chosen_tasks(config)[0], Flags())
        with starting_folder(config, Flags()) as start:
            return trainer.train(config, start)
