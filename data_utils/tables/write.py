"""Writing a table in the format that its extension names."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from data_utils.errors import InputError, located, one_of
from data_utils.files import replacing
from data_utils.tables.cells import as_text
from data_utils.tables.parquet import parquet_writer
from data_utils.tables.xlsx import xlsx_writer

_Write = Callable[[Sequence[object]], None]
_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".parquet")
_FORMULA = re.compile(r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NEEDS_QUOTES = {",": re.compile('[,;\t"\r\n]'), "\t": re.compile('[\t"\r\n]')}


def check_writable(path: Path) -> None:
    """Refuse a path that `table_writer` cannot write, before any work is done."""
    if path.is_dir():
        raise InputError(located(path, None, "this is a folder. Give the name of a file to write."))
    if path.suffix.lower() not in _EXTENSIONS:
        raise InputError(
            located(path, None, f"the extension names no table format. {one_of(path.suffix, _EXTENSIONS)}")
        )


@contextmanager
def table_writer(path: Path, header: Sequence[str]) -> Iterator[_Write]:
    """Yield a function that writes one row. The file appears only if the block ends without an error."""
    check_writable(path)
    with replacing(path) as scratch, scratch.open("wb") as file:
        match path.suffix.lower():
            case ".csv":
                yield _delimited_writer(file, header, ",")
            case ".tsv":
                yield _delimited_writer(file, header, "\t")
            case ".xlsx":
                with xlsx_writer(path, file, header) as write:
                    yield write
            case ".parquet":
                with parquet_writer(file, _distinct(header)) as write:
                    yield write
            case _:
                yield _json_writer(file, _distinct(header))


def _delimited_writer(file: IO[bytes], header: Sequence[str], delimiter: str) -> _Write:
    needs_quotes = _NEEDS_QUOTES[delimiter].search

    def cell(value: object) -> str:
        text = as_text(value)
        if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    def write(values: Sequence[object]) -> None:
        file.write((delimiter.join(map(cell, values)) + "\n").encode("utf-8", "replace"))

    if delimiter == ",":
        file.write("\ufeff".encode())  # without this mark, Excel takes UTF-8 for the local code page
    write(header)
    return write


def _json_writer(file: IO[bytes], header: Sequence[str]) -> _Write:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode

    def write(values: Sequence[object]) -> None:
        row = dict(zip(header, values, strict=True))
        try:
            text = encode(row)
        except ValueError:
            text = encode(_finite(row))
        file.write((text + "\n").encode("utf-8", "replace"))

    return write


def _finite(value: object) -> object:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _distinct(header: Sequence[str]) -> list[str]:
    """Formats that look columns up by name would lose one of two with the same name, so the second becomes name_2."""
    names: dict[str, None] = {}
    for name in header:
        unique, copy = name, 1
        while unique in names or (copy > 1 and unique in header):
            copy += 1
            unique = f"{name}_{copy}"
        names[unique] = None
    return list(names)
