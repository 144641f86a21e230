"""What every converter declares and returns, and how it holds out a split."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from data_utils.corpora.sources import Sources


@dataclass(frozen=True)
class Row:
    """One example. `group` names the rows that must stay in one split."""

    uid: str
    label: str
    texts: tuple[str, ...]
    group: str
    multiple_choice: bool = False  # then `label` is the zero-based number of the right candidate
    tagged: bool = False  # then `label` and the text are JSON lists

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
    beside: dict[str, list[Row]] = field(default_factory=dict)  # other tasks' files, by their names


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


def linked(rows: Sequence[Row]) -> list[Row]:
    """The rows, with groups that have a text in common merged under the least of their names."""
    parent = {row.group: row.group for row in rows}

    def root(group: str) -> str:
        while parent[group] != group:
            group = parent[group]
        return group

    first_seen: dict[str, str] = {}
    for row in rows:
        for text in row.texts:
            least, other = sorted((root(row.group), root(first_seen.setdefault(text, row.group))))
            parent[other] = least
    return [replace(row, group=root(row.group)) for row in rows]


def hold_out(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows that remain, and those of a fifth of the groups. Two groups or more leave neither side empty."""
    groups = sorted({row.group for row in rows}, key=lambda group: (digest(group), group))
    held = set(groups[: max(1, round(len(groups) / 5))] if len(groups) > 1 else [])
    return [row for row in rows if row.group not in held], [row for row in rows if row.group in held]


def three_splits(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """A fifth of the groups as test, and a fifth of the others as dev."""
    rest, test = hold_out(rows)
    train, dev = hold_out(rest)
    return {"train": train, "dev": dev, "test": test}


def with_question(context: str, question: str) -> str:
    return f"{context.strip()} <q>{question.strip()}</q>"


def overlap(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return first[0] < second[1] and second[0] < first[1]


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
