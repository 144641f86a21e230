"""A model folder's model, run by torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from data_utils.errors import InputError
from data_utils.tasks.base import Outputs, Record, sequences
from data_utils.tokens.batches import by_length
from data_utils.tokens.fingerprints import Fingerprints, model_fingerprints, read_fingerprints
from mt_dnn.inference.backend import Backend, Finished, Results
from mt_dnn.modeling.batching import unpadded
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.heads.base import Head
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.pooling import Batch
from mt_dnn.run.model_folder import write_model_folder
from mt_dnn.runtime import Runtime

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


def _sum_by_row(head: Head, features: Tensor, records: Sequence[Record]) -> list[Outputs]:
    lines = [len(x["token_id"]) if head.kind.per_token else head.pooling.ways * len(sequences(x)) for x in records]
    return list(np.add.reduceat(features.cpu().numpy(), np.cumsum(lines) - lines))


class TorchBackend(Backend):
    def __init__(self, model: MultiTaskModel, runtime: Runtime, learnt: Fingerprints | None = None) -> None:
        """`learnt` is only for `save`."""
        super().__init__(model.metadata, model.tokenizer, f"torch, {runtime.device.type}, {runtime.precision}")
        self.model, self.runtime = model, runtime
        self.is_main, self.world_size = runtime.is_main, runtime.world_size
        self._learnt = read_fingerprints(None) if learnt is None else learnt

    @classmethod
    def load(cls, checkpoint: str, runtime: Runtime) -> "TorchBackend":
        return cls(load_model(checkpoint).for_prediction(runtime), runtime, model_fingerprints(checkpoint))

    def _run_batches(self, task: str, windows: Sequence[Record], vectors: bool) -> Iterator[Finished]:
        model, runtime = self.model.eval(), self.runtime
        head = model.heads[task]
        if runtime.precision == "int8" and not head.task.shared_context:
            # Padding changes the last bits of torch's attention, and int8 would round those to whole steps.
            batches = by_length(windows, runtime.tokens_per_batch, runtime.rows_per_batch, most_padding=0)
        else:
            batches = head.pooling.evaluation_batches(windows, runtime.tokens_per_batch, runtime.rows_per_batch)

        @torch.inference_mode()
        def launch(rows: list[int]) -> tuple[list[int], Batch, Tensor, Tensor | None]:
            batch = head.collate([windows[n] for n in rows], runtime.device)
            hidden = model.encode(task, batch)
            features = model.features(task, hidden, batch) if vectors else None
            return rows, batch, model.outputs(task, hidden, batch), features

        each = _side_by_side if runtime.precision == "int8" else map
        launched = each(launch, batches[runtime.rank :: runtime.world_size])
        with runtime.kernels(), runtime.autocast():
            # A GPU gets every batch before the host waits for one. On a CPU, tensors that are kept fragment the heap.
            for rows, batch, outputs, features in launched if runtime.device.type == "cpu" else list(launched):
                read = [] if features is None else _sum_by_row(head, features, batch.records)
                yield rows, Results(head.by_row(outputs.cpu().numpy().copy(), batch), read)

    def _gather(self, own: Iterable[Finished]) -> Iterable[Finished]:
        return [batch for batches in self.runtime.gather(list(own)) for batch in batches]

    def together(self) -> AbstractContextManager[None]:
        return self.runtime.together()

    def embed(self, records: Sequence[Record]) -> Outputs:
        runtime, vectors = self.runtime, np.zeros((len(records), self.model.encoder.width), np.float32)
        with torch.inference_mode(), runtime.kernels(), runtime.autocast():
            for rows in by_length(records, runtime.tokens_per_batch, runtime.rows_per_batch):
                tokens = unpadded([records[n] for n in rows], runtime.device, events=None)
                hidden = tokens.pad(self.model.encoder(tokens).float()) * tokens.mask[..., None]
                vectors[rows] = (hidden.sum(1) / tokens.mask.sum(1, keepdim=True)).cpu().numpy()
        return vectors

    def save(self, folder: Path) -> None:
        if self.runtime.precision == "int8":
            raise InputError(
                "an int8 predictor no longer has the model's weights. Load it without `precision` to save it."
            )
        write_model_folder(self.model, self._learnt, folder)
