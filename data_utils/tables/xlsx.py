"""Excel workbooks, read and written a row at a time."""

import logging
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from data_utils.errors import Errors, InputError, located
from data_utils.tables.cells import Line, Table, as_text
from data_utils.tables.header import check_columns, find_header, rows_below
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

log = logging.getLogger(__name__)


def read_xlsx(path: Path, required: Collection[str], errors: Errors) -> Table:
    """Read the first sheet that has the required columns, a visible one if possible."""
    with _workbook(path) as sheets:
        headers = [find_header(_rows(path, sheet), required) for sheet in sheets]
        titles = [sheet.title for sheet in sheets]
    filled = [index for index, header in enumerate(headers) if header.names]
    if not filled:
        raise empty_file(path)
    fitting = [index for index in filled if headers[index].holds(required)]
    chosen = fitting[0] if fitting else max(filled, key=lambda index: headers[index].rank[0])
    header = headers[chosen]
    check_columns(path, header.number, header.names, required, f" in sheet {titles[chosen]!r}")
    if len(fitting) > 1:
        others = ", ".join(repr(titles[index]) for index in fitting[1:])
        message = f"reading sheet {titles[chosen]!r}, not {others}. To use another sheet, save it as its own file."
        log.warning(located(path, None, message))

    def fitted() -> Iterator[Line]:
        """A workbook's cells cannot slip into the next column, so those beyond the header do not matter."""
        width = len(header.names)
        with _workbook(path) as sheets:
            for number, cells in _rows(path, sheets[chosen]):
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
def _workbook(path: Path) -> Iterator[list[Any]]:
    import openpyxl

    with path.open("rb") as file:
        with _parsing(path):
            _check_expansion(path, file)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")


def _check_expansion(path: Path, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_XLSX_BYTES, max(_HARMLESS_BYTES, MAX_XLSX_EXPANSION * path.stat().st_size))
    if unpacked > limit:
        message = f"the workbook unpacks to {unpacked:,} bytes, over its limit of {limit:,}. Save the sheet as CSV."
        raise InputError(located(path, None, message))


def _rows(path: Path, sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # the size that a sheet states is often wrong
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        with _parsing(path):
            batch = [Line(number, [_text(cell) for cell in row]) for number, row in islice(rows, _BATCH_ROWS)]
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
