"""Running a model over records in bounded memory, and scoring what it answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from data_utils.errors import InputError
from data_utils.metrics.accumulator import Accumulator, Scores, metric_names
from data_utils.metrics.score_file import ScoreFile
from data_utils.tasks.base import Decoded, Outputs, Record
from data_utils.tokens.fingerprints import TEXT
from data_utils.tokens.row_encoder import chunks, record_weight
from data_utils.tokens.split import Split
from mt_dnn.inference.calibration import Calibrated
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.pooling import Batch
from mt_dnn.runtime import Runtime

ROWS_SORTED_TOGETHER = 4096

T = TypeVar("T")


def _side_by_side(launch: Callable[[list[int]], T], batches: list[list[int]]) -> Iterator[T]:
    """Each batch on one thread. An int8 layer cannot share its work, as torch's waiting threads spin on the cores."""
    threads = torch.get_num_threads()
    if min(threads, len(batches)) < 2:
        yield from map(launch, batches)
        return
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield from pool.map(launch, batches)
    finally:
        torch.set_num_threads(threads)  # the workers have changed the number that new threads start with


def raw_outputs(
    model: MultiTaskModel,
    task: str,
    records: Sequence[Record],
    runtime: Runtime,
    advance: Callable[[float], None] | None = None,
) -> list[Outputs]:
    """Each record's outputs, in order. The processes share the batches, and all get every result.

    `advance` is told the number of rows in each of this process's batches.
    """
    head = model.eval().heads[task]
    parts = [head.kind.in_windows(record) for record in records]
    pieces, shares = [piece for own in parts for piece in own], [1 / len(own) for own in parts for _ in own]
    batches = head.pooling.evaluation_batches(pieces, runtime.tokens_per_batch, runtime.rows_per_batch)

    @torch.inference_mode()
    def launch(rows: list[int]) -> tuple[list[int], Batch, Tensor]:
        batch = head.collate([pieces[n] for n in rows], runtime.device)
        return rows, batch, model(task, batch)

    def launched() -> Iterator[tuple[list[int], Batch, Tensor]]:
        each = _side_by_side if runtime.precision == "int8" else map
        for rows, batch, outputs in each(launch, batches[runtime.rank :: runtime.world_size]):
            yield rows, batch, outputs
            if advance:
                advance(sum(shares[n] for n in rows))

    own: dict[int, Outputs] = {}
    with runtime.kernels(), runtime.autocast():
        # A GPU gets every batch before the host waits for one. On a CPU, tensors that are kept fragment the heap.
        for rows, batch, outputs in launched() if runtime.device.type == "cpu" else list(launched()):
            own.update(zip(rows, head.by_row(outputs.cpu().numpy().copy(), batch), strict=True))
    found = {row: outputs for part in runtime.gather(own) for row, outputs in part.items()}
    if found and not np.isfinite(np.concatenate([outputs.ravel() for outputs in found.values()])).all():
        raise InputError(
            f"the model's outputs for {task} are not numbers. Lower --learning_rate, or use --precision fp32."
        )
    return head.kind.join_windows(records, found)


def split_outputs(model: MultiTaskModel, split: Split, runtime: Runtime) -> Iterator[Outputs]:
    for records in chunks(split, ROWS_SORTED_TOGETHER, record_weight):
        yield from raw_outputs(model, split.task, records, runtime)


def score(
    split: Split,
    outputs: Iterable[Calibrated],
    score_file: Path | None = None,
    also: Callable[[Decoded], None] | None = None,
) -> tuple[Scores, Accumulator]:
    """`outputs` has one for each row."""
    kind = split.kind
    accumulator = Accumulator(kind.task, metric_names(kind.task, split.name))
    with ExitStack() as stack:
        writer = stack.enter_context(ScoreFile(score_file)) if score_file else None
        for record, own, text in zip(split, outputs, split.fingerprints[:, TEXT].tolist(), strict=True):
            row = own.decode(kind, record)
            accumulator.add_decoded(kind.gold(record), row, record.get("group"), text)
            if writer:
                writer.add(row)
            if also:
                also(row)
        scores = accumulator.scores(trust_labels=not (split.role == "test" and split.canonical))
        if writer:
            writer.finish(scores)
    return scores, accumulator
