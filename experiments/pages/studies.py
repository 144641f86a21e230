"""Each recipe's results in brief. `mt-dnn report` has them in full."""

from collections.abc import Iterable, Iterator

from mt_dnn.study.report.comparison import Contest, contests
from mt_dnn.study.report.document import Block, Heading, Paragraph, Table
from mt_dnn.study.report.page import figure, leads_table, robustness_table, scores_table
from mt_dnn.study.results import Run, is_trial

MOST_METRICS = 3


def _title(contest: Contest, split: str) -> str:
    rows = next(iter(contest.metrics(split).values())).rows
    return f"{contest.task}, {split.partition(':')[0]}" + (f" ({rows:,} rows)" if rows else "")


def _table(contest: Contest, split: str) -> Table:
    """The first metrics, with each method's lead over the first method in the first of them."""
    full, metrics = scores_table(contest, split), contest.metrics(split)
    tested = leads_table(contest, split)
    leads = {name: [size, interval, verdict] for name, size, interval, *_, verdict in (tested.rows if tested else [])}
    shown = min(len(metrics), MOST_METRICS)
    first = next(iter(metrics.values()))
    rows = [[*row[: 1 + shown], *row[-2:], *leads.get(row[0], [""] * 3 * bool(leads))] for row in full.rows]
    rows[0][0] = _title(contest, split)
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
        for contest in contests(own, None):
            for split in contest.splits:
                if split == contest.main_split or (split.endswith("_test") and not is_trial(split)):
                    yield _table(contest, split)
            if robust := robustness_table(contest):
                clean = next(split for split in contest.splits if split.endswith(":clean"))
                robust.rows[0][0] = _title(contest, clean)
                yield robust
    if left:
        yield Paragraph(f"These recipes have not been run: {', '.join(left)}.")
