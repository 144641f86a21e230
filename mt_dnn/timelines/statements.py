"""A text's sentences, with list items and headlines apart, and the clause that each event stands in."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from data_utils.text.marks import Span
from data_utils.text.words import sentences

NARROWEST_WRAP = 50  # characters. A shorter line was ended on purpose

_ITEM = re.compile(r"\s*(?:[-*•–—‣◦·#]+\s|\(?(?:\d+|[a-z])[.)]\s|\d+[/.:-]\d+|[A-Z][\w ]{0,20}:\s)")
_JOINT = r"(?:and|but|or|so|that|after|before|while|when|because|if|although|though|until|unless|once|whereas)"
_BOUNDARIES = [  # from the strongest down
    re.compile(pattern)
    for pattern in (r";\s|\s[-–—]+\s|—", rf",\s+(?={_JOINT}\s)", r"[,:][\"'”’]*\s", rf"\s(?={_JOINT}\s)")
]
_NO_SUBJECT = re.compile(  # what may stand before a verb whose subject is in the clause before
    rf"(?:\W+|(?:{_JOINT}|the|an?|its|his|her|their|to|is|are|was|were|be|been|being|has|have|had|having|will|would"
    r"|may|might|can|could|did|does|not|no|never|then|later|also|\w+ly)\b)*+"
)
_RELATIVE = re.compile(r"\s*(?:who|which)\s")
_LEAD = re.compile(  # a dateline, a bullet or a conjunction
    r"(?:[A-Z]{3}.{0,60}?[\d)] ?[-–—_]+\s)?(?:[-*•–—‣◦·#]*\s+|(?:and|but|that)\s)*"
)


def _is_wrapped(line: str, following: str, width: int) -> bool:
    """Whether the line break is only where the page ended."""
    if not (line.strip() and following.strip()) or _ITEM.match(following) or line.lstrip().startswith("#"):
        return False
    if following.lstrip()[0].islower():
        return True
    if _ITEM.match(line) and not line.lstrip()[0].isupper():  # an item goes on only in an indented line
        return following[0].isspace()
    return len(line) + 1 + len(following.split()[0]) > max(0.8 * width, NARROWEST_WRAP)


def blocks(text: str) -> Iterator[Span]:
    """Paragraphs, headlines and list items."""
    for paragraph in re.finditer(r"(?:^.*\S.*\n?)+", text, re.MULTILINE):
        lines = paragraph[0].split("\n")
        width, start, end = max(map(len, lines)), paragraph.start(), paragraph.start()
        for line, following in pairwise([*lines, ""]):
            end += len(line) + 1
            if line and not _is_wrapped(line, following, width):
                yield start, end - 1
                start = end


def sentences_in(text: str, block: Span) -> Iterator[list[Span]]:
    """The words of each sentence."""
    start, end = block
    for words in sentences(text[start:end]):
        yield [(start + a, start + b) for a, b in words]


def _cut(text: str, before: Span, after: Span, times: Sequence[Span]) -> int | None:
    """Where a clause with a subject of its own starts between two events."""
    for boundary in _BOUNDARIES:
        for found in reversed(list(boundary.finditer(text, before[1], after[0]))):
            lacks_subject = _NO_SUBJECT.fullmatch(text, found.end(), after[0]) or _RELATIVE.match(text, found.end())
            if not lacks_subject and not any(start < found.end() < end for start, end in times):
                return found.end()
    return None


def clauses(text: str, sentence: Span, events: Sequence[Span], times: Sequence[Span]) -> list[Span]:
    """For each event of a sentence, its clause. Events that share a subject share a clause."""
    cuts = [cut for pair in pairwise(events) if (cut := _cut(text, *pair, times))]
    found = []
    for start, end in pairwise([sentence[0], *cuts, sentence[1]]):
        own = [event for event in events if start <= event[0] < end]
        if own and (lead := _LEAD.match(text, start, own[0][0])):
            end = max(start + len(text[start:end].rstrip(" \t\r\n,;:-–—")), own[-1][1])
            found += [(lead.end(), end)] * len(own)
    return found
