"""Seeing to it that no model is scored on what it has learnt, where the splits are given."""

import logging
from collections.abc import Sequence

import numpy as np

from data_utils.errors import InputError
from data_utils.tokens.fingerprints import Fingerprints
from data_utils.tokens.split import Split

log = logging.getLogger(__name__)


def all_fingerprints(splits: Sequence[Split]) -> Fingerprints:
    found = np.unique(np.concatenate([np.zeros(0, np.uint64), *(split.fingerprints.ravel() for split in splits)]))
    return found[found > 0]


def _unless_trained_on(split: Split, splits: Sequence[Split]) -> Split:
    """A dev or test split that is the training split itself is only predicted."""
    own = (x for x in splits if (x.task, x.role) == (split.task, "train") and not x.kind.task.fixed_split)
    if split.role == "train" or not any(np.array_equal(x.fingerprints, split.fingerprints) for x in own):
        return split
    log.warning("%s %s holds the training rows, so it is not scored.", split.task, split.name)
    return split.without_labels(np.ones(len(split), bool))


def without_overlaps(splits: Sequence[Split]) -> tuple[list[Split], dict[str, int]]:
    """Leave out each training row that has the text, the context or the document of a dev or test row of any task.

    Their number is returned too, by task. A task with `fixed_split` is only checked against the other tasks.
    """
    kept, counts = [_unless_trained_on(split, splits) for split in splits], dict[str, int]()
    scored = [split for split in kept if split.role != "train" and split in splits]
    for number, split in enumerate(splits):
        if split.role != "train":
            continue
        overlapping, causes = np.zeros(len(split), bool), []
        for other in scored:
            if not (other.task == split.task and split.kind.task.fixed_split):
                found = split.among(all_fingerprints([other]))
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
    if split.kind.task.fixed_split:  # what a published split has in common with its training rows stays
        learnt = np.setdiff1d(
            learnt, all_fingerprints([x for x in splits if (x.task, x.role) == (split.task, "train")])
        )
    known = split.among(learnt)
    if split.role == "train" or not known.any():
        return split
    counts = f"{known.sum():,} of its {len(split):,} rows"
    log.warning("%s %s: %s are not scored, as the starting model has learnt them.", split.task, split.name, counts)
    return split.without_labels(known)
