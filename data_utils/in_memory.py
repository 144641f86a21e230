"""Python values as a task's examples."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from data_utils.errors import Faults, InputError
from data_utils.examples import Example, make_example
from data_utils.layouts import Named, Parts
from data_utils.task_def import TaskDef


def _cell(value: object) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return json.dumps([str(item) for item in value])
    missing = (
        value is None or type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and np.isnan(value))
    )
    return "" if missing else str(value)


def _parts(row: Any, index: int, task: TaskDef) -> Parts:
    if isinstance(row, Mapping):
        layout = Named([str(name) for name in row], task)
        layout.label = None
        if missing := layout.missing():
            raise InputError(f"there is no {missing!r} among {', '.join(map(str, row))}. Add it, or rename the key.")
        return layout.parts([_cell(value) for value in row.values()], index)
    items = [row] if isinstance(row, str) else list(row) if isinstance(row, list | tuple | np.ndarray) else []
    multiple = task.data_format == "PremiseAndMultiHypothesis"
    if multiple and len(items) == 2 and isinstance(items[1], list | tuple):
        items = [items[0], *items[1]]
    texts = [item.strip() for item in items if isinstance(item, str)]
    if texts and len(texts) == len(items):
        if task.data_format == "Sequence":
            return Parts(str(index), "", words=row.split() if isinstance(row, str) else texts)
        if multiple and len(texts) > 2:
            return Parts(str(index), "", texts[0], texts[1:], [str(n) for n in range(len(texts) - 1)])
        if not multiple and len(texts) == 1 + (task.data_format == "PremiseAndOneHypothesis"):
            return Parts(str(index), "", texts[0], texts[1:])
    forms = {
        "PremiseAndOneHypothesis": "a (premise, hypothesis) pair",
        "PremiseAndMultiHypothesis": "a premise and a list of two or more candidates",
        "Sequence": "a list of words",
    }
    raise InputError(f"{row!r:.60} does not suit the task. Give {forms.get(task.data_format, 'a string')}, or a dict.")


def examples_from(rows: Any, task: TaskDef, faults: Faults) -> Iterator[Example]:
    listed: Iterable[Any] = rows
    if hasattr(rows, "columns") and hasattr(rows, "to_dict"):
        listed = rows.to_dict("records")
    elif isinstance(rows, str | Mapping):
        listed = [rows]
    for index, row in enumerate(listed):
        try:
            example = make_example(_parts(row, index, task), task)
        except InputError as error:
            faults.note(f"row {index}: {error}")
            continue
        example.line = index + 1
        yield example
