"""`python -m experiments.headline`: repeat each run behind the headline table, and print the table."""

import sys
from functools import partial
from pathlib import Path

from pydantic import Field

from data_utils.errors import InputError
from data_utils.settings import Settings
from experiments.pages.headline import README_ROWS, cost, our_rows, scores_table
from experiments.pages.sections import RESULTS
from experiments.run import RECIPES
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.cli.study import run_sweep
from mt_dnn.study.report.document import as_markdown
from mt_dnn.study.run_reading import read_runs
from mt_dnn.study.settings import SweepConfig
from mt_dnn.study.sweep.recipe import read_plan


class HeadlineConfig(Settings):
    """Train the recipes, methods and seeds that the headline table reports. Run it again to go on."""

    root_dir: Path = Path("data")
    """Holds the files that `mt-dnn corpus` writes for mctaco, timeml and tbdense."""
    output_dir: Path = Path("runs/headline")
    """Gets scores.csv and the run folders."""
    set: tuple[str, ...] = ()
    """Settings for every run, in place of the recipes': --set precision=fp32."""
    workers: int | None = Field(default=None, ge=1)
    """Seeds of one method to train at a time. Unset: one for each GPU, or one."""


def repeat(argv: list[str]) -> None:
    config = parse(HeadlineConfig, "python -m experiments.headline", argv)
    committed = our_rows(read_runs([RESULTS]), README_ROWS)
    sweeps = [
        SweepConfig(
            recipe=str(RECIPES[system.runs[0].recipe]),
            tasks=system.task,
            methods=system.runs[0].method,
            seeds=",".join(str(run.seed) for run in system.runs),
            **config.model_dump(),
        )
        for systems in committed.values()
        for system in systems
    ]
    missing = dict.fromkeys(message for sweep in sweeps for message in read_plan(sweep).missing.messages)
    if missing:  # now, and not after hours of training on the other tasks
        raise InputError("\n  ".join(missing))
    print(cost(committed).text, flush=True)
    for sweep in sweeps:
        run_sweep(sweep)
    print(as_markdown([scores_table(our_rows(read_runs([config.output_dir]), README_ROWS))]))


if __name__ == "__main__":
    sys.exit(guarded(partial(repeat, sys.argv[1:])))
