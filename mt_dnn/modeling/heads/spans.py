"""The head for answer spans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from data_utils.tasks.base import ABSENT, Outputs, Record, sequences
from data_utils.tokens.splices import GONE
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.batching import on_device
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.heads.base import TokenHead, new_linear
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Classes, Target


class SpanHead(TokenHead):
    """A row has two units, its start and its end. Their classes are the context's tokens, and token 0 for no answer."""

    has_prior = False
    stock_model = ("AutoModelForQuestionAnswering", None)

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(metadata, encoder, tokenizer)
        self.output = new_linear(encoder.width, 2)

    def units(self, records: Sequence[Record]) -> int:
        return 2 * len(records)

    def collate(self, records: Sequence[Record], device: torch.device, *, alone: bool = False) -> Batch:
        bodies = np.array([record.get("body", (0, 0)) for record in records])
        places = np.arange(max(len(ids) for record in records for ids in sequences(record)))
        barred = (places > 0) & ((places < bodies[:, :1]) | (places >= bodies[:, 1:]))
        return replace(super().collate(records, device), places=on_device(barred[:, None], device))

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        assert batch.places is not None
        return batch.tokens.pad(self.layer_outputs(hidden, batch)).mT.masked_fill(batch.places, ABSENT).flatten(0, 1)

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        assert batch.places is not None
        labels = np.array([record["label"] for record in batch.records], np.int64).ravel()
        allowed = (~batch.places).expand(-1, 2, -1).flatten(0, 1)
        return Classes(prior=allowed.float(), **self._common(labels, units, batch))

    def aligned(self, outputs: Tensor, batch: Batch, clean: Tensor, moved: Sequence[list[int]]) -> Tensor:
        padded = np.array([own + [GONE] * (clean.shape[1] - len(own)) for own in moved], np.int64)
        places = on_device(padded.repeat(2, 0), clean.device)
        return outputs.gather(1, places.clamp(min=0)).where(places != GONE, clean)

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        """Against no answer, which makes the windows of a row comparable."""
        odds = (outputs - outputs[:, :1]).reshape(len(batch.records), 2, -1)
        return [own.T[: len(record["token_id"])] for own, record in zip(odds, batch.records, strict=True)]

    def row_of_units(self, batch: Batch) -> Tensor:
        return super().row_of_units(batch).repeat_interleave(2)
