"""Prediction from Python."""

import logging
import os
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from data_utils.errors import InputError
from data_utils.files import new_folder, refuse_used
from data_utils.rows.in_memory import RowErrors, examples_from
from data_utils.task_loading import pick_task
from data_utils.tasks import task_type
from data_utils.tasks.base import Prediction, Record
from data_utils.tasks.definition import TaskDef
from data_utils.text.ranges import raw_words
from data_utils.text.words import sentences, word_spans
from data_utils.tokens.fingerprints import Fingerprints, model_fingerprints
from data_utils.tokens.row_encoder import RowEncoder
from mt_dnn.hardware import Device, PredictionHardware, PredictionPrecision
from mt_dnn.inference.entities import Entity, entities_in
from mt_dnn.inference.pipeline import Pipeline
from mt_dnn.modeling.batching import by_length, unpadded
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.run.model_folder import write_model_folder
from mt_dnn.runtime import Runtime

log = logging.getLogger(__name__)


def _records(rows: Any, name: str, encoder: RowEncoder) -> list[Record]:
    """Every row's tokens. All errors in the rows are raised together, before the model runs."""
    errors = RowErrors()
    records = [record for _, record in encoder.encode(examples_from(rows, encoder.task, name, errors), name, errors)]
    errors.check()
    if encoder.cut:
        log.warning("%s of %s %s were cut to %d tokens.", f"{encoder.cut:,}", f"{len(records):,}", name, encoder.limit)
    return records


class Predictor:
    """A trained model, ready to answer. Make one with `Predictor.load`.

    Example:
        >>> predictor = mt_dnn.Predictor.load("runs/first")
        >>> predictor.tasks["duration"]
        ['short', 'long']
        >>> labels = [answer.label for answer in predictor.predict("duration", ["She <e1>blinked</e1>."])]
        >>> vectors = predictor.embed(["The meeting ran late."])
    """

    def __init__(self, model: MultiTaskModel, runtime: Runtime, learnt: Fingerprints) -> None:
        self._model, self._runtime, self._learnt = model.for_prediction(runtime), runtime, learnt

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], *, device: Device = "auto", precision: PredictionPrecision = "auto"
    ) -> "Predictor":
        """Load a model folder, a run folder's best model, or a model folder on the hub. `int8` is faster on a CPU."""
        runtime, name = Runtime.alone(PredictionHardware(device=device, precision=precision)), os.fspath(folder)
        return cls(load_model(name), runtime, model_fingerprints(name))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a model folder that `load` opens. `folder` must be new or empty."""
        if self._runtime.precision == "int8":
            raise InputError(
                "an int8 predictor no longer has the model's weights. Load it without `precision` to save it."
            )
        refuse_used(Path(folder))
        with new_folder(Path(folder)) as scratch:
            write_model_folder(self._model, self._learnt, scratch)

    @property
    def tasks(self) -> dict[str, list[str]]:
        """The tasks that can be predicted, each with its labels. Regression and ranking have none."""
        kinds = {name: task_type(head.task) for name, head in self._model.heads.items()}
        return {name: kind.answer_names for name, kind in kinds.items() if kind.needs_label}

    def predict(self, task: str, rows: Iterable[Any], *, min_confidence: float | None = None) -> list[Prediction]:
        """One prediction for each row, in order.

        A row is a string, a (premise, hypothesis) pair, a (premise, candidates) pair, a (context, question) pair,
        a list of words, or a dict with the task's column names. `rows` may also be a DataFrame, or one string or dict.
        A row whose answer has a probability below `min_confidence` gets the label None.
        """
        if not isinstance(task, str):
            raise InputError(f"the task's name comes before the rows. Give one of: {', '.join(self.tasks)}.")
        if not (min_confidence is None or (isinstance(min_confidence, Real) and 0 <= float(min_confidence) <= 1)):
            raise InputError(f"min_confidence cannot be {min_confidence!r}. Give a probability from 0 to 1.")
        task = pick_task(task, self._model.heads, "the model")
        pipeline = Pipeline([self._model], task, self._runtime, min_confidence=min_confidence)
        answers = pipeline.answer((None, record) for record in _records(rows, "rows", pipeline.encoder))
        return [row.prediction for _, _, row in answers]

    def entities(self, task: str, texts: str | Iterable[str]) -> list[list[Entity]]:
        """For each raw text, the entities that a tagging task finds in it."""
        head = self._model.heads[pick_task(task, self._model.heads, "the model")]
        texts = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
        if head.task.data_format != "Sequence" or not all(isinstance(text, str) for text in texts):
            raise InputError("entities needs a SequenceLabeling task and strings. Use predict for anything else.")
        if head.task.ranges:  # its words are those of its training texts
            rows = [(n, words) for n, text in enumerate(texts) if (words := raw_words(text))]
        elif head.task.sentence_words:  # it has learnt from sentences
            rows = [(n, words) for n, text in enumerate(texts) for words in sentences(text, longest=len(text))]
        else:
            rows = [(n, words) for n, text in enumerate(texts) if (words := word_spans(text))]
        answers = self.predict(task, [[texts[n][start:end] for start, end in words] for n, words in rows])
        found: list[list[Entity]] = [[] for _ in texts]
        for (n, words), answer in zip(rows, answers, strict=True):
            found[n] += entities_in(texts[n], words, answer)
        return found

    def embed(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """The mean of the encoder's last layer over each text's tokens, as an array of [texts, width]."""
        task, runtime = TaskDef(data_format="PremiseOnly", task_type="Regression"), self._runtime
        records = _records(texts, "texts", RowEncoder(task, self._model.tokenizer, self._model.metadata.max_seq_len))
        vectors = np.zeros((len(records), self._model.encoder.width), np.float32)
        with torch.inference_mode(), runtime.kernels(), runtime.autocast():
            for rows in by_length(records, runtime.tokens_per_batch, runtime.rows_per_batch):
                tokens = unpadded([records[n] for n in rows], runtime.device, events=None)
                hidden = tokens.pad(self._model.encoder(tokens).float()) * tokens.mask[..., None]
                vectors[rows] = (hidden.sum(1) / tokens.mask.sum(1, keepdim=True)).cpu().numpy()
        return vectors


def definitions(predictor: Predictor) -> dict[str, TaskDef]:
    return {name: head.task for name, head in predictor._model.heads.items()}
