"""A task's training rows by number, with what the sampler and the head need to know of them."""

import json
import math
import tempfile
import weakref
from array import array
from collections.abc import Iterable

import numpy as np

from data_utils.tasks.base import Record, sequences
from data_utils.tokens.split import Split


class TrainingRows:
    """Where the head answers for each token, each window of a long row is a row of its own."""

    def __init__(self, split: Split) -> None:
        self.split, self.task, kind, contexts = split, split.kind.task, split.kind, split.files[0].contexts
        places, lengths, context_hashes, values = array("q"), array("i"), array("q"), array("d")
        self.label_counts, self.soft_labels = [0] * len(kind.names), 0
        self.token_ids: set[int] = set()  # gathered only for a task that shares contexts
        # Windows are cut once and kept here, so that reading one does not cost its whole row.
        self._windows = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._windows.close)
        for row, record in enumerate(split):
            if "window" in record and kind.per_token:
                for window in kind.in_windows(record):
                    places.append(~self._windows.tell())
                    lengths.append(record["window"])
                    self._windows.write(json.dumps(window).encode() + b"\n")
            else:
                places.append(row)
                lengths.append(record.get("window") or max(map(len, sequences(record))))
            for class_id in kind.classes(kind.gold(record)):
                self.label_counts[class_id] += 1
            self.soft_labels += _has_soft_label(record, len(kind.names))
            if kind.continuous:
                values.append(record["label"])
            if self.task.shared_context:
                context_hashes.append(hash(contexts.of(record)))  # a tuple of ints hashes alike in every process
                self.token_ids.update(*sequences(record))
        self._places, self.lengths = places, np.asarray(lengths)
        self.contexts = np.asarray(context_hashes) if context_hashes else None  # equal for rows that share one
        self.target_mean = float(np.mean(values)) if values else 0.0
        self.target_scale = float(np.std(values)) if values and np.ptp(values) else 1.0

    def __len__(self) -> int:
        return len(self._places)

    def take(self, rows: Iterable[int]) -> list[Record]:
        return [self._at(self._places[row]) for row in rows]

    def _at(self, place: int) -> Record:
        """`place` is a row of the split, or the complement of a window's offset."""
        if place >= 0:
            return self.split[place]
        self._windows.seek(~place)
        window: Record = json.loads(self._windows.readline())
        return window


def _has_soft_label(record: Record, classes: int) -> bool:
    soft = record.get("softlabel")
    width = len(record["ruid"]) if "ruid" in record else max(classes, 1)
    return (
        isinstance(soft, list)
        and len(soft) == width
        and all(isinstance(x, int | float) and math.isfinite(x) for x in soft)
    )
