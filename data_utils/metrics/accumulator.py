"""Collecting a split's answers compactly, and scoring them beside constant guesses."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from data_utils.metrics.answers import Answers
from data_utils.metrics.functions import METRICS
from data_utils.rows.examples import text_hash
from data_utils.tasks import TASK_TYPES, task_type
from data_utils.tasks.base import Decoded, Label
from data_utils.tasks.definition import TaskDef


@dataclass
class Scores:
    """The metrics of one split. They are empty if it has no labels."""

    rows: int = 0
    metrics: dict[str, float | str] = field(default_factory=dict)
    baselines: dict[str, tuple[float, str]] = field(default_factory=dict)  # the best constant's score and name
    only_guess: str | None = None  # set if every row got the same class
    note: str | None = None
    errors: dict[str, float] = field(default_factory=dict)  # the standard errors of means over folds


def metric_names(task: TaskDef, split: str = "") -> list[str]:
    """The metrics of a split. The first is a number, and picks the best model."""
    kind = TASK_TYPES[task.task_type]
    names = list(task.metric_meta or kind.metrics[: kind.default_metrics])
    if names and not METRICS[names[0]].sign:
        names.insert(0, next((name for name in names if METRICS[name].sign), kind.metrics[0]))
    if "contrast" in split and task.has_groups and "Consistency" in kind.metrics:
        names.append("Consistency")
    return list(dict.fromkeys(names))


class Accumulator:
    def __init__(self, task: TaskDef, names: list[str]) -> None:
        self.task, self.names, self.kind = task, names, task_type(task)
        code = "d" if self.kind.real_values else "i"
        self.gold, self.guess = array(code), array(code)
        self.positive, self.groups, self.row_ends = array("d"), array("Q"), array("q")
        self.fingerprints = array("Q")
        self.rows = self.unanswered = 0

    def add(
        self, gold: Label, guess: Label, group: object, positives: Sequence[float] = (), fingerprint: int | None = None
    ) -> None:
        """`fingerprint` is an unsigned 64-bit hash of the row's text, so reports can find the rows that runs share."""
        self.rows += 1
        self.unanswered += guess is None
        if gold is None or guess is None:
            return
        golds, guesses = self.kind.pairs(gold, guess)
        self.gold.extend(golds)  # type: ignore[arg-type]
        self.guess.extend(guesses)  # type: ignore[arg-type]
        self.row_ends.append(len(self.gold))
        if self.task.has_groups:
            self.groups.append(self.rows if group is None else text_hash(str(group)))
        self.positive.extend(positives)
        if fingerprint is not None:
            self.fingerprints.append(fingerprint)

    def add_decoded(self, gold: Label, row: Decoded, group: object, fingerprint: int | None = None) -> None:
        positives = self.kind.positives(row) if {"AUC", "MAP"} & {*self.names} else ()
        self.add(gold, row.guess, group, positives, fingerprint)

    def answers(self) -> Answers:
        groups = np.unique(self.groups, return_inverse=True)[1] if self.groups else np.arange(len(self.row_ends))
        positive = np.array(self.positive) if self.positive else None
        fingerprints = np.array(self.fingerprints) if len(self.fingerprints) == len(self.row_ends) else None
        gold, guess, row_ends = np.array(self.gold), np.array(self.guess), np.array(self.row_ends)
        return Answers(self.task, gold, guess, positive, groups, row_ends, fingerprints)

    def scores(self, *, trust_labels: bool = True) -> Scores:
        """Without `trust_labels`, one label on every row is taken for upstream's placeholder."""
        scores = Scores(self.rows)
        if self.unanswered:
            scores.note = f"{self.unanswered:,} of the {self.rows:,} rows are unanswered."
        if not self.gold:
            return scores
        answers = self.answers()
        gold, guess = answers.gold, answers.guess
        if not (trust_labels or self.unanswered) and self.kind.is_placeholder(gold):
            scores.note = "every row has the same label, which is taken for a placeholder, so nothing is scored."
            return scores
        if self.unanswered:
            scores.rows = len(self.row_ends)
            scores.note = f"{scores.note} The scores are those of the {scores.rows:,} that have an answer and a label."
        elif len(self.row_ends) < self.rows:
            scores.note = f"only the {len(self.row_ends):,} labelled rows of {self.rows:,} are scored."
        scores.metrics = {name: value for name in self.names if (value := METRICS[name].compute(answers)) is not None}
        scores.baselines = self._baselines(answers, [name for name in scores.metrics if METRICS[name].sign])
        if self.kind.named_labels and not answers.width and np.ptp(guess) == 0 and np.ptp(gold) > 0:
            scores.only_guess = self.kind.names[guess[0]]
        return scores

    def _baselines(self, answers: Answers, names: list[str]) -> dict[str, tuple[float, str]]:
        best: dict[str, tuple[float, str]] = {}
        for label, guess in self.kind.constants(answers.gold).items():
            constant = replace(answers, guess=guess, positive=np.zeros(len(answers.gold)))
            for name in names:
                score, sign = METRICS[name].compute(constant), METRICS[name].sign
                if isinstance(score, float) and (name not in best or sign * score > sign * best[name][0]):
                    best[name] = (score, label)
        return best
