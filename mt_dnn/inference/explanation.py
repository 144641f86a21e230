"""Which words an answer rests on: each is left out in turn, and the row is answered again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import regex

from data_utils.errors import Errors, InputError
from data_utils.rows.examples import Example
from data_utils.tasks.base import Decoded, Label, Prediction
from data_utils.text.marks import MARK
from mt_dnn.inference.pipeline import Pipeline

WORDS_SHOWN = 5
MOST_TRIED = 64  # words. A longer text is first narrowed down to its weightiest passages
PASSAGES, PASSAGES_KEPT = 32, 8

_WORD = regex.compile(r"\b\w.*?\b", regex.WORD)  # by Unicode's rules (UAX #29)
_STAYING = re.compile(rf"<(e[12])>.*?</\1>|{MARK.pattern}", re.DOTALL)  # the events are what a row asks about


class Word(NamedTuple):
    """`text` is the characters from `start` up to `end` of the row's text in `column`.

    Without it, the answer's probability falls by `weight`. In regression, the value falls by that.

    Example:
        >>> word = mt_dnn.Word("twice", 14, 19, 0.41, "text")
        >>> "I was charged twice"[word.start : word.end]
        'twice'
    """

    text: str
    start: int
    end: int
    weight: float
    column: str


class Explanation(NamedTuple):
    """A row's answer, and the words that counted most for it, the weightiest first.

    Example:
        >>> (why,) = predictor.explain("duration", ["She <e1>blinked</e1> at the sun."])
        >>> label, words = why.prediction.label, [word.text for word in why.words]
    """

    prediction: Prediction
    words: list[Word]


class _Place(NamedTuple):
    """A word, and where it starts among the texts that the model reads, which are trimmed and may be joined."""

    word: Word
    text: int
    start: int


def check_explainable(pipeline: Pipeline) -> None:
    if pipeline.kind.per_token:
        raise InputError(f"the answers of {pipeline.head!r} are words already, so there is nothing to explain.")


def _places(example: Example, has_marks: bool) -> Iterator[_Place]:
    parts = example.parts
    names = ["premise", *(parts.candidate_ids or ["hypothesis"])]
    for number, text in enumerate(example.texts):
        cells, cursor = parts.given[number] if number < len(parts.given) else {names[number]: text}, 0
        for column, cell in cells.items():
            cursor = text.index(cell.strip(), cursor) + len(cell.strip())
            shift = cursor - len(cell.rstrip())
            words = _STAYING.sub(lambda found: " " * len(found[0]), cell) if has_marks else cell
            for word in _WORD.finditer(words):
                yield _Place(Word(word[0], word.start(), word.end(), 0.0, column), number, word.start() + shift)


def _without(example: Example, places: Sequence[_Place]) -> Example:
    """`places` are in the order of the text."""
    texts = example.texts
    for word, number, start in reversed(places):
        before, after = texts[number][:start], texts[number][start + len(word.text) :]
        texts[number] = before + after.removeprefix(" ") if before.endswith(" ") else before + after
    premise, *hypotheses = (re.sub(r"<q>\s*</q>", "", text).strip() for text in texts)
    return replace(example, parts=replace(example.parts, premise=premise, hypotheses=hypotheses))


def _answers(pipeline: Pipeline, examples: Iterable[Example]) -> list[Decoded]:
    errors, cut = Errors(), pipeline.encoder.cut
    answers = pipeline.predict(record for _, record in pipeline.encode(examples, "the row", errors))
    pipeline.encoder.cut = cut  # it counts the user's rows
    errors.check()
    return answers


def weightiest_words(pipeline: Pipeline, example: Example, guess: Label, count: int = WORDS_SHOWN) -> list[Word]:
    """Those that speak most for `guess`. For a value, those that move it most, either way."""
    kind, places = pipeline.kind, list(_places(example, bool(pipeline.encoder.marks)))

    def weigh(groups: Sequence[Sequence[_Place]]) -> list[tuple[int, float]]:
        """Each group's number and weight, the weightiest first."""
        answers = _answers(pipeline, (_without(example, group) for group in [[], *groups]))
        whole, *others = (kind.support(guess, answer.scores) for answer in answers)
        weights = enumerate(whole - other for other in others)
        return sorted(weights, key=lambda pair: -abs(pair[1]) if kind.continuous else -pair[1])

    while len(places) > MOST_TRIED:
        passages = [[places[n] for n in own] for own in np.array_split(np.arange(len(places)), PASSAGES)]
        places = [place for n, _ in sorted(weigh(passages)[:PASSAGES_KEPT]) for place in passages[n]]
    return [places[n].word._replace(weight=weight) for n, weight in weigh([[place] for place in places])[:count]]
