"""Fitting a head's temperature, offsets and thresholds on rows that it did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from data_utils.tasks.base import ABSENT, Decoded, Outputs, Record, TaskType
from data_utils.tokens.fingerprints import CONTEXT
from data_utils.tokens.split import Split
from mt_dnn.modeling.metadata import HeadMetadata

FEWEST_CALIBRATION_ROWS = 30

_UNREAD = ("token_id", "type_id", "attention_mask", "text")


@dataclass(frozen=True, slots=True)
class Calibrated:
    """A row's outputs. `decision` picks its answer, and `logits` give its probabilities if `decision` does not.

    They differ where training or thresholds favour rare labels: the answer is then not always the likeliest.
    """

    decision: Outputs
    logits: Outputs | None = None
    vector: Outputs | None = None  # what the head read
    out_of_scope: bool | None = None

    @classmethod
    def of(cls, head: HeadMetadata, outputs: Outputs) -> "Calibrated":
        if head.offsets is None:
            return cls(head.calibrated(outputs))
        return cls(head.calibrated(outputs), head.logits(outputs))

    @classmethod
    def mean(cls, members: Sequence["Calibrated"], kind: TaskType) -> "Calibrated":
        """An ensemble takes the mean of its members' probabilities, or of their values."""

        def combine(outputs: list[Outputs]) -> Outputs:
            return kind.outputs_of(np.mean([kind.scores_of(own) for own in outputs], axis=0))

        if len(members) == 1:
            return members[0]
        decision = combine([own.decision for own in members])
        if all(own.logits is None for own in members):
            return cls(decision)
        return cls(decision, combine([own.decision if own.logits is None else own.logits for own in members]))

    def decode(self, kind: TaskType, record: Record) -> Decoded:
        row = kind.decode(record, self.decision)
        if self.logits is None:
            return row
        likely = kind.decode(record, self.logits)
        prediction = replace(row.prediction, probabilities=likely.prediction.probabilities)
        return replace(row, prediction=prediction, scores=likely.scores, decision_scores=row.scores)


def fit_scaling(
    logits: Sequence[Outputs], labels: Sequence[int], offsets: Outputs | None = None
) -> tuple[float, float]:
    """The T and s with which softmax(logits / T + s * offsets) makes the labels most likely.

    The labels are softened by one row's worth of doubt, as by Platt, or a faultless dev set would give T = 0.
    An ideal model has s = 1, which is its prior. One that has learnt its few rare rows by heart needs less.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    table = np.full((len(logits), max(map(len, logits))), ABSENT)
    for row, values in zip(table, logits, strict=True):
        row[: len(values)] = values
    present = table > ABSENT / 2
    doubt = 1 / (len(labels) + 2)
    wanted = doubt * present / present.sum(-1, keepdims=True)
    wanted[np.arange(len(labels)), labels] += 1 - doubt
    shift = 0 if offsets is None else offsets

    def loss(point: Outputs) -> float:
        log_temperature, strength = point
        log_shares = log_softmax(table / np.exp(log_temperature) + strength * shift, -1)
        return float((strength - 1) ** 2 / 2 - (wanted * log_shares)[present].sum()) / len(labels)

    log_temperature, strength = minimize(loss, [0, 1], bounds=[(-3, 3), (None, None)], tol=1e-10).x
    return round(float(np.exp(log_temperature)), 3), round(float(strength), 3)


def _fit_probabilities(head: HeadMetadata, kind: TaskType, outputs: list[Outputs], gold: list[Record]) -> None:
    offsets = head.balance_offsets()
    shift = None if offsets is None else np.array(offsets)
    if kind.several_labels:  # each label of each row is a choice between no and yes
        marks = [int(n in record["label"]) for record in gold for n in kind.answers]
        shift = np.zeros(len(kind.answers)) if shift is None else shift
        choices = np.pad(np.reshape(outputs, (-1, 1)), ((0, 0), (1, 0)))
        shifts = np.pad(np.tile(shift, len(gold))[:, None], ((0, 0), (1, 0)))
        head.temperature, strength = fit_scaling(list(choices), marks, shifts)
    else:
        head.temperature, strength = fit_scaling(outputs, [record["label"] for record in gold], shift)
    if shift is not None:
        head.offsets = (strength * shift).round(4).tolist()


def fit_calibration(head: HeadMetadata, split: Split, outputs: Sequence[Outputs]) -> list[Calibrated]:
    """Set a head's calibration from its outputs for a split, and return the outputs to be scored.

    Thresholds would flatter the rows that they were fitted on, so each half is scored with those of the other half.
    """
    kind = split.kind
    has_temperature = kind.picks_one or kind.several_labels
    if not (has_temperature or kind.has_thresholds):
        return [Calibrated.of(head, own) for own in outputs]
    records = [{key: x for key, x in record.items() if key not in _UNREAD} for record in split]
    labelled = [n for n, record in enumerate(records) if record["label"] is not None]
    enough = len(labelled) >= FEWEST_CALIBRATION_ROWS
    if enough and has_temperature:
        _fit_probabilities(head, kind, [outputs[n] for n in labelled], [records[n] for n in labelled])
    if not (enough and kind.has_thresholds):
        return [Calibrated.of(head, own) for own in outputs]

    def thresholds(rows: list[int]) -> list[float]:
        return kind.thresholds([records[n] for n in rows], [outputs[n] for n in rows]) if rows else []

    head.thresholds, half = thresholds(labelled), (split.fingerprints[:, CONTEXT] % 2).tolist()
    others = [head.model_copy(update={"thresholds": thresholds([n for n in labelled if half[n] != x])}) for x in (0, 1)]
    return [Calibrated.of(others[half[n]], own) for n, own in enumerate(outputs)]
