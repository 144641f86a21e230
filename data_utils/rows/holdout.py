"""Holding out rows of a training file: a dev split, or each of several folds."""

import heapq
from array import array
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from data_utils.rows.examples import Example, text_hash


def held_out(examples: Iterable[Example], share: float, placed: dict[int, bool] | None = None) -> NDArray[np.int64]:
    """The sorted lines of the dev rows.

    Groups stay whole, and so do rows with the same text. Without groups, each class gives its share. The choice
    follows hashes of the content, so it does not depend on the order of the rows. `placed` says which texts and groups
    other tasks hold out of the same file. They stay as they are, and it gains the others.
    """
    lines, keys, strata = array("q"), array("Q"), array("q")
    for example in examples:
        lines.append(example.line)
        keys.append(example.text_key() if example.group is None else text_hash(example.group))
        strata.append(example.label if example.group is None and isinstance(example.label, int) else -1)
    unit_keys, first, unit_of_row, sizes = np.unique(
        np.asarray(keys), return_index=True, return_inverse=True, return_counts=True
    )
    earlier = placed or {}
    unit_strata, free = np.asarray(strata)[first], ~np.isin(unit_keys, np.fromiter(earlier, np.uint64))
    chosen = np.isin(unit_keys, np.fromiter(filter(earlier.get, earlier), np.uint64))
    for stratum in np.unique(unit_strata[free]):
        units = np.flatnonzero((unit_strata == stratum) & free)
        reached = np.cumsum(sizes[units])
        nearest = int(np.abs(reached - share * reached[-1]).argmin()) + 1
        chosen[units[: min(nearest, len(units) - 1)]] = True
    if placed is not None:
        placed.update(zip(map(int, unit_keys), map(bool, chosen), strict=True))
    return np.asarray(lines)[chosen[unit_of_row]]


def folds_of(keys: ArrayLike, strata: ArrayLike, count: int, placed: ArrayLike | None = None) -> NDArray[np.int64]:
    """Each row's fold. Rows with one key stay together, and each stratum is shared out as evenly as that allows.

    The folds follow from the keys alone, so runs with different seeds can be compared row by row. `placed` has the
    fold of each row that has one already, and -1 for the others.
    """
    _, first, unit_of_row, sizes = np.unique(
        np.asarray(keys), return_index=True, return_inverse=True, return_counts=True
    )
    unit_strata, folds = (
        np.asarray(strata)[first],
        np.full(len(sizes), -1) if placed is None else np.asarray(placed)[first],
    )
    filled = sorted((int(sizes[folds == fold].sum()), fold) for fold in range(count))
    order = np.lexsort((-sizes, unit_strata))
    for unit in order[folds[order] < 0]:
        rows, fold = filled[0]
        folds[unit] = fold
        heapq.heapreplace(filled, (rows + int(sizes[unit]), fold))
    return folds[unit_of_row]
