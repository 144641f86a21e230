"""The head for masked language modelling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from data_utils.errors import InputError
from data_utils.tasks.base import IGNORED, Record
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.batching import on_device
from mt_dnn.modeling.encoder import Encoder, pretrained_word_head
from mt_dnn.modeling.heads.base import TokenHead, new_linear
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Classes, Target


class MaskedWordHead(TokenHead):
    """Restores hidden tokens, with the encoder's word embeddings as its output layer."""

    has_prior = False
    masks_tokens = True

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(metadata, encoder, tokenizer)
        mask_id = tokenizer.special_id("mask_token", "[MASK]", "<mask>")
        if mask_id is None:
            raise InputError(
                "a MaskLM task needs a tokenizer with a mask token. Use another encoder, or drop the task."
            )
        self._mask_id, self._tokenizer = mask_id, tokenizer
        self._words = [encoder.word_embeddings]  # in a list, as the weights belong to the encoder
        self.dense = new_linear(encoder.width, encoder.word_embeddings.embedding_dim)
        self.norm = nn.LayerNorm(self.dense.out_features)
        self.bias = nn.Parameter(torch.zeros(encoder.word_embeddings.num_embeddings))

    def start_from(self, source: str) -> None:
        self.load_state_dict(pretrained_word_head(source), strict=False)

    def prepare(self, records: list[Record], rng: np.random.Generator, masked_share: float) -> list[Record]:
        """BERT's masking: of the chosen tokens, 80% are masked, 10% swapped and 10% kept."""
        prepared = []
        for record in records:
            ids = np.array(record["token_id"])
            words = np.flatnonzero(~np.isin(ids, self._tokenizer.special_ids))
            chosen = rng.permutation(words)[: max(round(masked_share * len(words)), 1)]
            labels = np.full(len(ids), IGNORED)
            labels[chosen] = ids[chosen]
            fate, swaps = rng.random(len(chosen)), rng.integers(self._tokenizer.vocab_size, size=len(chosen))
            ids[chosen] = np.where(fate < 0.8, self._mask_id, np.where(fate < 0.9, swaps, ids[chosen]))
            prepared.append(record | {"token_id": ids.tolist(), "label": labels.tolist()})
        return prepared

    def collate(self, records: Sequence[Record], device: torch.device, *, alone: bool = False) -> Batch:
        places = on_device(np.flatnonzero(self._tags(records) != IGNORED), device)
        return replace(super().collate(records, device, alone=alone), places=places)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        assert batch.places is not None
        hidden = self.norm(F.gelu(self.dense(self.dropout(hidden.index_select(0, batch.places)))))
        return F.linear(hidden, self._words[0].weight, self.bias)

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        tags = self._tags(batch.records)
        return Classes(**self._common(tags[tags != IGNORED], units, batch))
