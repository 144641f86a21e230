"""Which rows a model answers together."""

from collections.abc import Sequence

from data_utils.tasks.base import Record, sequences

ROWS_SORTED_TOGETHER = 4096


def within_budget(
    groups: Sequence[list[int]], shapes: Sequence[tuple[int, int]], token_budget: int, most_rows: int | None
) -> list[list[int]]:
    """Groups of rows in batches of like length, the longest first, so that too large a budget fails at once.

    A group's shape is the number of its sequences and the length of the longest.
    """
    batches: list[list[int]] = []
    count = longest = 0
    for n in sorted(range(len(groups)), key=lambda n: -shapes[n][1]):
        count += shapes[n][0]
        if not batches or count * longest > token_budget or 0 < (most_rows or 0) < len(batches[-1]) + len(groups[n]):
            batches.append([])
            count, longest = shapes[n]
        batches[-1] += groups[n]
    return batches


def by_length(records: Sequence[Record], token_budget: int, most_rows: int | None) -> list[list[int]]:
    """Row numbers in batches for evaluation, row by row."""
    shapes = [(len(row), max(map(len, row))) for row in map(sequences, records)]
    return within_budget([[n] for n in range(len(records))], shapes, token_budget, most_rows)
