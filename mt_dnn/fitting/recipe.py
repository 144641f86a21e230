"""The recipe for small files, as a task file and settings that `train.py` takes too."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from data_utils.files import sha256, write_text
from data_utils.tables import casefold, table_writer
from data_utils.tasks import task_type
from data_utils.tasks.definition import FORMAT_VERSION
from mt_dnn.config import TrainConfig
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.fitting.sheet import Sheet
from mt_dnn.hardware import Hardware

TASK_FILE, DATA = "tasks.yml", "data"

TASK_KEYS: dict[str, dict[str, Any]] = {
    "Classification": {"metric_meta": ["F1MAC", "ACC"], "logit_adjustment": 1},
    "MultiLabel": {"metric_meta": ["F1MAC", "F1MIC"], "class_weights": "balanced"},
    "Regression": {"metric_meta": ["Pearson", "MSE"]},
}
SETTINGS: dict[str, Any] = {"head_init": "fitted", "learning_rate": 5e-5}
FROZEN: dict[str, Any] = {"update_bert_opt": 1, "learning_rate": 0, "epochs": 1, "eval_per_epochs": 1}


def epochs_for(rows: int) -> int:
    """Five for 500 rows. The number of updates grows with the square root of the rows."""
    return min(max(math.ceil(5 * math.sqrt(500 / rows) - 0.25), 2), 12)


def _free_name(name: str, taken: Iterable[str]) -> str:
    return _free_name(f"_{name}", taken) if name in map(casefold, taken) else name


def write_tasks(sheet: Sheet, folder: Path) -> None:
    """Write the labelled rows and their task file. A row's uid is its place in the sheet."""
    names = [*sheet.text_columns, *(column.name for column in sheet.tasks.values()), *filter(None, [sheet.group])]
    own = {name: _free_name(name, names) for name in ("uid", "fold")}
    splits = {"train": sheet.labelled}
    if not sheet.cross_validated:
        splits = {x: [n for n in sheet.labelled if (sheet.folds[n] == 0) == (x == "dev")] for x in ("train", "dev")}
    files = {split: f"{DATA}/{split}.jsonl" for split in splits}
    labels = [x.labels if task_type(x.task).continuous else sheet.cells(x.name) for x in sheet.tasks.values()]
    groups = [sheet.cells(sheet.group)] if sheet.group else []
    for split, rows in splits.items():
        with table_writer(folder / files[split], [*own.values(), *names]) as write:
            for n in rows:
                write([n, int(sheet.folds[n]), *sheet.texts[n], *(cells[n] for cells in (*labels, *groups))])
    tasks = {"format_version": FORMAT_VERSION} | dict(_definitions(sheet, files, own))
    write_text(folder / TASK_FILE, yaml.safe_dump(tasks, sort_keys=False, allow_unicode=True, default_flow_style=None))


def holds_tasks(sheet: Sheet, folder: Path) -> bool:
    """Whether a folder has what `write_tasks` would write now."""
    with tempfile.TemporaryDirectory() as name:
        write_tasks(sheet, scratch := Path(name))
        written = (path.relative_to(scratch) for path in scratch.rglob("*.*"))
        return all((folder / path).is_file() and sha256(folder / path) == sha256(scratch / path) for path in written)


def _definitions(sheet: Sheet, files: dict[str, str], own: dict[str, str]) -> Iterator[tuple[str, Any]]:
    for name, column in sheet.tasks.items():
        keys = column.task.model_dump(mode="json", exclude_defaults=True)
        keys.update(files=dict(files), encoding="utf-8")
        keys["columns"] |= {key: x for key, x in own.items() if key != x or (key == "fold" and sheet.cross_validated)}
        if "softlabel" in map(casefold, sheet.header):
            keys["columns"]["softlabel"] = sheet.free_name("softlabel")
        if len(column.labelled) < len(sheet.labelled):
            keys["skip_unlabelled"] = True
        keys["truncate"] = "longest" if len(sheet.text_columns) > 1 else "ends"
        recipe = {key: list(x) if isinstance(x, list) else x for key, x in TASK_KEYS[column.task.task_type].items()}
        yield name, keys | {"dev_share": 0, "pooling": "mean"} | recipe


def train_config(sheet: Sheet, config: FitConfig) -> TrainConfig:
    """No epoch is chosen by the held-out rows, or their score would flatter the model."""
    epochs, folder = epochs_for(len(sheet.labelled)), config.output_dir
    places = {"task_def": folder / TASK_FILE, "root_dir": folder / DATA, "init_checkpoint": config.model}
    scoring = {"folds": config.folds, "refit": True} if sheet.cross_validated else {"save_per_updates": 1000}
    given = config.model_dump(include={*Hardware.model_fields, "output_dir", "seed", "resume", "overwrite"})
    return TrainConfig.model_validate(
        SETTINGS | {"epochs": epochs, "eval_per_epochs": epochs} | places | scoring | given
    )
