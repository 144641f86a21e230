"""What prediction needs from a model: outputs for token ids. torch and ONNX Runtime each give them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_utils.errors import InputError
from data_utils.task_loading import pick_task
from data_utils.tasks import task_type
from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.metadata import ModelMetadata

Advance = Callable[[float], None]  # is told the number of rows that have been run


class Results(NamedTuple):
    """For each record, its head's outputs, and if that was asked for a vector of what the head read."""

    outputs: list[Outputs]
    vectors: list[Outputs]


Finished = tuple[list[int], Results]  # a batch: its records' numbers, and their results


class Backend(ABC):
    is_main = True  # whether this process writes the answers
    world_size = 1  # the processes that share the batches

    def __init__(self, metadata: ModelMetadata, tokenizer: Tokenizer, description: str) -> None:
        self.metadata, self.tokenizer, self.description = metadata, tokenizer, description
        self.kinds = {name: task_type(head.definition) for name, head in metadata.tasks.items()}

    def pick_task(self, name: str | None, where: str, flag: str) -> str:
        """The task called `name`, or the only one that can be predicted."""
        predictable = {task: kind for task, kind in self.kinds.items() if kind.needs_label}
        return pick_task(name, predictable if name is None and predictable else self.kinds, where, flag)

    def run(
        self, task: str, records: Sequence[Record], advance: Advance | None = None, *, vectors: bool = False
    ) -> Results:
        """A long record is read in windows. Its vector is the mean over those, scaled to length 1."""
        kind, windows, owners = self.kinds[task], list[Record](), list[int]()
        for number, record in enumerate(records):
            windows += (own := kind.in_windows(record))
            owners += [number] * len(own)
        counts = Counter(owners)

        def own_batches() -> Iterator[Finished]:
            for rows, results in self._run_batches(task, windows, vectors):
                yield rows, results
                if advance:
                    advance(sum(1 / counts[owners[n]] for n in rows))

        outputs, read = dict[int, Outputs](), dict[int, Outputs]()
        for rows, results in self._gather(own_batches()):
            outputs.update(zip(rows, results.outputs, strict=True))
            for n, vector in zip(rows, results.vectors, strict=vectors):
                read[owners[n]] = read.get(owners[n], 0) + vector
        if outputs and not np.isfinite(np.concatenate([own.ravel() for own in outputs.values()])).all():
            raise InputError(
                f"the model's outputs for {task} are not numbers. Lower --learning_rate, or use --precision fp32."
            )
        scaled = [read[n] / (np.linalg.norm(read[n]) or 1) for n in range(len(read))]
        return Results(kind.join_windows(records, outputs), scaled)

    @abstractmethod
    def _run_batches(self, task: str, windows: Sequence[Record], vectors: bool) -> Iterator[Finished]:
        """This process's share of the batches. A vector is the sum of the lines that the output layer read."""

    def _gather(self, own: Iterable[Finished]) -> Iterable[Finished]:
        """The batches of all the processes."""
        return own

    def together(self) -> AbstractContextManager[None]:
        """A block at whose end all the processes raise the error that one of them met."""
        return nullcontext()

    @abstractmethod
    def embed(self, records: Sequence[Record]) -> Outputs:
        """The mean of the encoder's last layer over each record's tokens."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the model into an empty folder."""
