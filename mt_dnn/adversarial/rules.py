"""How a gradient becomes a perturbation. Settings are checked here, so torch is not imported.

Tensors are fp32, with a line for each token.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from data_utils.registry import Registry
from mt_dnn.adversarial.divergences import Divergence, stable_kl

if TYPE_CHECKING:
    from torch import Tensor

    from mt_dnn.adversarial.methods import Method


class Sizes(NamedTuple):
    epsilon: float
    step_size: float
    noise: float


@dataclass(frozen=True)
class Rule:
    step: Callable[[Method, Tensor, Tensor, Tensor], Tensor]  # from δ, its gradient and the activations' RMS
    sizes: Sizes | None = None  # the defaults of a rule with absolute sizes. Without them, sizes are shares of the RMS
    summed: bool = False  # upstream searches on a sum over the batch, and the papers on a mean
    climbs: Divergence | None = None  # what the search for δ₂ climbs, in place of the method's divergence
    unused: tuple[str, ...] = ()  # settings


def _size(x: Tensor, norm: str) -> Tensor:
    return x.abs().amax(-1, keepdim=True) if norm == "inf" else x.norm(dim=-1, keepdim=True)


def _direction(gradient: Tensor, norm: str) -> Tensor:
    """Size 1 for each token, however small its gradient, or 0 where it has none."""
    largest = _size(gradient, "inf")
    scaled = gradient / largest.where(largest > 0, 1)
    return scaled if norm == "inf" else scaled / _size(scaled, norm).clamp(min=1)


def _project(delta: Tensor, bound: Tensor | float, norm: str) -> Tensor:
    if norm == "inf":
        return delta.clamp(-bound, bound)  # type: ignore[arg-type]
    return delta * (bound / _size(delta, norm).clamp(min=1e-30)).clamp(max=1)


def _unit(method: Method, delta: Tensor, rms: Tensor) -> Tensor:
    """The norm of a typical token."""
    unit: Tensor = rms if method.norm == "inf" else rms * delta.shape[-1] ** 0.5
    return unit


def _along(direction: Tensor, method: Method, delta: Tensor, rms: Tensor) -> Tensor:
    unit = _unit(method, delta, rms)
    return _project(delta + method.step_size * unit * direction, method.epsilon * unit, method.norm)


def _relative(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    return _along(_direction(gradient, method.norm), method, delta, rms)


def _steepest(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    """The step that raises the objective most for its norm. Under the maximum norm, every entry moves in full."""
    return _along(gradient.sign() if method.norm == "inf" else _direction(gradient, method.norm), method, delta, rms)


def _paper(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    return _project(delta + method.step_size * gradient, method.epsilon, method.norm)


def _authors(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    return delta + method.step_size * gradient / (_size(gradient, method.norm) + 1e-6)


def _mtdnn(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
    moved = delta + method.step_size * gradient
    return moved / (_size(moved, method.norm) + method.epsilon).clamp(min=1e-30)


RULES = Registry(
    "rule",
    {
        "relative": Rule(_relative),
        "steepest": Rule(_steepest),
        "paper": Rule(_paper, Sizes(1e-5, 1e-3, 1e-5)),
        "authors": Rule(_authors, Sizes(1e-3, 1e-3, 1e-5), unused=("adv_epsilon",)),
        "mtdnn": Rule(_mtdnn, Sizes(1e-6, 1e-5, 1e-5), summed=True, climbs=stable_kl),
    },
)


def start(method: Method, normal: Tensor, rms: Tensor) -> Tensor:
    """Where a search starts, given standard normal noise."""
    noise = normal * method.noise
    if RULES[method.rule].sizes:
        return noise
    return _project(noise * rms, method.epsilon * _unit(method, noise, rms), method.norm)
