"""What every converter declares and returns, and how it holds out a split."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from data_utils.corpora.sources import Sources


@dataclass(frozen=True)
class Row:
    """One example. `group` names the rows that must stay in one split."""

    uid: str
    label: str
    texts: tuple[str, ...]
    group: str
    multiple_choice: bool = False  # then `label` is the zero-based number of the right candidate

    def line(self) -> str:
        """The row in MT-DNN's canonical TSV."""
        cells = [self.uid, self.label, *self.texts]
        if self.multiple_choice:
            numbers = [str(number) for number in range(len(self.texts) - 1)]
            flags = ",".join(str(int(number == self.label)) for number in numbers)
            cells[1:2] = [",".join(numbers), flags if self.label else ""]
        return "\t".join(" ".join(cell.split()) for cell in cells) + "\n"


@dataclass
class Conversion:
    splits: dict[str, list[Row]]
    notes: list[str] = field(default_factory=list)
    unresolved: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Corpus:
    title: str
    credit: str
    terms: str
    published: Mapping[str, str]  # the papers' counts, by split or by a sum such as "train + dev"
    convert: Callable[[Sources], Conversion]


def digest(text: str) -> str:
    """A short name for a text that is the same on every machine."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def shuffled(groups: Iterable[str]) -> list[str]:
    """The distinct groups, in an order that depends on nothing but their names."""
    return sorted(set(groups), key=lambda group: (digest(group), group))


def hold_out(rows: Sequence[Row], share: float = 0.2) -> tuple[list[Row], list[Row]]:
    """The rows that remain, and those of `share` of the groups. Two groups or more leave neither side empty."""
    groups = shuffled(row.group for row in rows)
    held = set(groups[: max(1, round(len(groups) * share))] if len(groups) > 1 else [])
    return [row for row in rows if row.group not in held], [row for row in rows if row.group in held]


def with_question(context: str, question: str) -> str:
    return f"{context.strip()} <q>{question.strip()}</q>"


def mark_events(text: str, *spans: tuple[int, int]) -> str:
    """Put <e1> around the first range of characters and <e2> around the second. They must not overlap."""
    for (start, end), number in sorted(((span, n) for n, span in enumerate(spans, 1)), reverse=True):
        text = f"{text[:start]}<e{number}>{text[start:end]}</e{number}>{text[end:]}"
    return text


def mark_tokens(tokens: Sequence[str], *spans: tuple[int, int]) -> str:
    """The same for half-open ranges of tokens, which are joined by spaces."""

    def offset(index: int) -> int:
        return sum(map(len, tokens[:index])) + index

    return mark_events(" ".join(tokens), *((offset(start), offset(end) - 1) for start, end in spans))
