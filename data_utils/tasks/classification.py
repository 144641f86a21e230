"""One class for each row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from data_utils.errors import InputError, one_of
from data_utils.tasks.base import (
    SPAN_KEYS,
    TAGGER_KEYS,
    Decoded,
    Label,
    Outputs,
    Prediction,
    Record,
    TaskType,
    rounded,
    softmax,
)
from data_utils.tasks.definition import TaskDef, ZeroShot
from data_utils.text.label_cells import as_marks, listed_labels
from data_utils.yaml_file import KeyPath


class Classification(TaskType):
    formats: ClassVar[tuple[str, ...]] = ("PremiseOnly", "PremiseAndOneHypothesis")
    metrics: ClassVar[tuple[str, ...]] = (
        *("ACC", "F1", "F1MAC", "F1MIC", "F1REL", "ACCREL", "MCC", "AUC"),
        *("GroupEM", "GroupF1", "Consistency", "Report", "CMAT"),
    )
    refused_keys: ClassVar[frozenset[str]] = SPAN_KEYS | TAGGER_KEYS
    named_labels = True
    picks_one = True
    upstream_loss = "CeCriterion"

    @classmethod
    def label_errors(cls, task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
        names = task.label_names
        if task.labels and task.n_class not in (None, len(names)):
            yield ("n_class",), f"is {task.n_class}, but there are {len(names)} labels. Correct it or remove it."
        elif len(names) == 1:
            yield ("labels" if task.labels else "n_class",), "gives one class. A classifier needs two or more."
        if len(set(names)) < len(names) or "" in names:
            yield ("labels",), "holds a label twice, or an empty one. Remove it."
        weighted = task.class_weights if isinstance(task.class_weights, dict) else {}
        named: dict[str, Iterable[str | None]] = {
            "class_weights": weighted,
            "no_relation": [task.no_relation],
            "positive_label": [task.positive_label],
        }
        for key, used in named.items():
            for name in filter(None, used):
                if names and name not in names:
                    yield (key,), f"names {name!r}, which is not a label. {one_of(name, names)}"

    @classmethod
    def zero_shot_error(cls, task: TaskDef, block: ZeroShot) -> str | None:
        if cls.per_token:
            return super().zero_shot_error(task, block)
        labels = task.label_names or list(block.candidates or [])
        if len(labels) < 2 or sorted(block.candidates or []) != sorted(labels):
            return f"needs `candidates`, with a text for each label{': ' if labels else ''}{', '.join(labels)}."
        return None

    def probability_columns(self) -> list[str]:
        return [f"probability_{name}" for name in self.names]

    def probability_cells(self, prediction: Prediction) -> list[object]:
        return list(rounded(prediction.probabilities).values())

    def label_words(self, text: str) -> list[str]:
        """A class may come as a list of one, or as a list with a 1 at its position."""
        if text in self._ids or (listed := listed_labels(text)) is None:
            return [text]
        return listed if (marks := as_marks(listed)) is None else self._marked(text, marks)

    def _marked(self, text: str, marks: list[bool]) -> list[str]:
        if len(marks) != len(self.names):
            raise InputError(
                f"{text!r:.60} is a 0 or 1 for each of {len(marks)} labels. List that many as `labels` in a task file."
            )
        return [name for name, marked in zip(self.names, marks, strict=True) if marked]

    def is_blank(self, text: str) -> bool:
        return not text or (text in ("[]", "{}") and not (self.empty_is_label or text in self._ids))

    def parse(self, text: str, parts: int) -> Label:
        if len(words := self.label_words(text)) != 1:
            raise InputError(
                f"{text!r:.80} holds {len(words)} labels, and a row has one class. If it can have none or several, "
                "use `task_type: MultiLabel`."
            )
        return self.class_id(words[0])

    def record_error(self, record: Record) -> str | None:
        if isinstance(record["label"], int) and 0 <= record["label"] < len(self.names):
            return None
        return f"the label {record['label']!r:.40} is not a class id from 0 to {len(self.names) - 1}"

    def classes(self, gold: Label) -> Sequence[int]:
        return (int(gold),)

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        best, shares = int(outputs.argmax()), softmax(outputs).tolist()
        prediction = Prediction(record["uid"], self.names[best], dict(zip(self.names, shares, strict=True)))
        return Decoded(prediction, best, [record["uid"]], [best], shares)
