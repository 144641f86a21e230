"""A task's training rows by number, without holding them in memory."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from data_utils.tasks.base import Record, sequences
from data_utils.text.windows import windows
from data_utils.tokens.records import RecordFile


class TrainingRows:
    """The rows of one or more files, end to end. Memory holds a row's offset and length, not the row.

    Where the head answers for each token, each window of a long row is a row of its own.
    """

    def __init__(self, files: Sequence[RecordFile]) -> None:
        self.files, self.task, kind = files, files[0].task, files[0].kind
        offsets, lengths, contexts, values, ends = array("q"), array("i"), array("q"), array("d"), []
        self.label_counts, self.soft_labels = [0] * len(kind.names), 0
        self.token_ids: set[int] = set()  # gathered only for a task that shares contexts
        for file in files:
            for offset, record in file.scan(need_labels=True):
                for _ in windows(record) if "window" in record and kind.per_token else [record]:
                    offsets.append(offset)
                    lengths.append(record["window"] if "window" in record else max(map(len, sequences(record))))
                for class_id in kind.classes(kind.gold(record)):
                    self.label_counts[class_id] += 1
                self.soft_labels += _has_soft_label(record, len(kind.names))
                if kind.continuous:
                    values.append(record["label"])
                if self.task.shared_context:
                    contexts.append(hash(file.contexts.of(record)))  # a tuple of ints hashes alike in every process
                    self.token_ids.update(*sequences(record))
            ends.append(len(offsets))
        self._offsets, self._ends, self.lengths = np.asarray(offsets), ends, np.asarray(lengths)
        self.contexts = np.asarray(contexts) if contexts else None  # equal for rows that share one
        self.target_mean = float(np.mean(values)) if values else 0.0
        self.target_scale = float(np.std(values)) if values and np.ptp(values) else 1.0

    def __len__(self) -> int:
        return len(self._offsets)

    def take(self, rows: Iterable[int]) -> list[Record]:
        return list(map(self._at, rows))

    def _at(self, row: int) -> Record:
        number = bisect_right(self._ends, row)
        record, kind = self.files[number].at(self._offsets[row]), self.files[number].kind
        if "window" not in record or not kind.per_token:
            return record
        first = bisect_left(self._offsets, self._offsets[row], self._ends[number - 1] if number else 0, row)
        return kind.window(record, windows(record)[row - first])


def _has_soft_label(record: Record, classes: int) -> bool:
    soft = record.get("softlabel")
    width = len(record["ruid"]) if "ruid" in record else max(classes, 1)
    return (
        isinstance(soft, list)
        and len(soft) == width
        and all(isinstance(x, int | float) and math.isfinite(x) for x in soft)
    )
