"""Noticing early that a task is not being learnt."""

import logging
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

log = logging.getLogger(__name__)

PATIENCE = 100  # a task's updates after the warm-up, over which its loss is judged
LEAST_GAIN = 0.02  # the share by which it should be below that of a constant guess


class _Losses(NamedTuple):
    own: float
    constant: float


class StallWatch:
    """Warns once for each task whose training loss stays at that of a guess that ignores the text."""

    def __init__(self, rate: float, usual: float, warmup_updates: int) -> None:
        self.rate, self.usual, self.warmup_updates = rate, usual, warmup_updates
        self._recent: dict[str, deque[_Losses]] = defaultdict(lambda: deque(maxlen=PATIENCE))
        self._warned: set[str] = set()

    def add(self, task: str, metrics: Mapping[str, float], updates: int, step: int) -> None:
        """Take the means over a task's latest `updates`, up to the run's update `step`."""
        if "constant_loss" not in metrics or step <= self.warmup_updates or task in self._warned or not self.rate:
            return
        recent = self._recent[task]
        recent.extend([_Losses(metrics.get("clean_loss", metrics["loss"]), metrics["constant_loss"])] * updates)
        own, constant = (sum(values) / len(values) for values in zip(*recent, strict=True))
        if len(recent) == PATIENCE and own > (1 - LEAST_GAIN) * constant:
            self._warned.add(task)
            log.warning(
                "%s is not being learnt: by update %d its loss is %.3f, and a guess that ignores the text has %.3f. %s",
                *(task, step, own, constant, self._advice()),
            )

    def _advice(self) -> str:
        if self.rate > 2 * self.usual:
            return f"The rate looks too high. Start again with --learning_rate {self.usual:.1g}."
        if self.rate < self.usual / 2:
            return f"The rate looks too low. If this goes on, start again with --learning_rate {self.usual:.1g}."
        return f"If this goes on, check the labels, or start again with --learning_rate {self.rate / 3:.1g}."
