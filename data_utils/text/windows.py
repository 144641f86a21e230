"""Overlapping windows over a row that is too long for the encoder.

Such a record is stored whole. Its `body` is the range of tokens that may be divided, and its `window` the most tokens
that the encoder reads. Each window has a part of the body, and all the tokens before and after the body.
"""

from itertools import pairwise
from typing import Any, NamedTuple

MOST_TOKENS = 1_000_000  # in a row
OVERLAP = 0.25  # of a window's part of the body, at least


class Window(NamedTuple):
    """Positions in the whole record."""

    start: int
    end: int
    own_start: int  # a token belongs to the window in which it is farthest from an edge
    own_end: int

    def cut(self, values: list[Any], body: list[int]) -> list[Any]:
        return values[: body[0]] + values[self.start : self.end] + values[body[1] :]


def room_for_body(record: dict[str, Any]) -> int:
    first, last = record["body"]
    return int(record["window"] - first - (len(record["token_id"]) - last))


def windows(record: dict[str, Any]) -> list[Window]:
    """Those of each sentence if the record says where its `sentences` start, and otherwise of the whole body."""
    (first, last), room = record["body"], room_for_body(record)
    edges = [*record.get("sentences", [first]), last]
    return [window for start, end in pairwise(edges) for window in _spread(start, end, room)]


def _spread(first: int, last: int, room: int) -> list[Window]:
    """Equally long and evenly spaced."""
    spare = max(last - first - room, 0)
    steps = -(-spare // max(int(room * (1 - OVERLAP)), 1))
    starts = [first + spare * n // max(steps, 1) for n in range(steps + 1)]
    edges = [first, *((left + room + right) // 2 for left, right in pairwise(starts)), last]
    return [Window(start, min(start + room, last), *own) for start, own in zip(starts, pairwise(edges), strict=True)]
