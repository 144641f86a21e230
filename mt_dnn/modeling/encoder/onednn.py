"""Linear layers through oneDNN on an AMD CPU with AVX-512, where it is faster than the MKL that torch uses for fp32.

On an AMD CPU with only AVX2 it is slower.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from mt_dnn.runtime import cpu_name

_SMALLEST = 2**26  # multiplications; below this, setting the kernel up costs more than it gains


@cache
def _is_faster() -> bool:
    """Decided by the make and not by a trial, so that a machine always gives the same bits."""
    has_kernel = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return has_kernel and "AMD" in cpu_name() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x · weightᵀ + bias"""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return product


class _ToWeights(torch.autograd.Function):
    """The weights' gradient is a node of its own, so that autograd leaves it out of a search's backward pass."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.new_empty(()).expand(len(x), len(weight))  # never read: it only carries the gradient here

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient.T @ ctx.saved_tensors[0], gradient.sum(0), None


class _ToInput(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, to_weights: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, Tensor]:
        return _product(gradient, ctx.saved_tensors[0].T), None, None, gradient


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    plain_cpu = (
        isinstance(layer, nn.Linear) and x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    )
    if torch.compiler.is_compiling() or not plain_cpu or len(x) * layer.weight.numel() < _SMALLEST or not _is_faster():
        output: Tensor = layer(x)
    else:
        to_weights = _ToWeights.apply(layer.weight, layer.bias, x.detach())  # type: ignore[no-untyped-call]
        output = _ToInput.apply(x, layer.weight.detach(), layer.bias.detach(), to_weights)  # type: ignore[no-untyped-call]
    return output
