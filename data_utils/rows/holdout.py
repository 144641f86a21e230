"""Holding out rows of a training file: a dev split, or each of several folds."""

import heapq
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from data_utils.rows.examples import Example, text_hash


def held_out(examples: Iterable[Example], share: float) -> NDArray[np.int64]:
    """The sorted lines of the dev rows.

    Groups stay whole, and so do rows with the same text. Without groups, each class gives its share. The choice
    follows hashes of the content, so it does not depend on the order of the rows.
    """
    lines, keys, strata = array("q"), array("Q"), array("q")
    for example in examples:
        lines.append(example.line)
        keys.append(example.text_key() if example.group is None else text_hash(example.group))
        strata.append(example.label if example.group is None and isinstance(example.label, int) else -1)
    _, first, unit_of_row, sizes = np.unique(
        np.asarray(keys), return_index=True, return_inverse=True, return_counts=True
    )
    unit_strata = np.asarray(strata)[first]
    chosen = np.zeros(len(sizes), bool)
    for stratum in np.unique(unit_strata):
        units = np.flatnonzero(unit_strata == stratum)
        reached = np.cumsum(sizes[units])
        nearest = int(np.abs(reached - share * reached[-1]).argmin()) + 1
        chosen[units[: min(nearest, len(units) - 1)]] = True
    return np.asarray(lines)[chosen[unit_of_row]]


def folds_of(keys: Sequence[int], strata: Sequence[int], count: int) -> NDArray[np.int64]:
    """Each row's fold. Rows with one key stay together, and each stratum is shared out as evenly as that allows.

    The folds follow from the keys alone, so runs with different seeds can be compared row by row.
    """
    _, first, unit_of_row, sizes = np.unique(
        np.asarray(keys), return_index=True, return_inverse=True, return_counts=True
    )
    unit_strata, folds = np.asarray(strata)[first], np.zeros(len(sizes), np.int64)
    filled = [(0, fold) for fold in range(count)]
    for unit in np.lexsort((-sizes, unit_strata)):
        rows, fold = filled[0]
        folds[unit] = fold
        heapq.heapreplace(filled, (rows + int(sizes[unit]), fold))
    return folds[unit_of_row]
