"""Whether the values of a label column can be taken for a task's labels, where the task does not list them."""

import re

from data_utils.tables import casefold
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef
from data_utils.text.label_cells import joining_sign, look_like_lists

FEW_LABELS = 4  # so many may all be rare
_AMOUNT = re.compile(r"[-+−]?[$€£¥]? ?\d[\d., ]*[%$€£¥]?")
_LIST_THEM = "If they are the labels, list them as `labels` in the task."


def label_error(task: TaskDef, rows: int) -> str | None:
    """The task has the labels that were found in so many rows."""
    kind, labels = TASK_TYPES[task.task_type], task.label_names
    if kind.per_token:
        return stray_error([tag for tag in labels if tag.startswith("B-")]) if task.ranges else None
    if task.n_class == len(labels):
        return None
    if stray := stray_error(labels):
        return f"{stray} {_LIST_THEM}"
    if not kind.several_labels and (look_like_lists(labels) or joining_sign(labels) == "#"):
        return (
            f"labels such as {max(labels, key=len)!r:.80} look like lists. If a row can have several labels, use "
            f"`task_type: MultiLabel`. {_LIST_THEM}"
        )
    if len(labels) > FEW_LABELS and _are_amounts(labels):
        return (
            f"labels such as {labels[-1]!r:.40} look like amounts. For those, use `task_type: Regression`. {_LIST_THEM}"
        )
    if len(labels) > max(FEW_LABELS, rows / 2) and not kind.several_labels:
        return (
            f"its {rows:,} rows have {len(labels):,} different labels. Check that `columns` names the right column as "
            f"the label. If the labels are quantities, use `task_type: Regression`. {_LIST_THEM}"
        )
    return None


def stray_error(labels: list[str]) -> str | None:
    """Whether a label is another with a typing slip at its end."""
    bare = set(map(casefold, labels))
    for label in labels:
        if label.endswith((".", ",", ";")) and casefold(label[:-1]) in bare:
            return f"{label!r} and {label[:-1]!r} would be two labels. If they are one, mend the rows."
    return None


def _are_amounts(labels: list[str]) -> bool:
    """Whole numbers are often codes. With decimals or a unit, more than a scale of half steps are amounts."""
    scale = all(re.fullmatch(r"-?\d+([.,][05]0*)?", label) for label in labels)
    return not scale and all(map(_AMOUNT.fullmatch, labels))
