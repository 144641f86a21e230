"""A row's cells by their meaning, and what every layout of a file offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from data_utils.tables import Line
from data_utils.text.ranges import RawText


@dataclass(slots=True)
class Parts:
    uid: str
    label: str
    premise: str = ""
    hypotheses: Sequence[str] = ()
    candidate_ids: Sequence[str] = ()
    words: Sequence[str] = ()
    group: str = ""
    fold: str = ""
    softlabel: str = ""
    raw: RawText | None = None  # the text that the words come from, where entities are ranges of it
    turned_down: bool = False  # by its annotator, so it has no label
    given: Sequence[dict[str, str]] = ()  # for the first texts, the untrimmed cells that each came from, by column

    @property
    def count(self) -> int:
        return len(self.candidate_ids or self.words)


class Layout(Protocol):
    header: list[str]
    delimiter: str
    has_labels: bool

    def lines(self) -> Iterator[Line]: ...

    def parts(self, cells: list[str], index: int) -> Parts: ...
