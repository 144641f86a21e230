"""A tag for each word."""

from collections.abc import Sequence

import numpy as np

from data_utils.errors import InputError
from data_utils.tasks.base import (
    ABSENT,
    IGNORED,
    SPAN_KEYS,
    Decoded,
    Label,
    Outputs,
    Prediction,
    Record,
    TaskType,
    UnknownLabelError,
    softmax,
)
from data_utils.tasks.classification import Classification
from data_utils.tasks.definition import TaskDef
from data_utils.text.cell_parsing import text_list, whole
from data_utils.text.schemes import Decoder
from data_utils.text.windows import Window

PIECE_TAGS = ("X", "CLS", "SEP")  # upstream's tags for later word pieces and for the two ends


def are_class_ids(tags: Sequence[str]) -> bool:
    return bool(tags) and all(whole(tag).isdecimal() for tag in tags)


class SequenceLabeling(Classification):
    formats = ("Sequence",)
    metrics = ("EntityF1", "ACC", "F1MAC", "Report", "CMAT", "SeqEval", "SeqEvalList")
    refused_keys = SPAN_KEYS | {"events", "question", "no_relation", "positive_label", "truncate"}
    per_token = True
    picks_one = False
    upstream_loss = "SeqCeCriterion"

    probability_columns = TaskType.probability_columns
    probability_cells = TaskType.probability_cells

    def __init__(self, task: TaskDef) -> None:
        super().__init__(task)
        listed = all(tag in self.names for tag in PIECE_TAGS)
        self.piece, self.first, self.last = (self.names.index(tag) if listed else IGNORED for tag in PIECE_TAGS)
        self.not_words = {self.piece, self.first, self.last, IGNORED}
        self.answers = [n for n in range(len(self.names)) if n not in self.not_words]
        self._decoder = None if task.scheme in (None, "none") else Decoder(task.scheme, self.answer_names)
        if task.class_ids:
            self._ids = {str(n): n for n in self.answers} | self._ids

    def label_words(self, text: str) -> list[str]:
        return text_list(text)

    def parse(self, text: str, parts: int) -> Label:
        tags = text_list(text)
        if len(tags) != parts:
            raise InputError(f"{len(tags)} tags for {parts} words. Give each word one tag.")
        try:
            return [self.class_id(tag) for tag in tags]
        except UnknownLabelError as error:
            if self.task.class_ids or not are_class_ids(tags):
                raise
            hint = " If the tags are class ids, list their names in that order as `labels`, and set `class_ids: true`."
            raise UnknownLabelError(error.label, self.names, hint) from None

    def word_starts(self, record: Record) -> list[int]:
        if "word_starts" in record:
            return list(record["word_starts"])
        return [n for n, tag in enumerate(record["label"] or []) if tag not in self.not_words]

    def gold(self, record: Record) -> Label:
        return None if record["label"] is None else [record["label"][n] for n in self.word_starts(record)]

    def without_label(self, record: Record) -> Record:
        return record | {"label": None, "word_starts": self.word_starts(record)}

    def record_error(self, record: Record) -> str | None:
        tags = record["label"]
        if not isinstance(tags, list) or len(tags) != len(record["token_id"]):
            return "the label does not hold a tag for each token"
        known = all(isinstance(tag, int) and IGNORED <= tag < len(self.names) for tag in tags)
        return None if known else f"a tag is not an id from 0 to {len(self.names) - 1}"

    def classes(self, gold: Label) -> Sequence[int]:
        return list(gold)

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        return gold, guess

    def window(self, record: Record, window: Window) -> Record:
        """Each word is trained on once, in its own window."""
        own, first = super().window(record, window), record["body"][0]
        if record["label"] is not None:
            own["label"] = tags = window.cut(record["label"], record["body"])
            for at in (*range(window.start, window.own_start), *range(window.own_end, window.end)):
                tags[first + at - window.start] = IGNORED
        return own

    def from_export(self, record: Record, logits: Outputs) -> Outputs:
        """An export lacks the tags for word pieces."""
        outputs = np.full((len(record["token_id"]), len(self.names)), ABSENT, logits.dtype)
        outputs[:, self.answers] = logits[0, : len(outputs)]
        return outputs

    def confidence(self, row: Decoded) -> float:
        by_word = row.prediction.probabilities
        assert isinstance(by_word, list)
        return min((shares[self.names[tag]] for tag, shares in zip(row.guess, by_word, strict=True)), default=1.0)

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        starts = self.word_starts(record)
        logits, pieces = outputs[starts][:, self.answers], outputs.argmax(-1)
        best = [self.answers[n] for n in (self._decoder(logits) if self._decoder else logits.argmax(-1))]
        if self._decoder:
            pieces[starts] = best
        by_word = [dict(zip(self.answer_names, word, strict=True)) for word in softmax(logits).tolist()]
        prediction = Prediction(record["uid"], [self.names[n] for n in best], by_word)
        return Decoded(prediction, best, [record["uid"]], [pieces.tolist()], outputs.ravel().tolist())
