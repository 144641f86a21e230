"""Choosing the reader for a file."""

import re
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from data_utils.errors import Faults, InputError, located
from data_utils.tables.cells import Line, Table
from data_utils.tables.delimited import DelimitedFile
from data_utils.tables.header import MissingColumnError
from data_utils.tables.json_rows import read_json
from data_utils.tables.parquet import read_parquet
from data_utils.tables.text import empty_file, first_bytes, text_lines
from data_utils.tables.xlsx import read_xlsx

_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_FORMATS = {".jsonl": "json", ".ndjson": "json", ".json": "json", ".xlsx": "xlsx", ".parquet": "parquet"}
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def read_table(path: Path, required: Collection[str], faults: Faults) -> Table:
    """Read a file with named columns, of which those in `required` must each be there once."""
    match _format(path):
        case "json":
            return read_json(path, required, faults)
        case "xlsx":
            return read_xlsx(path, required, faults)
        case "parquet":
            return read_parquet(path, required)
        case _:
            return DelimitedFile(path, required).table(faults)


def has_header(path: Path, names: Collection[str]) -> bool:
    """Whether the file names these columns. A row below rows of data is no header, whatever it says."""
    if _format(path) == "delimited":
        header = DelimitedFile(path, names).header
        return header.holds(names) and not header.below_data
    try:
        read_table(path, names, Faults())
    except MissingColumnError:
        return False
    return True


def _canonical_cells(text: str) -> list[str]:
    """Quotes are text, unless a spreadsheet has plainly added them: on every cell, or around doubled ones."""
    cells = text.split("\t")
    if '"' not in text:
        return cells
    quoted = [bool(_QUOTED.fullmatch(cell)) for cell in cells]
    every = len(cells) > 1 and all(quoted)
    return [
        cell[1:-1].replace('""', '"') if enclosed and (every or '""' in cell[1:-1]) else cell
        for cell, enclosed in zip(cells, quoted, strict=True)
    ]


def read_canonical(path: Path, faults: Faults) -> Table:
    """Read MT-DNN's TSV: no header and no quoting. Only the caller knows the width, so no row is at fault here."""
    lines = (Line(number, _canonical_cells(text)) for number, text in text_lines(path) if text.strip())
    if (first := next(lines, None)) is None:
        raise empty_file(path)
    return Table([], chain([first], lines))


def _format(path: Path) -> str:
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
    return _FORMATS.get(suffix, "delimited")
