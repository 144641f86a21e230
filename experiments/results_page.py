"""`python -m experiments.results_page`: write docs/results.md and its plots from the committed scores."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from data_utils.settings import Settings
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from experiments.gpu_page import ROOT, write_page
from experiments.run import RECIPES
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.study.report.comparison import System, contests
from mt_dnn.study.report.document import Block, Heading, Paragraph, Table, write_markdown
from mt_dnn.study.report.page import HOW_TO_READ, figure, recipe_blocks, summary
from mt_dnn.study.report.published import TABLES, TEST_ROWS, PaperTable
from mt_dnn.study.results import Run
from mt_dnn.study.run_reading import read_runs

RESULTS = "experiments/results"


class PageConfig(Settings):
    """Write results.md, plots/ and the GPU figures in performance.md from experiments/results."""

    output_dir: Path = ROOT / "docs"
    """Gets results.md and plots/, which is emptied first."""


def _paper_table(table: PaperTable, systems: list[System]) -> Table:
    """Each cell has the paper's figure and ours, from the recipe with the most seeds."""
    rows = [["Method", *(f"{task} {metric}" for task, metric in table.columns)]]
    for name, method in table.methods.items():
        cells = []
        for task, metric in table.columns:
            wanted = (task, method, table.zero_shot)
            own = [x.values("test", metric) for x in systems if (x.task, x.runs[0].method, x.zero_shot) == wanted]
            ours = summary(max(own, key=len, default=[])) or "not run"
            cells.append(f"{figure(table.figures(name, task)[metric])} / {ours}")
        rows.append([name, *cells])
    return Table(rows)


def page(runs: list[Run]) -> Iterator[Block]:
    yield Heading(1, "Results")
    yield Paragraph(f"`python -m experiments.results_page` writes this page from `{RESULTS}`.")
    yield HOW_TO_READ
    yield Paragraph(
        "Minutes are wall time on a shared core. The runs of one table may come from CPUs of different generations, "
        "over twice as fast as each other, so compare the methods' costs in `performance.md` instead."
    )
    for recipe in RECIPES:
        if own := [run for run in runs if run.recipe == recipe]:
            yield Heading(2, recipe)
            yield Paragraph(f"`python -m experiments.run {recipe}`")
            yield from recipe_blocks(own)
    yield Heading(2, "The papers' tables")
    other_data = sorted({task for table in TABLES for task, _ in table.columns} - set(TEST_ROWS))
    yield Paragraph(
        "Each cell has the paper's test score and then ours, both of RoBERTa-base trained on one task. "
        f"Our splits of {' and '.join(other_data)} are not the papers'."
    )
    like_papers = [run for run in runs if run.encoder == DEFAULT_MODEL and "+" not in run.trained_on]
    systems = [system for contest in contests(like_papers, None) for system in contest.systems]
    for table in TABLES:
        yield Heading(3, table.title + " (zero-shot from CosmosQA)" * table.zero_shot)
        yield _paper_table(table, systems)
    if left := [f"`{recipe}`" for recipe in RECIPES if all(run.recipe != recipe for run in runs)]:
        yield Paragraph(f"These recipes have not been run: {', '.join(left)}.")


def write(argv: list[str]) -> None:
    config = parse(PageConfig, "python -m experiments.results_page", argv)
    blocks = list(page(read_runs([ROOT / RESULTS])))
    shutil.rmtree(config.output_dir / "plots", ignore_errors=True)
    write_markdown(blocks, config.output_dir / "results.md")
    write_page(config.output_dir)


if __name__ == "__main__":
    sys.exit(guarded(partial(write, sys.argv[1:])))
