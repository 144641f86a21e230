"""How a gradient becomes a perturbation. Tensors here are fp32, with a line for each token."""

from collections.abc import Callable

import torch
from torch import Tensor

from mt_dnn.adversarial.methods import Method


def _size(x: Tensor, norm: str) -> Tensor:
    return x.abs().amax(-1, keepdim=True) if norm == "inf" else x.norm(dim=-1, keepdim=True)


def _direction(gradient: Tensor, norm: str) -> Tensor:
    """Size 1 for each token, however small its gradient, or 0 where it has none."""
    largest = _size(gradient, "inf")
    scaled = gradient / torch.where(largest > 0, largest, 1)
    return scaled if norm == "inf" else scaled / _size(scaled, norm).clamp(min=1)


def _project(delta: Tensor, bound: Tensor | float, norm: str) -> Tensor:
    if norm == "inf":
        return delta.clamp(-bound, bound)  # type: ignore[arg-type]
    return delta * (bound / _size(delta, norm).clamp(min=1e-30)).clamp(max=1)


def _relative(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    unit = rms if method.norm == "inf" else rms * delta.shape[-1] ** 0.5  # the L2 norm of a typical token
    moved = delta + method.step_size * unit * _direction(gradient, method.norm)
    return _project(moved, method.epsilon * unit, method.norm)


def _paper(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    return _project(delta + method.step_size * gradient, method.epsilon, method.norm)


def _authors(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    return delta + method.step_size * gradient / (_size(gradient, method.norm) + 1e-6)


def _mtdnn(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    moved = delta + method.step_size * gradient
    return moved / (_size(moved, method.norm) + method.epsilon).clamp(min=1e-30)


STEPS: dict[str, Callable[[Method, Tensor, Tensor, Tensor], Tensor]] = {
    "relative": _relative,
    "paper": _paper,
    "authors": _authors,
    "mtdnn": _mtdnn,
}


def start(method: Method, state: Tensor, rms: Tensor) -> Tensor:
    noise = torch.randn_like(state, dtype=torch.float32) * method.noise
    return _relative(method, noise * rms, torch.zeros_like(noise), rms) if method.rule == "relative" else noise
