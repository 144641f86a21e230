"""How long a run would train, from a few real updates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from data_utils.tasks.definition import TaskDef
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import silenced
from mt_dnn.run.folder import RunFolder
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.loading import TrainData, load_data
from mt_dnn.training.rates import default_epochs
from mt_dnn.training.trainer import Trainer

UPDATES_TIMED = 3  # after the first, which also sets things up


@dataclass(frozen=True)
class Pace:
    data: TrainData
    epoch_seconds: float

    def seconds(self, config: TrainConfig) -> float:
        """Of a run that may have other epochs or folds. Each fold leaves its share of the rows out."""
        epochs: float = config.epochs or default_epochs(self.data)
        if config.max_steps:
            epochs = min(epochs, config.max_steps / len(self.data.sampler(config)))
        return self.epoch_seconds * epochs * (config.folds - 1 + config.refit if config.folds else 1)


def measure_pace(config: TrainConfig, tasks: Mapping[str, TaskDef], start: str | None) -> Pace:
    with silenced(), TemporaryDirectory() as scratch:
        data, steps = load_data(config, tasks, start=start), 1 + UPDATES_TIMED
        short = {"max_steps": steps, "epochs": steps, "eval_per_epochs": steps, "log_per_updates": 1}
        trial = config.model_copy(update=short | {"learning_rate": 0.0, "output_dir": Path(scratch)})
        unscored = replace(data, splits=[split for split in data.splits if split.role == "train"])
        Trainer(trial, unscored, RunFolder(trial), Runtime.alone(trial), keep="nothing").fit()
        times = [json.loads(line)["seconds"] for line in Path(scratch, "metrics.jsonl").read_bytes().splitlines()]
    return Pace(data, (times[-1] - times[0]) / UPDATES_TIMED * len(data.sampler(config)))
