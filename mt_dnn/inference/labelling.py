"""The order in which rows are worth labelling: those that the model doubts, and that are unlike each other."""

import heapq
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from data_utils.tasks.base import Decoded, Outputs

T = TypeVar("T")

CANDIDATES = 20_000  # the least sure rows, among which variety is sought
MOST_VARIED = 2000  # the rows after so many follow by doubt alone


def varied_order(doubts: Outputs, vectors: Outputs, count: int) -> list[int]:
    """Each next row has the highest product of its doubt and its distance from the nearest row before it.

    The distance is 1 - cosine, and at most 1. It is taken around the vectors' mean, as an encoder's share much.
    """
    vectors = vectors - vectors.mean(0, np.float64)  # in fp32, rounding would let copies pass for different rows
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    distances, order = np.ones(len(doubts)), list[int]()
    for _ in range(min(count, len(doubts))):
        worth = doubts * distances
        worth[order] = -np.inf
        order.append(int(worth.argmax()))
        distances = np.minimum(distances, 1 - vectors @ vectors[order[-1]])
    return order


def _doubt(answer: Decoded) -> float:
    """A number has no confidence, so only variety counts there."""
    return 1 - (answer.prediction.confidence or 0)


def worth_labelling(rows: Iterable[T], count: int, answer: Callable[[T], Decoded]) -> list[T]:
    """The first `count` rows in that order. Their answers must have vectors. The rows are streamed."""
    unsure = heapq.nlargest(max(count, CANDIDATES), rows, key=lambda row: _doubt(answer(row)))
    if not unsure:
        return []
    answers = [answer(row) for row in unsure[:CANDIDATES]]
    doubts, vectors = np.array([_doubt(own) for own in answers]), np.array([own.vector for own in answers])
    order = dict.fromkeys([*varied_order(doubts, vectors, min(count, MOST_VARIED)), *range(len(unsure))])
    return [unsure[n] for n in order][:count]
