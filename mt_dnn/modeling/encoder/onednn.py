"""Linear layers through oneDNN.

With weights that change, it is faster than the MKL that torch uses for fp32 only on an AMD CPU with AVX-512. Frozen
weights can be packed once, and then it is at least as fast with AVX2 too.
"""

import platform
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mt_dnn.runtime import cpu_name, product_dtype

_USUAL_TOKENS = 256  # only a hint for the layout
_SMALLEST = 2**23  # multiplications; below this, setting the kernel up costs more than it gains


@cache
def _has_kernel() -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


@cache
def _is_faster() -> bool:
    """Decided by the make and not by a trial, so that a machine always gives the same bits."""
    return _has_kernel() and "AMD" in cpu_name() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x · weightᵀ + bias"""
    output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return output


def can_pack(dtype: torch.dtype) -> bool:
    if not _has_kernel():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def pack(weight: Tensor) -> Tensor:
    """The weight in the kernel's own layout, which `product` otherwise makes in each call."""
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_TOKENS)
    return packed


class _ToWeights(torch.autograd.Function):
    """The weights' gradient is a node of its own, so that autograd leaves it out of a search's backward pass."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.new_empty(()).expand(len(x), len(weight))  # never read: it only carries the gradient here

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return product(gradient.T, ctx.saved_tensors[0].T), gradient.sum(0), None


class _ToInput(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, to_weights: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, Tensor]:
        return product(gradient, ctx.saved_tensors[0].T), None, None, gradient


def _gains(x: Tensor, weight: Tensor) -> bool:
    if torch.compiler.is_compiling() or not x.is_cpu or product_dtype(x) != torch.float32:
        return False
    return x.dim() == 2 and len(x) * weight.numel() >= _SMALLEST and _is_faster()


def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear`, through the faster kernel."""
    if bias is None or not _gains(x, weight):
        return F.linear(x, weight, bias)
    to_weights = _ToWeights.apply(weight, bias, x.detach())  # type: ignore[no-untyped-call]
    output: Tensor = _ToInput.apply(x, weight.detach(), bias.detach(), to_weights)  # type: ignore[no-untyped-call]
    return output


def linear(layer: nn.Module, x: Tensor) -> Tensor:
    output: Tensor = affine(x, layer.weight, layer.bias) if isinstance(layer, nn.Linear) else layer(x)
    return output
