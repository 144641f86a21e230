"""Finding the header among the first rows, and holding the rows below it to its width."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from data_utils.errors import Errors, InputError, located
from data_utils.tables.cells import Line, casefold, is_blank

HEADER_SEARCH_ROWS = 50
MAX_COLUMNS = 16_384

_NAMES_SHOWN = 30


class MissingColumnError(InputError):
    """A table lacks a column that was asked for."""


class Header(NamedTuple):
    """The likeliest header of some rows. Of two readings of a file, the one with the higher rank is the better."""

    number: int
    names: list[str]
    rank: tuple[int, ...] = ()
    below_data: bool = False
    unnamed: int = 0  # columns after the named ones that all rows have, as when a spreadsheet has a stray note

    def holds(self, required: Collection[str]) -> bool:
        return set(map(casefold, required)) <= set(map(casefold, self.names))


def find_header(rows: Iterable[Line], required: Collection[str]) -> Header:
    """The first of the top rows that holds the most required names."""
    top = list(islice((row for row in rows if not is_blank(row.cells)), HEADER_SEARCH_ROWS))
    if not top:
        return Header(0, [])
    wanted = set(map(casefold, required))
    filled = [sum(1 for cell in row.cells if cell.strip()) for row in top]

    def rank(index: int) -> tuple[int, ...]:
        number, cells = top[index]
        found = len(wanted.intersection(map(casefold, cells[:MAX_COLUMNS])))
        below = top[index + 1 :]
        # A title can be the very name of the one required column, so a row that heads several columns beats it.
        heads_columns = filled[index] > 1 and (
            found > 1 or index == 0 or 2 * sum(len(row.cells) == len(cells) for row in below) > max(len(below), 2)
        )
        return found, heads_columns, -number, len(cells)

    best = max(range(len(top)), key=rank)
    names = [cell.strip() for cell in top[best].cells]
    while not names[-1]:
        names.pop()
    below_data = any(count >= max(3, filled[best]) for count in filled[:best])
    padded = len({len(row.cells) for row in top[best:]}) == 1
    return Header(top[best].number, names, rank(best), below_data, padded * (len(top[best].cells) - len(names)))


def check_columns(path: Path, line: int | None, names: list[str], required: Collection[str], where: str = "") -> None:
    """Refuse a header that lacks a required column or has one twice."""
    if len(names) > MAX_COLUMNS:
        message = f"there are more than {MAX_COLUMNS:,} columns{where}. Keep only those that the task needs."
        raise InputError(located(path, line, message))
    folded = [casefold(name) for name in names]
    if missing := [name for name in required if casefold(name) not in folded]:
        found = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN]) or "none"
        more = ", ..." if len(names) > _NAMES_SHOWN else ""
        message = (
            f"there is no column {' or '.join(map(repr, missing))}{where}. The columns found are: {found}{more}. "
            "Name the columns in a header row, or change the names that the task asks for."
        )
        raise MissingColumnError(located(path, line, message))
    for name in required:
        if folded.count(casefold(name)) > 1:
            message = f"more than one column is named {name!r}{where}. Rename or delete all but one."
            raise InputError(located(path, line, message))


def rows_below(path: Path, header: Header, rows: Iterable[Line], errors: Errors, remedy: str) -> Iterator[Line]:
    """The data rows, each as wide as the header. `remedy` is for a row with too many cells."""
    start, names, width = header.number, header.names, len(header.names)
    for row in rows:
        number, cells = row
        if number <= start or is_blank(cells):
            continue
        if len(cells) < width:
            message = f"the row has {len(cells)} of the header's {width} cells. Add the missing cells, or delete it."
            errors.add(path, number, message)
            continue
        if len(cells) > width:
            if len(cells) > width + header.unnamed and (extra := next(filter(str.strip, cells[width:]), None)):
                errors.add(path, number, f"{extra[:40]!r} lies beyond the header's {width} columns. {remedy}")
                continue
            del cells[width:]
        if width == 1 or cells != names:  # files that were joined repeat their header
            yield row
