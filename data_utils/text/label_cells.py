"""The labels in a cell, however a tool has written them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from data_utils.errors import InputError
from data_utils.tables import as_text, casefold
from data_utils.text.cell_parsing import structure, text_list, whole

SEPARATORS = re.compile(r"[,;|\n]")
OTHER_SIGNS = ("#", "/", "+", "&", " ")  # which join labels in some files, and are part of a name in others

_VALUES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}
_QUOTED_OR_NUMBERS = re.compile(r"""\s*(['"{]|np\.).*|[\d\s.,]*""", re.DOTALL)
_REMEDY = """Write its labels as a list, like ["billing", "outage"]."""


def listed_labels(cell: str) -> list[str] | None:
    """The labels of a list or an object, or None if the cell is neither."""
    ends, inside = cell[:1] + cell[-1:], cell[1:-1]
    if ends not in ("[]", "{}", "()"):
        return None
    if ends == "()" and not re.fullmatch(r"""\s*['"].*|[\d\s.]*,[\d\s.,]*|""", inside, re.DOTALL):
        return None
    if (given := structure(cell)) is not None:
        names = _names(given if isinstance(given, list | dict) else [given], cell)
    elif ends == "{}" and not re.match(r"""\s*(['"]).*?\1\s*:""", inside):  # PostgreSQL's array
        items = next(csv.reader([" ".join(inside.splitlines())], escapechar="\\", skipinitialspace=True))
        names = [name for name in items if name != "NULL"]
    elif _QUOTED_OR_NUMBERS.fullmatch(inside):
        if ends == "{}":
            raise InputError(f"{cell!r:.80} cannot be read as an object. {_REMEDY}")
        names = text_list(f"[{inside}]")
    else:
        return None
    return [name.strip() for name in names if name.strip()]


def _names(given: list[Any] | dict[str, Any], cell: str) -> list[str]:
    if isinstance(given, list):
        return [_name(item, cell) for item in given if item is not None]
    held = [value for value in given.values() if isinstance(value, list | dict)]
    if len(given) == len(held) == 1:
        return _names(held[0], cell)
    marks = {name: _VALUES.get(whole(as_text(value).lower())) for name, value in given.items()}
    if None in marks.values():
        raise InputError(f"{cell!r:.80} does not give each label a 0 or a 1. {_REMEDY}")
    return [name for name, marked in marks.items() if marked]


def _name(item: object, cell: str) -> str:
    match item:
        case bool():
            return str(int(item))
        case str() | int() | float():
            return as_text(item)
        case {"label": str(name), **others} if not {"start", "start_offset", "score"} & others.keys():
            return name
        case [str(), *_] if all(isinstance(step, str) for step in item):  # a path in a taxonomy
            return " > ".join(map(str, item))
    raise InputError(f"{cell!r:.80} is not a list of labels. {_REMEDY} For entities, use a SequenceLabeling task.")


def split_labels(cell: str) -> list[str]:
    """Those of a list or an object, or else the parts between the usual separators."""
    if (names := listed_labels(cell)) is not None:
        return names
    bare = cell[1:-1] if cell[:1] + cell[-1:] == "[]" else cell
    return [name.strip() for name in SEPARATORS.split(bare) if name.strip()]


def as_marks(labels: list[str]) -> list[bool] | None:
    """Two or more 0s and 1s, which may stand for the labels by position."""
    marks = [whole(label) for label in labels]
    return [mark == "1" for mark in marks] if len(marks) > 1 and {*marks} <= {"0", "1"} else None


def mark_count(cells: Iterable[str]) -> int | None:
    """How many labels there are, if every cell has a 0 or 1 for each of them."""
    counts = {len(as_marks(split_labels(cell)) or ()) for cell in cells}
    return counts.pop() or None if len(counts) == 1 else None


def parts_by(sign: str, label: str) -> list[str]:
    """The label alone unless the sign stands between its parts, so C# is one."""
    parts = label.split() if sign == " " else [part.strip() for part in label.split(sign)]
    return parts if all(parts) else [label]


def _explained(sign: str, labels: Collection[str]) -> dict[str, bool]:
    """For each label with the sign, whether all its parts also come alone, or both first and later in such labels."""
    split = {label: parts_by(sign, casefold(label)) for label in labels}
    joined = {label: parts for label, parts in split.items() if len(parts) > 1}
    known = {parts[0] for parts in joined.values()} & {part for parts in joined.values() for part in parts[1:]}
    alone = {parts[0] for parts in split.values() if len(parts) == 1}
    return {label: {*parts} <= known | alone and not alone.isdisjoint(parts) for label, parts in joined.items()}


def joining_sign(labels: Collection[str]) -> str | None:
    """The sign by which half of the labels that hold it are made of other labels, as `billing#outage` is."""
    if any(SEPARATORS.search(label) or label.startswith(("[", "{")) for label in labels):
        return None
    for sign in OTHER_SIGNS:
        explained = _explained(sign, labels)
        if 2 * sum(explained.values()) >= len(explained) > 0:
            return sign
    return None


def unjoined(cells: Mapping[str, int], sign: str) -> Counter[str]:
    """The labels' counts, from those of cells in which the sign joins them."""
    unsure = [label for label, explained in _explained(sign, cells).items() if not explained]
    if unsure and sign != "#":
        raise InputError(f"{sign!r} joins labels elsewhere, so {unsure[0]!r:.80} could be one or several. {_REMEDY}")
    counts: Counter[str] = Counter()
    for cell, count in cells.items():
        counts.update(dict.fromkeys(parts_by(sign, cell), count))
    return counts


def look_like_lists(labels: Collection[str]) -> bool:
    """Whether labels such as `billing, outage` are made of parts that other labels have too."""
    if labels and all(label[:1] + label[-1:] == "[]" for label in labels) and any("," in label for label in labels):
        return True
    pieces = [{casefold(name) for name in SEPARATORS.split(label)} - {""} for label in labels]
    counts, joined = Counter(name for own in pieces for name in own), [own for own in pieces if len(own) > 1]
    alone = {name for own in pieces if len(own) == 1 for name in own}
    explained = sum(bool(own & alone) and all(counts[name] > 1 for name in own) for own in joined)
    return 2 * explained >= len(joined) > 0
