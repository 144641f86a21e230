"""The columns in which annotation tools say whether a row was accepted, rejected or skipped."""

from collections.abc import Collection, Iterable
from itertools import islice

from data_utils.tables import SKIPPED, Line, casefold

ROWS_JUDGED = 1000

_WORDS = {
    "answer": {"accept": True, "reject": False, "ignore": False},
    "was_cancelled": {"false": True, "true": False},
    SKIPPED: {"false": True, "true": False},
}


class Verdicts:
    def __init__(self, header: list[str], lines: Iterable[Line], used: Collection[str] = ()) -> None:
        """A column counts if it holds nothing but verdicts, and is not among those `used` as a text or a label."""
        self._header, names = header, [casefold(name) for name in header]
        self._words = {names.index(x): _WORDS[x] for x in _WORDS if x in names and x not in map(casefold, used)}
        if "_task_hash" in names and "answer" in map(casefold, used) and "answer" in names:
            self._words[names.index("answer")] = _WORDS["answer"] | {"reject": True}  # a class like the other
        if self._words:
            top = list(islice(lines, ROWS_JUDGED))
            for place, words in list(self._words.items()):
                if {casefold(line.cells[place]) for line in top} - {"", *words}:
                    del self._words[place]
        self._annotation = names.index("annotation_id") if {"annotation_id", "lead_time"} <= {*names} else None

    def accepts(self, cells: list[str]) -> bool | None:
        """None where the file does not say."""
        said = {words.get(casefold(cells[place])) for place, words in self._words.items()}
        if self._annotation is not None:
            said.add(bool(cells[self._annotation].strip()))
        if False in said:
            return False
        return True if True in said else None

    def describe(self, count: int) -> str:
        places = [*self._words, self._annotation]
        names = " or ".join(repr(self._header[place]) for place in places if place is not None)
        return f"{count:,} rows were rejected or skipped, as the column {names} says, so their labels do not count."
