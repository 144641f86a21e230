"""The improvements that the papers publish, each beside ours and its interval."""

from collections.abc import Iterator
from dataclasses import replace

from experiments.pages.papers import evidence, mark
from mt_dnn.study.report.comparison import Comparison, Difference, differences
from mt_dnn.study.report.document import Table
from mt_dnn.study.report.published import TABLES, PaperTable


def finding(difference: Difference, theirs: float) -> str:
    """A published loss holds if we find a loss too."""
    agrees = difference.size * theirs > 0
    if difference.verdict in ("better", "worse"):
        return "reproduced" if agrees else "contradicted"
    if (
        difference.verdict == "untested"
        and difference.bootstrap
        and difference.bootstrap.low * difference.bootstrap.high > 0
    ):
        return f"{'holds' if agrees else 'fails'} with one seed"
    return "not shown"


def _published(rival: str) -> Iterator[tuple[PaperTable, str, str, str]]:
    """A table, method, task and metric for each claim. A paper lists a method below those that it sets out to beat."""
    for table in TABLES:
        names = list(table.methods)
        for name in names[names.index(rival) + 1 :]:
            yield from ((table, name, task, metric) for task, metric in table.columns)


def _differences_over(method: str, comparison: Comparison, metric: str) -> dict[str, Difference]:
    systems = sorted(comparison.systems, key=lambda system: system.name != method)
    return differences(replace(comparison, systems=systems), "test", metric) if systems[0].name == method else {}


def claims_table(found: list[Comparison], rival: str) -> Table:
    """Each published improvement over the papers' row `rival`, with a row for every recipe that has both sides."""
    rows = [["Claim", "Source", "Their improvement", "Our improvement", "95% interval", "Finding"]]
    known: dict[tuple[str, str, str], dict[str, Difference]] = {}
    for table, name, task, metric in _published(rival):
        for comparison, system in evidence(found, table, task, table.methods[name]):
            key = (comparison.recipe, task, metric)
            if key not in known:
                known[key] = _differences_over(table.methods[rival], comparison, metric)
            if difference := known[key].get(system.name):
                theirs = table.figures(name, task)[metric] - table.figures(rival, task)[metric]
                interval = (
                    f"{difference.bootstrap.low:.2f} to {difference.bootstrap.high:.2f}" if difference.bootstrap else ""
                )
                claim = f"{name} on {task}, {metric}{mark(system)}"
                sizes = f"{theirs:+.2f}", f"{difference.size:+.2f}"
                rows.append([claim, table.title, *sizes, interval, finding(difference, theirs)])
    return Table(rows, text_columns=2)
