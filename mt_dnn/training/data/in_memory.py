"""Rows from memory as a run's files, so that it can be resumed and repeated like any other."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from data_utils.errors import InputError, one_of
from data_utils.files import write_text
from data_utils.rows.in_memory import table_from
from data_utils.tables import table_writer
from data_utils.tasks.definition import NAME
from mt_dnn.config import TrainConfig
from mt_dnn.training.data.loading import chosen_tasks

_SPLITS = {"validation": "dev", "valid": "dev", "val": "dev"}


def _by_task(data: Any, tasks: list[str]) -> dict[str, dict[str, Any]]:
    by_task = isinstance(data, Mapping) and not ("train" in data and "train" not in tasks)
    given = data if by_task else dict.fromkeys(tasks, data)
    for name in set(given) - set(tasks):
        raise InputError(f"data has {name!r}, which is neither `train` nor a task. {one_of(str(name), tasks)}")
    found = {name: x if isinstance(x, Mapping) else {"train": x} for name, x in given.items()}
    for name, splits in found.items():
        if "train" not in splits or not all(NAME.fullmatch(str(split)) for split in splits):
            raise InputError(f"data has the splits {list(splits)!r:.200} for {name}. Call them train, dev and test.")
    return {name: {_SPLITS.get(split, split): rows for split, rows in x.items()} for name, x in found.items()}


def with_rows(config: TrainConfig, data: Any) -> TrainConfig:
    """The settings with a task file that points to copies of the rows.

    Each file is named by its content, so that a command which is refused changes nothing of an earlier run.
    """
    if config.data_dir:
        raise InputError("data and data_dir both give the rows. Leave one of them out.")
    tasks, folder = chosen_tasks(config)[0], config.output_dir.resolve() / "data"
    definitions = {name: task.stored() for name, task in tasks.items()}
    for name, task in tasks.items():
        definitions[name]["files"] = {split: str(Path(path).resolve()) for split, path in task.files.items()}
    for name, splits in _by_task(data, list(tasks)).items():
        keys = definitions[name] = tasks[name].stored() | {"files": {}, "encoding": "utf-8"}
        keys.pop("split_names", None)
        keys.pop("optional_splits", None)
        for split, rows in splits.items():
            table = table_from(rows, f"the {split} data of {name}")
            lines = [line.cells for line in table.lines]
            keys["files"][split] = f"{split}-{_digest(repr((table.header, lines)))}.jsonl"
            with table_writer(folder / keys["files"][split], table.header) as write:
                for cells in lines:
                    write(cells)
    text = yaml.safe_dump(definitions, sort_keys=False, allow_unicode=True)
    write_text(path := folder / f"tasks-{_digest(text)}.yml", text)
    own_files = all(keys["files"] for keys in definitions.values())
    return config.model_copy(update={"task_def": str(path), "root_dir": folder if own_files else config.root_dir})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
