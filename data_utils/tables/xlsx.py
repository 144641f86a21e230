"""Excel workbooks, read and written a row at a time."""

import math
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from data_utils.errors import Errors, InputError, located, one_of
from data_utils.tables.cells import NO_VALUE, Line, Table, as_text, casefold
from data_utils.tables.header import Header, check_columns, find_header, rows_below
from data_utils.tables.text import empty_file

MAX_XLSX_BYTES = 2 << 30  # unpacked
MAX_XLSX_EXPANSION = 200  # real workbooks unpack to about ten times their size
MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARS = 32_767

_HARMLESS_BYTES = 16 << 20
_BATCH_ROWS = 256
# A workbook spells the characters that XML cannot hold as _x000B_.
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class Sheet(NamedTuple):
    title: str
    visible: bool
    header: Header


def filled_sheets(path: Path, required: Collection[str], title: str | None) -> list[Sheet]:
    """The sheets that hold anything, or only the one with this title."""
    with _workbook(path) as book:
        sheets = [x for x in book.worksheets if title is None or casefold(x.title) == casefold(title)]
        if title is not None and not sheets:
            remedy = one_of(title, [x.title for x in book.worksheets])
            raise InputError(located(path, None, f"there is no sheet {title!r}. {remedy}"))
        found = [Sheet(x.title, x.sheet_state == "visible", find_header(_rows(path, x), required)) for x in sheets]
    if filled := [sheet for sheet in found if sheet.header.names]:
        return filled
    raise empty_file(path)


def read_xlsx(path: Path, required: Collection[str], title: str | None, errors: Errors) -> Table:
    """Read the one sheet that has the required columns. A hidden sheet counts only if no visible one has them."""
    filled = filled_sheets(path, required, title)
    fitting = [sheet for sheet in filled if sheet.header.holds(required)]
    fitting = [sheet for sheet in fitting if sheet.visible] or fitting
    if len(fitting) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in fitting)
        remedy = "Name one as `sheet` in the task, or with --sheet in fit, predict and score."
        raise InputError(located(path, None, f"the sheets {titles} all have the columns. {remedy}"))
    title, _, header = fitting[0] if fitting else max(filled, key=lambda sheet: (sheet.header.rank[0], sheet.visible))
    check_columns(path, header.number, header.names, required, f" in sheet {title!r}")

    def fitted() -> Iterator[Line]:
        """A workbook's cells cannot slip into the next column, so those beyond the header do not matter."""
        width = len(header.names)
        with _workbook(path) as book:
            for number, cells in _rows(path, book[title]):
                yield Line(number, cells[:width] + [""] * (width - len(cells)))

    return Table(header.names, rows_below(path, header, fitted(), errors, ""))


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """openpyxl has no exception of its own for a damaged file, and warns of styles that do not matter here."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        message = "the file is damaged, or is not an Excel workbook. Open it and save it again as .xlsx or CSV."
        raise InputError(located(path, None, message)) from error


@contextmanager
def _workbook(path: Path, *, formulas: bool = True) -> Iterator[Any]:
    """openpyxl gives either the formulas or the values that were saved with them."""
    import openpyxl

    with path.open("rb") as file:
        with _parsing(path):
            _check_expansion(path, file)
            book = openpyxl.load_workbook(file, read_only=True, data_only=not formulas, keep_links=False)
        yield book


def _check_expansion(path: Path, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_XLSX_BYTES, max(_HARMLESS_BYTES, MAX_XLSX_EXPANSION * path.stat().st_size))
    if unpacked > limit:
        message = f"the workbook unpacks to {unpacked:,} bytes, over its limit of {limit:,}. Save the sheet as CSV."
        raise InputError(located(path, None, message))


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # the size that a sheet states is often wrong
    return enumerate(sheet.iter_rows(), 1)


def _saved_rows(path: Path, title: str) -> Iterator[tuple[int, Any]]:
    with _workbook(path, formulas=False) as book:
        yield from _numbered(book[title])


def _rows(path: Path, sheet: Any) -> Iterator[Line]:
    rows, saved = _numbered(sheet), _saved_rows(path, sheet.title)  # the second is only opened for a formula

    def texts(number: int, row: Any) -> list[str]:
        if all(cell.data_type != "f" for cell in row):
            return list(map(_text, row))
        values = next(own for at, own in saved if at == number)
        return [
            NO_VALUE if cell.data_type == "f" and value.value is None and value.data_type == "n" else _text(value)
            for cell, value in zip(row, values, strict=True)
        ]

    while True:
        with _parsing(path):
            batch = [Line(number, texts(number, row)) for number, row in islice(rows, _BATCH_ROWS)]
        if not batch:
            return
        if batch[-1].number > MAX_SHEET_ROWS:
            raise InputError(located(path, None, f"a sheet has more than {MAX_SHEET_ROWS:,} rows. Save it as CSV."))
        yield from batch


def _text(cell: Any) -> str:
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), cell.value).replace("\r\n", "\n")
    text = as_text(cell.value)
    if text.isdigit() and not cell.number_format.strip("0"):  # the format 000 shows 7 as 007
        return text.zfill(len(cell.number_format))
    return text


@contextmanager
def xlsx_writer(path: Path, file: IO[bytes], header: Sequence[str]) -> Iterator[Callable[[Sequence[object]], None]]:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    numbers = count(1)

    def cell(value: object, number: int) -> object:
        if value is None or (isinstance(value, int) and abs(value) < 10**15):  # Excel keeps 15 digits
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value))
        if len(text) > MAX_CELL_CHARS:
            message = f"a cell has more than Excel's {MAX_CELL_CHARS:,} characters. Write .csv or .jsonl instead."
            raise InputError(located(path, number, message))
        typed = WriteOnlyCell(sheet, text)
        typed.data_type = "s"  # never a formula or an error value
        return typed

    def write(values: Sequence[object]) -> None:
        if (number := next(numbers)) > MAX_SHEET_ROWS:
            message = f"a sheet holds at most {MAX_SHEET_ROWS:,} rows. Write .csv or .parquet instead."
            raise InputError(located(path, None, message))
        sheet.append([cell(value, number) for value in values])

    try:
        write(header)
        yield write
    finally:
        sheet.close()
    book.save(file)
