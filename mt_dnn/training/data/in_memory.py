"""Rows from memory as a run's data, and the copy by which the run can be resumed and repeated like any other."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data_utils.errors import Errors, InputError, one_of
from data_utils.rows.frame import Frame
from data_utils.rows.in_memory import table_from
from data_utils.sources import check_split_names
from data_utils.tasks.definition import NAME, TaskDef, split_role, write_tasks

Frames = dict[str, dict[str, Frame]]  # by task and split


def frames_of(data: Any, tasks: list[str]) -> Frames:
    by_task = isinstance(data, Mapping) and not ("train" in data and "train" not in tasks)
    frames, errors = Frames(), Errors()
    for name, rows in (data if by_task else dict.fromkeys(tasks, data)).items():
        if name not in tasks:
            raise InputError(f"data has {name!r}, which is neither `train` nor a task. {one_of(str(name), tasks)}")
        splits = rows if isinstance(rows, Mapping) else {"train": rows}
        if "train" not in splits or not all(NAME.fullmatch(str(split)) for split in splits):
            raise InputError(f"data has the splits {list(splits)!r:.200} for {name}. Call them train, dev and test.")
        check_split_names(name, map(str, splits), errors)
        errors.check()
        frames[name] = {}
        for split in sorted(splits, key=lambda split: ("train", "dev", "test").index(split_role(split))):
            table = table_from(splits[split], source := f"the {split} data of {name}")
            plain = "dev" if split in ("validation", "valid", "val") and "dev" not in splits else split
            frames[name][plain] = Frame(source, table.header, list(table.lines))
    return frames


def write_copies(frames: Frames, tasks: Mapping[str, TaskDef], folder: Path) -> tuple[dict[str, TaskDef], Path]:
    """The tasks with the copies as their files, and the task file that says so.

    Each file is named by its content, so that a command which is refused changes nothing of an earlier run.
    """
    tasks = dict(tasks)
    for name, splits in frames.items():
        files = {split: str(folder / f"{split}-{frame.checksum()[:10]}.jsonl") for split, frame in splits.items()}
        keys = {key: x for key, x in tasks[name].stored().items() if key not in ("split_names", "optional_splits")}
        tasks[name] = TaskDef.model_validate(keys | {"files": files, "encoding": "utf-8"})
        for split, frame in splits.items():
            frame.write(Path(files[split]))
    path = folder / f"tasks-{hashlib.sha256(repr(tasks).encode()).hexdigest()[:10]}.yml"
    write_tasks(tasks, path, path.parent)
    return tasks, path
