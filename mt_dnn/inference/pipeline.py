"""Answering a task with one model or an ensemble, with the task's own head or zero-shot."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data_utils.errors import Errors, InputError, located
from data_utils.metrics.accumulator import Accumulator
from data_utils.rows.examples import Example
from data_utils.rows.in_memory import RowErrors, examples_from
from data_utils.rows.named import input_names
from data_utils.rows.zero_shot import ZeroShotTask, can_be_asked, too_few_to_debias
from data_utils.tasks import task_type
from data_utils.tasks.base import Decoded, Label, Outputs, Record
from data_utils.tasks.definition import TaskDef
from data_utils.tasks.inverse_labels import inverse_ids
from data_utils.tokens.batches import ROWS_SORTED_TOGETHER
from data_utils.tokens.row_encoder import RowEncoder, chunks, record_weight
from mt_dnn.inference.backend import Advance, Backend, Results
from mt_dnn.inference.calibration import Calibrated

MOST_FOR_BIAS = 1000  # rows

Row = tuple[Example | None, Record]
ScoredRow = tuple[Example | None, Record, Calibrated]


def encode_rows(rows: Any, source: str, encoder: RowEncoder) -> list[tuple[Example, Record]]:
    """Rows from Python with their tokens. All their errors are raised together, before a model runs."""
    errors = RowErrors()
    encoded = list(encoder.encode(examples_from(rows, encoder.task, source, errors), source, errors))
    errors.check()
    return encoded


def _check_ensemble(backends: Sequence[Backend], head: str) -> None:
    own = backends[0].metadata.tasks[head].definition
    for other in backends[1:]:
        theirs = other.metadata.tasks.get(head)
        same_task = theirs and own.has_head_of(theirs.definition) and inverse_ids(own) == inverse_ids(theirs.definition)
        if not same_task or other.tokenizer.fingerprint != backends[0].tokenizer.fingerprint:
            raise InputError(
                f"the models of an ensemble need one tokenizer and the same task {head!r}. Pass such models."
            )


class Pipeline:
    def __init__(
        self,
        backends: Sequence[Backend],
        head: str,
        *,
        zero_shot: ZeroShotTask | None = None,
        max_seq_len: int | None = None,
    ) -> None:
        _check_ensemble(backends, head)
        self.backends, self.head, self.zero_shot = backends, head, zero_shot
        self._heads, first = [backend.metadata.tasks[head] for backend in backends], backends[0]
        own = self._heads[0].definition
        if not first.kinds[head].needs_label:
            raise InputError(f"the task {head!r} only helps in training and has nothing to predict. Pick another.")
        if zero_shot and not can_be_asked(own):
            raise InputError(
                f"zero-shot needs a multiple-choice head without events, and {head!r} is not one. Pass another --head."
            )
        self.task: TaskDef = zero_shot.target if zero_shot else own
        self.kind = task_type(self.task)
        self.has_scope = all(member.scope for member in self._heads)
        self._bias: Outputs | None = None
        limit = min(max_seq_len or first.metadata.max_seq_len, *(x.tokenizer.max_length for x in backends))
        self.encoder = RowEncoder(
            zero_shot.asked if zero_shot else own, first.tokenizer, limit, with_labels=zero_shot is None
        )

    @property
    def columns(self) -> list[str]:
        """The keys of a row that is a dict."""
        return input_names(self.task)

    def check_min_confidence(self, min_confidence: float | None) -> None:
        if min_confidence is not None and not self.kind.picks_one:
            raise InputError(
                f"min_confidence is for classification and multiple choice, and {self.head!r} is neither. Leave it out."
            )

    def records(self, rows: Any) -> list[Record]:
        """The tokens of rows as `Predictor.predict` takes them."""
        return [record for _, record in encode_rows(rows, "rows", self.encoder)]

    def encode(
        self, examples: Iterable[Example], source: Path | str, errors: Errors
    ) -> Iterator[tuple[Example, Record]]:
        return self.encoder.encode(map(self.zero_shot.ask, examples) if self.zero_shot else examples, source, errors)

    def predict(self, records: Iterable[Record], *, vectors: bool = False) -> list[Decoded]:
        return [row for *_, row in self.answer(((None, record) for record in records), vectors=vectors)]

    def answer(
        self, rows: Iterable[Row], advance: Advance | None = None, *, vectors: bool = False
    ) -> Iterator[tuple[Example | None, Record, Decoded]]:
        """With `vectors`, each answer has the first model's vector for its row."""
        for example, record, outputs in self._scored(rows, advance, vectors=vectors or self.has_scope):
            yield example, record, self._decoded(record, outputs)

    def scored(self, examples: Iterable[Example], source: Path | str) -> Iterator[ScoredRow]:
        """Each row with the models' outputs, before any bias is taken off."""
        errors = Errors()
        yield from self._scored(self.encode(examples, source, errors))
        errors.check()

    def _scored(
        self, rows: Iterable[Row], advance: Advance | None = None, *, vectors: bool = False
    ) -> Iterator[ScoredRow]:
        for chunk in chunks(rows, ROWS_SORTED_TOGETHER, lambda row: record_weight(row[1])):
            records = [record for _, record in chunk]
            members = [backend.run(self.head, records, advance, vectors=vectors) for backend in self.backends]
            flags = self._out_of_scope(members) if vectors and self.has_scope else [None] * len(chunk)
            for n, (example, record) in enumerate(chunk):
                each = [Calibrated.of(head, own.outputs[n]) for head, own in zip(self._heads, members, strict=True)]
                outputs = Calibrated.mean(each, self.kind)
                if vectors:
                    outputs = replace(outputs, vector=members[0].vectors[n], out_of_scope=flags[n])
                yield example, record, outputs

    def _out_of_scope(self, members: Sequence[Results]) -> list[bool]:
        pairs = zip(self._heads, members, strict=True)
        excess = np.sum([head.scope.excess(np.array(own.vectors)) for head, own in pairs if head.scope], 0)
        return [bool(own > 0) for own in excess]

    def _decoded(self, record: Record, outputs: Calibrated) -> Decoded:
        if self._bias is not None:
            outputs = replace(outputs, decision=outputs.decision - self._bias, logits=None)
        row = outputs.decode(self.kind, record)
        prediction = replace(row.prediction, confidence=self.kind.confidence(row), out_of_scope=outputs.out_of_scope)
        return replace(row, prediction=prediction, vector=outputs.vector)

    def debias(self, examples: Iterable[Example], source: Path, scored: Sequence[ScoredRow] = ()) -> None:
        """From now on, take each zero-shot candidate's mean score over these rows off its score.

        No label is read. The sample follows from the rows' texts, so their order does not matter.
        `scored` is what `self.scored` gave for the examples, if that is at hand.
        """
        if not (self.zero_shot and self.task.can_be_debiased):
            raise InputError("debias is for a zero-shot task with a candidate for each label. Leave it out.")
        sample = heapq.nsmallest(MOST_FOR_BIAS, enumerate(examples), key=lambda pair: pair[1].text_key())
        if cause := too_few_to_debias(len(sample)):
            raise InputError(located(source, None, cause))
        cut = self.encoder.cut
        rows = [scored[n] for n, _ in sample] if scored else self.scored([own for _, own in sample], source)
        self._bias = np.mean([outputs.decision for *_, outputs in rows], axis=0)
        self.encoder.cut = cut  # these rows are counted when they are answered

    def gold(self, example: Example | None, record: Record) -> Label:
        return example.label if example and self.zero_shot else self.kind.gold(record)

    def accumulate(self, rows: Iterable[ScoredRow], metrics: list[str]) -> Accumulator:
        accumulator = Accumulator(self.task, metrics)
        for example, record, outputs in rows:
            accumulator.add_decoded(self.gold(example, record), self._decoded(record, outputs), record.get("group"))
        return accumulator
