"""What each task type means for data: its labels, its JSON lines, and how model outputs become answers.

The model's side of a task type, its head and loss, is in `mt_dnn.modeling.heads`.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from data_utils.errors import InputError, one_of
from data_utils.tables import casefold, printable
from data_utils.tasks.definition import TaskDef, ZeroShot
from data_utils.text.cell_parsing import Decimals, whole
from data_utils.text.windows import Window, windows
from data_utils.yaml_file import KeyPath

Record = dict[str, Any]  # one line of a preprocessed file
Outputs = NDArray[np.floating[Any]]  # a head's outputs for one row
Label = Any  # a class id, a number, each candidate's merit, or each word's tag id

MOST_CONSTANTS = 20  # the constant guesses tried, most frequent first
IGNORED = -1  # the label of a token that takes no part in the loss
ABSENT = -1e9  # the score of an answer that a row cannot have; finite, so that 0 × log 0 stays 0
SPAN_KEYS = frozenset({"window", "max_answer_len"})
TAGGER_KEYS = frozenset({"prefix_space", "scheme", "sentence_words", "ranges", "utf16", "class_ids"})


class UnknownLabelError(InputError):
    def __init__(self, label: str, known: Sequence[str], hint: str = "") -> None:
        super().__init__(f"unknown label {label!r:.80}. {one_of(label[:80], known)}{hint}")
        self.label = label


@dataclass(frozen=True, slots=True)
class Prediction:
    """The answer for one row.

    `label` is a class name or a list of them, a number, the chosen candidate's id, a tag for each word, or an answer's
    text. `probabilities` is by class, candidate or answer; it is empty for regression, and a list with one entry per
    word for sequence labelling. An answer also has `start` and `end`, its characters in the context.
    Probabilities hold under the true class shares. So where a task favours rare labels, as those of `fit` do, `label`
    is not always the likeliest. Under `min_confidence`, a label with a lower probability is None.

    `confidence` is the answer's probability, or that of the least sure of its labels or tags. A number has none.
    `out_of_scope` says whether the row is unlike all that a classifier from `fit` learnt. For other models it is None.

    Example:
        >>> (answer,) = predictor.predict("duration", ["She <e1>blinked</e1>."])
        >>> answer.uid, list(answer.probabilities)
        ('0', ['short', 'long'])
    """

    uid: str
    label: str | float | list[str] | None
    probabilities: dict[str, float] | list[dict[str, float]]
    confidence: float | None = field(default=None, kw_only=True)
    out_of_scope: bool | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Decoded:
    prediction: Prediction
    guess: Label  # in the form that `TaskType.pairs` takes
    # This row's share of the lists in upstream's score files:
    uids: list[str]
    predictions: list[Any]
    scores: list[float]
    decision_scores: list[float] | None = None  # what picked the answer, where that favours rare labels
    vector: Outputs | None = None  # what the head read, scaled to length 1, if that was asked for

    @property
    def soft_label(self) -> list[float]:
        """What a student should learn to output, so that it answers alike."""
        return self.decision_scores or self.scores

    def at_least(self, min_confidence: float | None) -> "Decoded":
        """This answer, or none if it is less sure than that."""
        if (self.prediction.confidence or 0) >= (min_confidence or 0):
            return self
        prediction = replace(self.prediction, label=None)
        return replace(self, prediction=prediction, guess=None, predictions=[None] * len(self.predictions))


def sequences(record: Record, key: str = "token_id") -> list[list[int]]:
    """A record's sequences: one, or one for each candidate."""
    values: list[Any] = record[key]
    return values if isinstance(values[0], list) else [values]


def softmax(logits: Outputs) -> Outputs:
    powers = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    shares: Outputs = powers / powers.sum(-1, keepdims=True)
    return shares


def sigmoid(logits: Outputs) -> Outputs:
    shares: Outputs = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
    return shares


def best_threshold(scores: Outputs, gains: Outputs, merit: Callable[[Outputs, Outputs], Outputs]) -> float:
    """The score above which to take rows. `merit` judges the sum of their gains and their number."""
    order = np.argsort(-scores, kind="stable")
    edges = np.concatenate([scores[order[:1]] + 2, scores[order], scores[order[-1:]] - 2])
    merits = merit(np.cumsum([0, *gains[order]]), np.arange(len(order) + 1.0))
    taken = int(np.where(edges[:-1] > edges[1:], merits, -np.inf).argmax())
    return round(float(edges[taken] + edges[taken + 1]) / 2, 4)


def rounded(shares: Any) -> Any:
    if isinstance(shares, list):
        return [rounded(word) for word in shares]
    return {name: round(share, 6) for name, share in shares.items()}


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


class TaskType(ABC):
    formats: ClassVar[tuple[str, ...]]
    metrics: ClassVar[tuple[str, ...]]
    default_metrics: ClassVar[int] = 1  # so many of the first
    refused_keys: ClassVar[frozenset[str]] = (
        SPAN_KEYS | TAGGER_KEYS | {"class_weights", "logit_adjustment", "no_relation", "positive_label"}
    )
    named_labels: ClassVar[bool] = False  # whether the labels can be read from the training file
    needs_label: ClassVar[bool] = True
    continuous: ClassVar[bool] = False
    real_values: ClassVar[bool] = False  # whether `pairs` gives other than whole numbers
    several_labels: ClassVar[bool] = False  # a row has any number of the labels
    empty_is_label: ClassVar[bool] = False  # an empty cell says "none", and not "unknown"
    picks_one: ClassVar[bool] = False  # of its classes or candidates, for the whole row
    has_thresholds: ClassVar[bool] = False
    has_candidates: ClassVar[bool] = False  # each row brings its own answers to choose from
    per_token: ClassVar[bool] = False  # the head answers for each token, and not for the row
    stock_type: ClassVar[str | None] = None  # the type of the Hugging Face heads that suit it, if not its own
    upstream_loss: ClassVar[str]  # what MT-DNN's task files call its loss

    def __init__(self, task: TaskDef) -> None:
        self.task = task
        self.names = task.label_names
        spellings = (whole, printable, casefold, str)  # the later ones win
        self._ids = {spelled(name): n for spelled in spellings for n, name in enumerate(self.names)}
        self.answers = list(range(len(self.names))) if self.named_labels else []  # the ids that can be predicted
        self.decimals = Decimals()

    @classmethod
    def completed(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A task's keys as they were typed, with what they imply for this type."""
        return settings

    @classmethod
    def label_errors(cls, task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
        if task.n_class not in (None, 1):
            yield ("n_class",), f"must be 1 for {task.task_type}. Correct it or remove it."

    @classmethod
    def zero_shot_error(cls, task: TaskDef, block: ZeroShot) -> str | None:
        return "needs a Classification or Ranking task. Remove it."

    @property
    def answer_names(self) -> list[str]:
        return [self.names[n] for n in self.answers]

    def probability_columns(self) -> list[str]:
        """The columns that follow the prediction in a table for people."""
        return ["probabilities"]

    def probability_cells(self, prediction: Prediction) -> list[object]:
        return [rounded(prediction.probabilities)]

    def class_id(self, text: str) -> int:
        for spelling in (text, casefold(text), whole(text)):
            if spelling in self._ids:
                return self._ids[spelling]
        raise UnknownLabelError(text, self.names)

    def label_words(self, text: str) -> list[str]:
        """The label names in a cell."""
        return [text]

    def spellings(self, cells: Mapping[str, int]) -> Counter[str]:
        """How often each label name is written, from the counts of a column's filled cells."""
        counts: Counter[str] = Counter()
        for cell, count in cells.items():
            with suppress(InputError):  # it is reported with its line when the cell is parsed
                for word in self.label_words(cell):
                    counts[word] += count
        return counts

    def is_blank(self, text: str) -> bool:
        """Whether a cell says that its row has no label yet."""
        return not text

    @abstractmethod
    def parse(self, text: str, parts: int) -> Label:
        """The label in a cell of a row that has `parts` candidates or words."""

    def parse_guess(self, text: str, candidates: Sequence[str], parts: int) -> Label:
        """Another system's prediction."""
        return self.parse(text, parts)

    def gold(self, record: Record) -> Label:
        """A record's label in the form that `parse` gives, or None."""
        return record["label"]

    def without_label(self, record: Record) -> Record:
        return record | {"label": None}

    @abstractmethod
    def record_error(self, record: Record) -> str | None:
        """What is wrong with the label of a record from a file."""

    def classes(self, gold: Label) -> Sequence[int]:
        """The class ids in a label, for counting."""
        return ()

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        """What the metrics compare for one row."""
        return (gold,), (guess,)

    def error(self, gold: Label, guess: Label) -> float:
        """How wrong one row's answer is: the number of its mistakes, or its distance from the value."""
        right, given = map(np.asarray, self.pairs(gold, guess))
        return float(np.abs(right - given).sum() if self.continuous else (right != given).sum())

    def positives(self, row: Decoded) -> Sequence[float]:
        """The probabilities that go with `pairs`, for metrics that rank."""
        return row.scores[1:2]

    def constants(self, gold: Outputs) -> dict[str, Outputs]:
        """What `pairs` would give for each guess that never changes, by its name."""
        if self.continuous:
            return {"the mean": np.full_like(gold, gold.mean())}
        frequent = np.argsort(-np.bincount(gold.astype(np.int64)), kind="stable")[:MOST_CONSTANTS]
        return {self.names[n] if self.named_labels else f"candidate {n}": np.full_like(gold, n) for n in frequent}

    def is_placeholder(self, gold: Outputs) -> bool:
        """Whether every row has the same label."""
        return bool(np.ptp(gold) == 0)

    def in_windows(self, record: Record) -> list[Record]:
        """The record itself, or a record for each of its windows."""
        return [self.window(record, window) for window in windows(record)] if "window" in record else [record]

    def window(self, record: Record, window: Window) -> Record:
        own = {key: window.cut(record[key], record["body"]) for key in ("token_id", "type_id")}
        return own | {"uid": record["uid"], "label": record["label"]}

    def join_windows(self, records: Sequence[Record], outputs: Mapping[int, Outputs]) -> list[Outputs]:
        """Each record's outputs, from those of all the records' `in_windows`, numbered end to end."""
        ends = list(accumulate((len(windows(x)) if "window" in x else 1 for x in records), initial=0))
        return [
            self.joined(x, [outputs[n] for n in range(*own)]) for x, own in zip(records, pairwise(ends), strict=True)
        ]

    def joined(self, record: Record, outputs: Sequence[Outputs]) -> Outputs:
        """A record's outputs from those of `in_windows`: their mean, or for each token those of its own window."""
        if "window" not in record:
            return outputs[0]
        if not self.per_token:
            mean: Outputs = np.mean(outputs, 0)
            return mean
        (first, last), own = record["body"], zip(windows(record), outputs, strict=True)
        body = [x[first + at.own_start - at.start : first + at.own_end - at.start] for at, x in own]
        return np.concatenate(
            [outputs[0][:first], *body, outputs[-1][len(outputs[-1]) + last - len(record["token_id"]) :]]
        )

    def thresholds(self, records: Sequence[Record], outputs: Sequence[Outputs]) -> list[float]:
        """What to take from each column of the outputs, so that these labelled rows score best."""
        return []

    def scores_of(self, outputs: Outputs) -> Outputs:
        """The probabilities or values that a head's outputs stand for."""
        return outputs if self.continuous else softmax(outputs)

    def outputs_of(self, scores: Outputs) -> Outputs:
        """Outputs that have these scores."""
        return scores if self.continuous else np.log(np.maximum(scores, 1e-300))

    def from_export(self, record: Record, logits: Outputs) -> Outputs:
        """A record's outputs from an export's logits, which have a line for each of its sequences."""
        outputs: Outputs = logits[0]
        return outputs

    def confidence(self, row: Decoded) -> float | None:
        """The probability that the answer is right."""
        return self.support(row.guess, row.scores)

    def support(self, guess: Label, scores: Sequence[float]) -> float:
        """How strongly a row's scores speak for an answer."""
        return scores[int(guess)]

    @abstractmethod
    def decode(self, record: Record, outputs: Outputs) -> Decoded: ...
