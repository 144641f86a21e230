"""The recipe for small files, as a task file and settings that `train.py` takes too."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from data_utils.rows.frame import Frame
from data_utils.tables import Line, as_text, casefold
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef, Truncation
from mt_dnn.config import TrainConfig
from mt_dnn.fitting.dataset import Dataset
from mt_dnn.fitting.encoder import Encoder
from mt_dnn.fitting.folder import ROWS, TASK_FILE
from mt_dnn.fitting.settings import AUTO, FitConfig
from mt_dnn.hardware import Hardware
from mt_dnn.training.rates import BASE_WIDTH, encoder_width

MOST_CROSS_VALIDATED = 5000  # labelled rows
HELD_OUT = 2000  # rows of a larger file, or a tenth if that is less
TASK_KEYS: dict[str, dict[str, Any]] = {
    "Classification": {"metric_meta": ["F1MAC", "ACC"], "logit_adjustment": 1},
    "MultiLabel": {"metric_meta": ["F1MAC", "F1MIC"], "class_weights": "balanced"},
    "Regression": {"metric_meta": ["Pearson", "MSE"]},
    "SequenceLabeling": {},  # its metric follows from its tags
}
SETTINGS: dict[str, Any] = {"head_init": "fitted", "learning_rate": 5e-5}
TAGGER_SETTINGS = {"learning_rate": None}  # that of train.py, as a sentence encoder has further to go
NARROW_SETTINGS, NARROW_EPOCHS = {"learning_rate": 1e-4}, 0.6  # an encoder like MiniLM learns as much in this share
WINDOWED_SETTINGS = {"batch_size": 1, "grad_accumulation_step": 16}  # one long row's windows fill a batch
TEXT_SETTINGS: dict[str, Any] = {"adv_method": "text", "adv_alpha": 0.0}  # on small files the divergence does no good
FROZEN_SETTINGS: dict[str, Any] = {"update_bert_opt": 1, "learning_rate": 0, "epochs": 1, "eval_per_epochs": 1}


def epochs_for(rows: int) -> int:
    """Five for 500 rows. The number of updates grows with the square root of the rows."""
    return min(max(math.ceil(5 * math.sqrt(500 / rows) - 0.25), 2), 12)


def _free_name(name: str, taken: Iterable[str]) -> str:
    return _free_name(f"_{name}", taken) if name in map(casefold, taken) else name


def tasks_and_rows(
    dataset: Dataset, encoder: Encoder, truncate: Truncation, folder: Path
) -> tuple[dict[str, TaskDef], Frame]:
    """The tasks, and one table of the labelled rows for them all. A row's uid is its place in the dataset."""
    columns = [column.name for column in dataset.tasks.values()]
    cells = [x.labels if task_type(x.task).continuous else dataset.cells(x.name) for x in dataset.tasks.values()]
    if dataset.group:
        columns.append(dataset.group)
        cells.append(dataset.cells(dataset.group))
    uid = _free_name("uid", [*dataset.text_columns, *columns])
    lines = [Line(n, [str(n), *dataset.text_cells(n), *(as_text(own[n]) for own in cells)]) for n in dataset.labelled]
    tasks = {}
    for name, column in dataset.tasks.items():
        keys = column.task.model_dump(mode="json", exclude_defaults=True) | TASK_KEYS[column.task.task_type]
        keys |= {"files": {"train": str(folder / ROWS)}, "encoding": "utf-8", "dev_share": 0}
        if not dataset.is_tagged:
            keys |= {"pooling": encoder.pooling, "truncate": truncate}
        if encoder.prompt:
            keys["prompt"] = encoder.prompt
        if uid != "uid":
            keys["columns"]["uid"] = uid
        if "softlabel" in map(casefold, dataset.header):
            keys["columns"]["softlabel"] = dataset.free_name("softlabel")
        if len(column.labelled) < len(dataset.lines):
            keys["skip_unlabelled"] = True
        tasks[name] = TaskDef.model_validate(keys)
    return tasks, Frame(dataset.source, [uid, *dataset.text_columns, *columns], lines)


def held_out_share(dataset: Dataset) -> float | None:
    """Of a file that is too large to cross-validate."""
    rows = len(dataset.labelled)
    return min(HELD_OUT / rows, 0.1) if rows > MOST_CROSS_VALIDATED else None


def train_config(dataset: Dataset, encoder: Encoder, truncate: Truncation, config: FitConfig) -> TrainConfig:
    """No epoch is chosen by the held-out rows, or their score would flatter the model."""
    epochs, folder = epochs_for(len(dataset.labelled)), config.output_dir
    places = {"task_def": folder / TASK_FILE, "root_dir": (folder / ROWS).parent}
    reading: dict[str, Any] = {"init_checkpoint": encoder.name, "max_seq_len": encoder.max_seq_len}
    if dataset.is_tagged:
        reading |= TAGGER_SETTINGS
    elif encoder_width(encoder.name) < BASE_WIDTH:
        reading |= NARROW_SETTINGS
        epochs = math.ceil(NARROW_EPOCHS * epochs)
    if truncate == "windows" and not dataset.is_tagged:  # a tagger's windows are rows of their own
        reading |= WINDOWED_SETTINGS
    scoring = {"save_per_updates": 1000} if held_out_share(dataset) else {"folds": config.folds}
    given = config.model_dump(include={*Hardware.model_fields, "output_dir", "seed"})
    if config.adv_method == "text":
        given |= TEXT_SETTINGS
    elif config.adv_method not in (AUTO, "none"):
        given["adv_method"] = config.adv_method
    schedule = {"epochs": epochs, "eval_per_epochs": epochs, "refit": True, "resume": True}
    return TrainConfig.model_validate(SETTINGS | schedule | places | reading | scoring | given)
