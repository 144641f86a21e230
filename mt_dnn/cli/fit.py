"""The fit command."""

from collections.abc import Sequence

from mt_dnn.cli.flags import parse
from mt_dnn.fitting.settings import FitConfig


def fit(argv: Sequence[str]) -> None:
    """Learn a column of a table from its text, with an estimate of the score and a report."""
    config = parse(FitConfig, "mt-dnn fit", argv)

    from mt_dnn.fitting.run import fit_file
    from mt_dnn.runtime import keep_freed_memory

    keep_freed_memory()
    fit_file(config)
