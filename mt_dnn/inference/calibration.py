"""Fitting a head's temperature or thresholds on rows that it did not train on."""

from collections.abc import Sequence

import numpy as np

from data_utils.tasks import task_type
from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.records import RecordFile
from data_utils.tokens.row_encoder import chunks, record_weight
from mt_dnn.inference.evaluation import ROWS_SORTED_TOGETHER, raw_outputs
from mt_dnn.modeling.heads.base import ABSENT
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime

FEWEST_CALIBRATION_ROWS = 30

_TOKENS = ("token_id", "type_id", "attention_mask")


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


def fit_calibration(head: HeadMetadata, records: Sequence[Record], outputs: Sequence[Outputs]) -> None:
    kind = task_type(head.definition)
    if not kind.has_thresholds:
        head.temperature = fit_temperature(outputs, [int(record["label"]) for record in records])
    elif len(records) >= FEWEST_CALIBRATION_ROWS:
        head.thresholds = kind.thresholds(records, outputs)


def calibrate(model: MultiTaskModel, task: str, file: RecordFile, runtime: Runtime) -> list[Outputs]:
    """Calibrate a head on a dev file. The file's raw outputs are returned, to be scored too."""
    outputs, kept = [], []
    for records in chunks(file, ROWS_SORTED_TOGETHER, record_weight):
        outputs += raw_outputs(model, task, records, runtime)
        kept += [{key: x for key, x in record.items() if key not in _TOKENS} for record in records]
    labelled = [n for n, record in enumerate(kept) if record["label"] is not None]
    fit_calibration(model.heads[task].metadata, [kept[n] for n in labelled], [outputs[n] for n in labelled])
    return outputs
