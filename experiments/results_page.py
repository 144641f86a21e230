"""`python -m experiments.results_page`: write the figures in the README and the docs from the committed scores."""

import sys
from functools import partial
from pathlib import Path

from data_utils.errors import InputError
from data_utils.files import write_text
from data_utils.settings import Settings
from experiments.pages import gpu, headline, papers
from experiments.pages.claims import claims_table
from experiments.pages.improvements import improvements_table
from experiments.pages.sections import DOCS, RESULTS, ROOT, write_sections
from experiments.pages.vote import vote_table
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.study.report.document import as_markdown
from mt_dnn.study.results import Run
from mt_dnn.study.run_reading import read_runs


class PageConfig(Settings):
    """Write the tables and the plot of the docs from experiments/results."""

    output_dir: Path = DOCS
    """Gets the pages that have such tables, and headline.svg. If it is docs/, the README's table is written too."""


def _refuse_mixed_splits(runs: list[Run]) -> None:
    """Runs that did not look for overlaps had other folds, and with several tasks other training rows."""
    affected = [run for run in runs if run.settings.get("folds") or "+" in run.trained_on]
    looked = {(run.recipe, run.trained_on) for run in affected if run.details.overlaps is not None}
    for run in affected:
        if run.details.overlaps is None and (run.recipe, run.trained_on) in looked:
            raise InputError(f"{run.run} had other splits than its recipe's later runs. Delete its lines, and run it.")


def write(argv: list[str]) -> None:
    config = parse(PageConfig, "python -m experiments.results_page", argv)
    runs = read_runs([RESULTS])
    _refuse_mixed_splits(runs)
    found, rows = papers.like_the_papers(runs), headline.our_rows(runs, headline.ALL_ROWS)
    readme_rows = headline.our_rows(runs, headline.README_ROWS)
    sections = {
        "headline": as_markdown([headline.scores_table(readme_rows)]),
        "benchmarks": as_markdown([headline.scores_table(rows)]),
        "improvements": as_markdown([improvements_table(rows)]),
        "vote": as_markdown([vote_table(readme_rows)]),
        "cost": as_markdown([headline.cost(readme_rows)]),
        "claims": as_markdown([claims_table(found, "Standard")]),
        "claims-over-alice": as_markdown([claims_table(found, "ALICE")]),
        "papers": as_markdown(papers.paper_tables(found)),
    }
    for page in ("results.md", "papers.md"):
        write_sections(DOCS / page, sections, config.output_dir)
    if config.output_dir.resolve() == DOCS.resolve():
        write_sections(ROOT / "README.md", sections, ROOT)
    write_text(config.output_dir / "headline.svg", headline.plot(rows))
    gpu.write_page(config.output_dir)


if __name__ == "__main__":
    sys.exit(guarded(partial(write, sys.argv[1:])))
