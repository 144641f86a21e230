"""Choosing the tokens to keep when a row is too long."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from data_utils.errors import InputError
from data_utils.tasks.base import Record, TaskType
from data_utils.tasks.definition import Truncation
from data_utils.tasks.tagging import SequenceLabeling
from data_utils.text.marks import Span
from data_utils.text.windows import MOST_TOKENS, room_for_body
from data_utils.text.words import sentence_starts
from data_utils.tokens.tokenizer import Tokenizer


@dataclass(slots=True)
class Tokens:
    """One text, without the special tokens that frame it."""

    ids: list[int]
    spans: dict[str, Span] = field(default_factory=dict)  # the events and the question, in tokens
    guarded: list[Span] = field(default_factory=list)  # the events with their signs

    def ranks(self, *, ends: bool = False) -> NDArray[np.int_]:
        """The tokens with the highest rank are cut first, and those of rank 0 or less never.

        Without events a text keeps its start, or both `ends`. With events it keeps an equal window around each.
        """
        positions = np.arange(len(self.ids))
        ranks = np.minimum(positions + 1, len(self.ids) - positions) if ends else positions + 1
        if self.guarded:
            ranks = np.min([np.maximum(start - positions, positions - end + 1) for start, end in self.guarded], axis=0)
        if "q" in self.spans:
            ranks[slice(*self.spans["q"])] = 0
        return ranks

    def count_spared(self) -> int:
        return int((self.ranks() <= 0).sum()) if self.spans else 0

    def shorten(self, length: int, *, ends: bool) -> "Tokens":
        if len(self.ids) <= length:
            return self
        kept = sorted(np.argsort(self.ranks(ends=ends), kind="stable")[:length].tolist())
        spans = {name: (bisect_left(kept, a), bisect_left(kept, b)) for name, (a, b) in self.spans.items()}
        return Tokens([self.ids[n] for n in kept], spans)


def truncate(texts: Sequence[Tokens], room: int, how: Truncation) -> list[Tokens]:
    """Cut a text, a pair, or a premise and its candidates, so that the premise and any one other fit in `room`.

    The premise is cut once, so that every candidate has the same context. Events and the question are never cut.
    """
    premise, *others = texts
    first, second = len(premise.ids), max((len(text.ids) for text in others), default=0)
    if first + second <= room:
        return list(texts)
    spared_first, spared_second = premise.count_spared(), max((text.count_spared() for text in others), default=0)
    least_first, least_second = max(spared_first, 1), max(spared_second, min(second, 1))
    if least_first + least_second > room:
        raise InputError(
            f"the question and the events are never cut, and the row needs more than the {room} tokens that there "
            "is room for. Shorten them, or raise --max_seq_len."
        )
    shared = _second_share(first - spared_first, second - spared_second, room - spared_first - spared_second)
    share = min(max(spared_second + shared, least_second), room - least_first)
    asked = {"premise": second, "premise_ends": second, "longest": min(second, max(room // 2, room - first))}
    if how in asked and least_second <= asked[how] <= room - least_first:
        share = asked[how]
    ends = how in ("ends", "premise_ends")
    return [premise.shorten(room - share, ends=ends), *(text.shorten(share, ends=ends) for text in others)]


def _second_share(first: int, second: int, room: int) -> int:
    """What the second text keeps if the longer is cut first. As in Hugging Face, an odd token goes to the longer."""
    half = (room + 1) // 2 if second >= first else room // 2
    return min(second, max(half, room - first))


def set_windows(record: Record, limit: int, kind: TaskType, tokenizer: Tokenizer, words: Sequence[str] = ()) -> Record:
    """Mark a record to be read in windows, if it may be and is too long. `words` are those of a tagger's row."""
    task, length = kind.task, len(record["token_id"])
    record.pop("window", None)
    record.pop("sentences", None)
    if isinstance(kind, SequenceLabeling):
        if 0 < task.sentence_words < len(words) and len(starts := sentence_starts(words)) > 1:
            places = kind.word_starts(record)
            record["sentences"] = [places[n] for n in starts]
        if length > limit or "sentences" in record:
            opening, closing = tokenizer.templates[1].gaps
            record["body"] = [len(opening), length - len(closing)]
    if "body" not in record:
        return record
    if length > MOST_TOKENS:
        raise InputError(
            f"the text has {length:,} tokens, and the limit is {MOST_TOKENS:,}. Divide it into several rows."
        )
    around_body = length - (record["body"][1] - record["body"][0])
    window = min(limit, max(task.window or limit, 2 * around_body))
    if length > window or "sentences" in record:
        record["window"] = window
        if room_for_body(record) < window / 4:
            raise InputError(
                f"the question or hypothesis takes over three quarters of the {limit} tokens in a window. Shorten it, "
                "or raise --max_seq_len."
            )
    return record
