"""Records to tensors. Tokens lie end to end, with the indices that pad them for attention."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_utils.tasks.base import Record, sequences

Indices = NDArray[np.int64]


def on_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """Copy from pinned memory, so that the host does not wait for a GPU."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def _again(values: Tensor, shift: int = 0) -> Tensor:
    return torch.cat([values, values + shift if shift else values])


@dataclass(frozen=True)
class Grid:
    """N tokens in S lines of L places, a line for each sequence."""

    slot: Tensor  # [N], where a token goes among the S × L places
    source: Tensor  # [S, L], the token at each place; padding repeats the line's last token

    @classmethod
    def of(cls, lengths: Indices, device: torch.device) -> "Grid":
        places, ends = np.arange(lengths.max()), lengths[:, None]
        source = (np.cumsum(lengths) - lengths)[:, None] + np.minimum(places, ends - 1)
        return cls(on_device(np.flatnonzero(places < ends), device), on_device(source, device))

    def pad(self, unpadded: Tensor) -> Tensor:
        return torch.unflatten(unpadded.index_select(0, self.source.flatten()), 0, self.source.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.slot)

    def twice(self) -> "Grid":
        return Grid(_again(self.slot, self.source.numel()), _again(self.source, len(self.slot)))


@dataclass(frozen=True)
class Tokens:
    """T tokens in S sequences, the longest of which has L. A sequence is a row, a candidate or a pack."""

    token_id: Tensor  # [T]
    type_id: Tensor  # [T]
    position: Tensor  # [T]
    sequence: Tensor  # [T]
    mask: Tensor  # [S, L], false on padding
    grid: Grid
    reads: Tensor | None  # the tokens that the head reads, sequence by sequence; None for all
    read_grid: Grid
    owner: Tensor | None = None  # [T], in packs: 0 for the context, and otherwise the number of the token's row
    added: Tensor | None = None  # [T, width], to the word embeddings

    def pad(self, unpadded: Tensor) -> Tensor:
        return self.grid.pad(unpadded)

    def unpad(self, padded: Tensor) -> Tensor:
        return self.grid.unpad(padded)

    def read(self, unpadded: Tensor) -> Tensor:
        return unpadded if self.reads is None else unpadded.index_select(0, self.reads)

    def visible(self, *, only_reads: bool) -> Tensor:
        """[S, queries or 1, L]: what each query attends to. In a pack, that is the context and the query's own row."""
        if self.owner is None:
            return self.mask[:, None]
        keys = self.pad(self.owner)[:, None]
        queries = self.read_grid.pad(self.read(self.owner)) if only_reads else keys[:, 0]
        return ((keys == queries[..., None]) | (keys == 0)) & self.mask[:, None]

    def twice(self) -> "Tokens":
        """These sequences, and then the same again, for a pass that starts above the embeddings."""
        return Tokens(
            _again(self.token_id),
            _again(self.type_id),
            _again(self.position),
            _again(self.sequence, len(self.mask)),
            _again(self.mask),
            self.grid.twice(),
            None if self.reads is None else _again(self.reads, len(self.token_id)),
            self.read_grid.twice(),
            None if self.owner is None else _again(self.owner),
        )


def joined(lists: Iterable[Iterable[int]]) -> Indices:
    return np.fromiter(chain.from_iterable(lists), np.int64)


def collate_tokens(
    ids: Sequence[list[int]],
    types: Sequence[list[int]],
    reads: Sequence[list[int]] | None,
    device: torch.device,
    positions: Sequence[list[int]] | None = None,
    owners: Sequence[list[int]] | None = None,
) -> Tokens:
    """Each argument has a list for each sequence. `reads` counts from its sequence's start."""
    lengths = np.array([len(sequence) for sequence in ids])
    mask = np.arange(lengths.max()) < lengths[:, None]
    sequence, place = np.nonzero(mask)
    arrays = (joined(ids), joined(types), place.copy() if positions is None else joined(positions), sequence.copy())
    token_id, type_id, position, number = (on_device(array, device) for array in arrays)
    grid = read_grid = Grid.of(lengths, device)
    read = None
    if reads is not None:
        counts = np.array([len(own) for own in reads])
        read = on_device(joined(reads) + np.repeat(np.cumsum(lengths) - lengths, counts), device)
        read_grid = Grid.of(counts, device)
    owner = None if owners is None else on_device(joined(owners), device)
    return Tokens(token_id, type_id, position, number, on_device(mask, device), grid, read, read_grid, owner)


def unpadded(records: Sequence[Record], device: torch.device, *, events: int | None) -> Tokens:
    """Row by row. The head reads each sequence's first token and its `events`, or with None every token."""
    ids, types = ([ids for record in records for ids in sequences(record, key)] for key in ("token_id", "type_id"))
    marked = [at for record in records for at in sequences(record, "events")] if events else [[]] * len(ids)
    return collate_tokens(ids, types, None if events is None else [[0, *at] for at in marked], device)
