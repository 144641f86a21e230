"""Seeing to it that no model is scored on what it has learnt, where the splits are given."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from data_utils.errors import InputError
from data_utils.tokens.fingerprints import MESSAGE, Fingerprints
from data_utils.tokens.split import Split

log = logging.getLogger(__name__)


def all_fingerprints(splits: Sequence[Split]) -> Fingerprints:
    found = np.unique(np.concatenate([np.zeros(0, np.uint64), *(split.fingerprints.ravel() for split in splits)]))
    return found[found > 0]


def without_repeats(splits: Sequence[Split]) -> list[Split]:
    """A split that is its task's training split again is only predicted, and is not trained on twice."""
    kept: list[Split] = []
    for split in splits:
        own = (x for x in kept if (x.task, x.role) == (split.task, "train") and not x.kind.task.fixed_split)
        if not any(np.array_equal(x.fingerprints, split.fingerprints) for x in own):
            kept.append(split)
        elif split.role != "train":
            log.warning("%s %s holds the training rows, so it is not scored.", split.task, split.name)
            kept.append(split.without_labels(np.ones(len(split), bool)))
    return kept


def overlapping_rows(split: Split, other: Split) -> NDArray[np.bool_]:
    """Where most rows would be copies, they are made from the same templates, and are none."""
    found, messages = split.among(all_fingerprints([other])), split.fingerprints[:, MESSAGE]
    copies = np.isin(messages, other.fingerprints[:, MESSAGE]) & (messages > 0)
    return found | copies if (copies & ~found).mean() <= 0.5 else found


def without_overlaps(splits: Sequence[Split]) -> tuple[list[Split], dict[str, int]]:
    """Leave out each training row that has the text, the context or the document of a scored row of any task.

    Their number is returned too, by task. A task with `fixed_split` is only checked against the other tasks.
    """
    kept, counts = list(splits), dict[str, int]()
    scored = [split.labelled() for split in splits if split.role != "train"]
    for number, split in enumerate(splits):
        if split.role != "train":
            continue
        overlapping, causes = np.zeros(len(split), bool), []
        for other in scored:
            if not (other.task == split.task and split.kind.task.fixed_split):
                found = overlapping_rows(split, other)
                overlapping |= found
                if found.any():
                    causes.append(f"{other.task} {other.name}")
        cause = f"share a text, a context or a document with {', '.join(causes)}"
        if overlapping.all():
            raise InputError(
                f"all the rows of {split.task} {split.name} {cause}. Score on other rows. If a task's own splits are "
                "meant to overlap, set `fixed_split: true` in it."
            )
        if count := int(overlapping.sum()):
            log.warning("%s %s: %s rows are left out, as they %s.", split.task, split.name, f"{count:,}", cause)
            kept[number], counts[split.task] = split.subset(~overlapping), counts.get(split.task, 0) + count
    return kept, counts


def without_learnt_labels(split: Split, splits: Sequence[Split], learnt: Fingerprints) -> Split:
    """A dev or test split in which the rows that the starting model has learnt are not scored."""
    if split.role == "train" or not len(learnt):
        return split
    if split.kind.task.fixed_split:  # what a published split has in common with its training rows stays
        learnt = np.setdiff1d(
            learnt, all_fingerprints([x for x in splits if (x.task, x.role) == (split.task, "train")])
        )
    known = split.among(learnt)
    if not known.any():
        return split
    counts = f"{known.sum():,} of its {len(split):,} rows"
    log.warning("%s %s: %s are not scored, as the starting model has learnt them.", split.task, split.name, counts)
    return split.without_labels(known)
