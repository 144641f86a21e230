"""Dropout that is quick on a CPU, where torch's own spends most of its time drawing random numbers."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mt_dnn.runtime import new_seed

_LEVELS = 2**16
_LONG_MASK = 2**22


def has_own_masks(x: Tensor) -> bool:
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def rate_of(module: nn.Dropout) -> float:
    return module.p if module.training else 0.0


def _draw_mask(seed: int, size: int, p: float, dtype: torch.dtype) -> Tensor:
    bits = np.random.SFC64(seed).random_raw(size // 4 + 1).view(np.uint16)[:size]
    dropped = min(round(p * _LEVELS), _LEVELS - 1)
    return torch.from_numpy((bits >= dropped).view(np.uint8)).to(dtype).mul_(_LEVELS / (_LEVELS - dropped))


def dropout(x: Tensor, p: float, real: tuple[int, int] | None = None) -> Tensor:
    """Masks come from 16-bit integers. Their seed comes from torch, so whatever replays its generator replays them.

    `real` is the size of the last two dimensions without filler, which so leaves the masks as they are.
    """
    if p == 0:
        return x
    if not has_own_masks(x):
        return F.dropout(x, p)
    shape = torch.Size([*x.shape[:-2], *real]) if real else x.shape
    mask = _draw_mask(new_seed(), shape.numel(), p, x.dtype).view(shape)
    if shape != x.shape:
        mask = F.pad(mask, (0, x.shape[-1] - shape[-1], 0, x.shape[-2] - shape[-2]))
    return x * mask


@cache
def _long_mask(p: float, dtype: torch.dtype) -> Tensor:
    return _draw_mask(0, _LONG_MASK, p, dtype)


class WindowDropout(nn.Dropout):
    """Each mask is a random window of one long mask, so it takes one random number and no memory.

    Drawing masks would be a twentieth of an update with adapters.
    """

    def forward(self, input: Tensor) -> Tensor:
        rate, size = rate_of(self), input.numel()
        if rate == 0 or not has_own_masks(input) or size > _LONG_MASK // 2:
            return dropout(input, rate)
        start = new_seed() % (_LONG_MASK - size)
        return input * _long_mask(rate, input.dtype)[start : start + size].view(input.shape)


def drop(module: nn.Dropout, x: Tensor, real: tuple[int, int] | None = None) -> Tensor:
    """What a stock model's dropout module stands for."""
    return module.forward(x) if isinstance(module, WindowDropout) else dropout(x, rate_of(module), real)
