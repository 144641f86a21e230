"""How a head's rows become sequences, and the encoder's outputs a vector for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from data_utils.tasks.base import Record
from data_utils.tokens.batches import by_length
from mt_dnn.modeling.batching import Tokens, unpadded


@dataclass(frozen=True)
class Batch:
    records: Sequence[Record]
    tokens: Tokens
    places: Tensor | None = field(default=None, kw_only=True)  # what they index is up to the head
    window_means: Tensor | None = field(default=None, kw_only=True)  # [rows, windows], if a row has several


class Pooling(nn.Module):
    """Row by row. It reads each sequence's first token and `events`, or with None every token."""

    def __init__(self, events: int | None) -> None:
        super().__init__()
        self.events = events
        self.vectors = 1 + (events or 0)  # how many it sets side by side
        self.ways = 1  # how many lines it gives for each row

    def evaluation_batches(self, records: Sequence[Record], token_budget: int, most: int | None) -> list[list[int]]:
        """Row numbers, in batches of at most `most` rows."""
        return by_length(records, token_budget, most)

    def training_batches(self, records: list[Record], size: int, steps: int, ranks: int) -> list[list[list[Record]]]:
        """An update's rows in up to `steps` batches of `size`, each with a part for every process."""
        return [[records[at : at + size][rank::ranks] for rank in range(ranks)] for at in range(0, len(records), size)]

    def collate(self, records: Sequence[Record], device: torch.device, *, alone: bool = False) -> Batch:
        """With `alone`, no row shares a token with another."""
        return Batch(records, unpadded(records, device, events=self.events))

    def inputs(self, batch: Batch) -> Tokens:
        """The tokens for the encoder, with any embeddings that the pooling has of its own."""
        return batch.tokens

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        return hidden.reshape(-1, self.vectors * hidden.shape[-1])


class BothWaysPooling(Pooling):
    """Two lines for each pair of events, the second with their roles swapped.

    The signs around the events follow the text's order here, so the reversed pair has the same tokens.
    """

    def __init__(self) -> None:
        super().__init__(events=2)
        self.ways = 2

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        return both_ways(super().forward(hidden, batch))


def both_ways(read: Tensor) -> Tensor:
    """Each line holds a sequence's first token and its two events, side by side."""
    start, first, second = read.chunk(3, 1)
    return torch.cat([read, start, second, first], 1).reshape(-1, read.shape[1])


class MeanPooling(Pooling):
    """The mean of a sequence's tokens, scaled to length 1, as sentence encoders are pretrained to give it."""

    def __init__(self) -> None:
        super().__init__(None)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        return normalised_mean(batch.tokens.pad(hidden), batch.tokens.mask)


def normalised_mean(padded: Tensor, mask: Tensor) -> Tensor:
    return F.normalize((padded * mask[..., None]).sum(1))
