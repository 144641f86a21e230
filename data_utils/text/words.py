"""Raw text as sentences and words, each a range of its characters."""

import re
from collections.abc import Iterator
from itertools import pairwise

from data_utils.text.marks import Span

LONGEST_SENTENCE = 100  # words. A longer one is divided, so that the work on a text grows with its length alone

_LETTER = r"(?:[^\W\u3040-\u30ff\u3400-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])"  # not Chinese or kana
_WORD = re.compile(
    rf"https?://\S+|[@#]?{_LETTER}+(?:(?:-|(?<=\d)[.,:](?=\d)){_LETTER}+)*|['’](?:s|t|d|m|ll|re|ve)\b|\S"
)
_PARAGRAPH = re.compile(r"\S(?:[^\n]|\n(?![^\S\n]*\n)){0,20000}\S*")


def word_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Words and punctuation apart, as tagged corpora have them."""
    return [match.span() for match in _WORD.finditer(text, start, len(text) if end is None else end)]


def sentences(text: str) -> Iterator[list[Span]]:
    """The words of each English sentence. An empty line ends a sentence, and a single line break does not."""
    from sentencex import get_sentence_boundaries

    for paragraph in _PARAGRAPH.finditer(text):
        found = get_sentence_boundaries("en", re.sub(r"[\s\ud800-\udfff]", " ", paragraph[0]))
        starts = sorted({0, len(paragraph[0]), *(sentence["start_index"] for sentence in found)})
        for start, end in pairwise(starts):
            words = word_spans(text, paragraph.start() + start, paragraph.start() + end)
            yield from (words[at : at + LONGEST_SENTENCE] for at in range(0, len(words), LONGEST_SENTENCE))
