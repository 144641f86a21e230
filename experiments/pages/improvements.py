"""What each change of ours gains on the main benchmarks, with its interval."""

from experiments.pages import headline
from mt_dnn.study.report.comparison import Comparison, System, differences
from mt_dnn.study.report.document import Table
from mt_dnn.study.report.page import figure, signed_figure

CHANGES = {  # the row before the change, and the row after it
    "Adapters, in place of full fine-tuning": (headline.FULL, headline.BASE),
    "RoBERTa-large, in place of RoBERTa-base": (headline.BASE, headline.LARGE),
    "Multi-task, in place of a model for each task": (headline.BASE, headline.BASE_MULTI_TASK),
    "An adversary, on RoBERTa-base": (headline.FULL, headline.FULL_ADVERSARIAL),
    "An adversary, on RoBERTa-large": (headline.LARGE, headline.LARGE_ADVERSARIAL),
}


def _cell(systems: list[System], task: str, metric: str) -> str:
    pair = [system for system in systems if system.task == task]
    if len(pair) < 2:
        return "not run"
    [difference] = differences(Comparison("", task, pair), "test", metric).values()
    text = signed_figure(difference.size, metric)
    if interval := difference.bootstrap:
        text += f" ({figure(interval.low)} to {figure(interval.high)})"
    return f"{text} §" if difference.verdict in ("better", "worse") else text


def improvements_table(rows: headline.Rows) -> Table:
    table = [["Change", *headline.COLUMNS.values()]]
    for title, (before, after) in CHANGES.items():
        if before in rows and after in rows:
            table.append([title, *(_cell(rows[before] + rows[after], *column) for column in headline.COLUMNS)])
    return Table(table)
