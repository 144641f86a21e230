"""Choosing the tokens to keep when a row is too long."""

from collections.abc import Sequence

import numpy as np

from data_utils.errors import InputError
from data_utils.tasks.base import Record
from data_utils.text.marks import Span
from data_utils.text.windows import MOST_TOKENS, room_for_body


def kept_positions(
    length: int, room: int, events: Sequence[Span], question: Span | None, *, ends: bool = False
) -> list[int] | None:
    """The positions of a context to keep, or None if its events and question alone need more than `room`.

    Without events the context keeps its start, or both `ends`. With events it keeps an equal window around each.
    """
    positions = np.arange(length)
    rank = np.minimum(positions + 1, length - positions) if ends else positions + 1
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


def set_window(record: Record, limit: int) -> Record:
    """Mark a record that has a `body` to be read in windows, if it is over the limit."""
    record.pop("window", None)
    if (length := len(record["token_id"])) > MOST_TOKENS:
        raise InputError(
            f"the text has {length:,} tokens, and the limit is {MOST_TOKENS:,}. Divide it into several rows."
        )
    if length > limit:
        record["window"] = limit
        if room_for_body(record) < limit / 4:
            raise InputError(
                f"the question or hypothesis takes over three quarters of the {limit} tokens in a window. Shorten it, "
                "or raise --max_seq_len."
            )
    return record
