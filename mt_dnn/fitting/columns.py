"""Working out which column holds the text, and what kind of task a label column is."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from statistics import fmean

from data_utils.errors import InputError
from data_utils.tables import casefold
from data_utils.text.cell_parsing import Decimals
from data_utils.text.label_cells import SEPARATORS, as_marks, joining_sign, listed_labels, look_like_lists, parts_by

ROWS_JUDGED = 2000
FEWEST_WORDS = 2.5  # in a mean cell of text
MOST_NUMBERED_CLASSES = 10  # more whole numbers than this could be class ids or amounts

_USUAL_NAMES = ("text", "sentence")
_WRITTEN_AMOUNT = re.compile(r"-?[$€£¥₹]?\s?\d[\d.,' ]*(\s?[^\d\s]{1,8})?")  # with a unit or thousands marks
_PLACEHOLDER = re.compile(r"\?+|-+|[–—]|n/a|n\.a\.|nan|null|to[ _-]?do|tb[cd]|unlabell?ed", re.IGNORECASE)


def _words(cell: str) -> float:
    """In scripts without spaces, two characters count as a word."""
    wide = sum(unicodedata.east_asian_width(sign) == "W" or "\u0e00" <= sign <= "\u0eff" for sign in cell)
    return max(sum(any(map(str.isalpha, word)) for word in cell.split()), wide / 2)


def _mean_words(cells: Sequence[str]) -> float:
    """It is 0 unless most rows are filled, and they repeat less than categories do."""
    filled = [cell for cell in cells[:ROWS_JUDGED] if cell]
    if 2 * len(filled) <= len(cells[:ROWS_JUDGED]) or len(set(filled)) <= min(len(filled) / 5, 100):
        return 0
    return fmean(map(_words, filled))


def text_column(columns: Mapping[str, Sequence[str]], taken: Collection[str]) -> str:
    """The one column that is named as text, or that has a few words a cell and no rival with half as many."""
    others = [name for name in columns if name and name not in taken]
    words = {name: _mean_words(columns[name]) for name in others}
    named = [name for name in others if casefold(name) in _USUAL_NAMES and any(map(_words, columns[name]))]
    most = max(words.values(), default=0)
    texts = named
    if most >= FEWEST_WORDS:
        texts = [name for name in others if name in named or words[name] >= min(FEWEST_WORDS, most / 2)]
    if len(texts) == 1:
        return texts[0]
    if texts:
        listed = ", ".join(repr(name[:40]) for name in texts[:30])
        remedy = "Name one with --text, or two for pairs of texts. --text A+B joins two into one."
        raise InputError(f"several columns hold text: {listed}. {remedy}")
    if not others:
        raise InputError("there is no column of text beside the labels. Add one.")
    listed = ", ".join(repr(name[:40]) for name in others[:30])
    raise InputError(f"no column seems to hold text. If one of {listed} does, name it with --text.")


def _number(cell: str) -> float | None:
    try:
        return Decimals().parse(cell)
    except InputError:
        return None


def _ask(name: str, doubt: str, first: str, second: str) -> InputError:
    options = " or ".join(f"--task_type {shlex.quote(f'{name}={kind}')}" for kind in (first, second))
    return InputError(f"{doubt}. Pass {options}.")


def _holds_lists(name: str, labels: Collection[str]) -> bool:
    """Lists join labels that also occur without each other. In `Yes, partly`, the comma is part of one phrase."""
    with_commas = [label for label in labels if "," in label]
    if with_commas and all(_number(label) is not None for label in with_commas):
        if not look_like_lists(labels):
            return False
        doubt = f"the commas in the column {name!r} could divide labels or mark decimals"
        raise _ask(name, doubt, "MultiLabel", "Regression")
    parts = {label: [part.strip() for part in SEPARATORS.split(label) if part.strip()] for label in sorted(labels)}
    counts = Counter(part for own in parts.values() for part in set(map(casefold, own)))
    firsts = {casefold(own[0]) for own in parts.values() if own}
    joined = {label: own for label, own in parts.items() if len(own) > 1}
    free = any(casefold(part) in firsts for own in joined.values() for part in own[1:])
    if look_like_lists(labels) and (free or all(label.startswith("[") for label in labels)):
        return True
    for label, own in joined.items():
        is_phrase = own[0][0].isupper() and own[1][0].islower()
        if not is_phrase and any(counts[casefold(part)] > 1 for part in own):
            doubt = f"{label!r:.80} in the column {name!r} could be one class or several labels"
            raise _ask(name, doubt, "MultiLabel", "Classification")
    return False


def _type_of_lists(name: str, cells: Collection[str]) -> str | None:
    """By how many labels the cells with a list or an object hold. None if there are no such cells."""
    counts = set()
    for cell in cells:
        with suppress(InputError):  # it is reported with its line when the cell is parsed
            if (listed := listed_labels(cell)) is not None:
                marks = as_marks(listed)
                counts.add(len(listed) if marks is None else sum(marks))
    if not counts:
        return None
    plain = [cell for cell in cells if not cell.startswith(("[", "{", "("))]
    if max(counts) > 1 or _holds_lists(name, plain):
        return "MultiLabel"
    if 0 in counts:
        doubt = f"a row without a label in the column {name!r} could have none of them, or be yet to be labelled"
        raise _ask(name, doubt, "MultiLabel", "Classification")
    return "Classification"


def _joins_labels(name: str, labels: Collection[str]) -> bool:
    """No name holds a # between two other names. With another sign, only both orders show that it is no name."""
    if not (sign := joining_sign(labels)) or any(_number(label) is not None for label in labels):
        return False
    joined = [parts for label in sorted(labels) if len(parts := parts_by(sign, label)) > 1]
    if sign == "#" or any(parts[::-1] in joined for parts in joined):
        return True
    doubt = f"{sign.join(joined[0])!r:.80} in the column {name!r} could be one class or several labels"
    raise _ask(name, doubt, "MultiLabel", "Classification")


def label_type(name: str, cells: Sequence[str]) -> str:
    """Names and a few numbers are classes. Many numbers with decimals are amounts, even beside a stray word."""
    distinct = set(cells) - {""}
    amounts = [cell for cell in sorted(distinct) if _WRITTEN_AMOUNT.fullmatch(cell) and _number(cell) is None]
    if len(amounts) > MOST_NUMBERED_CLASSES and len(amounts) >= 0.8 * len(distinct):
        raise InputError(
            f"the column {name!r} seems to hold amounts, such as {amounts[0]!r}. Write them as plain numbers, or pass "
            f"--task_type {shlex.quote(f'{name}=Classification')}."
        )
    if kind := _type_of_lists(name, distinct):
        return kind
    if _holds_lists(name, distinct) or _joins_labels(name, distinct):
        return "MultiLabel"
    numbers = [value for cell in distinct if (value := _number(cell)) is not None]
    if len(set(numbers)) <= MOST_NUMBERED_CLASSES or len(numbers) < 0.8 * len(distinct):
        return "Classification"
    if not all(value.is_integer() for value in numbers):
        return "Regression"
    doubt = f"the column {name!r} has {len(set(numbers)):,} different whole numbers, which could be classes or amounts"
    raise _ask(name, doubt, "Classification", "Regression")


def is_placeholder(label: str, labels: Collection[str]) -> bool:
    """Whether people write this label to say that there is none yet."""
    return bool(_PLACEHOLDER.fullmatch(label)) and not (label == "-" and "+" in labels)
