"""Fitting a head's temperature or thresholds on rows that it did not train on."""

from collections.abc import Sequence

import numpy as np

from data_utils.tasks.base import Outputs
from data_utils.tokens.fingerprints import CONTEXT
from data_utils.tokens.split import Split
from mt_dnn.modeling.heads import HEADS
from mt_dnn.modeling.heads.base import ABSENT
from mt_dnn.modeling.metadata import HeadMetadata

FEWEST_CALIBRATION_ROWS = 30

_UNREAD = ("token_id", "type_id", "attention_mask", "text")


def fit_temperature(logits: Sequence[Outputs], labels: Sequence[int]) -> float:
    """The temperature that makes the labels most likely.

    The labels are softened by one row's worth of doubt, as by Platt, or a faultless dev set would give 0.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    if len(labels) < FEWEST_CALIBRATION_ROWS:
        return 1.0
    table = np.full((len(logits), max(map(len, logits))), -np.inf)
    for row, values in zip(table, logits, strict=True):
        row[: len(values)] = values
    present = table > ABSENT / 2
    doubt = 1 / (len(labels) + 2)
    wanted = doubt * present / present.sum(-1, keepdims=True)
    wanted[np.arange(len(labels)), labels] += 1 - doubt

    def loss(log_temperature: float) -> float:
        return float(-(wanted[present] * log_softmax(table / np.exp(log_temperature), -1)[present]).sum())

    return round(float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x)), 3)


def fit_calibration(head: HeadMetadata, split: Split, outputs: Sequence[Outputs]) -> list[Outputs]:
    """Set a head's temperature or thresholds from its outputs for a split, and return the outputs to be scored.

    Thresholds would flatter the rows that they were fitted on, so each half is scored with those of the other half.
    """
    kind, has_temperature = split.kind, HEADS[head.definition.task_type].calibrated
    if not (has_temperature or kind.has_thresholds):
        return list(outputs)
    records = {n: {key: x for key, x in record.items() if key not in _UNREAD} for n, record in enumerate(split)}
    labelled = [n for n, record in records.items() if record["label"] is not None]
    if has_temperature:
        head.temperature = fit_temperature([outputs[n] for n in labelled], [records[n]["label"] for n in labelled])
    if has_temperature or len(labelled) < FEWEST_CALIBRATION_ROWS:
        return list(map(head.calibrated, outputs))

    def thresholds(rows: list[int]) -> list[float]:
        return kind.thresholds([records[n] for n in rows], [outputs[n] for n in rows]) if rows else []

    head.thresholds, half = thresholds(labelled), (split.fingerprints[:, CONTEXT] % 2).tolist()
    others = [head.model_copy(update={"thresholds": thresholds([n for n in labelled if half[n] != x])}) for x in (0, 1)]
    return [others[half[n]].calibrated(own) for n, own in enumerate(outputs)]
