"""The README's table of scores, and its plot."""

from statistics import fmean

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
ROWS = {  # by recipe and method
    ("headline", "none"): "Ours: RoBERTa-base, standard",
    ("headline", "symmetric"): "Ours: RoBERTa-base, adversarial",
    ("large", "none"): "Ours: RoBERTa-large with adapters",
}

Rows = dict[str, list[System]]  # a system for each task, by the row's title
Scores = dict[tuple[str, str], list[float]]  # a value for each seed, by task and metric


def our_rows(runs: list[Run]) -> Rows:
    rows = {}
    for key, title in ROWS.items():
        if own := [run for run in runs if (run.recipe, run.method) == key]:
            rows[title] = [system for comparison in comparisons(own, None) for system in comparison.systems]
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
    return {"The papers: RoBERTa-base, standard": standard, "The papers: their best adversary": best}


def cost(rows: Rows) -> Paragraph:
    runs = [run for systems in rows.values() for system in systems for run in system.runs]
    hours = sum(run.seconds or 0 for run in runs) / 3600
    return Paragraph(f"The main table has {len(runs)} runs, which took {hours:.0f} hours of training on one core.")


def scores_table(rows: Rows) -> Table:
    table = [["", *COLUMNS.values(), "Minutes on one core"]]
    for title, scores in _published().items():
        table.append([title, *(figure(scores[key][0]) for key in COLUMNS), "not given"])
    for title, systems in rows.items():
        minutes = sum(min(run.seconds or 0 for run in system.runs) for system in systems) / 60  # a busy core adds time
        table.append([title, *(summary(_scores(systems).get(key, [])) for key in COLUMNS), f"{minutes:.0f}"])
    return Table(table)


def plot(ours: Rows) -> str:
    rows = _published() | {title: _scores(systems) for title, systems in ours.items()}
    with matplotlib.rc_context(STYLE):
        drawing = Figure((10, 1 + 0.3 * len(rows)), layout="constrained", facecolor="white")
        for axes, (key, title) in zip(drawing.subplots(1, len(COLUMNS), sharey=True), COLUMNS.items(), strict=True):
            for place, (name, own) in enumerate(rows.items()):
                values, colour = own.get(key, []), "C0" if name in ours else "gray"
                if values:
                    axes.plot(values, [place] * len(values), "|-", fmean(values), place, "o", color=colour)
                if name not in ours:
                    axes.axvline(values[0], color=colour, linestyle=":", linewidth=1)
            axes.set(title=title, ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(range(len(rows)), rows)
            axes.margins(x=0.15)
            axes.grid(axis="y", alpha=0.25)
        return as_svg(drawing)
