"""Rows that JSON holds in another shape than one flat object each."""

from typing import Any

SKIPPED = "skipped"  # the column that marks a task which nobody has annotated

Row = dict[str, Any]


def flat_rows(value: object) -> list[Row] | None:
    """The rows in one item of a file, or None if it is no row."""
    match value:
        case [str(text), dict(annotations)]:  # spaCy's training pairs
            return [{"text": text} | annotations]
        case {"data": dict(), "annotations": list()} | {"data": dict(), "predictions": list()}:
            return _annotated(value)
        case {"data": dict(data), **others} if others.keys() <= {"id", "meta"}:  # such a task, yet to be imported
            return [{str(key): x for key, x in (others | data).items()}]
        case dict():
            return [value]
    return None


def wrapped_rows(value: object) -> list[Any]:
    """The items of a file that is one object around its list of rows."""
    match value:
        case {"data": [dict(), *_] as rows, **others} if others.keys() <= {"version", "schema"}:
            return list(rows)
    return []


def _annotated(task: Any) -> list[Row]:
    """A task of Label Studio has a row for each annotation, and a column for each control of its form."""
    row = task["data"]
    if "id" in task:
        row = {"id": task["id"]} | row
    if predicted := [fields for own in _objects(task.get("predictions")) for fields in _fields(own).values()]:
        row = row | {"prediction": predicted[0]}
    elif task.get("predictions") and "annotations" not in task:
        row = row | {"prediction": []}
    done = [own for own in _objects(task.get("annotations")) if not own.get("was_cancelled")]
    if not done:
        return [row | {SKIPPED: True}]
    return [row | _fields(own) | {"annotation_id": own.get("id", n), SKIPPED: False} for n, own in enumerate(done)]


def _objects(items: object) -> list[Row]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _fields(annotation: Row) -> Row:
    fields: Row = {}
    for result in _objects(annotation.get("result")):
        match result:
            case {"from_name": str(name), "value": {"start": _} as region}:
                if isinstance(fields.setdefault(name, []), list):
                    fields[name].append(region)
            case {"from_name": str(name), "value": dict(value)}:
                fields[name] = next(iter(value.values())) if len(value) == 1 else value
    return fields
