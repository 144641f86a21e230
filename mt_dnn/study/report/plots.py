"""The plots of a comparison. Each function gives an SVG, or None if the runs hold nothing to draw."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterable
from math import ceil
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from data_utils.tables import printable
from data_utils.tasks import TASK_TYPES
from mt_dnn.run.state import FOLDS
from mt_dnn.study.report.comparison import Comparison, System
from mt_dnn.study.results import Curve

MOST_CLASSES = 20
PANELS_IN_A_ROW = 4

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mt-dnn",  # the same runs give the same file
}


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # about glyphs, which the reader's own fonts supply
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return printable(text.getvalue())


def _panels(count: int, title: str) -> tuple[Figure, list[Any]]:
    figure = Figure((4.2 + 3.2 * count, 3.6), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _with_legend(figure: Figure, axes: Any) -> str:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return as_svg(figure)


def _look(comparison: Comparison, system: System) -> dict[str, Any]:
    """A system looks the same in every plot, and the reference is black."""
    number = next(n for n, other in enumerate(comparison.systems) if other is system)
    return {"color": f"C{(number - 1) % 10}" if number else "black", "label": system.name}


def _mean_curve(axes: Any, curves: Iterable[Curve], **look: Any) -> None:
    by_step = defaultdict(list)
    for step, value in (point for curve in curves for point in curve):
        by_step[step].append(value)
    steps = sorted(by_step)
    low, mean, high = ([pick(by_step[step]) for step in steps] for pick in (min, fmean, max))
    axes.plot(steps, mean, **look)
    axes.fill_between(steps, low, high, color=look["color"], alpha=0.08, linewidth=0)


def learning_curves(comparison: Comparison) -> str | None:
    task, dev = comparison.task, next((split for split in comparison.splits if split.endswith(("dev", FOLDS))), None)
    if dev is None or not any(run.details.losses.get(task) for x in comparison.systems for run in x.runs):
        return None
    figure, (left, right) = _panels(2, f"{task}: learning curves, as the mean and range over seeds")
    for system in comparison.systems:
        details = [run.details for run in system.runs]
        _mean_curve(left, (x.losses.get(task, []) for x in details), **_look(comparison, system))
        _mean_curve(right, (x.dev_scores.get(task, []) for x in details), marker="o", ms=3, **_look(comparison, system))
    left.set(xlabel="update", ylabel="training loss, with all of the method's terms")
    right.set(xlabel="update", ylabel=f"{dev} {next(iter(comparison.metrics(dev)))}")
    return _with_legend(figure, right)


def score_against_cost(comparison: Comparison) -> str | None:
    split = comparison.main_split
    metric = next(iter(comparison.metrics(split)))
    timed = [(x, x.seconds, values) for x in comparison.systems if x.seconds and (values := x.values(split, metric))]
    hardware = {run.hardware for system, _, _ in timed for run in system.runs}
    if len(timed) < 2 or len(hardware) > 1:  # times from other devices, threads or precisions do not compare methods
        return None
    figure, (axes,) = _panels(1, f"{comparison.task}: {split} {metric} against cost, as the mean and each seed")
    for system, seconds, values in timed:
        look = _look(comparison, system)
        axes.plot([seconds / 60] * len(values), values, "_-", color=look["color"], alpha=0.45, linewidth=1)
        axes.plot(seconds / 60, fmean(values), "o", **look)
    axes.set(xlabel="minutes of training", ylabel=f"{split} {metric}", xlim=(0, max(x[1] for x in timed) / 55))
    return _with_legend(figure, axes)


def labels_and_confusion(comparison: Comparison) -> str | None:
    split = comparison.main_split
    answered = [(system, own) for system in comparison.systems if (own := system.answers(split))]
    task = answered[0][1][0].task if answered else None
    if (
        task is None
        or not TASK_TYPES[task.task_type].named_labels
        or TASK_TYPES[task.task_type].several_labels
        or not 2 <= len(names := task.label_names) <= MOST_CLASSES
    ):
        return None
    answered = [(system, own) for system, own in answered if own[0].task.label_names == names]
    columns, side = min(len(answered) + 1, PANELS_IN_A_ROW), 2.1 + 0.2 * len(names)
    rows = ceil((len(answered) + 1) / columns)
    figure = Figure((max(side * columns, 7), side * rows + 0.4), layout="constrained")
    title = f"{comparison.task}: labels, and {split} confusion as a percentage of each gold class"
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    places, slant = np.arange(len(names)), {"rotation": 40, "ha": "right"} if sum(map(len, names)) > 20 else {}

    axes: Any = figure.add_subplot(rows, columns, 1)
    trained = answered[0][0].runs[0].details.label_counts.get(comparison.task, {})
    counts = {"train": np.array([trained.get(name, 0) for name in names])} if trained else {}
    counts[split] = np.bincount(answered[0][1][0].gold, minlength=len(names))
    for n, (name, count) in enumerate(counts.items()):
        axes.bar(places + 0.4 * (n - (len(counts) - 1) / 2), 100 * count / count.sum(), 0.4, label=name)
    axes.set_xticks(places, names, **slant)
    axes.set(ylabel="percent", title="label distribution")
    axes.legend()

    for number, (system, seeds) in enumerate(answered, 2):
        matrix = np.zeros((len(names), len(names)))
        for answers in seeds:
            np.add.at(matrix, (answers.gold, answers.guess), 1)
        shares = 100 * matrix / matrix.sum(1, keepdims=True).clip(min=1)
        axes = figure.add_subplot(rows, columns, number)
        axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=100)
        for (gold, guess), share in np.ndenumerate(shares):
            axes.text(guess, gold, f"{share:.0f}", ha="center", va="center", color="white" if share > 55 else "black")
        axes.set_xticks(places, names, **slant)
        axes.set_yticks(places, names)
        axes.set(title=system.name[:40], xlabel="predicted", ylabel="gold", ylim=(len(names) - 0.5, -0.5))
    return as_svg(figure)


def robustness(comparison: Comparison) -> str | None:
    clean = next((split for split in comparison.splits if split.endswith(":clean")), None)
    if clean is None:
        return None
    metric, prefix = next(iter(comparison.metrics(clean))), clean.removesuffix("clean")
    kinds = {"attack": "size of the attack, in units of the embeddings' RMS", "typos": "share of words with a typo"}
    kinds = {
        kind: label for kind, label in kinds.items() if any(x.startswith(prefix + kind) for x in comparison.splits)
    }
    if not kinds:
        return None
    figure, panels = _panels(len(kinds), f"{comparison.task}: {prefix[:-1]} {metric} under {' and under '.join(kinds)}")
    for axes, (kind, label) in zip(panels, kinds.items(), strict=True):
        sizes = {0.0: clean} | {float(x.split()[-1]): x for x in comparison.splits if x.startswith(f"{prefix}{kind} ")}
        for system in comparison.systems:
            points = [(size, fmean(own)) for size in sorted(sizes) if (own := system.values(sizes[size], metric))]
            axes.plot(*np.array(points).reshape(-1, 2).T, marker="o", ms=3, **_look(comparison, system))
        axes.set(xlabel=label, ylabel=metric)
    return _with_legend(figure, panels[0])


def drawn(comparison: Comparison) -> dict[str, str]:
    with matplotlib.rc_context(STYLE):
        plots = (robustness, learning_curves, score_against_cost, labels_and_confusion)
        return {plot.__name__: svg for plot in plots if (svg := plot(comparison))}
