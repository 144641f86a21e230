"""A split's gold and predicted values: what the metrics read, and what a run keeps for later comparisons."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, field_serializer

from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef

FORMAT_VERSION = 1

Array = NDArray[Any]


def _ranges(starts: Array, sizes: Array) -> Array:
    """The ranges of these starts and sizes, end to end."""
    numbers: Array = np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
    return numbers


@dataclass(frozen=True)
class Answers:
    """A value for each row, or for each of its words or labels. A span has two: see `Span.pairs`."""

    task: TaskDef
    gold: Array
    guess: Array
    positive: Array | None  # the probability of class 1
    groups: Array  # numbered from 0, one for each row. Where the task has no groups, each row is one
    row_ends: Array
    fingerprints: Array | None = None  # of each row's text, where that is known

    @property
    def no_relation(self) -> int:
        return self.task.label_names.index(self.task.no_relation or "")

    @property
    def width(self) -> int:
        """The number of labels if a row may have several, and otherwise 0."""
        return len(self.task.label_names) if TASK_TYPES[self.task.task_type].several_labels else 0

    def per_group(self, values: Array) -> Array:
        return np.bincount(self.groups, values)

    def tag_rows(self) -> list[tuple[list[str], list[str]]]:
        names = np.array(self.task.label_names)
        gold, guess = (np.split(names[ids], self.row_ends[:-1]) for ids in (self.gold, self.guess))
        return [(a.tolist(), b.tolist()) for a, b in zip(gold, guess, strict=True)]

    @cached_property
    def group_sizes(self) -> Array:
        return np.bincount(self.groups)

    @cached_property
    def _rows_by_group(self) -> Array:
        return np.argsort(self.groups, kind="stable")

    def of_groups(self, drawn: Array) -> "Answers":
        """The answers of these groups. One that is drawn twice counts as two."""
        sizes = self.group_sizes
        rows = self._rows_by_group[_ranges((np.cumsum(sizes) - sizes)[drawn], sizes[drawn])]
        return self._of_rows(rows, np.repeat(np.arange(len(drawn)), sizes[drawn]))

    def _of_rows(self, rows: Array, groups: Array) -> "Answers":
        values, row_ends = rows, np.arange(1, len(rows) + 1)
        if len(self.gold) != len(self.row_ends):  # rows have several values
            lengths = np.diff(self.row_ends, prepend=0)
            values, row_ends = _ranges((self.row_ends - lengths)[rows], lengths[rows]), np.cumsum(lengths[rows])
        positive = None if self.positive is None else self.positive[values]
        fingerprints = None if self.fingerprints is None else self.fingerprints[rows]
        return Answers(self.task, self.gold[values], self.guess[values], positive, groups, row_ends, fingerprints)

    def pairs_with(self, other: "Answers") -> bool:
        """Whether both answer the same rows in the same order, as far as they show it."""
        ours, theirs = self.fingerprints, other.fingerprints
        if ours is not None and theirs is not None and not np.array_equal(ours, theirs):
            return False
        same_rows = np.array_equal(self.groups, other.groups) and np.array_equal(self.row_ends, other.row_ends)
        return same_rows and (TASK_TYPES[self.task.task_type].has_candidates or np.array_equal(self.gold, other.gold))

    def _label(self, gold: Array) -> object:
        """A row's label, whatever its id. In ranking, gold follows the guess where several candidates are right."""
        kind, names = TASK_TYPES[self.task.task_type], self.task.label_names
        if kind.has_candidates:
            return None
        if kind.several_labels:
            return frozenset(names[n] for n in np.flatnonzero(gold))
        return tuple(names[n] if kind.named_labels else n for n in gold)

    @cached_property
    def _row_numbers(self) -> dict[object, int]:
        """By a row's text, its label, and which copy of these it is."""
        if self.fingerprints is None:
            return {}
        numbers, copies = dict[object, int](), Counter[object]()
        labels = map(self._label, np.split(self.gold, self.row_ends[:-1]))
        for number, row in enumerate(zip(self.fingerprints.tolist(), labels, strict=True)):
            copies[row] += 1
            numbers[row, copies[row]] = number
        return numbers


def on_shared_rows(each: list[Answers]) -> list[Answers]:
    """The answers to the rows that all have, in the first one's order and groups. Empty if there is no such row."""
    first = each[0]
    if all(own.pairs_with(first) for own in each):
        return each
    shared = [row for row in first._row_numbers if all(row in own._row_numbers for own in each)]
    if not shared:
        return []
    rows = [np.array([own._row_numbers[row] for row in shared]) for own in each]
    groups = np.unique(first.groups[rows[0]], return_inverse=True)[1]
    return [own._of_rows(numbers, groups) for own, numbers in zip(each, rows, strict=True)]


class StoredAnswers(BaseModel):
    """Answers in the order of their groups. They hold no text and no uid."""

    format_version: int = FORMAT_VERSION
    task: TaskDef
    gold: list[int] | list[float]
    guess: list[int] | list[float]
    positive: list[float] | None = None
    group_sizes: list[int] | None = None  # in rows; unset if all are 1
    row_sizes: list[int] | None = None  # in words; unset if all are 1
    fingerprints: list[int] | None = None

    @field_serializer("task")
    def _stored(self, task: TaskDef) -> dict[str, Any]:
        return task.stored()

    @classmethod
    def of(cls, answers: Answers) -> "StoredAnswers":
        answers = answers.of_groups(np.arange(len(answers.group_sizes)))
        sizes = (answers.group_sizes, np.diff(answers.row_ends, prepend=0))
        group_sizes, row_sizes = (None if (x == 1).all() else x.tolist() for x in sizes)
        return cls(
            task=answers.task,
            gold=answers.gold.tolist(),
            guess=answers.guess.tolist(),
            positive=None if answers.positive is None else answers.positive.tolist(),
            group_sizes=group_sizes,
            row_sizes=row_sizes,
            fingerprints=None if answers.fingerprints is None else answers.fingerprints.tolist(),
        )

    def loaded(self) -> Answers:
        row_ends = np.cumsum(self.row_sizes or [1] * len(self.gold))
        sizes = self.group_sizes or [1] * len(row_ends)
        positive = None if self.positive is None else np.array(self.positive)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        fingerprints = None if self.fingerprints is None else np.array(self.fingerprints, np.uint64)
        return Answers(self.task, np.array(self.gold), np.array(self.guess), positive, groups, row_ends, fingerprints)
