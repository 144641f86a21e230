"""What each task type means for data: its labels, its JSON lines, and how model outputs become answers.

The model's side of a task type, its head and loss, is in `mt_dnn.heads`.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from data_utils.cells import Decimals, text_list
from data_utils.errors import InputError, one_of
from data_utils.tables import fold
from data_utils.task_def import TaskDef
from data_utils.yaml_file import KeyPath

Record = dict[str, Any]  # one line of a preprocessed file
Outputs = NDArray[np.floating[Any]]  # a head's outputs for one row
Label = Any  # a class id, a number, each candidate's merit, or each word's tag id

IGNORED = -1  # the label of a token that takes no part in the loss
PIECE_TAGS = ("X", "CLS", "SEP")  # upstream's tags for later word pieces and for the two ends


@dataclass(frozen=True, slots=True)
class Prediction:
    """The answer for one row.

    `label` is a class name, a number, the chosen candidate's id, or a tag for each word. `probabilities` is by
    class or candidate; it is empty for regression, and a list with one entry per word for sequence labelling.
    """

    uid: str
    label: str | float | list[str]
    probabilities: dict[str, float] | list[dict[str, float]]


@dataclass(frozen=True, slots=True)
class Decoded:
    prediction: Prediction
    guess: Label  # in the form that `TaskType.pairs` takes
    # This row's share of the lists in upstream's score files:
    uids: list[str]
    predictions: list[Any]
    scores: list[float]


def softmax(logits: Outputs) -> Outputs:
    powers = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    shares: Outputs = powers / powers.sum(-1, keepdims=True)
    return shares


def _rounded(shares: Any) -> Any:
    if isinstance(shares, list):
        return [_rounded(word) for word in shares]
    return {name: round(share, 6) for name, share in shares.items()}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


class TaskType(ABC):
    formats: ClassVar[tuple[str, ...]]
    metrics: ClassVar[tuple[str, ...]]  # the first is the default
    refused_keys: ClassVar[frozenset[str]] = frozenset({"class_weights", "logit_adjustment", "no_relation"})
    named_labels: ClassVar[bool] = False  # whether the labels can be read from the training file
    needs_label: ClassVar[bool] = True
    continuous: ClassVar[bool] = False

    def __init__(self, task: TaskDef) -> None:
        self.task = task
        self.names = task.label_names
        self._ids = {fold(name): n for n, name in enumerate(self.names)} | {x: n for n, x in enumerate(self.names)}
        self.answers = list(range(len(self.names))) if self.named_labels else []  # the ids that can be predicted
        self.decimals = Decimals()

    @classmethod
    def label_faults(cls, task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
        if task.n_class not in (None, 1):
            yield ("n_class",), f"must be 1 for {task.task_type}. Correct it or remove it."

    @property
    def answer_names(self) -> list[str]:
        return [self.names[n] for n in self.answers]

    def probability_columns(self) -> list[str]:
        """The columns that follow the prediction in a table for people."""
        return ["probabilities"]

    def probability_cells(self, prediction: Prediction) -> list[object]:
        return [_rounded(prediction.probabilities)]

    def class_id(self, text: str) -> int:
        for spelling in (text, fold(text), re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)):
            if spelling in self._ids:
                return self._ids[spelling]
        raise InputError(f"unknown label {text!r:.80}. {one_of(text[:80], self.names)}")

    def label_words(self, text: str) -> list[str]:
        """The label names in a cell."""
        return [text]

    @abstractmethod
    def parse(self, text: str, parts: int) -> Label:
        """The label in a cell of a row that has `parts` candidates or words."""

    def parse_guess(self, text: str, candidates: Sequence[str], parts: int) -> Label:
        """Another system's prediction."""
        return self.parse(text, parts)

    def gold(self, record: Record) -> Label:
        """A record's label in the form that `parse` gives, or None."""
        return record["label"]

    @abstractmethod
    def record_fault(self, record: Record) -> str | None:
        """What is wrong with the label of a record from a file."""

    def classes(self, gold: Label) -> Sequence[int]:
        """The class ids in a label, for counting."""
        return ()

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        """What the metrics compare for one row."""
        return (gold,), (guess,)

    @abstractmethod
    def decode(self, record: Record, outputs: Outputs) -> Decoded: ...


class Classification(TaskType):
    formats: ClassVar[tuple[str, ...]] = ("PremiseOnly", "PremiseAndOneHypothesis")
    metrics: ClassVar[tuple[str, ...]] = (
        *("ACC", "F1", "F1MAC", "F1MIC", "F1REL", "ACCREL", "MCC", "AUC"),
        *("GroupEM", "GroupF1", "Consistency", "Report", "CMAT"),
    )
    refused_keys: ClassVar[frozenset[str]] = frozenset()
    named_labels = True

    @classmethod
    def label_faults(cls, task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
        names = task.label_names
        if task.labels and task.n_class not in (None, len(names)):
            yield ("n_class",), f"is {task.n_class}, but there are {len(names)} labels. Correct it or remove it."
        elif len(names) == 1:
            yield ("labels" if task.labels else "n_class",), "gives one class. A classifier needs two or more."
        if len(set(names)) < len(names) or "" in names:
            yield ("labels",), "holds a label twice, or an empty one. Remove it."
        weighted = task.class_weights if isinstance(task.class_weights, dict) else {}
        for key, used in (("class_weights", weighted), ("no_relation", filter(None, [task.no_relation]))):
            for name in used:
                if task.labels and name not in names:
                    yield (key,), f"names {name!r}, which is not a label. {one_of(name, names)}"

    def probability_columns(self) -> list[str]:
        return [f"probability_{name}" for name in self.names]

    def probability_cells(self, prediction: Prediction) -> list[object]:
        return list(_rounded(prediction.probabilities).values())

    def parse(self, text: str, parts: int) -> Label:
        return self.class_id(text)

    def record_fault(self, record: Record) -> str | None:
        if isinstance(record["label"], int) and 0 <= record["label"] < len(self.names):
            return None
        return f"the label {record['label']!r:.40} is not a class id from 0 to {len(self.names) - 1}"

    def classes(self, gold: Label) -> Sequence[int]:
        return (int(gold),)

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        best, shares = int(outputs.argmax()), softmax(outputs).tolist()
        prediction = Prediction(record["uid"], self.names[best], dict(zip(self.names, shares, strict=True)))
        return Decoded(prediction, best, [record["uid"]], [best], shares)


class Regression(TaskType):
    formats = ("PremiseOnly", "PremiseAndOneHypothesis")
    metrics = ("Pearson", "Spearman", "MSE")
    refused_keys = TaskType.refused_keys | {"labels"}
    continuous = True

    def probability_columns(self) -> list[str]:
        return []

    def probability_cells(self, prediction: Prediction) -> list[object]:
        return []

    def parse(self, text: str, parts: int) -> Label:
        return self.decimals.parse(text)

    def record_fault(self, record: Record) -> str | None:
        return None if _is_number(record["label"]) else f"the label {record['label']!r:.40} is not a number"

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        value = float(outputs[0])
        return Decoded(Prediction(record["uid"], value, {}), value, [record["uid"]], [value], [value])


class Ranking(TaskType):
    formats = ("PremiseAndMultiHypothesis",)
    metrics = ("ACC", "Consistency")

    def parse(self, text: str, parts: int) -> Label:
        cells = [cell.strip() for cell in text.split(",")]
        if len(cells) != parts:
            raise InputError(f"{len(cells)} labels for {parts} candidates. Give each candidate one, as in 0,1,0.")
        merits = [self.class_id(cell) if self.task.labels else self.decimals.parse(cell) for cell in cells]
        return merits if min(merits) < max(merits) else None  # equal merits say nothing: the row has no label

    def parse_guess(self, text: str, candidates: Sequence[str], parts: int) -> Label:
        if text in candidates:
            return candidates.index(text)
        if text.isdecimal() and len(text) < 9 and int(text) < parts:
            return int(text)
        raise InputError(f"{text!r:.80} is not a candidate. Give its position from 0, or: {', '.join(candidates)}.")

    def gold(self, record: Record) -> Label:
        return None if record["label"] is None else record["olabel"]

    def record_fault(self, record: Record) -> str | None:
        count, merits = len(record["token_id"]), record.get("olabel")
        if not (isinstance(merits, list) and len(merits) == count and all(map(_is_number, merits))):
            return "`olabel` does not hold a number for each candidate"
        return None if record["label"] in range(count) else "the label is not the position of a candidate"

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        return (guess if gold[guess] == max(gold) else gold.index(max(gold)),), (guess,)

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        ids = record["ruid"]
        outputs = outputs[: len(ids)]
        best, shares = int(outputs.argmax()), softmax(outputs).tolist()
        prediction = Prediction(record["uid"], ids[best], dict(zip(ids, shares, strict=True)))
        return Decoded(prediction, best, ids, [int(n == best) for n in range(len(ids))], shares)


class SequenceLabeling(Classification):
    formats = ("Sequence",)
    metrics = ("EntityF1", "ACC", "F1MAC", "Report", "CMAT", "SeqEval", "SeqEvalList")
    refused_keys = frozenset({"events", "question", "no_relation", "truncate"})

    probability_columns = TaskType.probability_columns
    probability_cells = TaskType.probability_cells

    def __init__(self, task: TaskDef) -> None:
        super().__init__(task)
        listed = all(tag in self.names for tag in PIECE_TAGS)
        self.piece, self.first, self.last = (self.names.index(tag) if listed else IGNORED for tag in PIECE_TAGS)
        self.not_words = {self.piece, self.first, self.last, IGNORED}
        self.answers = [n for n in range(len(self.names)) if n not in self.not_words]

    def label_words(self, text: str) -> list[str]:
        return text_list(text)

    def parse(self, text: str, parts: int) -> Label:
        tags = text_list(text)
        if len(tags) != parts:
            raise InputError(f"{len(tags)} tags for {parts} words. Give each word one tag.")
        return [self.class_id(tag) for tag in tags]

    def word_starts(self, record: Record) -> list[int]:
        if "word_starts" in record:
            return list(record["word_starts"])
        return [n for n, tag in enumerate(record["label"] or []) if tag not in self.not_words]

    def gold(self, record: Record) -> Label:
        return None if record["label"] is None else [record["label"][n] for n in self.word_starts(record)]

    def record_fault(self, record: Record) -> str | None:
        tags = record["label"]
        if not isinstance(tags, list) or len(tags) != len(record["token_id"]):
            return "the label does not hold a tag for each token"
        known = all(isinstance(tag, int) and IGNORED <= tag < len(self.names) for tag in tags)
        return None if known else f"a tag is not an id from 0 to {len(self.names) - 1}"

    def classes(self, gold: Label) -> Sequence[int]:
        return list(gold)

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        return gold, guess

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        shares = softmax(outputs[self.word_starts(record)][:, self.answers])
        best = [self.answers[n] for n in shares.argmax(-1)]
        by_word = [dict(zip(self.answer_names, word, strict=True)) for word in shares.tolist()]
        prediction = Prediction(record["uid"], [self.names[n] for n in best], by_word)
        pieces = outputs.argmax(-1).tolist()
        return Decoded(prediction, best, [record["uid"]], [pieces], outputs.ravel().tolist())


class MaskLM(TaskType):
    """Plain text whose own tokens are the labels. It helps other tasks in training, and answers nothing itself."""

    formats = ("MLM",)
    metrics = ()
    refused_keys = TaskType.refused_keys | {"labels", "events", "question", "zero_shot"}
    needs_label = False

    @classmethod
    def label_faults(cls, task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
        return iter(())  # upstream sets n_class to the size of the vocabulary

    def parse(self, text: str, parts: int) -> Label:
        return None

    def record_fault(self, record: Record) -> str | None:
        return None

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        raise TypeError("a MaskLM task has nothing to decode")


TASK_TYPES: dict[str, type[TaskType]] = {
    kind.__name__: kind for kind in (Classification, Regression, Ranking, SequenceLabeling, MaskLM)
}


def task_type(task: TaskDef) -> TaskType:
    return TASK_TYPES[task.task_type](task)
