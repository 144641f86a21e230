"""Metrics, each under a name that means one thing. Numbers are percentages, except for MSE."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from data_utils.metrics import entities
from data_utils.metrics.answers import Answers, Array
from data_utils.registry import Registry
from data_utils.tables import printable
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef
from data_utils.tasks.tagging import are_class_ids
from data_utils.text.schemes import unknown_tag


def _sklearn(name: str, first: Array, second: Array, **options: object) -> Any:
    from sklearn import metrics

    with warnings.catch_warnings(action="ignore"):  # about classes that are absent from a split
        return getattr(metrics, name)(first, second, **options)


def _accuracy(answers: Answers) -> float:
    return 100 * float((answers.gold == answers.guess).mean())


def _f1(answers: Answers, classes: Collection[int]) -> float:
    """Micro F1 over these classes. It is counted here, as a bootstrap calls it too often for scikit-learn's checks."""
    gold, guess = (np.isin(side, list(classes)) for side in (answers.gold, answers.guess))
    return 200 * float((gold & (answers.gold == answers.guess)).sum() / max(gold.sum() + guess.sum(), 1))


def _exact_match(answers: Answers) -> float:
    if answers.width:
        return 100 * float((answers.gold == answers.guess).reshape(-1, answers.width).all(1).mean())
    return 100 * float(answers.guess[::2].mean())


def _mean_average_precision(answers: Answers) -> float | None:
    if answers.positive is None or not answers.gold.any():
        return None
    gold, shares = (x.reshape(-1, answers.width).T for x in (answers.gold, answers.positive))
    each = [_sklearn("average_precision_score", a, b) for a, b in zip(gold, shares, strict=True) if a.any()]
    return 100 * float(np.mean(each))


def _macro_f1(answers: Answers) -> float:
    if answers.width:
        gold, guess = (x.reshape(-1, answers.width) for x in (answers.gold, answers.guess))
        return 200 * float(((gold & guess).sum(0) / np.maximum((gold + guess).sum(0), 1)).mean())
    either = np.bincount(np.concatenate([answers.gold, answers.guess]))
    both = np.bincount(answers.gold[answers.gold == answers.guess], minlength=len(either))
    return 200 * float((both[either > 0] / either[either > 0]).mean())


def _relation_f1(answers: Answers) -> float:
    return _f1(answers, set(range(len(answers.task.label_names))) - {answers.no_relation})


def _relation_accuracy(answers: Answers) -> float | None:
    right = (answers.gold == answers.guess)[answers.gold != answers.no_relation]
    return 100 * float(right.mean()) if len(right) else None


def _whole_groups(answers: Answers) -> Array:
    return np.where(answers.per_group(answers.gold != answers.guess) == 0, 1, 0)


def _group_f1(answers: Answers) -> Array:
    """MC-TACO's F1. A group with no positive row scores 1 if none is predicted, and otherwise 0."""
    gold, guess = (side == answers.task.positive_id for side in (answers.gold, answers.guess))
    both, either = answers.per_group(gold & guess), answers.per_group(gold) + answers.per_group(guess)
    return np.where(either == 0, 1, 2 * both / np.maximum(either, 1))


def _auc(answers: Answers) -> float | None:
    """The share of pairs that are in the right order, with a tie as half. Like F1, it is counted here for speed."""
    if answers.positive is None or np.ptp(answers.gold) == 0:
        return None
    negatives, positives = (np.sort(answers.positive[answers.gold == label]) for label in (0, 1))
    below, up_to = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    return 50 * float((below + up_to).mean() / len(negatives))


def _correlation(name: str, answers: Answers) -> float:
    from scipy import stats

    constant = np.ptp(answers.gold) == 0 or np.ptp(answers.guess) == 0
    return 0.0 if constant else 100 * float(getattr(stats, name)(answers.gold, answers.guess)[0])


def _report(answers: Answers) -> str:
    """Precision, recall and F1 by class, then the confusion matrix with gold in rows."""
    names = [printable(name, one_line=True) for name in answers.task.label_names]
    ids = list(range(len(names)))
    matrix = _sklearn("confusion_matrix", answers.gold, answers.guess, labels=ids)
    scores = _sklearn(
        "precision_recall_fscore_support", answers.gold, answers.guess, labels=ids, average=None, zero_division=0
    )
    rows = [["gold", "precision", "recall", "F1", "count", "predicted:", *names]]
    for n, name in enumerate(names):
        rows.append(
            [name, *(f"{100 * score[n]:.1f}" for score in scores[:3]), str(matrix[n].sum()), "", *map(str, matrix[n])]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)


@dataclass(frozen=True)
class Metric:
    compute: Callable[[Answers], float | str | None]  # None where a split does not define it
    needs: tuple[str, ...] = ()
    sign: int = 1  # -1 where lower is better, 0 for text
    task_types: tuple[str, ...] = ()  # of a registered metric; each task type lists the built-in ones
    by_row: Callable[[Answers], list[tuple[int, int]]] | None = None  # of a ratio of sums that is slow to count
    by_group: Callable[[Answers], Array] | None = None  # of a mean over groups: each one's score, from 0 to 1

    def lacks(self, task: TaskDef) -> str | None:
        if "two classes" in self.needs and len(task.label_names) > 2:
            return "needs exactly two classes. Use F1MAC or ACC."
        if "groups" in self.needs and not task.has_groups:
            return "needs groups. Set `group_by`, or `group` under `columns`."
        if "no_relation" in self.needs and not task.no_relation:
            return "needs `no_relation`. Set it to the label that means no relation."
        if "scheme" in self.needs and are_class_ids(task.label_names):
            return "cannot find entities in tags that are numbers. List their names in order as `labels`, or use ACC."
        if "scheme" in self.needs and (tag := unknown_tag(task.label_names)):
            known = "BIO, IOB1, BIOES, BILOU or BMES"
            return f"does not know the scheme of {tag!r:.40}. Write tags like B-PER and O, in {known}, or use ACC."
        return None


def _mean_over_groups(by_group: Callable[[Answers], Array], *needs: str) -> Metric:
    return Metric(lambda a: 100 * float(by_group(a).mean()), ("groups", *needs), by_group=by_group)


METRICS = Registry(
    "metric",
    {
        "ACC": Metric(_accuracy),
        "F1": Metric(lambda a: _f1(a, [a.task.positive_id]), ("two classes",)),
        "F1MAC": Metric(_macro_f1),
        "F1MIC": Metric(lambda a: _f1(a, [1]) if a.width else _accuracy(a)),
        "EM": Metric(_exact_match),
        "MAP": Metric(_mean_average_precision),
        "SpanF1": Metric(lambda a: 100 * float(a.guess[1::2].mean())),
        "F1REL": Metric(_relation_f1, ("no_relation",)),
        "ACCREL": Metric(_relation_accuracy, ("no_relation",)),
        "GroupEM": _mean_over_groups(_whole_groups),
        "GroupF1": _mean_over_groups(_group_f1, "two classes"),
        "Consistency": _mean_over_groups(_whole_groups),
        "MCC": Metric(lambda a: 100 * float(_sklearn("matthews_corrcoef", a.gold, a.guess))),
        "AUC": Metric(_auc, ("two classes",)),
        "Pearson": Metric(lambda a: _correlation("pearsonr", a)),
        "Spearman": Metric(lambda a: _correlation("spearmanr", a)),
        "MSE": Metric(lambda a: float(((a.gold - a.guess) ** 2).mean()), sign=-1),
        "EntityF1": Metric(
            lambda a: 100 * entities.f1(a.tag_rows()), ("scheme",), by_row=lambda a: entities.f1_by_row(a.tag_rows())
        ),
        "SeqEvalList": Metric(
            lambda a: 100 * float(np.mean([entities.f1([row], empty=1) for row in a.tag_rows()])), ("scheme",)
        ),
        "SeqEval": Metric(lambda a: entities.report(a.tag_rows()), ("scheme",), sign=0),
        "Report": Metric(_report, sign=0),
        "CMAT": Metric(lambda a: str(_sklearn("confusion_matrix", a.gold, a.guess)), sign=0),
    },
)


def metrics_of(task_type: str) -> list[str]:
    return [*TASK_TYPES[task_type].metrics, *(name for name, x in METRICS.items() if task_type in x.task_types)]
