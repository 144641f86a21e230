"""Our RoBERTa-base scores beside the papers'."""

from collections.abc import Iterator
from statistics import fmean

import matplotlib
from matplotlib.figure import Figure

from data_utils.tokens.tokenizer import DEFAULT_MODEL
from mt_dnn.study.report.comparison import Comparison, System, comparisons
from mt_dnn.study.report.document import Block, Heading, Paragraph, Table
from mt_dnn.study.report.page import figure, summary
from mt_dnn.study.report.plots import STYLE, as_svg
from mt_dnn.study.report.published import TABLES, PaperTable
from mt_dnn.study.results import Run

HEADLINE = {
    ("mctaco", "GroupEM"): "MC-TACO, EM",
    ("mctaco", "GroupF1"): "MC-TACO, F1",
    ("timeml", "ACC"): "TimeML, accuracy",
    ("tbdense", "F1MIC"): "TB-Dense, micro F1",
}
HEADLINE_METHODS = {  # the papers' tables have the others
    "none": "standard",
    "symmetric": "symmetric",
    "fast_alice": "fast_alice",
    "alice": "ALICE",
    "ml_alice": "ML-ALICE",
    "pkg_adv": "PKG-ADV",
}
WITHOUT_DATA = ("storycloze", "mavenere")

Scores = dict[tuple[str, str], list[float]]  # a value for each seed, by task and metric


def like_the_papers(runs: list[Run]) -> list[Comparison]:
    """RoBERTa-base, trained on one task and scored on test."""
    own = [run for run in runs if run.encoder == DEFAULT_MODEL and "+" not in run.trained_on]
    return comparisons([run for run in own if any(score.split == "test" for score in run.scores)], None)


def _shares(system: System) -> bool:
    return bool(system.runs[0].settings.get("shared_context"))


def mark(system: System) -> str:
    return " ‡" if _shares(system) else ""


def _published() -> dict[str, Scores]:
    """Of fine-tuned RoBERTa-base. Where both papers have a figure, it is the higher."""
    found: dict[str, Scores] = {"The papers, standard": {}, "The papers, best": {}}
    for task, metric in HEADLINE:
        cells = [
            (value, method)
            for table in TABLES
            for name, method in table.methods.items()
            if not table.zero_shot and (value := table.figures(name, task).get(metric))
        ]
        found["The papers, standard"][task, metric] = [max(value for value, method in cells if method == "none")]
        found["The papers, best"][task, metric] = [max(cells)[0]]
    return found


def headline_systems(found: list[Comparison]) -> list[System]:
    """In the order of the table's rows."""
    tasks = {task for task, _ in HEADLINE}
    systems = [x for comparison in found for x in comparison.systems if x.task in tasks and not x.zero_shot]
    order = list(HEADLINE_METHODS)
    return sorted((x for x in systems if x.name in order), key=lambda x: (not _shares(x), order.index(x.name)))


def headline_cost(found: list[Comparison]) -> Paragraph:
    runs = [run for system in headline_systems(found) for run in system.runs]
    hours = sum(run.seconds or 0 for run in runs) / 3600
    return Paragraph(f"The table has {len(runs)} runs. They took us {hours:.0f} hours of training in all.")


def _ours(found: list[Comparison]) -> dict[str, Scores]:
    rows: dict[str, Scores] = {}
    for system in headline_systems(found):
        name = f"Ours, {HEADLINE_METHODS[system.name]}, {'shared contexts' if _shares(system) else 'row by row'}"
        for task, metric in HEADLINE:
            if task == system.task:
                rows.setdefault(name, {})[task, metric] = system.values("test", metric)
    return rows


def headline_table(found: list[Comparison]) -> Table:
    published = [[name, *(figure(own[key][0]) for key in HEADLINE)] for name, own in _published().items()]
    ours = [[name, *(summary(own.get(key, [])) for key in HEADLINE)] for name, own in _ours(found).items()]
    return Table([["", *HEADLINE.values()], *published, *ours])


def headline_plot(found: list[Comparison]) -> str:
    rows = _published() | _ours(found)
    with matplotlib.rc_context(STYLE):
        drawing = Figure((10, 1 + 0.3 * len(rows)), layout="constrained", facecolor="white")
        for axes, (key, title) in zip(drawing.subplots(1, len(HEADLINE), sharey=True), HEADLINE.items(), strict=True):
            for place, (name, own) in enumerate(rows.items()):
                values, colour = own.get(key, []), "C0" if name.startswith("Ours") else "gray"
                if values:
                    axes.plot(values, [place] * len(values), "|-", fmean(values), place, "o", color=colour)
                if values and colour == "gray":
                    axes.axvline(values[0], color=colour, linestyle=":", linewidth=1)
            axes.set(title=title, ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(range(len(rows)), rows)
            axes.margins(x=0.15)
            axes.grid(axis="y", alpha=0.25)
        return as_svg(drawing)


def evidence(found: list[Comparison], table: PaperTable, task: str, method: str) -> list[tuple[Comparison, System]]:
    """Systems with more seeds come first, and among equals those that read row by row as the papers do."""
    wanted = (task, method, table.zero_shot)
    own = [
        (comparison, x) for comparison in found for x in comparison.systems if (x.task, x.name, x.zero_shot) == wanted
    ]
    return sorted(own, key=lambda pair: (-len(pair[1].runs), _shares(pair[1])))


def paper_tables(found: list[Comparison]) -> Iterator[Block]:
    for table in TABLES:
        rows = [["Method", *(f"{task} {metric}" for task, metric in table.columns)]]
        for name, method in table.methods.items():
            for split, label in {"test": name, "debiased_test": f"{name}, ours with `--debias`"}.items():
                ours = [_cell(evidence(found, table, x, method), split, metric) for x, metric in table.columns]
                if split == "test" or any(ours):
                    cells = (
                        f"{figure(table.figures(name, task)[metric])} / "
                        + (own or ("no data" if task in WITHOUT_DATA else "not run"))
                        for (task, metric), own in zip(table.columns, ours, strict=True)
                    )
                    rows.append([label, *cells])
        yield Heading(3, f"{table.title} (zero-shot from CosmosQA)" if table.zero_shot else table.title)
        yield Table(rows)


def _cell(systems: list[tuple[Comparison, System]], split: str, metric: str) -> str:
    """The score of the first system that has one."""
    for _, system in systems:
        if values := system.values(split, metric):
            return summary(values) + mark(system)
    return ""
