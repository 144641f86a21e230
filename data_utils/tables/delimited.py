"""CSV and TSV files."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO

from data_utils.errors import Errors
from data_utils.tables.cells import Line, Table, as_text, is_prediction_column
from data_utils.tables.header import check_columns, find_header, rows_below
from data_utils.tables.text import MAX_LINE_CHARS, empty_file, encoding_of, text_lines

_Record = tuple[int, list[str], str]  # the first line's number, the cells (none if a quote is broken), the text

_ONE_COLUMN = "\0"  # no text file contains it, so a comma in a CSV of one column stays in the text
_SEP_LINE = re.compile(r'"?sep=([\t,;])"?[\t,; ]*', re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_SAMPLE_ROWS = 200
_PADDED_CELLS = 20  # of those in one row that also have line breaks
_DIGITS_ALIKE = str.maketrans("123456789", "000000000")
# What a spreadsheet would run, but for a plain number. It is written after a ', and so is such text with its own.
_FORMULA = re.compile(r"(?![-+](?a:(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?)\Z)'*\s*[-=+@\uff0d\uff1d\uff0b\uff20]")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))


class DelimitedFile:
    """A text file with its delimiter and header worked out."""

    def __init__(self, path: Path, required: Collection[str], encoding: str | None) -> None:
        self.path, self.required, self.encoding = path, required, encoding or encoding_of(path)
        stated = _SEP_LINE.fullmatch(next(text_lines(path, self.encoding), (0, ""))[1])
        headers = {}
        for delimiter in stated[1] if stated else "\t,;":
            self.delimiter = delimiter
            rows = (Line(number, cells) for number, cells, _ in self._records(2 if stated else 1))
            headers[delimiter] = find_header(map(_unguarded, rows), required)
        self.delimiter, self.header = max(headers.items(), key=lambda item: item[1].rank)
        if not self.header.names and not any(text.strip() for _, text in self._lines(1)):
            raise empty_file(path)
        if self.header.names and not stated and len(next(self._records(self.header.number))[1]) == 1:
            self.delimiter = _ONE_COLUMN if path.suffix.lower() == ".csv" else "\t"

    def table(self, errors: Errors) -> Table:
        check_columns(self.path, self.header.number or None, self.header.names, self.required)
        rows, names = self._quoted_rows(errors), self.header.names
        remedy = f"Put double quotes around text that holds {self.delimiter!r}, or name the extra column."
        if self.delimiter == "\t":
            remedy = "Remove the tab from the text, or name the extra column."
            if not self._uses_quoting():
                rows = (Line(number, text.split("\t")) for number, text in self._lines(self.header.number))
        if any(map(is_prediction_column, names)):
            rows = map(_unguarded, rows)
        return Table(names, rows_below(self.path, self.header, rows, errors, remedy), self.delimiter)

    def _lines(self, start: int) -> Iterator[tuple[int, str]]:
        return islice(text_lines(self.path, self.encoding), start - 1, None)

    def _records(self, start: int) -> Iterator[_Record]:
        """The lines that a broken quote ran into are read again as rows of their own."""
        lines, delimiter = self._lines(start), self.delimiter
        padded = re.compile(f"((?:^|{delimiter}) *{_QUOTED.pattern}) +(?={delimiter}|$)")
        dialect = csv.reader([], delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t").dialect
        unread: list[tuple[int, str]] = []

        def take() -> tuple[int, str] | None:
            return unread.pop() if unread else next(lines, None)

        def further(taken: list[tuple[int, str]]) -> Iterator[str]:
            for line in islice(iter(take, None), MAX_LINE_CHARS // 20):
                taken.append(line)
                yield line[1] + "\n"

        for number, text in iter(take, None):
            if '"' not in text:
                yield number, text.split(delimiter), text
                continue
            taken: list[tuple[int, str]] = []
            for _ in range(_PADDED_CELLS):
                try:
                    cells = next(csv.reader(chain([text + "\n"], further(taken)), dialect))
                except csv.Error:
                    cells = []
                whole = "\n".join([text, *(line for _, line in taken)]) if taken else text
                if cells or (text := padded.sub(r"\1", whole)) == whole:  # csv refuses spaces after a closing quote
                    break
                taken.clear()
            if not cells:  # but not those before a further quote, or a file full of them would take quadratic time
                quotes = [n for n, (_, line) in enumerate(taken[:-1], 1) if '"' in line.replace('""', "")]
                unread += reversed(taken[max(quotes, default=0) :])
            yield number, cells, whole

    def _quoted_rows(self, errors: Errors) -> Iterator[Line]:
        start = self.header.number
        usual = {shape for _, cells, _ in islice(self._records(start), 1, _SAMPLE_ROWS) for shape in _shapes(cells)}
        for number, cells, text in islice(self._records(start), 1, None):
            if not cells:
                cause = "a cell starts with a double quote but does not end with one."
            elif "\n" in text and self._swallows_rows(text, len(cells), usual):
                last = number + text.count("\n")
                cause = f"a double quote opens here and closes on line {last}, but the lines look like separate rows."
            else:
                yield Line(number, cells)
                continue
            remedy = 'Put the whole cell in quotes and double those inside ("a ""b"" c"), or save the table as .xlsx.'
            errors.add(self.path, number, f"{cause} {remedy}")

    def _swallows_rows(self, text: str, width: int, usual: Collection[tuple[int, int]] = ()) -> bool:
        """Whether two stray quotes have paired up: each line is a whole row, with a label or an id in its place.

        A true line break leaves each column's value on one line only.
        """
        rows = [line.split(self.delimiter) for line in text.split("\n") if line.strip()]
        if min(width, len(rows)) < 2 or any(len(row) < width for row in rows):
            return False
        columns = [shape[0] for row in rows for shape in _shapes([*row[: width - 1], row[-1]]) if shape in usual]
        return self.delimiter == "\t" or len(columns) > len(set(columns))

    def _uses_quoting(self) -> bool:
        """Whether quotes in tab-separated rows are a spreadsheet's quoting or part of the text.

        A spreadsheet quotes each cell that holds a quote, a tab or a line break, and Excel those with a comma too.
        Other programs quote every cell of a column. So needed quotes speak for quoting, and bare ones against it.
        """
        if not any('"' in text for _, text in self._lines(1)):
            return False
        rows = self._records(self.header.number)
        if any(map(_QUOTED.fullmatch, next(rows)[2].split("\t"))):
            return True
        needed = bare = needless = quoted_commas = bare_commas = unquoted_rows = 0
        for _, cells, text in rows:
            if '"' not in text:
                bare_commas += "," in text
                unquoted_rows += bool(text.strip())
            elif not cells or ("\n" in text and self._swallows_rows(text, len(cells))):
                bare += 1
            elif "\n" in text or text.count("\t") >= len(cells):
                needed += 1
            else:
                for written, cell in zip(text.split("\t"), cells, strict=True):
                    quoted = written != cell
                    bare += not quoted and '"' in cell
                    bare_commas += not quoted and "," in cell
                    needed += quoted and '"' in cell
                    quoted_commas += quoted and "," in cell and '"' not in cell
                    needless += quoted and not {",", '"'}.intersection(cell)
        # Quoting wins unless bare quotes far outnumber needed ones, because a wrong guess that way shows up as errors.
        like_excel, throughout = quoted_commas > bare and not bare_commas, needless > bare and not unquoted_rows
        return needed * 10 > bare or like_excel or throughout


def _shapes(cells: list[str]) -> Iterator[tuple[int, int]]:
    """What each filled cell looks like, by column."""
    return ((column, hash(cell.translate(_DIGITS_ALIKE))) for column, cell in enumerate(cells) if cell.strip())


def _unguarded(row: Line) -> Line:
    """A row of a table of predictions, without the marks that `delimited_writer` put before formulas."""
    return Line(row.number, [x[1:] if x[:1] == "'" and _FORMULA.match(x, 1) else x for x in row.cells])


def read_canonical(path: Path, encoding: str | None = None) -> Iterator[Line]:
    """MT-DNN's TSV. Quotes are text, unless a spreadsheet plainly added them: to all cells, or around doubled ones."""
    number = 0
    for number, text in (line for line in text_lines(path, encoding) if line[1].strip()):
        cells = text.split("\t")
        if '"' in text:
            every = len(cells) > 1 and all(map(_QUOTED.fullmatch, cells))
            cells = [
                x[1:-1].replace('""', '"') if every or ('""' in x[1:-1] and _QUOTED.fullmatch(x)) else x for x in cells
            ]
        yield Line(number, cells)
    if not number:
        raise empty_file(path)


def delimited_line(cells: Sequence[str], delimiter: str) -> str:
    """Unlike `csv.writer`, this quotes the other delimiters of a CSV too, as the reader has to find the right one."""
    special = re.compile('[\t"\r\n]' if delimiter == "\t" else '[,;\t"\r\n]').search
    return delimiter.join('"' + cell.replace('"', '""') + '"' if special(cell) else cell for cell in cells)


def delimited_writer(file: IO[bytes], header: Sequence[str], delimiter: str) -> Callable[[Sequence[object]], None]:
    def write(values: Sequence[object]) -> None:
        cells = ["'" + text if _FORMULA.match(text) else text for text in map(as_text, values)]
        file.write((delimited_line(cells, delimiter) + "\n").encode("utf-8", "replace"))

    if delimiter == ",":
        file.write("\ufeff".encode())  # without this mark, Excel takes UTF-8 for the local code page
    write(header)
    return write
