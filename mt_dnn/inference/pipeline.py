"""Answering a task with one model or an ensemble, with the task's own head or zero-shot."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from data_utils.errors import Errors, InputError, located
from data_utils.metrics.accumulator import Accumulator
from data_utils.rows.examples import Example
from data_utils.rows.zero_shot import ZeroShotTask, can_be_asked, too_few_to_debias
from data_utils.tasks import task_type
from data_utils.tasks.base import Decoded, Label, Outputs, Record
from data_utils.tasks.definition import TaskDef
from data_utils.tasks.inverse_labels import inverse_ids
from data_utils.tokens.row_encoder import RowEncoder, chunks, record_weight
from mt_dnn.inference.calibration import Calibrated
from mt_dnn.inference.evaluation import ROWS_SORTED_TOGETHER, raw_outputs
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime

MOST_FOR_BIAS = 1000  # rows

Row = tuple[Example | None, Record]
ScoredRow = tuple[Example | None, Record, Calibrated]


class Pipeline:
    def __init__(
        self,
        models: Sequence[MultiTaskModel],
        head: str,
        runtime: Runtime,
        *,
        zero_shot: ZeroShotTask | None = None,
        max_seq_len: int | None = None,
        min_confidence: float | None = None,
    ) -> None:
        self.models, self.head, self.runtime, self.zero_shot = models, head, runtime, zero_shot
        first = models[0]
        own = first.heads[head].task
        for other in models[1:]:
            same_task = head in other.heads and own.has_head_of(other.heads[head].task)
            same_task = same_task and inverse_ids(own) == inverse_ids(other.heads[head].task)
            if not same_task or other.tokenizer.fingerprint != first.tokenizer.fingerprint:
                raise InputError(
                    f"the models of an ensemble need one tokenizer and the same task {head!r}. Pass such models."
                )
        if not task_type(own).needs_label:
            raise InputError(f"the task {head!r} only helps in training and has nothing to predict. Pick another.")
        if zero_shot and not can_be_asked(own):
            raise InputError(
                f"zero-shot needs a multiple-choice head without events, and {head!r} is not one. Pass another --head."
            )
        self.task: TaskDef = zero_shot.target if zero_shot else own
        self.kind = task_type(self.task)
        self.min_confidence = min_confidence
        self._bias: Outputs | None = None
        if min_confidence is not None and not first.heads[head].calibrated:
            raise InputError(
                f"min_confidence is for classification and multiple choice, and {head!r} is neither. Leave it out."
            )
        limit = min(max_seq_len or first.metadata.max_seq_len, *(model.tokenizer.max_length for model in models))
        self.encoder = RowEncoder(
            zero_shot.asked if zero_shot else own, first.tokenizer, limit, with_labels=zero_shot is None
        )

    def encode(
        self, examples: Iterable[Example], source: Path | str, errors: Errors
    ) -> Iterator[tuple[Example, Record]]:
        return self.encoder.encode(map(self.zero_shot.ask, examples) if self.zero_shot else examples, source, errors)

    def answer(
        self, rows: Iterable[Row], advance: Callable[[float], None] | None = None
    ) -> Iterator[tuple[Example | None, Record, Decoded]]:
        for example, record, outputs in self._scored(rows, advance):
            yield example, record, self._decoded(record, outputs)

    def scored(self, examples: Iterable[Example], source: Path) -> Iterator[ScoredRow]:
        """Each row with the models' outputs, before any bias is taken off."""
        errors = Errors()
        yield from self._scored(self.encode(examples, source, errors))
        errors.check()

    def _scored(self, rows: Iterable[Row], advance: Callable[[float], None] | None = None) -> Iterator[ScoredRow]:
        for chunk in chunks(rows, ROWS_SORTED_TOGETHER, lambda row: record_weight(row[1])):
            records = [record for _, record in chunk]
            members = [raw_outputs(model, self.head, records, self.runtime, advance) for model in self.models]
            for (example, record), *outputs in zip(chunk, *members, strict=True):
                yield example, record, self._combined(outputs)

    def _decoded(self, record: Record, outputs: Calibrated) -> Decoded:
        if self._bias is not None:
            outputs = Calibrated(outputs.decision - self._bias)
        row = outputs.decode(self.kind, record)
        return row.unanswered() if self.min_confidence and row.confidence < self.min_confidence else row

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

    def _combined(self, members: list[Outputs]) -> Calibrated:
        heads = [model.heads[self.head].metadata for model in self.models]
        return Calibrated.mean(list(map(Calibrated.of, heads, members)), self.kind)
