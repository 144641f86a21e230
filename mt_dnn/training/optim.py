"""The optimiser, its learning rate and gradient clipping. Nothing here waits for the device."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from mt_dnn.config import TrainConfig


def learning_rate(config: TrainConfig, step: int, total: int) -> float:
    """The rate of update `step`, counted from 0. No update is spent at a rate of 0."""
    warm = int(config.warmup * total)
    if step < warm:
        return config.learning_rate * (step + 1) / warm
    done = (step - warm) / (total - warm)
    shapes = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return config.learning_rate * shapes[config.scheduler_type]


class Optimizer:
    def __init__(self, model: nn.Module, config: TrainConfig) -> None:
        self.clip, self.weight_decay = config.global_grad_clipping, config.weight_decay
        self.parameters = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.matrices = [weight for weight in self.parameters.values() if weight.dim() > 1]
        vectors = [weight for weight in self.parameters.values() if weight.dim() <= 1]
        self.fused = config.optimizer != "adamax"
        decay = config.weight_decay if self.fused else 0  # torch's Adamax would add the decay to the gradient
        groups: list[dict[str, Any]] = [
            {"params": self.matrices, "weight_decay": decay},
            {"params": vectors, "weight_decay": 0},
        ]
        self._kept: list[tuple[Tensor, Tensor]] = []
        self.inner: Any
        if config.optimizer == "adamax":
            self.inner = torch.optim.Adamax(groups, eps=config.adam_eps)
        elif config.optimizer == "sgd":
            self.inner = torch.optim.SGD(groups, fused=True)
        else:
            self.inner = torch.optim.AdamW(groups, eps=config.adam_eps, fused=True)

    def keep_gradient(self, embedding: nn.Embedding) -> None:
        """Add the few rows that a batch uses to one lasting gradient, in place of making a whole table each update."""
        embedding.sparse, embedding.weight.grad = True, torch.zeros_like(embedding.weight)
        self._kept.append((embedding.weight, embedding.weight.grad))

    @torch.no_grad()
    def step(self, rate: float) -> Tensor:
        """Clip, update and clear, and return the gradient's norm. A gradient that is not finite is not applied."""
        gradients = [weight.grad for weight in self.parameters.values() if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        excess = (norm / self.clip).clamp(min=1) if self.clip else torch.ones_like(norm)
        for group in self.inner.param_groups:
            group["lr"] = rate
        if self.fused:  # these kernels divide and skip for GradScaler, which saves a pass over the gradients
            self.inner.grad_scale, self.inner.found_inf = excess, (~norm.isfinite()).float()
        else:
            for gradient in gradients:
                gradient.div_(torch.where(norm.isfinite(), excess, torch.inf)).nan_to_num_(0, 0, 0)
            for weight in self.matrices:
                if weight.grad is not None:
                    weight.mul_(1 - rate * self.weight_decay)
        self.inner.step()
        self.inner.zero_grad()
        for table, gradient in self._kept:
            table.grad = gradient.zero_()
        return norm

    def state(self) -> dict[str, Tensor]:
        slots = ((name, self.inner.state.get(weight, {})) for name, weight in self.parameters.items())
        return {f"{name}/{key}": value for name, slot in slots for key, value in slot.items() if value is not None}

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        order = {weight: n for n, weight in enumerate(w for group in self.inner.param_groups for w in group["params"])}
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            name, slot = key.rsplit("/", 1)
            state.setdefault(order[self.parameters[name]], {})[slot] = value.clone()
        self.inner.load_state_dict({"state": state, "param_groups": self.inner.state_dict()["param_groups"]})
