"""Tagging schemes: what a tag says about its entity, and which tags may follow each other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Scheme = Literal["BIO", "IOB1", "BIOES", "BILOU", "BMES", "none"]

_KNOWN = re.compile(r"([BIESLUM])(?:[-_](.*))?|([bieslum])[-_](.+)")
_AFFIXED = (re.compile(r"[^\W\d_][-_.:/](.+)"), re.compile(r"(.+)[-_.:/][BIESLUMbieslum]"))
_SAME_PLACE = {"L": "E", "U": "S", "M": "I"}
_BARRED = -1e9


@lru_cache(maxsize=4096)
def parts(tag: str) -> tuple[str, str]:
    """A tag's place in its entity, as one of B, I, E, S and O, and the entity's type."""
    if tag in ("CLS", "SEP"):  # upstream's models predict these for words, and its scores read SEP as S-EP
        return tag[0], tag[1:]
    if match := _KNOWN.fullmatch(tag):
        place = (match[1] or match[3]).upper()
        return _SAME_PLACE.get(place, place), match[2] or match[4] or "_"
    return ("O", "") if tag in ("O", "o") else ("I", tag)


def entities(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each entity's type, first word and last word, by the CoNLL rules."""
    found = []
    start, current = 0, None
    for n, (place, name) in enumerate(map(parts, [*tags, "O"])):
        if current is not None and (place in "BSO" or name != current):
            found.append((current, start, n - 1))
            current = None
        if current is None and place != "O":
            start, current = n, name
        if current is not None and place in "ES":
            found.append((current, start, n))
            current = None
    return found


def unknown_tag(tags: Sequence[str]) -> str | None:
    """A tag that marks places in an entity in a way that we do not know, as PER-B does beside PER-I."""
    if {"O", "o"}.isdisjoint(tags) and any(re.match("[Bb][-_].", tag) for tag in tags):  # another tag stands for O
        bare = (tag for tag in tags if not _KNOWN.fullmatch(tag) and tag not in ("X", "CLS", "SEP"))
        if outside := next(bare, None):
            return outside
    by_type = defaultdict(list)
    for tag in tags:
        for match in filter(None, (pattern.fullmatch(tag) for pattern in _AFFIXED)):
            by_type[match.re, match[1]].append(tag)
    return next((tag for own in by_type.values() if len(own) > 1 for tag in own if not _KNOWN.fullmatch(tag)), None)


def inferred_scheme(tags: Sequence[str], rows: Iterable[Sequence[str]]) -> Scheme:
    """BIO and IOB1 have the same tags, so the rows decide: in IOB1, most entities start with I."""
    places = {parts(tag)[0] for tag in tags}
    if not all(tag in ("O", "o") or _KNOWN.fullmatch(tag) for tag in tags) or "B" not in places:
        return "none"
    if places & {"E", "S"}:
        return "BIOES" if "E" in places else "none"
    lead = sum(1 if parts(row[first])[0] == "B" else -1 for row in rows for _, first, _ in entities(row))
    return "BIO" if lead >= 0 else "IOB1"


def _may_follow(scheme: Scheme, before: str, tag: str) -> bool:
    (last, last_name), (place, name) = parts(before), parts(tag)
    goes_on = last in "BI" and last_name == name
    if scheme in ("BIO", "IOB1"):
        return goes_on or place != ("I" if scheme == "BIO" else "B")
    return goes_on if place in "IE" else last not in "BI"


class Decoder:
    """Finds the likeliest tags that a scheme allows, by Viterbi's algorithm."""

    def __init__(self, scheme: Scheme, tags: Sequence[str]) -> None:
        padded = [*tags, "O"]  # a row is read as if O stood before and after it
        self._steps = np.array([[0 if _may_follow(scheme, a, b) else _BARRED for b in padded] for a in padded])

    def __call__(self, logits: NDArray[Any]) -> list[int]:
        best: list[int] = logits.argmax(-1).tolist()
        if not any(self._steps[step] for step in pairwise([-1, *best, -1])):
            return best
        totals, before = self._steps[-1, :-1] + logits[0], []
        for word in logits[1:]:
            paths = totals[:, None] + self._steps[:-1, :-1]
            before.append(paths.argmax(0))
            totals = paths.max(0) + word
        best = [int((totals + self._steps[:-1, -1]).argmax())]
        for choices in reversed(before):
            best.append(int(choices[best[-1]]))
        return best[::-1]
