"""Dropout that is quick on a CPU, where torch's own spends most of its time drawing random numbers."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mt_dnn.runtime import new_seed

_LEVELS = 2**16


def rate_of(module: nn.Dropout) -> float:
    return module.p if module.training else 0.0


def has_own_masks(x: Tensor) -> bool:
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def dropout(x: Tensor, p: float, real: tuple[int, int] | None = None) -> Tensor:
    """Masks come from 16-bit integers. Their seed comes from torch, so whatever replays its generator replays them.

    `real` is the size of the last two dimensions without filler, which so leaves the masks as they are.
    """
    if p == 0:
        return x
    if not has_own_masks(x):
        return F.dropout(x, p)
    shape = torch.Size([*x.shape[:-2], *real]) if real else x.shape
    bits = np.random.SFC64(new_seed()).random_raw(shape.numel() // 4 + 1).view(np.uint16)[: shape.numel()]
    dropped = min(round(p * _LEVELS), _LEVELS - 1)
    kept = torch.from_numpy((bits >= dropped).view(np.uint8)).view(shape)
    if shape != x.shape:
        kept = F.pad(kept, (0, x.shape[-1] - shape[-1], 0, x.shape[-2] - shape[-2]))
    return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - dropped))
