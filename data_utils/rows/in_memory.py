"""Python values as a task's examples, or as a table."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data_utils.errors import ERRORS_SHOWN, Errors, InputError
from data_utils.rows.examples import Example, make_example
from data_utils.rows.named import Named, input_names
from data_utils.rows.parts import Parts
from data_utils.tables import Line, Table, as_text, check_columns
from data_utils.tasks.definition import TaskDef
from data_utils.text.ranges import RawText

_LISTS = (list, tuple, np.ndarray)
_FORMS = {
    "PremiseAndOneHypothesis": "a (premise, hypothesis) pair",
    "PremiseAndMultiHypothesis": "a premise and a list of two or more candidates",
    "Sequence": "a list of words",
    "CLUE_SPAN": "a (context, question) pair",
}


class RowError(InputError):
    """`causes` has what is wrong with each bad row, by its position."""

    def __init__(self, message: str, causes: dict[int, str] | None = None) -> None:
        super().__init__(message)
        self.causes = causes or {}


class RowErrors(Errors):
    """Names a place as Python does: `rows[3]`."""

    def __init__(self) -> None:
        super().__init__()
        self._causes: dict[int, str] = {}

    def add(self, path: Path | str, line: int | None, message: str) -> None:
        self.note(f"{path}: {message}" if line is None else f"{path}[{line}]: {message}")
        if line is not None and len(self._causes) < ERRORS_SHOWN:
            self._causes.setdefault(line, message)

    def check(self) -> None:
        try:
            super().check()
        except InputError as error:
            raise RowError(str(error), self._causes) from None


class _MissingKey(InputError):
    """It would be the same for every row of a table, so it ends the reading."""


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float | np.floating) and bool(np.isnan(value))
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _cell(key: object, value: Any, may_be_list: bool) -> str:
    if may_be_list and isinstance(value, _LISTS):
        if any(map(_is_missing, value)):
            raise InputError(f"the list in {key!r} has a missing value. Fill it in or remove it.")
        return json.dumps([str(item) for item in value], ensure_ascii=False)
    if isinstance(value, bytes) or (isinstance(value, Iterable) and not isinstance(value, str)):
        raise InputError(f"{key!r} holds a {type(value).__name__}, not a text. Give a dict of strings for each row.")
    return "" if _is_missing(value) else str(value)


def _named_parts(row: Mapping[Any, Any], index: int, task: TaskDef) -> Parts:
    layout = Named([str(name) for name in row], task)
    question = task.columns.question if task.columns and layout.question is None else None
    if missing := layout.missing() or question:
        raise _MissingKey(f"there is no {missing!r} among {list(row)!r:.200}. Add it, or rename the key or column.")
    candidates = list(layout.hypotheses.values())
    in_one = task.data_format == "PremiseAndMultiHypothesis" and len(candidates) == 1
    listed = layout.premise if task.data_format == "Sequence" else candidates[0] if in_one else None
    read = {layout.uid, *layout.premises, layout.question, *candidates}  # labels and other columns do not matter
    cells = [_cell(key, value, n == listed) if n in read else "" for n, (key, value) in enumerate(row.items())]
    return layout.parts(cells, index)


def _plain_parts(row: Any, index: int, task: TaskDef) -> Parts:
    items = [row] if isinstance(row, str) else list(row) if isinstance(row, _LISTS) else []
    multiple = task.data_format == "PremiseAndMultiHypothesis"
    if multiple and len(items) == 2 and isinstance(items[1], _LISTS):
        items = [items[0], *items[1]]
    texts = [item.strip() for item in items if isinstance(item, str)]
    if texts and len(texts) == len(items):
        if task.ranges and isinstance(row, str):
            return Parts(str(index), "", words=RawText(row).words)
        if task.data_format == "Sequence":
            return Parts(str(index), "", words=row.split() if isinstance(row, str) else texts)
        names, ids = input_names(task), [str(n) for n in range(len(texts) - 1)]
        given = [{name: x} for name, x in zip([names[0], *(ids if multiple else names[-1:])], items, strict=False)]
        if multiple and len(texts) > 2:
            return Parts(str(index), "", texts[0], texts[1:], ids, given=given)
        if task.data_format == "CLUE_SPAN":
            if len(texts) == 2:
                return Parts(str(index), "", items[0], texts[1:])
        elif not multiple and len(texts) == 1 + task.has_hypothesis:
            return Parts(str(index), "", texts[0], texts[1:], given=given)
    form = _FORMS.get(task.data_format, "a string")
    raise InputError(f"{row!r:.60} does not suit the task. Give a list of rows, each {form}, or a dict.")


def _example(row: Any, index: int, task: TaskDef) -> Example:
    parts = (_named_parts if isinstance(row, Mapping) else _plain_parts)(row, index, task)
    try:
        "".join((parts.premise, *parts.hypotheses, *parts.words)).encode()
    except UnicodeEncodeError:
        raise InputError("the text holds half of a surrogate pair. Decode it again from its source.") from None
    example = make_example(parts, task)
    example.line = index
    return example


def examples_from(rows: Any, task: TaskDef, source: str, errors: RowErrors) -> Iterator[Example]:
    """`source` is what the caller's user knows `rows` as."""
    if hasattr(rows, "itertuples"):  # a pandas DataFrame
        rows = rows.to_dict("records")
    elif isinstance(rows, str | Mapping):
        rows = [rows]
    elif not isinstance(rows, Iterable):
        raise InputError(f"{source} cannot be {rows!r:.60}. Give a list or a DataFrame.")
    for index, row in enumerate(rows):
        try:
            yield _example(row, index, task)
        except _MissingKey as error:
            errors.add(source, index, str(error))
            return
        except InputError as error:
            errors.add(source, index, str(error))


def _text(value: Any, names: list[str] | None) -> str:
    """`names` are those of a Hugging Face `ClassLabel`, in which -1 is no label."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    value = sorted(value, key=str) if isinstance(value, set | frozenset) else value
    if names and isinstance(value, list):
        return as_text([names[n] for n in value])
    if names and isinstance(value, int):
        return names[value] if value >= 0 else ""
    return "" if _is_missing(value) else as_text(value)


def table_from(rows: Any, source: str, required: Collection[str] = ()) -> Table:
    """A DataFrame, a Hugging Face dataset or dicts, with the rows numbered from 0."""
    declared = getattr(rows, "features", None)
    features = {key: getattr(x, "feature", x) for key, x in declared.items()} if isinstance(declared, Mapping) else {}
    listed = isinstance(rows, Iterable) and not isinstance(rows, str | Mapping)
    records: list[Any] = rows.to_dict("records") if hasattr(rows, "itertuples") else list(rows) if listed else [None]
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError(
            f"{source} cannot be {rows!r:.60}. Give a DataFrame, a list of dicts or one split of a dataset."
        )
    keys = {key: getattr(features.get(key), "names", None) for record in records for key in record}
    check_columns(Path(source), None, header := [str(key).strip() for key in keys], required)
    cells = ([_text(record.get(key), names) for key, names in keys.items()] for record in records)
    return Table(header, (Line(n, own) for n, own in enumerate(cells)))
