"""Dropout that is quick on a CPU, where torch's own spends most of its time drawing random numbers."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mt_dnn.runtime import new_seed

_LEVELS = 2**16


def has_own_masks(x: Tensor) -> bool:
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def dropout(x: Tensor, p: float) -> Tensor:
    """Masks come from 16-bit integers. Their seed comes from torch, so whatever replays its generator replays them."""
    if p == 0:
        return x
    if not has_own_masks(x):
        return F.dropout(x, p)
    bits = np.random.SFC64(new_seed()).random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
    dropped = min(round(p * _LEVELS), _LEVELS - 1)
    kept = torch.from_numpy((bits >= dropped).view(np.uint8)).view(x.shape)
    return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - dropped))
