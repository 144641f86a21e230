"""Miswriting some words of each record.

Words are read from a record's tokens, so a cut row, a window and JSON lines without text are all edited alike.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from data_utils.rows.substitutions import Substitutions, list_key, replacements
from data_utils.tasks import task_type
from data_utils.tasks.base import Record, sequences
from data_utils.tasks.definition import TaskDef
from data_utils.text.edits import EDITS, Edit
from data_utils.text.spared import WORD, is_spared
from data_utils.tokens.contexts import Contexts
from data_utils.tokens.spelling import Spelling, Word
from data_utils.tokens.splices import Edited, Splice, answer_tokens, spliced, word_breaks
from data_utils.tokens.tokenizer import Tokenizer

T = TypeVar("T")
Weights = NDArray[np.float64]  # one for each token of a sequence


@dataclass(frozen=True)
class _Text:
    """The part of a sequence from `start` to the end of `ids`."""

    ids: list[int]
    start: int
    weights: Weights
    breaks: Collection[int]
    fixed: Collection[int]  # tokens that no edit may touch


def _drawn(items: Sequence[T], weights: Sequence[float], rng: Random) -> list[T]:
    """In the order of a draw without replacement, in proportion to the weights."""
    keys = [rng.expovariate(1) / (weight + 1e-30) for weight in weights]
    return [items[n] for n in sorted(range(len(items)), key=keys.__getitem__)]


def _growth(splices: Sequence[Splice]) -> int:
    return sum(splice.growth for splice in splices)


class RowEditor:
    def __init__(
        self, task: TaskDef, tokenizer: Tokenizer, share: float, edits: Sequence[str], substitutions: Substitutions
    ) -> None:
        self.task, self.kind, self.share, self.limit = task, task_type(task), share, tokenizer.max_length
        self.spelling, self.contexts = Spelling(tokenizer), Contexts(task, tokenizer)
        self.prompt = {self._as_read(word) for word in WORD.findall(task.prompt or "")}
        self.edits = [EDITS[name] for name in edits]
        if substitutions:
            listed = {self._as_read(word): own for word, own in substitutions.items() if not word.isascii()}
            listed |= substitutions
            self.edits.append(Edit(lambda word, rng: rng.choice(replacements(word, listed) or [word])))

    def _as_read(self, word: str) -> str:
        """A tokenizer may drop a word's accents."""
        return list_key(self.spelling.text(*self.spelling.ids(word, spaced=True)).strip())

    def edit(self, records: Sequence[Record], weights: Sequence[Sequence[Weights]], seed: int) -> list[Edited]:
        """Words are drawn in proportion to their tokens' `weights`, which are by record and sequence.

        A context is edited once for all the rows and candidates that share it. Other rows change nothing.
        """
        sharing: dict[Hashable, list[int]] = defaultdict(list)
        for n, record in enumerate(records):
            sharing[self.contexts.of(record) if self.task.shared_context else n].append(n)
        found: dict[int, Edited] = {}
        for rows in sharing.values():
            splices = iter(self._splices([records[n] for n in rows], [x for n in rows for x in weights[n]], seed))
            for n in rows:
                found[n] = spliced(records[n], [next(splices) for _ in weights[n]], self.kind)
        return [found[n] for n in range(len(records))]

    def _splices(self, records: Sequence[Record], weights: Sequence[Weights], seed: int) -> list[list[Splice]]:
        """Those of each sequence, for records with one context."""
        rows = [ids for record in records for ids in sequences(record)]
        breaks = [own for record in records for own in word_breaks(record, self.kind)]
        cut, answer = self.contexts.length(rows[0]), answer_tokens(records[0], self.kind)
        context_breaks = {at for own in breaks for at in own if at < cut}
        if window := records[0].get("window"):  # a longer text only has more windows, but each holds the hypothesis
            room, hypothesis_room, tail = math.inf, window / 8, range(0)
        else:
            room = self.limit - max(map(len, rows))
            tail = self._tail(rows[0][:cut], context_breaks | answer, int(room))
            hypothesis_room = (room + len(tail)) / 2
        hypotheses = [
            self._edit_text(_Text(ids, cut, own, marked, ()), hypothesis_room, seed)
            for ids, own, marked in zip(rows, weights, breaks, strict=True)
        ]
        room -= max(0, *map(_growth, hypotheses))
        text = _Text(rows[0][:cut], 0, np.sum([own[:cut] for own in weights], 0), context_breaks, {*answer, *tail})
        context = self._edit_text(text, room + len(tail), seed)
        if (excess := _growth(context) - room) > 0:
            context.append(Splice(tail.stop - int(excess), tail.stop, []))
        return [context + own for own in hypotheses]

    def _tail(self, context: list[int], needed: Collection[int], room: int) -> range:
        """The end of a long context, which makes way for the edits' tokens at the encoder's limit, as a cut would."""
        if self.task.has_question or len(context) < self.limit / 2:
            return range(0)
        end = len(context)
        while end and context[end - 1] in self.spelling.special:
            end -= 1
        return range(max(end + room - len(context) // 4, max(needed, default=0) + 1), end)

    def _edit_text(self, text: _Text, room: float, seed: int) -> list[Splice]:
        """About `share` of the words that are not spared, as far as there is `room` for more tokens."""
        if text.start == len(text.ids):
            return []
        rng = Random(hash((seed, text.start, *text.ids)))  # a tuple of ints hashes alike in every process
        free = {word.start: word for word in self._free_words(text)}
        count = int(self.share * len(free) + rng.random())
        words, splices = list(free.values()), list[Splice]()
        for word in _drawn(words, [text.weights[word.start : word.end].sum() for word in words], rng):
            if len(splices) == count:
                break
            following = None if word.end in text.breaks else free.get(word.end)
            splice = self._edit_word(text.ids, word, following, rng) if word.start in free else None
            if splice and splice.growth <= room:
                room -= splice.growth
                splices.append(splice)
                for at in range(splice.start, splice.end):
                    free.pop(at, None)
        return splices

    def _free_words(self, text: _Text) -> list[Word]:
        words = self.spelling.words(text.ids[text.start :], {at - text.start for at in text.breaks})
        placed = (word._replace(start=word.start + text.start, end=word.end + text.start) for word in words)
        return [
            word
            for word in placed
            if not is_spared(word.text)
            and list_key(word.text) not in self.prompt
            and not any(at in text.fixed for at in range(word.start, word.end))
        ]

    def _edit_word(self, ids: list[int], word: Word, following: Word | None, rng: Random) -> Splice | None:
        """By the first edit that the model can see. An uncased model sees no change of case."""
        for edit in _drawn(self.edits, [edit.weight for edit in self.edits], rng):
            given, end = word.text, word.end
            if edit.takes_two:
                if not (following and following.spaced):
                    continue
                given, end = f"{word.text} {following.text}", following.end
            written = edit.function(given, rng)
            if written != given and written.strip() and not is_spared(written):
                own = self.spelling.ids(written, spaced=word.spaced)
                if own and own != ids[word.start : end]:
                    return Splice(word.start, end, own)
        return None
