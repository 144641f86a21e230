"""Replacing runs of a record's tokens, while its events, tags and answer stay on their words."""

from collections.abc import Sequence
from typing import NamedTuple

from data_utils.tasks.base import IGNORED, Record, TaskType, sequences
from data_utils.tasks.spans import Span
from data_utils.tasks.tagging import SequenceLabeling

GONE = -1


class Splice(NamedTuple):
    start: int
    end: int
    ids: list[int]

    @property
    def growth(self) -> int:
        return len(self.ids) - (self.end - self.start)


class Edited(NamedTuple):
    record: Record
    moved: list[list[int]]  # for each sequence, each token's new place. Of a replaced run, all but the first are GONE


def word_breaks(record: Record, kind: TaskType) -> list[set[int]]:
    """For each sequence, the tokens that the head reads as the start of a word."""
    if isinstance(kind, SequenceLabeling):
        return [set(kind.word_starts(record))]
    if kind.task.events:
        return [set(events) for events in sequences(record, kind.task.events_key)]
    return [set() for _ in sequences(record)]


def answer_tokens(record: Record, kind: TaskType) -> set[int]:
    """The tokens that are themselves the label: a span's answer, or those that a MaskLM task has hidden."""
    if isinstance(kind, Span):
        return set(range(record["label"][0], record["label"][1] + 1))
    if not kind.needs_label:
        return {at for at, label in enumerate(record["label"]) if label != IGNORED}
    return set()


def _spliced_sequence(ids: list[int], types: list[int], splices: Sequence[Splice]) -> tuple[list[int], ...]:
    new_ids, new_types, moved = list[int](), list[int](), list[int]()
    for start, end, own in sorted(splices):
        done = len(moved)
        moved += range(len(new_ids), len(new_ids) + start - done + bool(own))
        moved += [GONE] * (end - len(moved))
        new_ids += ids[done:start] + own
        new_types += types[done:start] + [types[start]] * len(own)
    done = len(moved)
    moved += range(len(new_ids), len(new_ids) + len(ids) - done)
    return new_ids + ids[done:], new_types + types[done:], moved


def spliced(record: Record, splices: Sequence[Sequence[Splice]], kind: TaskType) -> Edited:
    """`splices` has those of each sequence. The result has only what a head trains on."""
    each = map(_spliced_sequence, sequences(record), sequences(record, "type_id"), splices)
    ids, types, moved = map(list, zip(*each, strict=True))
    lists = {"token_id": ids, "type_id": types}
    if kind.task.events:
        marked = sequences(record, kind.task.events_key)
        lists[kind.task.events_key] = [[own[at] for at in events] for own, events in zip(moved, marked, strict=True)]
    new: Record = {key: record[key] for key in ("uid", "ruid", "label", "softlabel", "window") if key in record}
    new |= {key: own if isinstance(record["token_id"][0], list) else own[0] for key, own in lists.items()}
    if "body" in record:
        new["body"] = [edge + sum(x.growth for x in splices[0] if x.end <= edge) for edge in record["body"]]
    if isinstance(kind, Span):
        new["label"] = [moved[0][at] for at in record["label"]]
    elif isinstance(kind, SequenceLabeling) or not kind.needs_label:
        tags = dict(zip(moved[0], record["label"], strict=True))
        later_piece = kind.piece if isinstance(kind, SequenceLabeling) else IGNORED
        new["label"] = [tags.get(at, later_piece) for at in range(len(ids[0]))]
    return Edited(new, moved)
