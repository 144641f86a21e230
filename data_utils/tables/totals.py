"""The row of totals below a spreadsheet's data."""

import logging
import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from data_utils.errors import located
from data_utils.tables.cells import Line, casefold

log = logging.getLogger(__name__)

_CAPTION = re.compile(
    r"((grand )?totals?|sum|count|average|mean|totale|totaal|summe|gesamt(ergebnis)?|ergebnis|mittelwert|somme|moyenne"
    r"|suma|soma|promedio|razem|toplam|итого?|всего|合计|总计|合計|総計|합계) ?:?"
)
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def without_totals(path: Path, rows: Iterator[Line], read_again: Callable[[], Iterator[Line]]) -> Iterator[Line]:
    """The rows, but for a last one that says `Total` beside the sum, the mean or the count of a column."""
    last = None
    for row in rows:
        if last:
            yield last
        last = row
    if last and _sums_up(last, read_again):
        _remark(path, last.number)
    elif last:
        yield last


def _readings(cell: str) -> list[tuple[float, float]]:
    """A number as read with a decimal point and with a decimal comma, each with the error of its rounding."""
    bare = re.sub(r"[\s$€£¥%']", "", cell)
    spellings = (bare.replace(",", ""), bare.replace(".", "").replace(",", "."))
    return [
        (float(x), 10 ** -len(x.partition(".")[2]) / 2) if _NUMBER.fullmatch(x) else (math.nan, 0) for x in spellings
    ]


def _sums_up(last: Line, read_again: Callable[[], Iterator[Line]]) -> bool:
    filled = {column: cell for column, cell in enumerate(last.cells) if cell.strip()}
    figures = {column: _readings(cell) for column, cell in filled.items() if not _CAPTION.fullmatch(casefold(cell))}
    if len(figures) != len(filled) - 1 or any(all(math.isnan(x) for x, _ in own) for own in figures.values()):
        return False
    above: dict[int, list[str]] = {column: [] for column in figures}
    for number, cells in read_again():
        for column in figures:
            if number < last.number and cells[column].strip():
                above[column].append(cells[column])
    return any(_is_total(figures[column], cells) for column, cells in above.items() if len(cells) > 1)


def _is_total(figure: list[tuple[float, float]], cells: list[str]) -> bool:
    """A sum that rows have been deleted from since is still far larger than any of them."""
    readings = [[value for value, _ in own] for own in zip(*map(_readings, cells), strict=True)]
    if all(math.isnan(sum(values)) for values in readings):
        return any(value == len(cells) for value, _ in figure)
    for (value, error), values in zip(figure, readings, strict=True):
        total = sum(values)
        is_exact = any(math.isclose(value, x, rel_tol=1e-3, abs_tol=error) for x in (total, total / len(values)))
        if is_exact or (total / 2 < value < 2 * total and value > 2 * max(values)):
            return True
    return False


@lru_cache(maxsize=8)  # a file is read several times, and is remarked on once
def _remark(path: Path, line: int) -> None:
    log.info(located(path, line, "this row sums up the others, so it is left out."))
