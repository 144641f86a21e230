"""Which columns of a CoNLL file without a header hold the word and the tag."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

FEWEST_TO_COMPARE = 20  # words, before the variety of two columns says anything
MOST_OF = 0.9

_NUMBER = re.compile(r"\d+([-.]\d+)?")
_TAG = re.compile(r"O|[BIESLUM][-_]\S+|[BI]", re.IGNORECASE)

Sentences = Sequence[Sequence[list[str]]]


class Guess(NamedTuple):
    place: int
    doubt: str | None = None  # why it may be another


def _column(sentences: Sentences, place: int) -> list[str]:
    return [cells[place] for sentence in sentences for cells in sentence]


def counts_words(sentences: Sentences, place: int = 0) -> bool:
    values = _column(sentences, place)
    return sum(bool(_NUMBER.fullmatch(value)) for value in values) > MOST_OF * len(values)


def _holds_tags(sentences: Sentences, place: int, labels: Collection[str]) -> bool:
    values = _column(sentences, place)
    return sum(value in labels or bool(_TAG.fullmatch(value)) for value in values) > MOST_OF * len(values)


def guess_word(sentences: Sentences, width: int, labels: Collection[str], tag: int | None) -> Guess:
    """The first column that neither counts nor holds tags. `tag` is that column, if it is given."""
    for place in range(width):
        if place == tag or counts_words(sentences, place) or _holds_tags(sentences, place, labels):
            continue
        own, last = _column(sentences, place), _column(sentences, -1)
        if len(own) < FEWEST_TO_COMPARE:
            return Guess(place)
        if len(own) > 2 * len(sentences) and all(len({cells[place] for cells in x}) == 1 for x in sentences):
            return Guess(place, f"column {place + 1} is the same throughout each sentence, so it holds no words")
        if tag is None and len(set(last)) > 2 * len(set(own)):
            return Guess(place, f"column {place + 1} varies far less than the last one, so it may hold the tags")
        return Guess(place)
    return Guess(0)


def guess_tag(sentences: Sentences, width: int, labels: Collection[str], word: int) -> Guess:
    """By custom the last column. The guess is the word's own column if the file has no tags."""
    others = [n for n in range(width) if n > word or (n < word and not counts_words(sentences, n))]
    tagged = [n for n in others if _holds_tags(sentences, n, labels)]
    if len(others) < 2:
        return Guess(others[0] if others else word)
    last = others[-1]
    if last in tagged and last - 1 in tagged:
        values = set(_column(sentences, last - 1)) - {"O"}
        if word > 0 or 2 * len(values & {*labels, *_column(sentences, last)}) >= len(values) > 0:
            return Guess(last - 1, f"columns {last} and {last + 1} both hold tags, as after a prediction")
    if tagged == [last] or (word == 0 and last in tagged):
        return Guess(last)
    if tagged:
        return Guess(tagged[0], f"column {tagged[0] + 1} holds tags, and so may the last one")
    if word > 0:
        return Guess(last, f"any of {len(others)} columns could hold the tags")
    values = set(_column(sentences, last - 1))
    if 2 * len(values & set(_column(sentences, last))) >= len(values):
        return Guess(last - 1, f"columns {last} and {last + 1} both hold tags, as after a prediction")
    return Guess(last)
