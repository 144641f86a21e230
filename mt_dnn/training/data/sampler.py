"""Which task and which rows each update of an epoch gets."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mt_dnn.config import SamplerConfig

Rows = NDArray[np.int64]


class Sampler:
    """An update holds one task. An epoch follows from the seed and its number alone, so a run can resume within it."""

    def __init__(
        self, lengths: Mapping[str, NDArray[Any]], config: SamplerConfig, contexts: Mapping[str, Rows] | None = None
    ) -> None:
        """`contexts` has, for each task that shares them, a number for each row's context."""
        self.lengths, self.config, self.contexts = lengths, config, contexts or {}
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
        while name in self.contexts:
            yield from _packed_updates(self.contexts[name], self.rows_per_update, rng)
        while True:
            rows = rng.permutation(len(lengths))
            starts = np.arange(0, len(rows), self.rows_per_update)
            if self.config.bin_on:
                rows = rows[np.argsort(lengths[rows] // self.config.bin_size, kind="stable")]
                rng.shuffle(starts)
            for start in starts:
                yield rows[start : start + self.rows_per_update]


def _packed_updates(contexts: Rows, size: int, rng: np.random.Generator) -> Iterator[Rows]:
    """As many updates as row by row, with each context's rows together in equal pieces of at most `size`.

    The pieces are dealt out from the largest down, back and forth. So an update has about `size` rows, and several
    contexts where there are enough, which matters because one context's rows are alike.
    """
    _, context, sizes = np.unique(contexts, return_inverse=True, return_counts=True)
    rows = np.lexsort((rng.random(len(context)), context))
    pieces, own = -(-sizes // size), context[rows]
    within = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[own]
    piece = (np.cumsum(pieces) - pieces)[own] + within * pieces[own] // sizes[own]
    blurred = np.bincount(piece) * rng.uniform(0.7, 1.3, pieces.sum())  # or the same pieces would meet each epoch
    count = -(-len(rows) // size)
    turn, place = np.divmod(np.argsort(np.argsort(-blurred)), count)
    update = rng.permutation(count)[np.where(turn % 2, count - 1 - place, place)][piece]
    rows, ends = rows[np.argsort(update, kind="stable")], np.cumsum(np.bincount(update))
    return (rows[start:end] for start, end in pairwise([0, *ends]))
