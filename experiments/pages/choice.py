"""Which settings help on every task: the recipe `choose_recipe` in one table."""

from statistics import fmean

import numpy as np

from mt_dnn.study.report.comparison import comparisons
from mt_dnn.study.report.document import Table
from mt_dnn.study.report.statistics import paired_bootstrap
from mt_dnn.study.results import Run

RECIPE, SPLIT = "choose_recipe", "folds"


def choice_table(runs: list[Run]) -> Table:
    """The methods that have been run on every task, by their mean score. Each task's groups are resampled apart."""
    found = comparisons([run for run in runs if run.recipe == RECIPE], None)
    metrics = [next(iter(comparison.metrics(SPLIT))) for comparison in found]
    by_name = [{system.name: system for system in comparison.systems} for comparison in found]
    scores, resampled = {}, {}
    for name in (name for name in by_name[0] if all(name in own for own in by_name)):
        pairs = [(own[name], metric) for own, metric in zip(by_name, metrics, strict=True)]
        scores[name] = [fmean(system.values(SPLIT, metric)) for system, metric in pairs]
        resampled[name] = np.mean([system.resampled(SPLIT, metric) for system, metric in pairs], 0)
    titles = (f"{comparison.task}, {metric}" for comparison, metric in zip(found, metrics, strict=True))
    rows = [["Method", *titles, "Mean lead", "95% interval"]]
    for name, own in sorted(scores.items(), key=lambda pair: (pair[0] != "none", -fmean(pair[1]))):
        interval = None if name == "none" else paired_bootstrap(resampled[name], resampled["none"])
        lead = fmean(own) - fmean(scores["none"])
        cells = [f"{lead:+.2f}", f"{interval.low:.2f} to {interval.high:.2f}"] if interval else ["", ""]
        rows.append([name, *(f"{score:.2f}" for score in own), *cells])
    return Table(rows)
