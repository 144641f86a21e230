"""Parquet files, read and written in batches."""

import json
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from data_utils.errors import InputError, located
from data_utils.tables.cells import Line, Table, as_text, is_blank
from data_utils.tables.header import check_columns

_READ_ROWS = 1024
_BUFFER_BYTES = 1 << 20
_ROW_GROUP_BYTES = 8 << 20


def read_parquet(path: Path, required: Collection[str]) -> Table:
    with _opened(path) as file:
        names = [name.strip() for name in file.schema_arrow.names]
    check_columns(path, None, names, required)
    return Table(names, _rows(path))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    except (pyarrow.ArrowException, OSError, ValueError, ArithmeticError, LookupError) as error:
        message = "the file is damaged, or is not Parquet. Export it again, or export it as CSV."
        raise InputError(located(path, None, message)) from error


def _rows(path: Path) -> Iterator[Line]:
    number = 0
    with _opened(path) as file:
        for batch in file.iter_batches(_READ_ROWS, use_threads=False):
            for cells in map(list, zip(*map(_texts, batch.columns), strict=True)):
                number += 1
                if not is_blank(cells):
                    yield Line(number, cells)


def _texts(column: Any) -> list[str]:
    import pyarrow

    if pyarrow.types.is_float32(column.type):  # or 0.1 would read as 0.10000000149011612
        column = column.cast("string").cast("float64")
    elif pyarrow.types.is_timestamp(column.type):  # Python has no nanoseconds
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    return [as_text(value) for value in column.to_pylist()]


@contextmanager
def parquet_writer(file: IO[bytes], header: Sequence[str]) -> Iterator[Callable[[Sequence[object]], None]]:
    """A column's type is known only after its last value, so the rows wait in a temporary file."""
    import pyarrow
    import pyarrow.parquet

    kinds: list[set[str]] = [set() for _ in header]
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:

        def write(values: Sequence[object]) -> None:
            for seen, value in zip(kinds, values, strict=True):
                if value is not None:
                    seen.add(_kind(value))
            waiting.write(json.dumps(list(values), default=as_text) + "\n")

        yield write
        waiting.seek(0)
        types = [_common(seen) for seen in kinds]
        schema = pyarrow.schema(list(zip(header, types, strict=True)))
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            while lines := waiting.readlines(_ROW_GROUP_BYTES):
                columns = zip(*map(json.loads, lines), strict=True)
                arrays = [
                    [value if value is None or kind != "string" else as_text(value) for value in column]
                    for kind, column in zip(types, columns, strict=True)
                ]
                writer.write_batch(pyarrow.record_batch(arrays, schema=schema))


def _kind(value: object) -> str:
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int) and abs(value) <= 2**53:  # exact as a float too
        return "int64"
    return "float64" if isinstance(value, float) else "string"


def _common(kinds: set[str]) -> str:
    if kinds == {"int64", "float64"}:
        return "float64"
    return next(iter(kinds)) if len(kinds) == 1 else "string"
