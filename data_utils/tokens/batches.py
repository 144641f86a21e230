"""Which rows a model answers together, and their tokens as a table."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from data_utils.tasks.base import Record, sequences

ROWS_SORTED_TOGETHER = 4096


def within_budget(
    groups: Sequence[list[int]],
    shapes: Sequence[tuple[int, int]],
    token_budget: int,
    most_rows: int | None,
    most_padding: float = math.inf,
) -> list[list[int]]:
    """Groups of rows in batches of like length, the longest first, so that too large a budget fails at once.

    A group's shape is the number of its sequences and the length of the longest.
    """
    batches: list[list[int]] = []
    count = longest = padding = 0
    for n in sorted(range(len(groups)), key=lambda n: -shapes[n][1]):
        lines, length = shapes[n]
        count, padding = count + lines, padding + lines * (longest - length)
        too_large = count * longest > token_budget or padding > most_padding
        if not batches or too_large or 0 < (most_rows or 0) < len(batches[-1]) + len(groups[n]):
            batches.append([])
            count, longest, padding = lines, length, 0
        batches[-1] += groups[n]
    return batches


def by_length(
    records: Sequence[Record], token_budget: int, most_rows: int | None, most_padding: float = math.inf
) -> list[list[int]]:
    """Row numbers in batches for evaluation, row by row."""
    shapes = [(len(row), max(map(len, row))) for row in map(sequences, records)]
    return within_budget([[n] for n in range(len(records))], shapes, token_budget, most_rows, most_padding)


def pad(lists: Sequence[Sequence[int]], filler: int = 0) -> NDArray[np.int64]:
    table = np.full((len(lists), max(map(len, lists))), filler, np.int64)
    for line, values in zip(table, lists, strict=True):
        line[: len(values)] = values
    return table
