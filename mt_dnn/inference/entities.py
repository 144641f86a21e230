"""A tagger's answers as entities in raw text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from data_utils.tasks import schemes

_LETTER = (
    r"(?:[^\W\u3040-\u30ff\u3400-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])"  # with marks; not Chinese or kana
)
_WORD = re.compile(
    rf"https?://\S+|[@#]?{_LETTER}+(?:(?:-|(?<=\d)[.,:](?=\d)){_LETTER}+)*|['’](?:s|t|d|m|ll|re|ve)\b|\S"
)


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


def word_spans(text: str) -> list[tuple[int, int]]:
    """Words and punctuation apart, as tagged corpora have them."""
    return [match.span() for match in _WORD.finditer(text)]


def entities_in(
    text: str, words: Sequence[tuple[int, int]], tags: Sequence[str], shares: Sequence[float]
) -> list[Entity]:
    return [
        Entity(
            text[words[first][0] : words[last][1]], name, words[first][0], words[last][1], min(shares[first : last + 1])
        )
        for name, first, last in schemes.entities(tags)
    ]
