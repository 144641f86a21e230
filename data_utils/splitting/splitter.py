"""Choosing the rows to hold out: a dev split, or folds.

Rows are related if they share a group, a context or nearly the same text. A unit is a connected set of related rows,
over all the tasks, and is never divided. The choice follows from the rows' content alone: not from their order, the
seed or the encoder.
"""

import heapq
import logging
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from data_utils.rows.examples import text_hash
from data_utils.splitting.near_copies import Rows, near_copies
from data_utils.splitting.overlaps import overlapping_rows
from data_utils.tables import casefold
from data_utils.tokens.fingerprints import MESSAGE, TEXT, Fingerprints
from data_utils.tokens.split import Split

log = logging.getLogger(__name__)

TRAINING = -1  # the fold of a row that is never held out
LARGEST_UNIT = 1.25  # in folds. A larger one is always trained on
LARGE_CLASS = 10  # rows. Such a class is never wholly in one fold


@dataclass(frozen=True)
class _Units:
    of_row: Rows
    sizes: Rows
    fixed: NDArray[np.bool_]  # whether it must be trained on

    def free_rows(self, least_units: int) -> int:
        return int(self.sizes[~self.fixed].sum()) if (~self.fixed).sum() >= least_units else 0


class Splitter:
    def __init__(self, pools: Sequence[Split], learnt: Fingerprints) -> None:
        """`pools` has each task's rows. Those that the starting model has `learnt` are never held out."""
        self._tasks, self._ends = [pool.task for pool in pools], np.cumsum([0, *map(len, pools)])
        rows, classes, groups, self._task_of_class = array("q"), array("q"), array("Q"), list[int]()
        for number, pool in enumerate(pools):
            kind, first_class = pool.kind, len(self._task_of_class)
            self._task_of_class += [number] * (len(kind.names) + 1)  # the last class holds all the task's rows
            for row, record in enumerate(pool, self._ends[number]):
                own = {*kind.classes(kind.gold(record)), len(kind.names)}
                rows.extend([row] * len(own))
                classes.extend(first_class + n for n in own)
                groups.append(text_hash(casefold(str(record["group"]))) if "group" in record else 0)
        self._rows, self._classes = np.asarray(rows), np.asarray(classes)  # a pair for each class of each row
        self._fingerprints = np.concatenate([pool.fingerprints for pool in pools])
        self._learnt = np.isin(self._fingerprints, learnt)
        self._links = [_equal(np.column_stack([self._fingerprints[:, :MESSAGE], groups]))]
        self._copies = [_equal(self._fingerprints[:, MESSAGE:])]
        for pool, start in zip(pools, self._ends, strict=False):
            self._copies += [(first + start, second + start) for first, second in near_copies(pool)]

    def _connected(self, links: Sequence[tuple[Rows, Rows]], largest: float) -> _Units:
        """A unit is fixed if it has more than the share `largest` of a task's rows, or all of a large class."""
        first, second = map(np.concatenate, zip(*links, strict=True))
        count, of_row = connected_components(coo_array((np.ones(len(first)), (first, second)), (self._ends[-1],) * 2))
        lowest = np.full(count, np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(lowest, of_row, self._fingerprints[:, TEXT])
        of_row = np.argsort(np.argsort(lowest))[of_row]  # numbered by content
        units = _Units(of_row, np.bincount(of_row), np.zeros(count, bool))
        for start, end in pairwise(self._ends):
            units.fixed[np.bincount(of_row[start:end], minlength=count) > max(largest * (end - start), 1)] = True
        units.fixed[self._sole_holders(units, np.arange(count), LARGE_CLASS)] = True
        return units

    def _units(self, largest: float, least: int) -> _Units:
        """At least `least` units are needed that can be held out, and large ones will do if there are no others."""
        links, learnt = self._links + self._copies, self._learnt
        units, plain = self._connected(links, largest), self._connected(self._links, largest)
        if 2 * units.free_rows(least) < plain.free_rows(least):  # so these rows are no copies after all
            log.warning("The rows come from very few templates, so their scores say little about other wordings.")
            units, learnt = plain, learnt[:, :MESSAGE]
        elif not units.free_rows(least):
            units = self._connected(links, 1)
        units.fixed[units.of_row[learnt.any(1)]] = True
        return units

    def _sole_holders(self, units: _Units, places: Rows, fewest_rows: int) -> Rows:
        """For each class whose units all have one place, the largest of them."""
        counts, unit = np.bincount(self._classes), units.of_row[self._rows]
        order = np.lexsort((unit, units.sizes[unit], self._classes))
        largest = np.zeros(len(counts), np.int64)
        largest[self._classes[order]] = unit[order]
        elsewhere = np.bincount(self._classes, places[unit] != places[largest[self._classes]])
        return np.asarray(largest[(elsewhere == 0) & (counts >= fewest_rows)])

    def _strata(self, units: _Units) -> Iterator[tuple[str, list[Rows]]]:
        """For each task, the units that may be held out, by their rarest class. The rarest class comes first."""
        by_rarity = np.argsort(np.bincount(self._classes), kind="stable")
        rarest = np.full(len(units.sizes), len(by_rarity))
        np.minimum.at(rarest, units.of_row[self._rows], np.argsort(by_rarity)[self._classes])
        free = np.flatnonzero(~units.fixed)
        free = free[np.argsort(rarest[free], kind="stable")]
        strata = [own for own in np.split(free, np.flatnonzero(np.diff(rarest[free])) + 1) if len(own)]
        for number, task in enumerate(self._tasks):
            yield task, [own for own in strata if self._task_of_class[by_rarity[rarest[own[0]]]] == number]

    def _by_task(self, values: Rows) -> dict[str, Rows]:
        return dict(zip(self._tasks, np.split(values, self._ends[1:-1]), strict=True))

    def folds(self, count: int) -> tuple[dict[str, Rows], dict[str, Rows]]:
        """By task, each row's fold and its unit. Each class is shared out as evenly as the units allow."""
        units = self._units(LARGEST_UNIT / count, count)
        folds = np.full(len(units.sizes), TRAINING)
        for _, strata in self._strata(units):
            filled = [(0, fold) for fold in range(count)]
            for stratum in strata:
                for unit in stratum[np.argsort(-units.sizes[stratum], kind="stable")]:
                    rows, folds[unit] = filled[0]
                    heapq.heapreplace(filled, (rows + int(units.sizes[unit]), filled[0][1]))
        folds[self._sole_holders(units, folds, LARGE_CLASS)] = TRAINING
        return self._by_task(folds[units.of_row]), self._by_task(units.of_row)

    def holdout(self, shares: Mapping[str, float]) -> tuple[dict[str, Rows], dict[str, Rows]]:
        """As `folds`, with the one fold 0. It has about each task's share of each class, and never all of a class."""
        units = self._units(0.5, 2)
        folds = np.full(len(units.sizes), TRAINING)
        for task, strata in self._strata(units):
            rows = self._by_task(units.of_row)[task]
            sizes, owed = np.bincount(rows, minlength=len(folds)), 0.0
            share = min(shares[task] * len(rows) / max((~units.fixed[rows]).sum(), 1), 1)  # of the rows that are free
            for stratum in strata:
                owed += share * sizes[stratum].sum()
                fitting = stratum[sizes[stratum] <= max(2 * owed, 1)]
                reached = np.cumsum(sizes[fitting])
                if len(fitting) and shares[task]:
                    last = int(np.abs(reached - owed).argmin())
                    folds[fitting[: last + 1]], owed = 0, owed - reached[last]
            if strata and shares[task] and (folds[rows] == TRAINING).all():
                folds[min(np.concatenate(strata), key=sizes.__getitem__)] = 0
        folds[self._sole_holders(units, folds, 1)] = TRAINING
        return self._by_task(folds[units.of_row]), self._by_task(units.of_row)


def _equal(table: Fingerprints) -> tuple[Rows, Rows]:
    """Links between the rows that have a fingerprint in common."""
    rows, columns = np.nonzero(table)
    _, first, key = np.unique(table[rows, columns], return_index=True, return_inverse=True)
    return rows, rows[first][key]


def with_dev_splits(splits: Sequence[Split], tasks: Collection[str], learnt: Fingerprints) -> list[Split]:
    """The splits, with a dev split taken from the training rows of each of these tasks that asks for one."""
    pools = []
    for task in tasks:
        own = [split for split in splits if split.task == task and split.role != "test"]
        pool = next((split for split in own if split.name.lower() in ("train", "training")), None)
        if pool is None or any(split.role == "dev" for split in own):
            continue
        if pool.kind.metrics and pool.kind.task.dev_share and not pool.kind.task.split_names:
            pools.append(pool)
    for pool, other in product(pools, splits):  # a row that is scored already does not become a dev row
        if other.role != "train":
            learnt = np.union1d(learnt, pool.fingerprints[overlapping_rows(pool, other.labelled()), TEXT])
    if not pools:
        return list(splits)
    folds, _ = Splitter(pools, learnt).holdout({pool.task: pool.kind.task.dev_share for pool in pools})
    divided = []
    for split in splits:
        if split in pools and (dev := folds[split.task] != TRAINING).any():
            log.info("%s: there is no dev file, so %s training rows are held out as dev.", split.task, f"{dev.sum():,}")
            divided += [split.subset(~dev), split.subset(dev).as_dev()]
        else:
            divided.append(split)
    return divided
