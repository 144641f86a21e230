"""Which task and which rows each update of an epoch gets."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mt_dnn.config import TrainConfig

Rows = NDArray[np.int64]


class Sampler:
    """An update holds one task. An epoch follows from the seed and its number alone, so a run can resume within it."""

    def __init__(self, lengths: Mapping[str, NDArray[Any]], config: TrainConfig) -> None:
        self.lengths, self.config = lengths, config
        self.rows_per_update = config.batch_size * config.grad_accumulation_step
        sizes = np.array([len(rows) for rows in lengths.values()])
        updates = np.ceil(sizes / self.rows_per_update).astype(int)
        if config.task_sampling != "size":
            power = 1 / config.sampling_temperature if config.task_sampling == "temperature" else 0
            shares = (sizes / sizes.max()) ** power
            updates = np.maximum(np.round(shares / shares.sum() * updates.sum()), 1).astype(int)
        self._main, self._others = int(updates[0]), np.repeat(np.arange(1, len(sizes)), updates[1:])
        self._others_kept = len(self._others)
        if config.ratio:
            self._others_kept = min(self._others_kept, math.floor(config.ratio * self._main))

    def __len__(self) -> int:
        """Updates in an epoch."""
        return self._main + self._others_kept

    def epoch(self, number: int) -> Iterator[tuple[str, Rows]]:
        rng = np.random.default_rng([self.config.seed, 0, number])
        order = np.concatenate([rng.permutation(self._others)[: self._others_kept], np.zeros(self._main, int)])
        if not self.config.mix_opt:
            rng.shuffle(order)
        names = list(self.lengths)
        streams = [
            self._updates(name, np.random.default_rng([self.config.seed, 1 + n, number]))
            for n, name in enumerate(names)
        ]
        return ((names[task], next(streams[task])) for task in order)

    def _updates(self, name: str, rng: np.random.Generator) -> Iterator[Rows]:
        """A task's rows, shuffled anew whenever they run out."""
        lengths = self.lengths[name]
        while True:
            rows = rng.permutation(len(lengths))
            starts = np.arange(0, len(rows), self.rows_per_update)
            if self.config.bin_on:
                rows = rows[np.argsort(lengths[rows] // self.config.bin_size, kind="stable")]
                rng.shuffle(starts)
            for start in starts:
                yield rows[start : start + self.rows_per_update]
