"""Each recipe's results in brief. `mt-dnn report` has them in full."""

from collections.abc import Iterable, Iterator

from mt_dnn.study.report.comparison import Comparison, comparisons
from mt_dnn.study.report.document import Block, Heading, Paragraph, Table
from mt_dnn.study.report.page import differences_table, figure, robustness_table, scores_table, title
from mt_dnn.study.results import Run, is_attack

MOST_METRICS = 3


def _table(comparison: Comparison, split: str) -> Table:
    """The first metrics, with each method's lead over the first method in the first of them."""
    full, metrics = scores_table(comparison, split), comparison.metrics(split)
    tested = differences_table(comparison, split)
    leads = {name: [size, interval, verdict] for name, size, interval, *_, verdict in (tested.rows if tested else [])}
    shown = min(len(metrics), MOST_METRICS)
    first = next(iter(metrics.values()))
    rows = [[*row[: 1 + shown], *row[-2:]] for row in full.rows]
    if leads:
        rows = [[*row, *leads.get(row[0], ["", "", ""])] for row in rows]
    rows[0][0] = title(comparison, split, split)
    del rows[1 + (full.own_rows or 0) :]
    if first.baseline is not None:
        guesses = ["" if x.baseline is None else figure(x.baseline, x.metric) for x in metrics.values()][:shown]
        rows.append(["Best constant guess", *guesses, *[""] * (len(rows[0]) - 1 - shown)])
    return Table(rows)


def studies(runs: list[Run], recipes: Iterable[str]) -> Iterator[Block]:
    left = []
    for recipe in recipes:
        own = [run for run in runs if run.recipe == recipe]
        if not own:
            left.append(f"`{recipe}`")
            continue
        yield Heading(3, recipe)
        hardware = "; ".join(dict.fromkeys(run.hardware for run in own))
        yield Paragraph(f"{own[-1].details.about} Encoder: {own[-1].encoder.rpartition('/')[2]}. Hardware: {hardware}.")
        for comparison in comparisons(own, None):
            for split in comparison.splits:
                if split == comparison.main_split or (split.endswith("_test") and not is_attack(split)):
                    yield _table(comparison, split)
            if robust := robustness_table(comparison):
                clean = next(split for split in comparison.splits if split.endswith(":clean"))
                robust.rows[0][0] = title(comparison, clean, clean.removesuffix(":clean"))
                yield robust
    if left:
        yield Paragraph(f"These recipes have not been run: {', '.join(left)}.")
