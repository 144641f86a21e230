"""Prediction from Python."""

import logging
import os
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_utils.errors import InputError
from data_utils.files import new_folder, refuse_used
from data_utils.rows.examples import Example
from data_utils.rows.in_memory import RowError, RowErrors
from data_utils.tasks.base import Prediction, Record
from data_utils.tasks.definition import TaskDef
from data_utils.text.ranges import raw_words
from data_utils.text.words import sentences, word_spans
from data_utils.tokens.row_encoder import RowEncoder
from mt_dnn.hardware import Device, PredictionHardware, PredictionPrecision
from mt_dnn.inference.backend import Backend
from mt_dnn.inference.entities import Entity, entities_in
from mt_dnn.inference.explanation import WORDS_SHOWN, Explanation, check_explainable, weightiest_words
from mt_dnn.inference.loading import load_backend
from mt_dnn.inference.pipeline import Pipeline, encode_rows

log = logging.getLogger(__name__)


def _encode(rows: Any, source: str, encoder: RowEncoder) -> list[tuple[Example, Record]]:
    before = encoder.cut
    encoded = encode_rows(rows, source, encoder)
    if cut := encoder.cut - before:
        log.warning("%s of %s %s were cut to %d tokens.", f"{cut:,}", f"{len(encoded):,}", source, encoder.limit)
    return encoded


class Predictor:
    """A trained model, ready to answer. Make one with `Predictor.load`.

    Example:
        >>> predictor = mt_dnn.Predictor.load("runs/first")
        >>> predictor.tasks["duration"]
        ['short', 'long']
        >>> labels = [answer.label for answer in predictor.predict("duration", ["She <e1>blinked</e1>."])]
        >>> vectors = predictor.embed(["The meeting ran late."])
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._pipelines: dict[str, Pipeline] = {}

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], *, device: Device = "auto", precision: PredictionPrecision = "auto"
    ) -> "Predictor":
        """Load a model folder, a run folder's best model, a model folder on the hub, or an ONNX export.

        An export runs on the CPU, and torch is not imported for it. `int8` is faster on a CPU.
        """
        return cls(load_backend(os.fspath(folder), PredictionHardware(device=device, precision=precision)))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `load` opens. `folder` must be new or empty."""
        refuse_used(Path(folder))
        with new_folder(Path(folder)) as scratch:
            self._backend.save(scratch)

    @property
    def tasks(self) -> dict[str, list[str]]:
        """The tasks that can be predicted, each with its labels. Regression and ranking have none."""
        return {name: kind.answer_names for name, kind in self._backend.kinds.items() if kind.needs_label}

    @property
    def description(self) -> str:
        """What runs the model, such as `ONNX Runtime, int8`."""
        return self._backend.description

    def pipeline(self, task: str | None) -> Pipeline:
        """The steps of `predict`, for the package's own use."""
        if not isinstance(task, str | None):
            raise InputError(f"the task's name comes before the rows. Give one of: {', '.join(self.tasks)}.")
        task = self._backend.pick_task(task, "the model", "`task`")
        if task not in self._pipelines:
            self._pipelines[task] = Pipeline([self._backend], task)
        return self._pipelines[task]

    def predict(self, task: str, rows: Iterable[Any], *, min_confidence: float | None = None) -> list[Prediction]:
        """One prediction for each row, in order.

        A row is a string, a (premise, hypothesis) pair, a (premise, candidates) pair, a (context, question) pair,
        a list of words, or a dict with the task's column names. `rows` may also be a DataFrame, or one string or dict.
        A row whose answer has a probability below `min_confidence` gets the label None.
        """
        pipeline = self.pipeline(task)
        if not (min_confidence is None or (isinstance(min_confidence, Real) and 0 <= float(min_confidence) <= 1)):
            raise InputError(f"min_confidence cannot be {min_confidence!r}. Give a probability from 0 to 1.")
        pipeline.check_min_confidence(min_confidence)
        answers = pipeline.answer(_encode(rows, "rows", pipeline.encoder))
        return [row.at_least(min_confidence).prediction for *_, row in answers]

    def explain(self, task: str, rows: Iterable[Any], *, words: int = WORDS_SHOWN) -> list[Explanation]:
        """For each row, its prediction and the `words` that counted most. The model answers once more for each word."""
        pipeline = self.pipeline(task)
        check_explainable(pipeline)
        if not (isinstance(words, Integral) and words > 0):
            raise InputError(f"words cannot be {words!r}. Give a whole number above 0.")
        encoded = _encode(rows, "rows", pipeline.encoder)
        answers = pipeline.predict(record for _, record in encoded)
        return [
            Explanation(answer.prediction, weightiest_words(pipeline, example, answer.guess, words))
            for (example, _), answer in zip(encoded, answers, strict=True)
        ]

    def entities(self, task: str, texts: str | Iterable[str]) -> list[list[Entity]]:
        """For each raw text, the entities that a tagging task finds in it."""
        definition = self.pipeline(task).task
        texts = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
        if definition.data_format != "Sequence" or not all(isinstance(text, str) for text in texts):
            raise InputError("entities needs a SequenceLabeling task and strings. Use predict for anything else.")
        if definition.ranges:  # its words are those of its training texts
            rows = [(n, words) for n, text in enumerate(texts) if (words := raw_words(text))]
        elif definition.sentence_words:  # it has learnt from sentences
            rows = [(n, words) for n, text in enumerate(texts) for words in sentences(text, longest=len(text))]
        else:
            rows = [(n, words) for n, text in enumerate(texts) if (words := word_spans(text))]
        try:
            answers = self.predict(task, [[texts[n][start:end] for start, end in words] for n, words in rows])
        except RowError as error:  # a text may be several rows, or none
            errors = RowErrors()
            for row, cause in error.causes.items():
                errors.add("texts", rows[row][0], cause)
            errors.check()
            raise
        found: list[list[Entity]] = [[] for _ in texts]
        for (n, words), answer in zip(rows, answers, strict=True):
            found[n] += entities_in(texts[n], words, answer)
        return found

    def embed(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """The mean of the encoder's last layer over each text's tokens, as an array of [texts, width]."""
        task, backend = TaskDef(data_format="PremiseOnly", task_type="Regression"), self._backend
        encoded = _encode(texts, "texts", RowEncoder(task, backend.tokenizer, backend.metadata.max_seq_len))
        return np.asarray(backend.embed([record for _, record in encoded]), np.float32)


def definitions(predictor: Predictor) -> dict[str, TaskDef]:
    return {name: head.definition for name, head in predictor._backend.metadata.tasks.items()}
