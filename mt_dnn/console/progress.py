"""What people see: the progress bar and the table of scores."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from data_utils.metrics.accumulator import Scores
from data_utils.tables import printable

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15


class ProgressBar(ExitStack):
    """A bar on a terminal, and elsewhere a plain line now and then. It shows only where the log does."""

    def __init__(self, total: int, unit: str, done: int = 0) -> None:
        super().__init__()
        self.total, self.unit, self.first = total, unit, done
        self._advanced = float(done)
        self.began = self.printed = time.monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        console = Console(stderr=True)
        if console.is_terminal and log.isEnabledFor(logging.INFO):
            columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("left {task.description}"))
            bar = Progress(
                *columns,
                console=console,
                transient=True,
                redirect_stdout=Console().is_terminal,
                speed_estimate_period=600,
                refresh_per_second=2,
            )
            self._bar = self.enter_context(bar)
            self._task = bar.add_task("", total=self.total, completed=self.first)
        return self

    def advance(self, amount: float) -> None:
        self._advanced += amount
        self.show(min(int(self._advanced), self.total))

    def show(self, done: int, status: str = "", *, now: bool = False) -> None:
        clock = time.monotonic()
        if self._bar:
            self._bar.update(self._task, completed=done, description=f"· {status}" if status else "")
        elif done > self.first and (now or clock - self.printed >= SECONDS_BETWEEN_LINES):
            self.printed = clock
            left = timedelta(seconds=round((clock - self.began) / (done - self.first) * (self.total - done)))
            log.info("%s", f"{done:,}/{self.total:,} {self.unit}, {left} left" + (f"; {status}" if status else ""))


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """A plain table. `sides` has < or > for each column."""
    rows = [[printable(cell, one_line=True) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    )


def score_table(results: Iterable[tuple[str, str, Scores]]) -> str:
    """Scores by task and split, beside the best that always giving the same answer does."""
    rows = [("task", "split", "rows", "metric", "score", "baseline", "(constant guess)")]
    texts = []
    for task, split, scores in results:
        for metric, value in scores.metrics.items():
            if isinstance(value, str):
                texts.append(f"\n{task} {split}, {metric}:\n{value.rstrip()}")
                continue
            digits = ".4g" if metric == "MSE" else ".2f"
            error = f" ± {scores.errors[metric]:{digits}}" if metric in scores.errors else ""
            baseline = scores.baselines.get(metric)  # a registered metric may not be defined for a constant
            constant = (f"{baseline[0]:{digits}}", f"always {baseline[1]}") if baseline else ("", "")
            rows.append((task, split, f"{scores.rows:,}", metric, f"{value:{digits}}{error}", *constant))
    return "\n".join([*texts, *([""] if texts else []), *([aligned(rows, "<<><>><")] if len(rows) > 1 else [])])


def remark_on(name: str, scores: Scores, *, zero_shot: bool = False) -> None:
    if scores.note:
        log.info("%s: %s", name, scores.note)
    if scores.only_guess:
        remedy = "Train longer or at a higher --learning_rate, or set `class_weights: balanced` in the task."
        if zero_shot:
            remedy = "It may favour one candidate's wording. Pass --debias, or reword the candidates in `zero_shot`."
        log.warning("%s: the model predicts only one class, %r. %s", name, scores.only_guess, remedy)
