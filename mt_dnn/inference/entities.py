"""A tagger's answers as entities in raw text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from data_utils.text import schemes
from data_utils.text.marks import Span


class Entity(NamedTuple):
    """`text` is the characters from `start` up to `end`. `probability` is the lowest among its words' tags.

    Example:
        >>> mt_dnn.Entity("Oslo", "LOC", 3, 7, 0.98).label
        'LOC'
    """

    text: str
    label: str
    start: int
    end: int
    probability: float


def entities_in(text: str, words: Sequence[Span], answer: Any) -> list[Entity]:
    """`answer` is a tagger's `Prediction` for these words."""
    shares = [by_tag[tag] for tag, by_tag in zip(answer.label, answer.probabilities, strict=True)]
    spans = ((name, words[a][0], words[b][1], min(shares[a : b + 1])) for name, a, b in schemes.entities(answer.label))
    return [Entity(text[start:end], name, start, end, share) for name, start, end, share in spans]
