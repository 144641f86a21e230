"""Our scores on the three main benchmarks beside the papers', as a table and a plot."""

from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from mt_dnn.study.report.comparison import System, comparisons
from mt_dnn.study.report.document import Paragraph, Table
from mt_dnn.study.report.page import figure, summary
from mt_dnn.study.report.plots import STYLE, as_svg
from mt_dnn.study.report.published import TABLES
from mt_dnn.study.results import Run

COLUMNS = {
    ("mctaco", "GroupEM"): "MC-TACO, EM",
    ("mctaco", "GroupF1"): "MC-TACO, F1",
    ("timeml", "ACC"): "TimeML, accuracy",
    ("tbdense", "F1MIC"): "TB-Dense, micro F1",
}


class Row(NamedTuple):
    """Which runs a row of the table stands for."""

    title: str
    recipe: str
    method: str
    multi_task: bool = False


FULL = Row("Ours: RoBERTa-base, fully fine-tuned", "headline", "none")
FULL_ADVERSARIAL = Row("Ours: RoBERTa-base, fully fine-tuned, adversarial", "headline", "symmetric")
BASE = Row("Ours: RoBERTa-base with adapters", "multi_task", "none")
BASE_MULTI_TASK = Row("Ours: RoBERTa-base with adapters, multi-task", "multi_task", "none", multi_task=True)
LARGE = Row("Ours: RoBERTa-large with adapters", "large", "none")
LARGE_ADVERSARIAL = Row("Ours: RoBERTa-large with adapters, adversarial", "large", "symmetric")

README_ROWS = (BASE, LARGE, LARGE_ADVERSARIAL)
ALL_ROWS = (FULL, FULL_ADVERSARIAL, BASE, BASE_MULTI_TASK, LARGE, LARGE_ADVERSARIAL)

Rows = dict[Row, list[System]]  # a system for each task
Scores = dict[tuple[str, str], list[float]]  # a value for each seed, by task and metric


def our_rows(runs: list[Run], wanted: Iterable[Row]) -> Rows:
    rows = {}
    for row in wanted:
        own = [run for run in runs if (run.recipe, run.method) == (row.recipe, row.method)]
        if own := [run for run in own if ("+" in run.trained_on) == row.multi_task]:
            rows[row] = [system for comparison in comparisons(own, None) for system in comparison.systems]
    return rows


def _scores(systems: list[System]) -> Scores:
    return {(task, metric): x.values("test", metric) for x in systems for task, metric in COLUMNS if task == x.task}


def _published() -> dict[str, Scores]:
    """Where both papers have a figure, it is the higher."""
    standard: Scores = {}
    best: Scores = {}
    for task, metric in COLUMNS:
        cells = [
            (value, method)
            for table in TABLES
            for name, method in table.methods.items()
            if not table.zero_shot and (value := table.figures(name, task).get(metric))
        ]
        standard[task, metric] = [max(value for value, method in cells if method == "none")]
        best[task, metric] = [max(cells)[0]]
    return {"The papers: RoBERTa-base, standard": standard, "The papers: RoBERTa-base, their best adversary": best}


def _minutes(systems: list[System]) -> float:
    """Those of each model's fastest seed, as a busy core adds time. A multi-task model counts once."""
    seconds = {system.runs[0].trained_on: min(run.seconds or 0 for run in system.runs) for system in systems}
    return sum(seconds.values()) / 60


def cost(rows: Rows) -> Paragraph:
    runs = [run for systems in rows.values() for system in systems for run in system.runs]
    hours = sum(run.seconds or 0 for run in runs) / 3600
    return Paragraph(f"The table's {len(runs)} runs took {hours:.0f} hours of training on one core.")


def scores_table(rows: Rows) -> Table:
    table = [["", *COLUMNS.values(), "Minutes on one core"]]
    for title, scores in _published().items():
        table.append([title, *(figure(scores[key][0]) for key in COLUMNS), "not given"])
    for row, systems in rows.items():
        scores = _scores(systems)
        table.append([row.title, *(summary(scores.get(key, [])) for key in COLUMNS), f"{_minutes(systems):.0f}"])
    return Table(table)


def plot(ours: Rows) -> str:
    published = _published()
    rows = published | {row.title: _scores(systems) for row, systems in ours.items()}
    with matplotlib.rc_context(STYLE):
        drawing = Figure((10, 1 + 0.3 * len(rows)), layout="constrained", facecolor="white")
        for axes, (key, title) in zip(drawing.subplots(1, len(COLUMNS), sharey=True), COLUMNS.items(), strict=True):
            for place, (name, own) in enumerate(rows.items()):
                values, colour = own.get(key, []), "gray" if name in published else "C0"
                if values:
                    axes.plot(values, [place] * len(values), "|-", fmean(values), place, "o", color=colour)
                if name in published:
                    axes.axvline(values[0], color=colour, linestyle=":", linewidth=1)
            axes.set(title=title, ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(range(len(rows)), rows)
            axes.margins(x=0.15)
            axes.grid(axis="y", alpha=0.25)
        return as_svg(drawing)
