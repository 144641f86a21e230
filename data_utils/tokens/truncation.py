"""Choosing the tokens to keep when a row is too long."""

from collections.abc import Sequence

import numpy as np

from data_utils.tasks.marks import Span


def kept_positions(length: int, room: int, events: Sequence[Span], question: Span | None) -> list[int] | None:
    """The positions of a context to keep, or None if its events and question alone need more than `room`.

    Without events the context keeps its start. With events it keeps a window around each, all equally wide.
    """
    positions = np.arange(length)
    rank = positions + 1
    if events:
        rank = np.min([np.maximum(start - positions, positions - end + 1) for start, end in events], axis=0)
    if question:
        rank[slice(*question)] = 0
    if (rank <= 0).sum() > room or room < 1:
        return None
    return sorted(np.argsort(rank, kind="stable")[:room].tolist())


def longest_first(first: int, second: int, room: int) -> tuple[int, int]:
    """The lengths of two texts after taking tokens off the longer one until both fit."""
    second = min(second, max(room // 2, room - first))
    return min(first, room - second), second
