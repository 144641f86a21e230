"""Whether two systems differ: over the rows that they were tested on, and over their seeds."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse, stats

from data_utils.metrics.answers import Answers, Array
from data_utils.metrics.functions import METRICS

RESAMPLES = 2000
AT_ONCE = 20  # resamples in one product
LEVEL = 0.05


def _ratio_by_group(answers: Answers, metric: str) -> list[Any] | None:
    """Each group's numerator and denominator, if the score is the ratio of their sums, or its mean over labels."""
    if by_row := METRICS[metric].by_row:
        above, below = np.transpose(by_row(answers))
        return [100 * answers.per_group(above), answers.per_group(below)]
    if by_group := METRICS[metric].by_group:
        return [100 * by_group(answers), np.ones(len(answers.group_sizes))]
    if metric in ("ACC", "F1MIC") and not answers.width and len(answers.gold) == len(answers.groups):
        return [100 * answers.per_group(answers.gold == answers.guess), answers.group_sizes]
    if metric == "F1MAC" and answers.width:
        gold, guess = (x.reshape(-1, answers.width).T for x in (answers.gold, answers.guess))
        return [np.array([answers.per_group(x) for x in part]) for part in (200 * (gold & guess), gold + guess)]
    if metric in ("F1", "F1REL", "F1MAC") and len(answers.gold) == len(answers.groups):
        return _f1_by_group(answers, metric)
    return None


def _f1_by_group(answers: Answers, metric: str) -> list[Any]:
    """For one label a row. The counts are sparse, as there may be many labels and a group for each row."""
    labels = np.arange(max(answers.gold.max(), answers.guess.max()) + 1)
    shape = len(labels), len(answers.group_sizes)

    def counts(ids: Array, weights: Array) -> Any:
        return sparse.csr_array((weights, (ids, answers.groups)), shape)

    ones = np.ones(len(answers.gold))
    above = counts(answers.gold, 200.0 * (answers.gold == answers.guess))
    below = counts(answers.gold, ones) + counts(answers.guess, ones)
    if metric == "F1MAC":
        return [above, below]
    scored = labels == answers.task.positive_id if metric == "F1" else labels != answers.no_relation
    return [scored @ above, scored @ below]


def resampled_scores(seeds: Sequence[Answers], metric: str) -> Array:
    """A system's mean score over its seeds, on each resample of the groups.

    The resamples follow from the number of groups alone, so two systems' scores on the same rows are paired.
    """
    rng, groups = np.random.default_rng(0), len(seeds[0].group_sizes)
    scores = np.empty((RESAMPLES, len(seeds)))
    if ratios := [ratio for own in seeds if (ratio := _ratio_by_group(own, metric))]:  # each group is scored once
        for rows in np.array_split(scores, ceil(RESAMPLES / AT_ONCE)):
            drawn_groups = rng.integers(groups, size=(len(rows), groups))
            draws = np.array([np.bincount(own, minlength=groups) for own in drawn_groups], float).T
            for n, ratio in enumerate(ratios):
                above, below = (np.atleast_2d(part @ draws) for part in ratio)
                counted = (below > 0) | bool(seeds[n].width)  # with one label a row, macro F1 skips absent labels
                rows[:, n] = (above / np.maximum(below, 1)).sum(0) / np.maximum(counted.sum(0), 1)
        return np.asarray(scores.mean(1))
    places = replace(seeds[0], gold=np.arange(len(seeds[0].gold)), positive=None, fingerprints=None)
    for row in scores:
        drawn = places.of_groups(rng.integers(groups, size=groups))
        for n, own in enumerate(seeds):
            gold, guess = own.gold[drawn.gold], own.guess[drawn.gold]
            positive = None if own.positive is None else own.positive[drawn.gold]
            row[n] = METRICS[metric].compute(replace(drawn, gold=gold, guess=guess, positive=positive))  # None is NaN
    return np.asarray(scores.mean(1))


@dataclass(frozen=True)
class Bootstrap:
    low: float
    high: float
    p: float


def paired_bootstrap(first: Array, second: Array) -> Bootstrap | None:
    """The percentile interval of the first system's lead, and the two-sided p-value that matches it."""
    differences = (first - second).round(9)  # equal scores may be sums in another order
    differences = differences[~np.isnan(differences)]
    if not len(differences):
        return None
    low, high = np.quantile(differences, [LEVEL / 2, 1 - LEVEL / 2])
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    return Bootstrap(float(low), float(high), min(2 * float(rarer + 1) / (len(differences) + 1), 1.0))


def t_test(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Welch's two-sided p-value. It is None with one seed, or where different scores show no spread to judge by."""
    if min(len(first), len(second)) < 2:
        return None
    if np.ptp(first) == np.ptp(second) == 0:
        return 1.0 if first[0] == second[0] else None
    with warnings.catch_warnings(action="ignore"):  # about one side without spread
        return float(stats.ttest_ind(first, second, equal_var=False).pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction, over the tests that could be made."""
    ordered = sorted((p, n) for n, p in enumerate(p_values) if p is not None)
    corrected, highest = list(p_values), 0.0
    for rank, (p, n) in enumerate(ordered):
        corrected[n] = highest = min(max(highest, p * (len(ordered) - rank)), 1.0)
    return corrected
