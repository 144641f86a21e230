"""Whether a table's labels are character ranges, and how it writes them."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from data_utils.errors import InputError
from data_utils.tasks.definition import TaskDef
from data_utils.text.ranges import RangeLayout, has_wide, is_ranges, layout_of, ranges_in, utf16_lead

FEWEST_MISPLACED = 5  # ranges that cut a word, before that can be called their rule


class RangeStyle(NamedTuple):
    layout: RangeLayout
    utf16: bool = False
    has_entities: bool = True


def task_style(task: TaskDef) -> RangeStyle | None:
    return RangeStyle(task.ranges, task.utf16, has_entities=False) if task.ranges else None


def range_style(rows: Iterable[tuple[str, str]], task: TaskDef) -> RangeStyle | None:
    """From each row's text and label. What the file does not show is as the task has it."""
    layout, lead, listed = None, 0, False
    for text, cell in rows:
        if cell and not (listed or cell == "[]" or is_ranges(cell)):
            return None
        listed |= bool(cell)
        with suppress(InputError):  # it is reported with its line when the rows are read
            if cell and not layout:
                layout = layout_of(cell)
            if cell and has_wide(text):
                lead += utf16_lead(text, ranges_in(cell))
    if not listed:
        return task_style(task)
    return RangeStyle(layout or task.ranges or "triples", lead > 0 if lead else task.utf16, layout is not None)


def misplaced_error(tally: Counter[str]) -> str | None:
    if tally["widened"] < FEWEST_MISPLACED or 2 * tally["widened"] <= tally["ranges"]:
        return None
    return (
        f"{tally['widened']:,} of its {tally['ranges']:,} ranges start or end inside a word, so they seem to be "
        "counted otherwise. Count characters from 0, and end a range after its last one."
    )


def describe_mends(tally: Counter[str]) -> list[str]:
    mends = {
        "widened": "start or end inside a word, and are widened to whole words",
        "nested": "lie within another, and are left out",
    }
    return [f"{tally[kind]:,} of {tally['ranges']:,} ranges {what}." for kind, what in mends.items() if tally[kind]]
