"""CSV and TSV files with a header."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from data_utils.errors import Faults
from data_utils.tables.cells import Line, Table
from data_utils.tables.header import Header, check_columns, find_header, rows_below
from data_utils.tables.quoting import Record, as_separate_rows, records, uses_quoting
from data_utils.tables.text import decoded_lines, encoding_of

_DELIMITERS = "\t,;"
_ONE_COLUMN = "\0"  # no text file contains it, so a comma in a CSV of one column stays in the text
_SEP_LINE = re.compile(r'"?sep=([\t,;])"?[\t,; ]*', re.IGNORECASE)
_SAMPLE_ROWS = 200
_DIGITS_ALIKE = str.maketrans("123456789", "000000000")


class DelimitedFile:
    """A text file with its encoding, delimiter and header worked out."""

    def __init__(self, path: Path, required: Collection[str]) -> None:
        self.path, self.required = path, required
        self.encoding = encoding_of(path)
        stated = _SEP_LINE.fullmatch(next(decoded_lines(path, self.encoding))[1])
        self.skipped = 1 if stated else 0
        headers = {delimiter: self._header(delimiter) for delimiter in (stated[1] if stated else _DELIMITERS)}
        self.delimiter = max(headers, key=lambda delimiter: headers[delimiter].rank)
        self.header = headers[self.delimiter]
        if self.header.names and not stated and len(next(self._from_header())[1]) == 1:
            self.delimiter = _ONE_COLUMN if path.suffix.lower() == ".csv" else "\t"

    def table(self, faults: Faults) -> Table:
        check_columns(self.path, self.header.number or None, self.header.names, self.required)
        tabs = self.delimiter == "\t"
        if tabs and not self._uses_quoting():
            rows: Iterator[Line] = (Line(number, text.split(self.delimiter)) for number, text in self._lines())
        else:
            rows = self._quoted_rows(faults)
        remedy = (
            "Remove the tab from the text, or name the extra column."
            if tabs
            else f"Put double quotes around text that holds {self.delimiter!r}, or name the extra column."
        )
        return Table(self.header.names, rows_below(self.path, self.header, rows, faults, remedy))

    def _lines(self) -> Iterator[tuple[int, str]]:
        return islice(decoded_lines(self.path, self.encoding), self.skipped, None)

    def _header(self, delimiter: str) -> Header:
        rows = (Line(number, cells) for number, cells, _ in records(self._lines(), delimiter))
        return find_header(rows, self.required)

    def _from_header(self) -> Iterator[Record]:
        return records(islice(decoded_lines(self.path, self.encoding), self.header.number - 1, None), self.delimiter)

    def _uses_quoting(self) -> bool:
        return any('"' in text for _, text in self._lines()) and uses_quoting(self._from_header())

    def _quoted_rows(self, faults: Faults) -> Iterator[Line]:
        usual = {shape for _, cells, _ in islice(self._from_header(), 1, _SAMPLE_ROWS) for shape in _shapes(cells)}
        for number, cells, text in islice(self._from_header(), 1, None):
            if not cells:
                cause = "a cell starts with a double quote but does not end with one."
            elif "\n" in text and self._swallows_rows(text, len(cells), usual):
                last = number + text.count("\n")
                cause = f"a double quote opens here and closes on line {last}, but the lines look like separate rows."
            else:
                yield Line(number, cells)
                continue
            remedy = 'Put the whole cell in quotes and double those inside ("a ""b"" c"), or save the table as .xlsx.'
            faults.add(self.path, number, f"{cause} {remedy}")

    def _swallows_rows(self, text: str, width: int, usual: set[tuple[int, int]]) -> bool:
        """Whether two stray quotes have paired up: each line is a whole row, with a label or an id in its place.

        A true line break leaves each column's value on one line only.
        """
        rows = as_separate_rows(text, self.delimiter, width)
        aligned = ([*row[: width - 1], row[-1]] for row in rows)
        columns = [column for row in aligned for column, _ in usual.intersection(_shapes(row))]
        return len(columns) > len(set(columns)) or (bool(rows) and self.delimiter == "\t")


def _shapes(cells: list[str]) -> Iterator[tuple[int, int]]:
    """What each filled cell looks like, by column."""
    return ((column, hash(cell.translate(_DIGITS_ALIKE))) for column, cell in enumerate(cells) if cell.strip())
