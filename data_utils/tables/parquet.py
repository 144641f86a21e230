"""Parquet files, read and written in batches."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from data_utils.errors import InputError, located
from data_utils.tables.cells import Line, Table, as_text, is_blank
from data_utils.tables.header import check_columns

_READ_ROWS = 1024
_BUFFER_BYTES = 1 << 20
_ROW_GROUP_ROWS = 16_384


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
        tags = _tag_names(file.schema_arrow.metadata or {})
        for batch in file.iter_batches(_READ_ROWS, use_threads=False):
            columns = [
                _named(column, tags[name]) if name in tags else _texts(column)
                for name, column in zip(batch.schema.names, batch.columns, strict=True)
            ]
            for cells in map(list, zip(*columns, strict=True)):
                number += 1
                if not is_blank(cells):
                    yield Line(number, cells)


def _tag_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Hugging Face stores tags as class ids, and their names beside the schema."""
    found = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for name, feature in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            match feature:
                case {"feature": {"names": list(names)}} | [{"names": list(names)}]:
                    if "O" in names or name.endswith(("tags", "pos")):
                        found[name] = dict(enumerate(names))
    return found


def _named(column: Any, names: dict[int, str]) -> list[str]:
    return [as_text([names.get(n, n) for n in ids] if isinstance(ids, list) else ids) for ids in column.to_pylist()]


def _texts(column: Any) -> list[str]:
    import pyarrow

    if pyarrow.types.is_float32(column.type):  # or 0.1 would read as 0.10000000149011612
        column = column.cast("string").cast("float64")
    elif pyarrow.types.is_timestamp(column.type):  # Python has no nanoseconds
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    try:
        return [as_text(value) for value in column.to_pylist()]
    except (ValueError, OverflowError, LookupError):  # Python lacks nanoseconds, far dates and some time zones
        if not (pyarrow.types.is_temporal(column.type) or pyarrow.types.is_nested(column.type)):
            raise
    return [_as_arrow_prints(column.slice(n, 1)) for n in range(len(column))]


def _as_arrow_prints(one_value: Any) -> str:
    return "" if one_value.null_count else " ".join(one_value.to_string().strip("[]").split())


@contextmanager
def parquet_writer(file: IO[bytes], header: Sequence[str]) -> Iterator[Callable[[Sequence[object]], None]]:
    """A column has the type of its first value if that is a float or a bool, and otherwise holds text."""
    import pyarrow
    import pyarrow.parquet

    rows: list[Sequence[object]] = []
    writer: Any = None

    def flush() -> None:
        nonlocal writer
        columns = ([row[n] for row in rows] for n in range(len(header)))
        typed = [x if x and isinstance(x[0], float | bool) else list(map(as_text, x)) for x in columns]
        batch = pyarrow.record_batch(typed, names=list(header))
        writer = writer or closing.enter_context(pyarrow.parquet.ParquetWriter(file, batch.schema))
        writer.write_batch(batch)
        rows.clear()

    def write(values: Sequence[object]) -> None:
        if len(rows) == _ROW_GROUP_ROWS:
            flush()
        rows.append(values)

    with ExitStack() as closing:
        yield write
        flush()
