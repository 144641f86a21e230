"""Adamax that can skip an update without the host's help, as torch's fused optimisers do and its Adamax does not."""

from typing import Any

import torch
from torch import Tensor

BETAS = 0.9, 0.999


class Adamax(torch.optim.Optimizer):
    """Its state is that of torch's Adamax. Weight decay is decoupled."""

    grad_scale: Tensor  # divides the gradients
    found_inf: Tensor  # 1 to leave the weights and the state as they are, otherwise 0

    def __init__(self, groups: list[dict[str, Any]], eps: float) -> None:
        super().__init__(groups, {"eps": eps, "fused": True})  # `fused` keeps a loaded `step` on the device

    def step(self, closure: Any = None) -> Any:
        taken = 1 - self.found_inf
        divisor = torch.where(taken > 0, self.grad_scale, torch.inf)
        first, second = (torch.where(taken > 0, beta, 1.0) for beta in BETAS)
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if not weights:
                continue
            gradients = [weight.grad.div_(divisor).nan_to_num_(0, 0, 0) for weight in weights]
            states = [self._state_of(weight) for weight in weights]
            steps, means, peaks = ([state[key] for state in states] for key in ("step", "exp_avg", "exp_inf"))
            torch._foreach_add_(steps, [taken] * len(steps))
            torch._foreach_mul_(means, first)
            torch._foreach_add_(means, gradients, alpha=1 - BETAS[0])
            torch._foreach_abs_(gradients)
            torch._foreach_add_(gradients, group["eps"])
            torch._foreach_mul_(peaks, second)
            torch._foreach_maximum_(peaks, gradients)
            sizes = group["lr"] * taken / (1 - BETAS[0] ** torch.stack(steps).clamp(min=1))
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"] * taken)
            for weight, mean, peak, size in zip(weights, means, peaks, sizes, strict=True):
                weight.addcdiv_(mean * size, peak, value=-1)

    def _state_of(self, weight: Tensor) -> dict[str, Tensor]:
        state: dict[str, Tensor] = self.state[weight]
        if not state:
            state.update(step=weight.new_zeros(()), exp_avg=torch.zeros_like(weight), exp_inf=torch.zeros_like(weight))
        return state
