"""Training from Python."""

from typing import Any

from data_utils.errors import InputError
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import console_unless_configured
from mt_dnn.training import run
from mt_dnn.training.data.in_memory import frames_of, write_copies
from mt_dnn.training.data.loading import chosen_tasks
from mt_dnn.training.setup import check_adversary


def train(config: TrainConfig, data: Any = None) -> run.TrainResult:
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
        tasks, frames = chosen_tasks(config), None
        check_adversary(tasks, config)
        if data is not None:
            if config.data_dir:
                raise InputError("data and data_dir both give the rows. Leave one of them out.")
            frames, folder = frames_of(data, list(tasks)), config.output_dir.resolve() / "data"
            tasks, task_file = write_copies(frames, tasks, folder)
            root_dir = folder if all(task.files for task in tasks.values()) else config.root_dir
            config = config.model_copy(update={"task_def": str(task_file), "root_dir": root_dir})
        if not config.starts_from_pt:
            return run.train(config, tasks, given=frames)
        from mt_dnn.compat.training import converted_start

        with converted_start(config) as (config, start):
            return run.train(config, tasks, given=frames, start=start)
