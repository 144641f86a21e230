"""A linear layer's weight that does not learn, held in the form in which a run multiplies by it."""

from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from mt_dnn.modeling.encoder.onednn import pack, product


class FrozenWeight(Protocol):
    dtype: torch.dtype

    def forward(self, x: Tensor) -> Tensor:
        """x · weightᵀ + bias, for tokens of `dtype`."""

    def backward(self, gradient: Tensor) -> Tensor:
        """gradient · weight"""

    def original(self) -> Tensor:
        """The fp32 weight, bit for bit."""


class CastWeight:
    """Cast once, for torch's own kernels."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.dtype, self._original = dtype, weight
        self._weight, self._bias = weight.to(dtype), None if bias is None else bias.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self._weight, self._bias)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient @ self._weight

    def original(self) -> Tensor:
        return self._original


def _split(weight: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest bf16 numbers, which are the upper halves of fp32 ones, and the bits that this rounding leaves."""
    bits = weight.view(torch.int32)
    remainder = bits.to(torch.int16)
    rounded = (bits - remainder).view(torch.float32).bfloat16()
    if not remainder.to(torch.int8).any():  # a model that was pretrained in fp16, as RoBERTa was, has no lowest byte
        remainder = (remainder >> 8).to(torch.int8)
    return rounded, remainder


class PackedWeight:
    """In the layout of oneDNN's kernel, which differs between the forward and the backward pass. No copy is kept."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.dtype, self._remainder = dtype, None
        if dtype == torch.bfloat16:
            weight, self._remainder = _split(weight)
        self._weight, self._transposed = pack(weight), pack(weight.T.contiguous())
        self._bias = None if bias is None else bias.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return product(x, self._weight, self._bias)

    def backward(self, gradient: Tensor) -> Tensor:
        return product(gradient, self._transposed)

    def original(self) -> Tensor:
        weight = self._weight.to_dense().float()
        if self._remainder is not None:
            weight.view(torch.int32).add_(self._remainder, alpha=256 if self._remainder.dtype == torch.int8 else 1)
        return weight
