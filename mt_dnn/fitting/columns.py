"""Working out which column holds the text, and what kind of task a label column is."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from data_utils.errors import InputError
from data_utils.tables import casefold
from data_utils.tasks.multi_label import look_like_lists
from data_utils.text.cell_parsing import Decimals

ROWS_JUDGED = 2000
MOST_NUMBERED_CLASSES = 10  # more whole numbers than this could be class ids or amounts

_USUAL_NAMES = ("text", "sentence")


def _words(cell: str) -> float:
    """In scripts without spaces, two characters count as a word."""
    wide = sum(unicodedata.east_asian_width(sign) == "W" or "\u0e00" <= sign <= "\u0eff" for sign in cell)
    return max(sum(any(map(str.isalpha, word)) for word in cell.split()), wide / 2)


def _holds_text(cells: Sequence[str]) -> bool:
    """Most rows are filled with a few words, and they repeat less than categories do."""
    filled = [cell for cell in cells[:ROWS_JUDGED] if cell]
    if 2 * len(filled) <= len(cells[:ROWS_JUDGED]):
        return False
    return fmean(map(_words, filled)) >= 2.5 and len(set(filled)) > min(len(filled) / 5, 100)


def text_column(columns: Mapping[str, Sequence[str]], taken: Collection[str]) -> str:
    others = [name for name in columns if name and name not in taken]
    texts = [name for name in others if _holds_text(columns[name])]
    named = [name for name in others if casefold(name) in _USUAL_NAMES]
    if len(texts) == 1 or (not texts and len(named) == 1):
        return (texts or named)[0]
    if texts:
        listed = ", ".join(repr(name[:40]) for name in texts[:30])
        raise InputError(f"several columns hold text: {listed}. Name one with --text, or two for pairs of texts.")
    if not others:
        raise InputError("there is no column of text beside the labels. Add one.")
    listed = ", ".join(repr(name[:40]) for name in others[:30])
    raise InputError(f"no column seems to hold text. If one of {listed} does, name it with --text.")


def _number(cell: str) -> float | None:
    try:
        return Decimals().parse(cell)
    except InputError:
        return None


def label_type(name: str, cells: Sequence[str]) -> str:
    """Names and a few numbers are classes. Many numbers with decimals are amounts, even beside a stray word."""
    distinct = set(cells) - {""}
    numbers = [value for cell in distinct if (value := _number(cell)) is not None]
    if look_like_lists(distinct):
        if any(_number(cell) is None for cell in distinct if "," in cell) or not any("," in cell for cell in distinct):
            return "MultiLabel"
        raise InputError(
            f"the commas in the column {name!r} could divide labels or mark decimals. Pass --task_type MultiLabel or "
            "--task_type Regression."
        )
    if len(set(numbers)) <= MOST_NUMBERED_CLASSES or len(numbers) < 0.8 * len(distinct):
        return "Classification"
    if not all(value.is_integer() for value in numbers):
        return "Regression"
    raise InputError(
        f"the column {name!r} has {len(set(numbers)):,} different whole numbers, which could be classes or amounts. "
        "Pass --task_type Classification or --task_type Regression."
    )
