"""Records to tensors. Tokens are packed end to end, with the indices that pad and unpad them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_utils.tasks.base import Record
from data_utils.tokens.records import sequences


def on_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """Copy from pinned memory, so that the host does not wait for a GPU."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


@dataclass(frozen=True)
class Tokens:
    """T tokens in S sequences, the longest of which has L."""

    token_id: Tensor  # [T]
    type_id: Tensor  # [T]
    position: Tensor  # [T], within the sequence
    sequence: Tensor  # [T]
    slot: Tensor  # [T], where a token goes among the S × L padded places
    source: Tensor  # [S, L], the token at each padded place; padding repeats the sequence's last token
    mask: Tensor  # [S, L], false on padding
    reads: Tensor | None  # [S, R], the tokens that the head reads; None for all

    def pad(self, packed: Tensor) -> Tensor:
        return torch.unflatten(packed.index_select(0, self.source.flatten()), 0, self.source.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.slot)

    def read(self, packed: Tensor) -> Tensor:
        return packed if self.reads is None else packed.index_select(0, self.reads.flatten())

    def twice(self) -> "Tokens":
        """These sequences, and then the same again."""
        count = len(self.token_id)

        def again(values: Tensor, shift: int = 0) -> Tensor:
            return torch.cat([values, values + shift if shift else values])

        return Tokens(
            again(self.token_id),
            again(self.type_id),
            again(self.position),
            again(self.sequence, len(self.mask)),
            again(self.slot, self.mask.numel()),
            again(self.source, count),
            again(self.mask),
            None if self.reads is None else again(self.reads, count),
        )


def unpadded(records: Sequence[Record], device: torch.device, *, events: int | None) -> Tokens:
    """The head reads each sequence's first token and its `events`, or with None every token."""
    ids, types = ([ids for record in records for ids in sequences(record, key)] for key in ("token_id", "type_id"))
    lengths = np.array([len(sequence) for sequence in ids])
    starts = np.cumsum(lengths) - lengths
    places = np.arange(lengths.max())
    mask = places < lengths[:, None]
    sequence, position = np.nonzero(mask)
    reads = None
    if events is not None:
        marked = [at for record in records for at in sequences(record, "events")] if events else [[]] * len(ids)
        reads = on_device(starts[:, None] + np.array([[0, *at] for at in marked]), device)
    arrays = (
        np.fromiter(chain.from_iterable(ids), np.int64),
        np.fromiter(chain.from_iterable(types), np.int64),
        position.copy(),
        sequence.copy(),
        np.flatnonzero(mask),
        starts[:, None] + np.minimum(places, lengths[:, None] - 1),
        mask,
    )
    token_id, type_id, positions, numbers, slot, source, real = (on_device(array, device) for array in arrays)
    return Tokens(token_id, type_id, positions, numbers, slot, source, real, reads)


def by_length(records: Sequence[Record], token_budget: int, most_rows: int | None) -> list[list[int]]:
    """Row numbers in batches of like length, the longest first, so that too large a budget fails at once."""
    rows = [sequences(record) for record in records]
    lengths = [max(map(len, row)) for row in rows]
    batches: list[list[int]] = []
    count = 0
    for n in sorted(range(len(rows)), key=lambda n: -lengths[n]):
        count += len(rows[n])
        if not batches or count * lengths[batches[-1][0]] > token_budget or len(batches[-1]) == most_rows:
            batches.append([])
            count = len(rows[n])
        batches[-1].append(n)
    return batches
