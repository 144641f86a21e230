"""Changing the words of an example, for the trials of robustness. Marks and a span's answers stay whole."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random
from typing import NamedTuple

from data_utils.rows.examples import Example
from data_utils.rows.substitutions import Substitutions, replacements
from data_utils.tasks.definition import TaskDef
from data_utils.text.edits import inner_slip
from data_utils.text.marks import MARK, Span
from data_utils.text.spared import WORD

_LONG_WORD = re.compile(r"[^\W\d_]{4,}")


class Swap(NamedTuple):
    text: int  # its place in `Example.texts`
    start: int
    end: int
    new: str


def swapped(example: Example, swaps: Iterable[Swap]) -> Example:
    texts = example.texts
    for n, start, end, new in sorted(swaps, reverse=True):
        texts[n] = texts[n][:start] + new + texts[n][end:]
    if example.parts.words:
        return replace(example, parts=replace(example.parts, words=texts))
    return replace(example, parts=replace(example.parts, premise=texts[0], hypotheses=texts[1:]))


def _words(example: Example, task: TaskDef, pattern: re.Pattern[str]) -> Iterator[tuple[int, str, list[re.Match[str]]]]:
    """Each text's place, a key that tells a tagger's equal words apart, and the text's words."""
    for n, text in enumerate(example.texts):
        fixed: list[Span] = [mark.span() for mark in MARK.finditer(text)]
        if task.data_format == "CLUE_SPAN" and n == 0:
            fixed += [found.span() for answer in example.label for found in re.finditer(re.escape(answer), text)]
        taken = {at for span in fixed for at in range(*span)}
        words = [x for x in pattern.finditer(text) if taken.isdisjoint(range(*x.span()))]
        yield n, str((example.parts.uid, n) if example.parts.words else ""), words


def with_typos(example: Example, task: TaskDef, share: float, seed: int) -> Example:
    """One slip in about `share` of the words of four letters or more.

    The slips follow from the seed and the text, so rows that share a context share its slips, and a larger share only
    adds to those of a smaller one.
    """
    texts, swaps = example.texts, []
    for n, place, words in _words(example, task, _LONG_WORD):
        rng = Random(f"{seed} {place} {texts[n]}")
        for word in words:
            wrong = inner_slip(word[0], rng)
            if rng.random() < share:
                swaps.append(Swap(n, *word.span(), wrong))
    return swapped(example, swaps)


def listed_swaps(example: Example, task: TaskDef, substitutions: Substitutions, rng: Random) -> list[list[Swap]]:
    """For each word that the list has, its swaps in a random order."""
    found = []
    for n, _, words in _words(example, task, WORD):
        for word in words:
            if others := replacements(word[0], substitutions):
                found.append([Swap(n, *word.span(), other) for other in rng.sample(others, len(others))])
    return found


def row_rng(example: Example, seed: int) -> Random:
    """Rows that differ only in their marks or hypotheses draw alike for their premise."""
    return Random(f"{seed} {MARK.sub('', example.parts.premise)} {example.parts.words}")


def with_swaps(example: Example, task: TaskDef, substitutions: Substitutions, share: float, seed: int) -> Example:
    """About `share` of the words that the list has are swapped."""
    choices, rng = listed_swaps(example, task, substitutions, row_rng(example, seed)), row_rng(example, ~seed)
    return swapped(example, [own[0] for own in choices if rng.random() < share])
