"""Entities as ranges of a raw text's characters, and the words and tags that they come to."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import regex

from data_utils.errors import InputError
from data_utils.text.cell_parsing import structure, whole
from data_utils.text.marks import Span
from data_utils.text.schemes import entities

RangeLayout = Literal["triples", "objects", "offsets", "regions"]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?:(?![{_UNSPACED}])\p{{L}}[\p{{M}}\u00ad\u200c\u200d]*)+|\d+|(?![\s\p{{Cf}}])\X")
_STARTS_AS_RANGES = re.compile(r"\{|[\[(]\s*([{(]|\[\s*['\"]?-?\d|array\()")
_WIDE = re.compile("[\U00010000-\U0010ffff]")  # the characters that UTF-16 counts twice
_LISTS = ("entities", "ents", "spans")
_STARTS, _ENDS = ("start", "start_offset", "start_char", "begin"), ("end", "end_offset", "end_char")
_LABELS = ("label", "labels", "entity_group", "entity_type", "entity", "tag", "type")


class Range(NamedTuple):
    start: int
    end: int
    label: str
    quoted: str | None = None  # its characters, if the file repeats them

    def __str__(self) -> str:
        return f"[{self.start}, {self.end}, {self.label!r:.40}]"


def raw_words(text: str) -> list[Span]:
    """Runs of letters, runs of digits and single other signs, so that a range can end wherever a person would end it.

    They never depend on the ranges, or a model would be shown where its answers lie.
    """
    return [word.span() for word in _WORD.finditer(text)]


def is_ranges(cell: str) -> bool:
    return bool(_STARTS_AS_RANGES.match(cell))


def has_wide(text: str) -> bool:
    return bool(_WIDE.search(text))


def _items(cell: str) -> list[Any]:
    given = structure(cell)
    if isinstance(given, dict):
        given = {str(key).lower(): value for key, value in given.items()}
        if name := next((name for name in _LISTS if name in given), None):
            given = given[name]
        elif not all(isinstance(value, list) for value in given.values()):
            given = [given]
        elif len({len(value) for value in given.values()}) == 1:  # a list for each field
            given = [dict(zip(given, values, strict=True)) for values in zip(*given.values(), strict=True)]
    if not isinstance(given, list):
        raise InputError(f'{cell!r:.80} is not a list of ranges. Write it like [[0, 4, "PER"]], or [] for none.')
    return [{str(key).lower(): x for key, x in item.items()} if isinstance(item, dict) else item for item in given]


def _first(item: dict[str, Any], names: Sequence[str]) -> Any:
    return next((item[name] for name in names if item.get(name) is not None), None)


def _range(item: Any) -> Range:
    start = end = label = quoted = None
    if isinstance(item, dict):
        start, end, label, quoted = (_first(item, names) for names in (_STARTS, _ENDS, _LABELS, ["text"]))
    elif isinstance(item, list) and len(item) == 3:
        start, end, label = item
    if isinstance(label, list) and len(label) == 1:
        label = label[0]
    edges = [whole(str(edge)) for edge in (start, end)]
    if not (all(re.fullmatch(r"-?\d{1,12}", x) for x in edges) and isinstance(label, str | int) and str(label).strip()):
        raise InputError(f'{item!r:.100} is not a range with a start, an end and one label. Write [0, 4, "PER"].')
    return Range(int(edges[0]), int(edges[1]), str(label).strip(), quoted if isinstance(quoted, str) else None)


def ranges_in(cell: str) -> list[Range]:
    """Without those that their annotator turned down."""
    items = _items(cell)
    return [_range(x) for x in items if not (isinstance(x, dict) and x.get("answer") in ("reject", "ignore"))]


def layout_of(cell: str) -> RangeLayout | None:
    """None if the cell has no range to show it."""
    match _items(cell):
        case []:
            return None
        case [{"start_offset": _}, *_]:
            return "offsets"
        case [{"labels": list()}, *_]:
            return "regions"
        case [dict(), *_]:
            return "objects"
    return "triples"


def _from_utf16(text: str, ranges: Iterable[Range]) -> list[Range]:
    wide = [match.start() + n for n, match in enumerate(_WIDE.finditer(text))]
    return [
        x._replace(start=x.start - bisect_left(wide, x.start), end=x.end - bisect_left(wide, x.end)) for x in ranges
    ]


def utf16_lead(text: str, ranges: Sequence[Range]) -> int:
    """How much better the ranges fit the text if an emoji counts as two characters, as it does in JavaScript."""
    words = raw_words(text)
    starts, ends = {start for start, _ in words}, {end for _, end in words}

    def fit(own: Iterable[Range]) -> int:
        return sum((x.start in starts) + (x.end in ends) + 3 * (text[x.start : x.end] == x.quoted) for x in own)

    return fit(_from_utf16(text, ranges)) - fit(ranges)


@dataclass
class RawText:
    """A text with its words. `utf16` is how its file counts characters."""

    text: str
    utf16: bool = False
    tally: Counter[str] = field(default_factory=Counter)  # its ranges, and those that were `widened` or `nested`

    def __post_init__(self) -> None:
        self.spans = raw_words(self.text)

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    def tags(self, cell: str) -> list[str]:
        """A range grows to whole words, and one within another is left out."""
        ranges = ranges_in(cell)
        if self.utf16:
            ranges = _from_utf16(self.text, ranges)
        starts, ends = [start for start, _ in self.spans], [end for _, end in self.spans]
        tags, outer, taken = ["O"] * len(starts), Range(0, 0, ""), 0
        for own in sorted({self._trimmed(x) for x in ranges}, key=lambda x: (x.start, -x.end, x.label)):
            first, after = bisect_right(ends, own.start), bisect_left(starts, own.end)
            self.tally["ranges"] += 1
            if first >= after:
                raise InputError(f"the range {own} holds no word. Correct it or remove it.")
            if own.end <= outer.end and own[:2] != outer[:2]:
                self.tally["nested"] += 1
                continue
            if first < taken:
                shared = self.text[starts[first] : ends[taken - 1]]
                raise InputError(f"the ranges {outer} and {own} share {shared!r:.60}. A word has one tag, so keep one.")
            self.tally["widened"] += starts[first] < own.start or ends[after - 1] > own.end
            tags[first:after] = [f"B-{own.label}"] + [f"I-{own.label}"] * (after - first - 1)
            outer, taken = own, after
        return tags

    def _trimmed(self, own: Range) -> Range:
        if not 0 <= own.start < own.end <= len(self.text):
            raise InputError(
                f"the range {own} does not lie in its text of {len(self.text):,} characters. Count characters from 0, "
                "and end a range after its last one."
            )
        held = self.text[own.start : own.end]
        if own.quoted is not None and held.split() not in (own.quoted.split(), own.quoted.replace("\\n", " ").split()):
            raise InputError(
                f"the range {own} holds {held!r:.60}, but says that it holds {own.quoted!r:.60}. Correct its numbers, "
                "or restore the text that was annotated."
            )
        start = own.start + len(held) - len(held.lstrip())
        return Range(start, start + len(held.strip()), own.label)

    def written(self, tags: Sequence[str], layout: RangeLayout) -> list[object]:
        """The entities that these tags of its words mark, as a file of that layout has them."""
        wide = [match.start() for match in _WIDE.finditer(self.text)] if self.utf16 else []
        found: list[object] = []
        for label, first, last in entities(tags):
            edges = self.spans[first][0], self.spans[last][1]
            start, end = (edge + bisect_left(wide, edge) for edge in edges)
            match layout:
                case "triples":
                    found.append([start, end, label])
                case "objects":
                    found.append({"start": start, "end": end, "label": label})
                case "offsets":
                    found.append({"id": len(found), "start_offset": start, "end_offset": end, "label": label})
                case "regions":
                    found.append({"start": start, "end": end, "text": self.text[slice(*edges)], "labels": [label]})
        return found
