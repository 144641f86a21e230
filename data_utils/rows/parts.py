"""A row's cells by their meaning, and what every layout of a file offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from data_utils.tables import Line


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

    @property
    def count(self) -> int:
        return len(self.candidate_ids or self.words)


class Layout(Protocol):
    header: list[str]
    delimiter: str
    has_labels: bool

    def lines(self) -> Iterator[Line]: ...

    def parts(self, cells: list[str], index: int) -> Parts: ...
