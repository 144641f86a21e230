"""What 8-bit weights do to an export's answers."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from data_utils.errors import Errors
from data_utils.rows.examples import ExampleFile
from data_utils.tasks.base import Decoded, Record
from data_utils.tokens.row_encoder import RowEncoder
from mt_dnn.export.check import random_records
from mt_dnn.export.part import Part
from mt_dnn.hardware import PredictionHardware
from mt_dnn.inference.loading import load_backend
from mt_dnn.inference.pipeline import Pipeline

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
MOST_CHANGED = 0.02
SAME_VALUE = 0.1  # in regression, as a share of the targets' deviation


def sample_records(part: Part, path: Path | None) -> list[Record]:
    """The first rows of a file, or without one rows of random tokens."""
    if path is None:
        lengths = np.random.default_rng(0).integers(12, 60, SAMPLE_ROWS).tolist()
        return [random_records(part, [length] * 2, seed)[0] for seed, length in enumerate(lengths)]
    errors, task = Errors(), part.head.task.model_copy(update={"encoding": None, "sheet": None})
    examples = islice(ExampleFile(path, task, errors, need_labels=False, to_predict=True), SAMPLE_ROWS)
    records = [x for _, x in RowEncoder(task, part.model.tokenizer, part.max_length).encode(examples, path, errors)]
    errors.check()
    return records


def _changes(part: Part, before: Decoded, after: Decoded) -> Iterator[bool]:
    """Whether each answer of a row has changed. In tagging, each word has one."""
    if part.head.kind.continuous:
        yield abs(before.guess - after.guess) > SAME_VALUE * part.head.metadata.target_scale
    elif part.per_token and part.labels:
        yield from np.not_equal(before.guess, after.guess)
    else:
        yield before.predictions != after.predictions


def count_changes(part: Part, folder: Path, records: list[Record], *, real: bool) -> str:
    """Return a sentence on the answers in which the int8 export in `folder` differs from the model."""
    assert part.task
    backends = part.backend, load_backend(str(folder), PredictionHardware())
    exact, quantised = (Pipeline([backend], part.task).predict(records) for backend in backends)
    changes = [x for pair in zip(exact, quantised, strict=True) for x in _changes(part, *pair)]
    said = f"With int8, {sum(changes):,} of {len(changes):,} answers changed ({np.mean(changes):.1%})"
    said += " on the sample." if real else " on random tokens."
    if np.mean(changes) > MOST_CHANGED:
        log.warning("%s That is over %.0f%%, so score it before you rely on it.", said, 100 * MOST_CHANGED)
    else:
        log.info("%s", said)
    if not real:
        log.info("To try your own rows, pass --sample FILE.")
    return said
