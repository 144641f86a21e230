"""Answers that are a span of their context."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view

from data_utils.errors import InputError
from data_utils.tasks.base import (
    SPAN_KEYS,
    Decoded,
    Label,
    Outputs,
    Prediction,
    Record,
    TaskType,
    best_threshold,
    softmax,
)
from data_utils.tasks.definition import TaskDef
from data_utils.text.cell_parsing import structure, text_list
from data_utils.text.windows import Window
from data_utils.yaml_file import KeyPath

NO_ANSWER = [0, 0]  # a window's first token stands for it

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_NOT_ENGLISH = regex.compile(r"(?![a-zA-Z])\p{L}")
_UNSPACED = regex.compile(r"(?=[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\X")


@dataclass(frozen=True, slots=True)
class SpanPrediction(Prediction):
    """`label` is `context[start:end]`. With no answer it is empty, and these are None."""

    start: int | None
    end: int | None


def answers_in(cell: str) -> list[tuple[str, int | None]]:
    """Each answer with its start, if that is given. A cell has one text, a list of them, or SQuAD's objects."""
    if re.match(r"(\[\s*)?\{", cell):
        with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError):
            if isinstance(given := structure(cell), list):
                given = {"text": [x["text"] for x in given], "answer_start": [x.get("answer_start") for x in given]}
            texts, starts = given["text"], given.get("answer_start")
            if not isinstance(texts, list):
                texts, starts = [texts], [starts]
            pairs = zip(texts, starts or [None] * len(texts), strict=True)
            return [(str(a).strip(), None if b is None else int(b)) for a, b in pairs if a not in (None, "")]
    texts = text_list(cell) if re.match(r"""\[\s*(['"]|\]$)""", cell) else [cell]
    return [(text.strip(), None) for text in texts if text.strip()]


def located_answer(context: str, text: str, start: int | None) -> tuple[int, int]:
    """The characters of the occurrence nearest to `start`. Without one, the first that is whole words."""
    found = [match.start() for match in re.finditer(f"(?={re.escape(text)})", context)]
    if not found or not text:
        raise InputError(f"the answer {text!r:.80} is not in its context. Copy it from there, letter for letter.")
    if start is None:
        whole = re.search(rf"(?<!\w){re.escape(text)}(?!\w)", context)
        start = whole.start() if whole else 0
    nearest = min(found, key=lambda at: abs(at - start))
    return nearest, nearest + len(text)


def _words(text: str, *, english: bool) -> list[str]:
    """By SQuAD's rules. By MLQA's for other text, all punctuation goes, and a Chinese character is a word."""
    if not english:
        text = _UNSPACED.sub(r" \g<0> ", regex.sub(r"\p{P}", "", text))
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split()


def _f1(gold: list[str], guess: list[str]) -> float:
    return 2 * (Counter(gold) & Counter(guess)).total() / (len(gold) + len(guess)) if gold or guess else 1.0


class Span(TaskType):
    """Its outputs are each token's log-odds of being the answer's start and end, against there being no answer."""

    formats = ("CLUE_SPAN",)
    metrics = ("SpanF1", "EM")
    default_metrics = 2
    refused_keys = (TaskType.refused_keys - SPAN_KEYS) | {"labels", "events", "question", "truncate", "zero_shot"}
    per_token = True
    real_values = True
    upstream_loss = "SpanCeCriterion"

    @classmethod
    def completed(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """The question is the row's second text."""
        if not isinstance(given := settings.get("columns", {}), dict):
            return settings
        columns = {"hypothesis" if key == "question" else key: value for key, value in given.items()}
        return settings | {"columns": {"premise": "context", "hypothesis": "question", "label": "answer"} | columns}

    @classmethod
    def label_errors(cls, task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
        return iter(())  # upstream's n_class counts the start and the end

    def __init__(self, task: TaskDef) -> None:
        super().__init__(task.model_copy(update={"n_class": None}))

    def probability_columns(self) -> list[str]:
        return ["start", "end", "probability"]

    def probability_cells(self, prediction: Prediction) -> list[object]:
        assert isinstance(prediction, SpanPrediction) and isinstance(prediction.probabilities, dict)
        return [prediction.start, prediction.end, round(max(prediction.probabilities.values()), 6)]

    def parse(self, text: str, parts: int) -> Label:
        answers = [answer for answer, _ in answers_in(text)]
        if not (answers or self.empty_is_label):
            raise InputError("the question has no answer. For such questions, use `task_type: SpanYN`.")
        return answers

    def parse_guess(self, text: str, candidates: Sequence[str], parts: int) -> Label:
        return text

    def gold(self, record: Record) -> Label:
        return None if record["label"] is None else record["answers"]

    def record_error(self, record: Record) -> str | None:
        (start, end), (first, last) = record["label"], record["body"]
        fits = record["label"] == NO_ANSWER or first <= start <= end < last
        return None if fits and all(isinstance(x, str) for x in record["answers"]) else "the label is not a span"

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        """Texts are compared here. Metrics get whether there is an answer, and the row's scores."""
        english = not any(map(_NOT_ENGLISH.search, [*gold, guess]))
        words, *given = (_words(text, english=english) for text in (guess, *gold))
        answers = [own for own in given if own] or [[]]
        return (bool(answers[0]),) * 2, (words in answers, max(_f1(own, words) for own in answers))

    def error(self, gold: Label, guess: Label) -> float:
        _, (_, f1) = self.pairs(gold, guess)
        return 1 - f1

    def constants(self, gold: Outputs) -> dict[str, Outputs]:
        return {"no answer": 1 - gold}

    def is_placeholder(self, gold: Outputs) -> bool:
        return not gold.any()

    def window(self, record: Record, window: Window) -> Record:
        own, first = super().window(record, window), record["body"][0]
        if record["label"] is not None:
            start, end = record["label"]
            inside = window.start <= start and end < window.end
            own["label"] = [at - window.start + first for at in (start, end)] if inside else NO_ANSWER
        return own | {"body": [first, first + window.end - window.start]}

    def scores_of(self, outputs: Outputs) -> Outputs:
        return outputs

    def outputs_of(self, scores: Outputs) -> Outputs:
        return scores

    def _best(self, record: Record, outputs: Outputs) -> tuple[int, int, float]:
        """The first and last token within the body, and the log-odds."""
        starts, ends = outputs[slice(*record["body"])].T
        longest = min(self.task.max_answer_len, len(ends))
        following = sliding_window_view(np.pad(ends, (0, longest - 1), constant_values=-np.inf), longest)
        first = int((starts + following.max(1)).argmax())
        last = first + int(following[first].argmax())
        return first, last, float(starts[first] + ends[last])

    def _characters(self, record: Record, first: int, last: int) -> tuple[int, int]:
        start, end = record["offsets"][first][0], record["offsets"][last][1]
        text = record["context"][start:end]
        start += len(text) - len(text.lstrip())
        return start, start + len(text.strip())

    def thresholds(self, records: Sequence[Record], outputs: Sequence[Outputs]) -> list[float]:
        """The log-odds above which answering gives the highest F1, shared between the start and the end."""
        gains, odds = [], []
        for record, own in zip(records, outputs, strict=True):
            first, last, found = self._best(record, own)
            text = record["context"][slice(*self._characters(record, first, last))]
            (answerable, _), (_, f1) = self.pairs(record["answers"], text)
            gains.append(f1 - (not answerable))
            odds.append(found)
        return [best_threshold(np.array(odds), np.array(gains), lambda gain, _: gain) / 2] * 2

    def from_export(self, record: Record, logits: Outputs) -> Outputs:
        odds: Outputs = logits[0, : len(record["token_id"])] - logits[0, 0]
        return odds

    def confidence(self, row: Decoded) -> float:
        return row.scores[0]

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        first, last, odds = self._best(record, outputs)
        shares = softmax(np.pad(outputs[slice(*record["body"])], ((0, int(self.empty_is_label)), (0, 0))).T)
        if self.empty_is_label and odds <= 0:
            text, start, end, first, last = "", None, None, -1, -1
        else:
            start, end = self._characters(record, first, last)
            text = record["context"][start:end]
        share = float(shares[0, first] * shares[1, last])
        prediction = SpanPrediction(record["uid"], text, {text: share}, start, end)
        return Decoded(prediction, text, [record["uid"]], [[start, end]], [share])


class SpanYN(Span):
    """Some questions have no answer."""

    empty_is_label = True
    has_thresholds = True
    stock_type = "Span"
    upstream_loss = "SpanYNCeCriterion"
