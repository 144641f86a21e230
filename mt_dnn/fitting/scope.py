"""What a classifier has learnt, so that it can flag a row that is unlike all of that."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from data_utils.tasks.base import Outputs, TaskType
from data_utils.tokens.fingerprints import TEXT
from data_utils.tokens.split import Split
from mt_dnn.inference.backend import Backend
from mt_dnn.modeling.scope import TaskScope, distances
from mt_dnn.training.cross_validation import Folds
from mt_dnn.training.data.loading import TrainData

FLAGGED_SHARE = 0.05  # of held-out rows
ROWS_PER_CENTRE, MOST_CENTRES, MOST_ROWS = 8, 256, 5000
FEWEST_ROWS = 5  # behind a centre, so that it is no row's own vector


def has_scope(kind: TaskType) -> bool:
    return kind.named_labels and not kind.per_token


def find_centres(vectors: Outputs, share: float = 1.0) -> Outputs:
    """By k-means. A cluster that is too small is shared out among the others.

    A fold has only a `share` of the rows. It gets as many centres as all would, or its distances would be too large.
    """
    count = min(max(int(len(vectors) / share / ROWS_PER_CENTRE), 1), MOST_CENTRES, len(vectors))
    with warnings.catch_warnings(action="ignore"):  # that equal vectors leave a cluster empty
        similarities = vectors @ normalize(KMeans(count, n_init=1, random_state=0).fit(vectors).cluster_centers_).T
    while True:
        nearest = similarities.argmax(1)
        sizes = np.bincount(nearest, minlength=similarities.shape[1])
        if len(sizes) == 1 or sizes.min() >= FEWEST_ROWS * share:
            return np.asarray(normalize([vectors[nearest == n].mean(0) for n in range(len(sizes))]))
        similarities = np.delete(similarities, sizes.argmin(), 1)


def _vectors(backend: Backend, rows: Split) -> Outputs:
    """Those of the different texts, or of a sample of them that follows from their hashes."""
    _, different = np.unique(rows.fingerprints[:, TEXT], return_index=True)
    return np.array(backend.run(rows.task, list(rows.subset(np.sort(different[:MOST_ROWS]))), vectors=True).vectors)


def held_out_distances(backend: Backend, learnt: Split, held_out: Split) -> Outputs:
    """How far the rows that a model did not learn are from those that it did."""
    if not has_scope(learnt.kind):
        return np.zeros(0)
    centres = find_centres(_vectors(backend, learnt), len(learnt) / (len(learnt) + len(held_out)))
    return distances(_vectors(backend, held_out), centres)


def frozen_distances(backend: Backend, data: TrainData, folds: Folds) -> dict[str, Outputs]:
    """A frozen encoder has learnt no row, so it stands for each fold's model."""
    found = {}
    for name, of_rows in folds.of_rows.items():
        pool = data.pool(name)
        parts = ((pool.subset(of_rows != n), pool.subset(of_rows == n)) for n in range(folds.count))
        found[name] = np.concatenate([held_out_distances(backend, *part) for part in parts])
    return found


def add_scopes(backend: Backend, data: TrainData, held_out: Mapping[str, Outputs], folder: Path) -> None:
    """Give the model in `folder`, which `backend` runs, the centres of its rows and a threshold from held-out ones."""
    for name, head in backend.metadata.tasks.items():
        if has_scope(backend.kinds[name]):
            threshold = float(np.quantile(held_out[name], 1 - FLAGGED_SHARE, method="higher"))
            head.scope = TaskScope.of(find_centres(_vectors(backend, data.pool(name))), threshold)
    backend.metadata.write(folder)
