"""Raw text as sentences and words, each a range of its characters."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from data_utils.text.marks import Span

LONGEST_SENTENCE = 100  # words. A longer one is divided, so that the work on a text grows with its length alone

# Under regex.WORD, \b is a word boundary by Unicode's rules (UAX #29). The rest is what tagged corpora do besides.
_WORD = regex.compile(
    r"""
    https?://\S+
    | \p{LC}{1,2}(?:\.\p{LC})+\.(?!\w)                      # U.N. keeps its last point
    | [\p{Han}\p{Hiragana}].*?\b
    | [@\#]?\w.*?\b(?:(?:-|(?<=\d):(?=\d))\w.*?\b)*         # Jean-Paul and 12:30 stay whole
    | ['’](?:s|t|d|m|ll|re|ve)\b
    | [^\s\p{Cf}].*?\b
    """,
    regex.WORD | regex.VERBOSE | regex.DOTALL,
)
_CLITIC = re.compile(r"(?<=^[cdjlmnst]['’])(?=\w\w)|(?<=^qu['’])|(?=['’](?:s|t|d|m|ll|re|ve)$)")  # l' Italie, Bo 's
_PARAGRAPH = re.compile(r"\S(?:[^\n]|\n(?![^\S\n]*\n)){0,20000}\S*")


def word_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Words and punctuation apart, as tagged corpora have them."""
    spans: list[Span] = []
    for word in _WORD.finditer(text, start, len(text) if end is None else end):
        inner = (word.start() + match.start() for match in _CLITIC.finditer(word[0]))
        spans += pairwise(sorted({*word.span(), *inner}))
    return spans


def _sentence_spans(text: str) -> Iterator[Span]:
    """An empty line ends a sentence, and a single line break does not. Abbreviations are those of English."""
    from sentencex import get_sentence_boundaries

    for paragraph in _PARAGRAPH.finditer(text):
        found = get_sentence_boundaries("en", re.sub(r"[\s\ud800-\udfff]", " ", paragraph[0]))
        starts = sorted({0, len(paragraph[0]), *(sentence["start_index"] for sentence in found)})
        yield from pairwise(paragraph.start() + start for start in starts)


def sentences(text: str, longest: int | None = None) -> Iterator[list[Span]]:
    """The words of each sentence, in parts of at most `longest` or else LONGEST_SENTENCE."""
    longest = longest or LONGEST_SENTENCE
    for start, end in _sentence_spans(text):
        words = word_spans(text, start, end)
        yield from (words[at : at + longest] for at in range(0, len(words), longest))


def sentence_starts(words: Sequence[str]) -> list[int]:
    """Which of these words start a sentence."""
    pieces, places, length = [], [], 0
    for word in words:
        pieces.append(word if word in (".", ",", "!", "?", ")") else f" {word}")
        length += len(pieces[-1])
        places.append(length - len(word))
    found = {bisect_left(places, start) for start, _ in _sentence_spans("".join(pieces))}
    return sorted((found | {0}) - {len(words)})
