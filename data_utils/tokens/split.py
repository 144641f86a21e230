"""A split of a task: rows that can be counted, divided and joined in memory, and whose content stays on disk."""

import hashlib
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_utils.tasks.base import Record, TaskType
from data_utils.tokens.fingerprints import (
    COLUMNS,
    CONTEXT,
    FIRST_SENTENCE,
    LAST_SENTENCE,
    MESSAGE,
    Fingerprints,
    fingerprints,
)
from data_utils.tokens.records import RecordFile

PROMPT_SHARE = 0.9  # a first text that so many training rows have is an instruction, and relates no rows
BOILERPLATE_TEXTS = 10  # a sentence that more texts have is a header or a footer, and relates no rows
_INDEX = np.dtype([("file", "i2"), ("offset", "i8"), ("labelled", "?"), ("fingerprints", "u8", len(COLUMNS))])
_TEXT = re.compile(rb', "text": \[(?:"(?:[^"\\]|\\.)*+"(?:, )?)*+\]')


@dataclass(frozen=True, eq=False)
class Split:
    task: str
    name: str
    role: str  # train, dev or test
    files: Sequence[RecordFile]
    index: NDArray[Any]  # an entry for each row
    canonical: bool = False  # whether it may come from upstream's TSV, whose test rows have a placeholder as label

    @classmethod
    def read(cls, file: RecordFile, task: str, name: str, role: str, *, canonical: bool = False) -> "Split":
        """Every row is checked now, so that an error does not wait until the end of an epoch."""
        offsets, hashes, labelled, is_train = array("q"), array("Q"), array("b"), role == "train"
        for offset, record in file.scan(need_labels=is_train):
            offsets.append(offset)
            labelled.append(is_train or record["label"] is not None)
            hashes.extend(fingerprints(record, file))
        index = np.zeros(len(offsets), _INDEX)
        index["offset"], index["labelled"] = offsets, labelled
        index["fingerprints"] = np.reshape(hashes, (len(index), -1))
        for column in (FIRST_SENTENCE, LAST_SENTENCE):
            pairs = np.unique(index["fingerprints"][:, [column, CONTEXT]], axis=0)
            sentences, texts = np.unique(pairs[:, 0], return_counts=True)
            index["fingerprints"][
                np.isin(index["fingerprints"][:, column], sentences[texts > BOILERPLATE_TEXTS]), column
            ] = 0
        contexts, counts = np.unique(index["fingerprints"][:, CONTEXT], return_counts=True)
        if is_train and counts.max() >= PROMPT_SHARE * len(index):
            prompted = index["fingerprints"][:, CONTEXT] == contexts[counts.argmax()]
            index["fingerprints"][np.ix_(prompted, [CONTEXT, FIRST_SENTENCE, LAST_SENTENCE])] = 0
        return cls(task, name, role, [file], index, canonical)

    @classmethod
    def joined(cls, name: str, parts: Sequence["Split"]) -> "Split":
        files, indices = list[RecordFile](), [part.index.copy() for part in parts]
        for part, index in zip(parts, indices, strict=True):
            index["file"] += len(files)
            files += part.files
        return cls(parts[0].task, name, parts[0].role, files, np.concatenate(indices))

    def subset(self, rows: NDArray[Any]) -> "Split":
        """`rows` are numbers, or a truth value for each row."""
        return replace(self, index=self.index[rows])

    def as_dev(self) -> "Split":
        return replace(self, name="dev", role="dev")

    def without_labels(self, rows: NDArray[np.bool_]) -> "Split":
        """These rows are still predicted, but no longer scored."""
        index = self.index.copy()
        index["labelled"] &= ~rows
        return replace(self, index=index)

    @property
    def dataset(self) -> str:
        """Upstream's name for it: the split `matched_dev` of `mnli` is the dev set of `mnli_matched`."""
        return f"{self.task}_{self.name}".rsplit("_", 1)[0]

    @property
    def kind(self) -> TaskType:
        return self.files[0].kind

    @property
    def fingerprints(self) -> Fingerprints:
        """[rows, columns]"""
        table: Fingerprints = self.index["fingerprints"]
        return table

    def labelled(self) -> "Split":
        return self.subset(self.index["labelled"])

    def among(self, others: Fingerprints) -> NDArray[np.bool_]:
        """Whether each row's text, context or document is among these fingerprints."""
        return np.asarray(np.isin(self.fingerprints[:, :MESSAGE], others).any(1))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, row: int) -> Record:
        file, offset, labelled, _ = self.index[row].item()
        record: Record = self.files[file].at(offset)
        return record if labelled else self.kind.without_label(record)

    def __iter__(self) -> Iterator[Record]:
        return (self[row] for row in range(len(self)))

    def lines(self) -> Iterator[bytes]:
        return (self.files[file].line_at(offset) for file, offset in self.index[["file", "offset"]])

    def checksum(self) -> str:
        """Of all that the model learns from or is scored on. The text is not among that."""
        digest = hashlib.sha256()
        for line in self.lines():
            digest.update(_TEXT.sub(b"", line))
        return digest.hexdigest()
