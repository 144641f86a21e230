"""A split's gold and predicted values: what the metrics read, and what a run keeps for later comparisons."""

from dataclasses import dataclass, replace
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
        sizes, lengths = self.group_sizes, np.diff(self.row_ends, prepend=0)
        rows = self._rows_by_group[_ranges((np.cumsum(sizes) - sizes)[drawn], sizes[drawn])]
        values = _ranges((self.row_ends - lengths)[rows], lengths[rows])
        return replace(
            self,
            gold=self.gold[values],
            guess=self.guess[values],
            positive=None if self.positive is None else self.positive[values],
            groups=np.repeat(np.arange(len(drawn)), sizes[drawn]),
            row_ends=np.cumsum(lengths[rows]),
            fingerprints=None if self.fingerprints is None else self.fingerprints[rows],
        )

    def pairs_with(self, other: "Answers") -> bool:
        """Whether both answer the same rows. In ranking, gold follows the guess where several candidates are right."""
        same_rows = np.array_equal(self.groups, other.groups) and np.array_equal(self.row_ends, other.row_ends)
        return same_rows and (TASK_TYPES[self.task.task_type].has_candidates or np.array_equal(self.gold, other.gold))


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
