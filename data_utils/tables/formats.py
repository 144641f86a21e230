"""Choosing the reader or the writer for a file."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from data_utils.errors import Errors, InputError, located, one_of
from data_utils.files import replacing
from data_utils.tables.cells import Table, casefold
from data_utils.tables.delimited import DelimitedFile, delimited_writer
from data_utils.tables.fasttext import is_fasttext, read_fasttext
from data_utils.tables.header import MissingColumnError
from data_utils.tables.json_rows import json_writer, read_json
from data_utils.tables.parquet import parquet_writer, read_parquet
from data_utils.tables.text import first_bytes
from data_utils.tables.totals import without_totals
from data_utils.tables.xlsx import filled_sheets, read_xlsx, xlsx_writer

_FORMATS = {".jsonl": "json", ".ndjson": "json", ".json": "json", ".xlsx": "xlsx", ".parquet": "parquet"}
_WRITTEN = (".csv", ".tsv", *_FORMATS)
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def read_table(
    path: Path, required: Collection[str], errors: Errors, encoding: str | None = None, sheet: str | None = None
) -> Table:
    """Read a file with named columns, of which those in `required` must each be there once."""
    read: Callable[[Errors], Table]
    match _format(path, encoding):
        case "fasttext":
            return read_fasttext(path, required, encoding)
        case "json":
            return read_json(path, required, errors, encoding)
        case "parquet":
            return read_parquet(path, required)
        case "xlsx":
            read = partial(read_xlsx, path, required, sheet)
        case _:
            read = DelimitedFile(path, required, encoding).table
    table = read(errors)
    return replace(table, lines=without_totals(path, table.lines, lambda: read(Errors()).lines))


def has_header(path: Path, names: Collection[str], encoding: str | None = None, sheet: str | None = None) -> bool:
    """Whether the file names these columns. A row below rows of data is no header, whatever it says."""
    match _format(path, encoding):
        case "delimited":
            header = DelimitedFile(path, names, encoding).header
            return header.holds(names) and not header.below_data
        case "xlsx":
            return any(own.header.holds(names) for own in filled_sheets(path, names, sheet))
    try:
        read_table(path, names, Errors(), encoding)
    except MissingColumnError:
        return False
    return True


def first_column(path: Path, names: Sequence[str], encoding: str | None, sheet: str | None) -> str | None:
    """The first of these names that the file has."""
    if _format(path, encoding) in ("delimited", "xlsx"):  # which row is the header depends on the name
        return next((name for name in names if has_header(path, [name], encoding, sheet)), None)
    header = set(map(casefold, read_table(path, (), Errors(), encoding).header))
    return next((name for name in names if casefold(name) in header), None)


def _format(path: Path, encoding: str | None) -> str:
    head, suffix = first_bytes(path), path.suffix.lower()
    if suffix in _OTHER_SPREADSHEETS:
        raise InputError(located(path, None, f"{suffix} files cannot be read. Save the sheet as .xlsx or CSV."))
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        message = "this is an old or password-protected Office file. Save it as .xlsx with no password."
        raise InputError(located(path, None, message))
    if suffix in _FORMATS:
        return _FORMATS[suffix]
    return "fasttext" if is_fasttext(path, encoding) else "delimited"


def check_writable(path: Path) -> None:
    """Refuse a path that `table_writer` cannot write, before any work is done."""
    if path.is_dir():
        raise InputError(located(path, None, "this is a folder. Give the name of a file to write."))
    if path.suffix.lower() not in _WRITTEN:
        raise InputError(located(path, None, f"the extension names no table format. {one_of(path.suffix, _WRITTEN)}"))


@contextmanager
def table_writer(path: Path, header: Sequence[str]) -> Iterator[Callable[[Sequence[object]], None]]:
    """Yield a function that writes one row. The file appears only if the block ends without an error."""
    check_writable(path)
    with replacing(path) as scratch, scratch.open("wb") as file:
        match suffix := path.suffix.lower():
            case ".csv" | ".tsv":
                yield delimited_writer(file, header, "," if suffix == ".csv" else "\t")
            case ".xlsx":
                with xlsx_writer(path, file, header) as write:
                    yield write
            case ".parquet":
                with parquet_writer(file, _distinct(header)) as write:
                    yield write
            case _:
                yield json_writer(file, _distinct(header))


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
