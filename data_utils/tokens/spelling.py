"""From token ids to the words that they spell, and back. That is all of a text that a model can tell."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from data_utils.text.spared import UNSPACED, WORD
from data_utils.tokens.tokenizer import Tokenizer

_BREAK = "\0"  # no word runs across it
_MOST_FRAGMENTS = 8  # of byte-level tokens, before they end on a whole character


class Word(NamedTuple):
    start: int  # in tokens
    end: int
    text: str
    spaced: bool  # whether its first token holds a space


class Spelling:
    """Tokenizers treat the start of a text in their own ways, so everything is written and read after a full stop."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._backend, self.special = tokenizer.backend, frozenset(tokenizer.special_ids)
        self._stop: list[int] = self._backend.encode(".", add_special_tokens=False).ids
        self._skipped = len(self._backend.decode(self._stop, skip_special_tokens=False))
        self.text = lru_cache(maxsize=100_000)(self._text)

    def _text(self, *ids: int) -> str:
        if self.special.intersection(ids):
            return _BREAK
        return str(self._backend.decode([*self._stop, *ids], skip_special_tokens=False)[self._skipped :])

    def ids(self, text: str, *, spaced: bool) -> list[int]:
        """Empty if the vocabulary cannot write it."""
        ids: list[int] = self._backend.encode(f". {text}" if spaced else f".{text}", add_special_tokens=False).ids
        stop, own = ids[: len(self._stop)], ids[len(self._stop) :]
        return own if stop == self._stop and self.special.isdisjoint(own) else []

    def _pieces(self, ids: Sequence[int], breaks: Collection[int]) -> Iterator[tuple[int, str]]:
        """Each run of tokens that spells whole characters, by its first token."""
        start = 0
        for end in range(1, len(ids) + 1):
            text = self.text(*ids[start:end])
            if text.endswith("\ufffd") and end - start < _MOST_FRAGMENTS and end < len(ids) and end not in breaks:
                continue
            if start in breaks or UNSPACED.search(text):  # there, a token is the best guess at a word
                yield start, _BREAK
            yield start, text
            start = end

    def words(self, ids: Sequence[int], breaks: Collection[int] = ()) -> list[Word]:
        """Those that have their tokens to themselves. A new word starts at each of `breaks`."""
        firsts, pieces = zip(*self._pieces(ids, breaks), (len(ids), ""), strict=True)
        text, found = "".join(pieces), []
        tokens = dict(zip(accumulate(map(len, pieces), initial=0), firsts, strict=False))  # by character
        for match in WORD.finditer(text):
            spaced = text[match.start() - 1 : match.start()] == " " and match.start() - 1 in tokens
            start, end = tokens.get(match.start() - spaced), tokens.get(match.end())
            if start is not None and end is not None:
                found.append(Word(start, end, unicodedata.normalize("NFC", match[0].replace(" ", "")), spaced))
        return found
