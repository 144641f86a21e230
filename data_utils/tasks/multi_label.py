"""Any number of labels for each row."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from data_utils.errors import InputError
from data_utils.tables import casefold
from data_utils.tasks.base import Decoded, Label, Outputs, Prediction, Record, best_threshold, sigmoid
from data_utils.tasks.classification import Classification
from data_utils.tasks.definition import TaskDef, ZeroShot
from data_utils.text.label_cells import OTHER_SIGNS, as_marks, joining_sign, parts_by, split_labels, unjoined

FEWEST_FOR_OWN_THRESHOLD = 20  # dev rows with a label. Rarer labels share one threshold


class MultiLabel(Classification):
    metrics: ClassVar[tuple[str, ...]] = ("F1MAC", "F1MIC", "EM", "MAP")
    default_metrics = 4
    refused_keys = Classification.refused_keys | {"no_relation", "positive_label"}
    several_labels = True
    picks_one = False
    empty_is_label = True
    has_thresholds = True

    @classmethod
    def completed(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A list under `columns.label` names a 0/1 column for each label."""
        columns = settings.get("columns")
        if not (isinstance(columns, dict) and isinstance(names := columns.get("label", columns.get("labels")), list)):
            return settings
        others = {key: value for key, value in columns.items() if key != "label"}
        return {"labels": names} | settings | {"columns": others | {"labels": names}}

    @classmethod
    def zero_shot_error(cls, task: TaskDef, block: ZeroShot) -> str | None:
        return "needs a Classification or Ranking task. Remove it."

    def label_words(self, text: str) -> list[str]:
        """A list with a 0 or 1 for each label is read by position. Other signs divide a cell into known labels."""
        if text in self.names:
            return [text]
        words = split_labels(text)
        if (marks := as_marks(words)) is not None:
            are_ids = sorted(marks) == [False, True] and ({"0", "1"} <= {*self.names} or not self.names)
            return words if are_ids else self._marked(text, marks)
        if len(words) == 1 and casefold(words[0]) not in self._ids:
            for parts in (parts_by(sign, words[0]) for sign in OTHER_SIGNS):
                if all(casefold(part) in self._ids for part in parts):
                    return parts
        return words

    def spellings(self, cells: Mapping[str, int]) -> Counter[str]:
        counts = super().spellings(cells)
        if counts.keys() == {"0", "1"} and counts["0"] == counts["1"] == sum(cells.values()):
            raise InputError("every row has a 0 or 1 for each of 2 labels. List their names as `labels` in the task.")
        return unjoined(cells, sign) if (sign := joining_sign(cells)) else counts

    def parse(self, text: str, parts: int) -> Label:
        return sorted(set(map(self.class_id, self.label_words(text))))

    def record_error(self, record: Record) -> str | None:
        ids = record["label"]
        if isinstance(ids, list) and all(isinstance(n, int) and 0 <= n < len(self.names) for n in ids):
            return None
        return f"the label {ids!r:.40} is not a list of class ids from 0 to {len(self.names) - 1}"

    def classes(self, gold: Label) -> Sequence[int]:
        return list(gold)

    def indicators(self, ids: Label) -> list[int]:
        marks = [0] * len(self.names)
        for n in ids:
            marks[n] = 1
        return marks

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        return self.indicators(gold), self.indicators(guess)

    def positives(self, row: Decoded) -> Sequence[float]:
        return row.scores

    def constants(self, gold: Outputs) -> dict[str, Outputs]:
        table = gold.reshape(-1, len(self.names))
        commonest = int(table.sum(0).argmax())
        guesses = {"no label": [], self.names[commonest]: [commonest], "every label": self.answers}
        return {name: np.tile(self.indicators(ids), len(table)) for name, ids in guesses.items()}

    def is_placeholder(self, gold: Outputs) -> bool:
        return not np.ptp(gold.reshape(-1, len(self.names)), axis=0).any()

    def scores_of(self, outputs: Outputs) -> Outputs:
        return sigmoid(outputs)

    def outputs_of(self, scores: Outputs) -> Outputs:
        logits: Outputs = np.log(np.maximum(scores, 1e-300)) - np.log(np.maximum(1 - scores, 1e-16))
        return logits

    def thresholds(self, records: Sequence[Record], outputs: Sequence[Outputs]) -> list[float]:
        """The logit at which each label's F1 is highest."""
        gold, logits = np.array([self.indicators(record["label"]) for record in records]), np.array(outputs)

        def best(marks: Outputs, own: Outputs) -> float:
            return best_threshold(own, marks, lambda hits, count: 2 * hits / np.maximum(count + marks.sum(), 1))

        shared = best(gold.ravel(), logits.ravel())
        return [
            best(a, b) if a.sum() >= FEWEST_FOR_OWN_THRESHOLD else shared for a, b in zip(gold.T, logits.T, strict=True)
        ]

    def confidence(self, row: Decoded) -> float:
        return min(share if n in row.guess else 1 - share for n, share in enumerate(row.scores))

    def support(self, guess: Label, scores: Sequence[float]) -> float:
        """The probability of all the labels that were found, or else that of none."""
        return math.prod(scores[n] for n in guess) if guess else math.prod(1 - share for share in scores)

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        found, shares = np.flatnonzero(outputs > 0).tolist(), sigmoid(outputs).tolist()
        names = [self.names[n] for n in found]
        prediction = Prediction(record["uid"], names, dict(zip(self.names, shares, strict=True)))
        return Decoded(prediction, found, [record["uid"]], [found], shares)
