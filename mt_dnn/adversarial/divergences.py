"""How far perturbed outputs are from clean ones, for each unit. Settings are checked here, so torch is not imported."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from data_utils.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor

    from mt_dnn.modeling.targets import Target

Divergence = Callable[["Tensor", "Tensor"], "Tensor"]  # of the perturbed and the clean log-probabilities


def _kl(log_p: Tensor, log_q: Tensor) -> Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(-1)


def jensen_shannon(perturbed: Tensor, clean: Tensor) -> Tensor:
    # The first branch only spares equal outputs a rounding error, so that their divergence is exactly 0.
    middle = ((perturbed + clean) / 2).where(perturbed == clean, perturbed.logaddexp(clean) - math.log(2))
    return (_kl(perturbed, middle) + _kl(clean, middle)) / 2


def stable_kl(perturbed: Tensor, clean: Tensor) -> Tensor:
    """The surrogate that upstream's search climbs. Only its gradient means anything."""

    def log_odds(log_p: Tensor) -> Tensor:
        return -(1 / (log_p.detach().exp() + 1e-6) - 1 + 1e-6).clamp(min=1e-12).log()

    return 2 * (perturbed.exp() * (log_odds(perturbed) - log_odds(clean))).sum(-1)


DIVERGENCES = Registry[Divergence](
    "divergence",
    {
        "js": jensen_shannon,
        "kl": lambda perturbed, clean: _kl(clean, perturbed),
        "sym_kl": lambda perturbed, clean: _kl(clean, perturbed) + _kl(perturbed, clean),
        "hellinger": lambda perturbed, clean: ((perturbed / 2).exp() - (clean / 2).exp()).square().sum(-1) / 2,
    },
)


def divergence(function: Divergence, perturbed: Tensor, clean: Tensor, target: Target) -> Tensor:
    if not target.categorical:
        return target.total((perturbed - clean).square().sum(-1))
    return target.total(function(perturbed.log_softmax(-1), clean.log_softmax(-1)))
