"""Self-attention over unpadded tokens, on the weights of a BERT-shaped layer.

oneDNN builds and keeps a kernel for each shape that it meets, which costs time and hundreds of megabytes. So sizes can
be rounded up, with filler tokens that no real token attends to.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mt_dnn.modeling.batching import Grid, Tokens
from mt_dnn.modeling.encoder.dropout import drop, has_own_masks, rate_of
from mt_dnn.modeling.encoder.onednn import linear

_LENGTH_STEP = 16  # softmax in bf16 is also twice as fast on whole vectors


def with_filler(x: Tensor) -> Tensor:
    """Tokens, or their indices, with zeros after them up to a round number: of 16 between two powers of two."""
    step = max(8, 2 ** len(x).bit_length() // 32)
    return torch.cat([x, x.new_zeros(-len(x) % step, *x.shape[1:])])


def _round_grid(grid: Grid) -> Grid:
    length = grid.source.shape[1]
    missing = -length % _LENGTH_STEP
    return Grid(with_filler(grid.slot + grid.slot // length * missing), F.pad(grid.source, (0, missing)))


@dataclass(frozen=True)
class Layout:
    """Which tokens ask, and what each attends to."""

    asking: Tensor | None  # None for all
    queries: Grid
    keys: Grid
    bias: Tensor  # [sequences, 1, queries or 1, keys]: -inf where attention is barred
    real: tuple[int, int]  # the most queries and keys in a sequence, without filler

    @classmethod
    def of(cls, tokens: Tokens, dtype: torch.dtype, *, only_reads: bool, rounded: bool) -> "Layout":
        asking, queries = (tokens.reads, tokens.read_grid) if only_reads else (None, tokens.grid)
        bias = torch.where(tokens.visible(only_reads=only_reads)[:, None], 0.0, -torch.inf).to(dtype)
        real = queries.source.shape[1], tokens.mask.shape[1]
        if not rounded:
            return cls(asking, queries, tokens.grid, bias, real)
        if bias.shape[2] > 1:
            bias = F.pad(bias, (0, 0, 0, -bias.shape[2] % _LENGTH_STEP))
        bias = F.pad(bias, (0, -bias.shape[3] % _LENGTH_STEP), value=-torch.inf)
        asking = None if asking is None else with_filler(asking)
        return cls(asking, _round_grid(queries), _round_grid(tokens.grid), bias, real)

    def askers(self, x: Tensor) -> Tensor:
        return x if self.asking is None else x.index_select(0, self.asking)


def attend(own: Any, x: Tensor, layout: Layout) -> Tensor:
    """What the tokens that ask get from all of `x`."""

    def heads(padded: Tensor) -> Tensor:
        return torch.unflatten(padded, -1, (own.num_attention_heads, -1)).transpose(1, 2)

    x = x.to(layout.bias.dtype)
    queries = heads(layout.queries.pad(linear(own.query, layout.askers(x))))
    keys, values = heads(layout.keys.pad(linear(own.key, x))), heads(layout.keys.pad(linear(own.value, x)))
    rate = rate_of(own.dropout)
    # The CPU has no fused kernel with dropout, and in bf16 its backward pass is several times as slow as this.
    if has_own_masks(x) and (rate or (queries.requires_grad and x.dtype == torch.bfloat16)):
        scores = (queries @ keys.contiguous().mT).mul_(queries.shape[-1] ** -0.5).add_(layout.bias)
        mixed = drop(own.dropout, scores.softmax(-1), layout.real) @ values
    else:
        mixed = F.scaled_dot_product_attention(queries, keys, values, layout.bias, rate)
    return layout.queries.unpad(mixed.transpose(1, 2).flatten(2))
