"""The label that a pair of events has when it is asked the other way round."""

from collections.abc import Iterator

from data_utils.errors import InputError, one_of
from data_utils.tables import casefold
from data_utils.tasks.definition import TaskDef


def inverse_label_errors(task: TaskDef) -> Iterator[str]:
    """Names are checked once the labels are known, which may be only when the training file has been read."""
    if task.inverse_labels is None:
        return
    if task.task_type != "Classification" or task.events != 2:
        yield "needs a Classification task with `events: 2`. Remove it."
        return
    known = set(map(casefold, task.label_names))
    opposites: dict[str, str] = {}
    for first, second in task.inverse_labels.items():
        for name, other in {first: second, second: first}.items():
            if known and casefold(name) not in known:
                yield f"names {name!r}, which is not among the `labels`. {one_of(name, task.label_names)}"
            earlier = opposites.setdefault(casefold(name), other)
            if casefold(earlier) != casefold(other):
                yield f"gives {name!r} two opposites, {earlier!r} and {other!r}. Keep one."
        if isinstance(task.class_weights, dict):
            weights = {casefold(name): weight for name, weight in task.class_weights.items()}
            if weights.get(casefold(first), 1) != weights.get(casefold(second), 1):
                yield f"pairs {first!r} with {second!r}, whose `class_weights` differ. Give both the same."


def inverse_ids(task: TaskDef) -> list[int] | None:
    """For each class, its opposite. A label that `inverse_labels` does not name is its own."""
    if task.inverse_labels is None:
        return None
    for cause in inverse_label_errors(task):
        raise InputError(f"inverse_labels {cause}")
    ids = {casefold(name): n for n, name in enumerate(task.label_names)}
    ids |= {name: n for n, name in enumerate(task.label_names)}  # labels may differ in their case alone
    inverse = list(range(len(task.label_names)))
    for pair in task.inverse_labels.items():
        first, second = (ids[name] if name in ids else ids[casefold(name)] for name in pair)
        inverse[first], inverse[second] = second, first
    return inverse


def trained_counts(task: TaskDef, counts: list[int]) -> list[int]:
    """How often training sees each class, given how often the rows have it."""
    if not (counts and (inverse := inverse_ids(task))):
        return counts
    return [count + counts[opposite] for count, opposite in zip(counts, inverse, strict=True)]
