"""JSON lines, and small JSON files that hold one array of objects."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from data_utils.errors import Errors, InputError, located
from data_utils.tables.cells import JsonCell, Line, Table, as_text, casefold, is_blank
from data_utils.tables.header import MAX_COLUMNS, check_columns
from data_utils.tables.json_shapes import SKIPPED, flat_rows, wrapped_rows
from data_utils.tables.text import encoding_of, read_text, text_lines

MAX_JSON_ARRAY_BYTES = 64 << 20

_Objects = Iterator[tuple[int, dict[str, Any]]]
_ONE_OBJECT_A_LINE = 'Put one object on each line, such as {"text": "Fine.", "label": "good"}.'
_SEPARATORS = re.compile(r"[\s,]*")
_DOCUMENT = re.compile(r'\ufeff?\s*(\[\s*[][{]|\{ *[\r\n]\s*"|\{\s*("version"[^,]*,\s*)?"data"\s*:\s*\[\s*\{)')
_EXPORT_KEYS = {"_input_hash", "_view_id", "lead_time", SKIPPED}  # of tools that leave out a key with nothing in it
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Repeats(dict[str, Any]):
    """An object that gave some of its keys more than once."""

    repeated: list[str]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    marked = _Repeats(plain)
    marked.repeated = [key for key, value in pairs if value != plain[key]]
    return marked


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def read_json(path: Path, required: Collection[str], errors: Errors, encoding: str | None) -> Table:
    """Two passes: one for the union of the keys, one for the rows."""
    objects = _source(path, encoding or encoding_of(path))
    keys: dict[str, None] = {}
    unparsed = Errors()
    count, row = 0, dict[str, Any]()
    for _, row in objects(unparsed):
        count += 1
        if not row.keys() <= keys.keys():
            keys.update(dict.fromkeys(row))
            if len(keys) > MAX_COLUMNS:
                check_columns(path, None, list(keys), required)
    if not keys:
        unparsed.check()
    elif count == 1 and all(isinstance(value, dict) for value in row.values()):
        raise InputError(located(path, None, f"the file is one object of objects, not rows. {_ONE_OBJECT_A_LINE}"))
    names: dict[str, str] = {}
    for key in keys:
        names.setdefault(casefold(key), _SURROGATE.sub("\ufffd", key).strip())
    check_columns(path, None, list(names.values()), required)
    return Table(list(names.values()), _rows(path, objects(errors), list(names), required, errors))


def _rows(
    path: Path, objects: _Objects, columns: list[str], required: Collection[str], errors: Errors
) -> Iterator[Line]:
    is_export = not _EXPORT_KEYS.isdisjoint(columns) or {"answer", "spans"} <= {*columns}

    @lru_cache(maxsize=256)
    def layout(keys: tuple[str, ...]) -> tuple[list[Any], str]:
        """The key for each column (None where there is none), and what is wrong with a row that has these keys."""
        folded = [casefold(key) for key in keys]
        order = list(map(dict(zip(folded, keys, strict=True)).get, columns))
        for name in required:
            if casefold(name) not in folded and not is_export:
                return order, f"the object has no key {name!r}. Add it, or delete the row."
            if folded.count(casefold(name)) > 1:
                return order, f"the object has the key {name!r} more than once. Keep one."
        return order, ""

    for number, row in objects:
        order, cause = layout((*row, *row.repeated) if isinstance(row, _Repeats) else tuple(row))
        try:
            cells = [value if type(value) is str else _cell(value) for value in map(row.get, order)]
        except RecursionError as error:
            raise InputError(located(path, number, _cause(error))) from None
        if is_blank(cells):
            continue
        joined = "".join(cells)
        if not joined.isascii() and _SURROGATE.search(joined):
            cause = r"the text holds half of a character (an escape from \ud800 to \udfff). Delete that escape."
        if cause:
            errors.add(path, number, cause)
        else:
            yield Line(number, cells)


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return as_text(value)
    return JsonCell(as_text(value))


def _source(path: Path, encoding: str) -> Callable[[Errors], _Objects]:
    """A way to go through the objects of the file, as often as needed."""
    with path.open("rb") as file:
        start = file.read(4096).decode(encoding, "ignore")
    if not _DOCUMENT.match(start):
        return partial(_line_objects, path, encoding)
    if path.stat().st_size > MAX_JSON_ARRAY_BYTES:
        message = f"JSON that is not one object a line may have {MAX_JSON_ARRAY_BYTES >> 20} MiB at most."
        raise InputError(located(path, None, f"{message} {_ONE_OBJECT_A_LINE}"))
    return partial(_document_objects, path, read_text(path, MAX_JSON_ARRAY_BYTES, encoding))


def _line_objects(path: Path, encoding: str, errors: Errors) -> _Objects:
    for number, line in text_lines(path, encoding):
        if not (text := line.strip()):
            continue
        try:
            value, end = _DECODER.raw_decode(text)
            if text[end:] not in ("", ","):
                raise json.JSONDecodeError("More text after the value", text, end)
        except (ValueError, RecursionError) as error:
            errors.add(path, number, _cause(error))
            continue
        yield from _rows_in(path, number, value, errors)


def _rows_in(path: Path, line: int, value: object, errors: Errors) -> _Objects:
    """Within an object that wraps the rows, a row's number is its place in the list."""
    for number, item in list(enumerate(wrapped_rows(value), 1)) or [(line, value)]:
        if rows := flat_rows(item):
            yield from ((number, row) for row in rows)
        else:
            errors.add(path, number, f"the row is not a JSON object. {_ONE_OBJECT_A_LINE}")


def _document_objects(path: Path, text: str, errors: Errors) -> _Objects:
    """The objects of an array, or indented objects that follow one another."""
    text, position = text.rstrip(), 0
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            message = "the JSON array does not end with ']'. Check that the file was saved or copied in full."
            raise InputError(located(path, text.count("\n") + 1, message))
        text, position = text[:-1], text.index("[") + 1
    number, counted = 1, 0
    while (gap := _SEPARATORS.match(text, position)) and (start := gap.end()) < len(text):
        number, counted = number + text.count("\n", counted, start), start
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(located(path, getattr(error, "lineno", number), _cause(error))) from None
        yield from _rows_in(path, number, value, errors)


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too many levels deep. Flatten it."
    if isinstance(error, json.JSONDecodeError):
        cause = error.msg.removesuffix(" at")
        return f"this is not valid JSON ({cause} at column {error.colno}). {_ONE_OBJECT_A_LINE}"
    return "a number has too many digits. Put it in double quotes."


def json_writer(file: IO[bytes], header: Sequence[str]) -> Callable[[Sequence[object]], None]:
    def write(values: Sequence[object]) -> None:
        text = json.dumps(dict(zip(header, values, strict=True)), ensure_ascii=False)
        if "NaN" in text or "Infinity" in text:  # JSON has neither, so they become null
            text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
        file.write((text + "\n").encode("utf-8", "replace"))

    return write
