"""The data report: what preprocessing saw in each split."""

from array import array
from collections import Counter
from itertools import combinations

import numpy as np

from data_utils.rows.examples import Example
from data_utils.tasks.base import Record, TaskType
from data_utils.tasks.definition import split_role
from data_utils.tokens.records import sequences

LABELS_SHOWN = 12
IMBALANCE = 5  # the ratio of the largest class to the smallest from which the report suggests a remedy


class SplitStats:
    def __init__(self, kind: TaskType) -> None:
        self.kind = kind
        self.keys = array("Q")
        self.lengths: Counter[int] = Counter()
        self.counts: Counter[int] = Counter()
        self.cut = self.unlabelled = 0

    def add(self, example: Example, record: Record, *, cut: bool) -> None:
        self.keys.append(example.text_key())
        self.lengths[max(map(len, sequences(record)))] += 1
        self.cut += cut
        if example.label is None:
            self.unlabelled += self.kind.needs_label
        else:
            self.counts.update(self.kind.classes(example.label))

    @property
    def rows(self) -> int:
        return len(self.keys)

    @property
    def label_counts(self) -> dict[str, int]:
        return {name: self.counts[n] for n, name in enumerate(self.kind.names)} if self.counts else {}

    def describe(self) -> str:
        lengths = sorted(self.lengths)
        reached = np.cumsum([self.lengths[length] for length in lengths])
        median, high = (lengths[int(np.searchsorted(reached, share * self.rows))] for share in (0.5, 0.95))
        repeats = self.rows - len(np.unique(self.keys))
        text = f"{self.rows:,} rows, {self.cut:,} cut, {repeats:,} duplicates"
        text += f", {self.unlabelled:,} unlabelled" if self.unlabelled else ""
        text += f"; tokens: median {median}, 95% {high}, longest {lengths[-1]}"
        total = self.counts.total()
        shares = [f"{self.kind.names[n]} {count:,} ({count / total:.0%})" for n, count in self.counts.most_common()]
        if len(shares) > LABELS_SHOWN:
            shares[LABELS_SHOWN - 2 : -1] = [f"... {len(shares) - LABELS_SHOWN + 1} more"]
        return f"{text}\n      labels: {', '.join(shares)}" if shares else text


def report(name: str, splits: dict[str, SplitStats]) -> tuple[str, list[str]]:
    """A task's report, and the warnings that go with it."""
    text = "\n".join([f"{name}", *(f"  {split}: {stats.describe()}" for split, stats in splits.items())])
    warnings = []
    for (first, a), (second, b) in combinations(splits.items(), 2):
        if split_role(first) != "test" and (shared := int(np.isin(b.keys, a.keys).sum())):
            warnings.append(f"{name}: {shared:,} rows of {second} also occur in {first}, which flatters its scores.")
    if train := splits.get("train"):
        task = train.kind.task
        if absent := [train.kind.names[n] for n in train.kind.answers if not train.counts[n]]:
            warnings.append(f"{name}: no training row has the label {', '.join(absent[:LABELS_SHOWN])}.")
        seen = sorted(train.counts.values())
        if seen and seen[-1] >= IMBALANCE * seen[0] and not (task.class_weights or task.logit_adjustment):
            text += "\n  The classes are imbalanced: `class_weights: balanced` in the task favours the rare ones."
    return text, warnings
