"""The head for multiple choice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_utils.tasks.base import ABSENT, Outputs, Record
from mt_dnn.modeling.batching import on_device
from mt_dnn.modeling.heads.base import RowHead
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Classes, Target


class RankingHead(RowHead):
    """Scores each candidate alone. A row's scores are then the logits of one softmax."""

    stock_model = ("AutoModelForMultipleChoice", None)

    @staticmethod
    def _present(records: Sequence[Record]) -> NDArray[np.bool_]:
        counts = np.array([len(record["token_id"]) for record in records])
        return np.arange(counts.max()) < counts[:, None]

    def collate(self, records: Sequence[Record], device: torch.device, *, alone: bool = False) -> Batch:
        places = on_device(np.flatnonzero(self._present(records)), device)
        return replace(super().collate(records, device, alone=alone), places=places)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        assert batch.places is not None
        scores, present = super().forward(hidden, batch)[:, 0], self._present(batch.records)
        return scores.new_full((present.size,), ABSENT).index_copy(0, batch.places, scores).view(present.shape)

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        labels, present = (
            np.array([record["label"] for record in batch.records], np.int64),
            self._present(batch.records),
        )
        prior = on_device(present.astype(np.float32), batch.tokens.mask.device)
        fields = self._common(labels, units, batch, present.shape[1] * distil)
        return Classes(prior=prior, kd_loss=self.task.kd_loss, **fields)

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        return [own[: len(record["token_id"])] for own, record in zip(outputs, batch.records, strict=True)]
