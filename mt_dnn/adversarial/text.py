"""The text adversary's pass: a batch again, with some words of each row miswritten."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor

from data_utils.tasks.base import Record, sequences
from data_utils.tokens.row_editor import RowEditor, Weights
from mt_dnn.modeling.heads.base import Head
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.pooling import Batch


def token_weights(head: Head, records: Sequence[Record], saliency: Tensor | None) -> list[list[Weights]]:
    """From a value for each token of the records' batch, one for each token of each record's sequences.

    Packs and windows leave tokens out and repeat them. So the records are collated again with a serial number in
    place of each type id, which shows where each of the batch's tokens came from.
    """
    if saliency is None:
        return [[np.ones(len(ids)) for ids in sequences(record)] for record in records]
    serial = count()
    numbers = [[list(islice(serial, len(ids))) for ids in sequences(record)] for record in records]
    traced = [
        record | {"type_id": own if head.kind.has_candidates else own[0]}
        for record, own in zip(records, numbers, strict=True)
    ]
    origins = head.collate(traced, torch.device("cpu")).tokens.type_id.numpy()
    totals = np.bincount(origins, saliency.nan_to_num(0, 0).cpu().numpy(), next(serial)).astype(np.float64)
    return [[totals[own] for own in row] for row in numbers]


@dataclass(frozen=True)
class TextPass:
    """For the batches of one update."""

    model: MultiTaskModel
    task: str
    editor: RowEditor
    seed: int
    units: int
    distil: bool

    def __call__(self, batch: Batch, clean: Tensor, saliency: Tensor | None) -> tuple[Tensor, Tensor]:
        """The label's loss on the edited rows, and their outputs laid out as the `clean` ones are."""
        head = self.model.heads[self.task]
        edited = self.editor.edit(batch.records, token_weights(head, batch.records, saliency), self.seed)
        own = head.collate([row.record for row in edited], clean.device)
        outputs = self.model(self.task, own)
        moved = [places for row in edited for places in row.moved]
        return head.target(own, self.units, self.distil).loss(outputs), head.aligned(outputs, own, clean, moved)
