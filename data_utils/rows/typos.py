"""Seeded typing errors."""

import random
import re
from dataclasses import replace

from data_utils.rows.examples import Example

_WORD = re.compile(r"[^\W\d_]{4,}")  # no mark has a run of four letters, so marks stay whole
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def _neighbour(letter: str, rng: random.Random) -> str:
    """A key beside the letter's, or the letter twice if the keyboard lacks it."""
    for row in _KEYBOARD:
        if (at := row.find(letter.lower())) >= 0:
            key = rng.choice(row[max(at - 1, 0) : at] + row[at + 1 : at + 2])
            return key.upper() if letter.isupper() else key
    return letter * 2


def _mistyped(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    swapped = before + after[0] + letter + after[1:]
    slips = [before + after, before + letter * 2 + after, before + _neighbour(letter, rng) + after, swapped]
    return rng.choice([slip for slip in slips if slip != word])


def with_typos(example: Example, share: float, seed: int) -> Example:
    """One slip in about `share` of the words of four letters or more.

    The slips follow from the seed and the text, so rows that share a context share its slips, and a larger share only
    adds to those of a smaller one.
    """

    def typed(text: str, place: object = "") -> str:
        rng = random.Random(f"{seed} {place} {text}")

        def slip(word: re.Match[str]) -> str:
            wrong = _mistyped(word[0], rng)
            return wrong if rng.random() < share else word[0]

        return _WORD.sub(slip, text)

    parts = example.parts
    words = [typed(word, (parts.uid, n)) for n, word in enumerate(parts.words)]
    hypotheses = [typed(text) for text in parts.hypotheses]
    return replace(example, parts=replace(parts, premise=typed(parts.premise), hypotheses=hypotheses, words=words))
