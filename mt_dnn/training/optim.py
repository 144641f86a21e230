"""The optimiser: its learning rates, gradient clipping and the weights' average. Nothing here waits for CUDA."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

from mt_dnn.config import OptimizerConfig, ScheduleConfig
from mt_dnn.training.adamax import Adamax

AVERAGE = "average"  # its slot in the stored state


def warmup_updates(config: ScheduleConfig, total: int) -> int:
    return int(config.warmup * total)


def learning_rate(config: ScheduleConfig, step: int, total: int) -> float:
    """The rate of update `step`, counted from 0. No update is spent at a rate of 0."""
    assert config.learning_rate is not None
    warm = warmup_updates(config, total)
    if step < warm:
        return config.learning_rate * (step + 1) / warm
    done = (step - warm) / (total - warm)
    shapes = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return config.learning_rate * shapes[config.scheduler_type]


class WordTable:
    """The word embeddings, a third of RoBERTa-base, of which an update uses a few rows.

    Given `token_ids`, the optimiser holds only those rows. The others never get a gradient, and now do not decay
    either. With `sparse`, a backward pass gives the rows that it used, in place of a whole table.
    """

    def __init__(self, embedding: nn.Embedding, token_ids: Collection[int], *, sparse: bool) -> None:
        self.table = self.weight = cast(nn.Parameter, embedding.weight)
        embedding.sparse = sparse
        self._ids: Tensor | None = None
        self._gradient = None
        if token_ids:
            self._ids = torch.tensor(sorted(token_ids), device=self.table.device)
            self.weight = nn.Parameter(self.table.detach()[self._ids])
        if sparse:
            self._gradient = self.weight.grad = torch.zeros_like(self.weight)

    def gather_gradient(self) -> None:
        if self._ids is None or (found := self.table.grad) is None:
            return
        if self._gradient is None:
            self.weight.grad = found.index_select(0, self._ids)
        else:
            self._gradient.index_add_(0, torch.searchsorted(self._ids, found._indices()[0]), found._values())
        self.table.grad = None

    def clear_gradient(self) -> None:
        if self._gradient is not None:
            self.weight.grad = self._gradient.zero_()

    def write_back(self) -> None:
        if self._ids is not None:
            self.table.detach().index_copy_(0, self._ids, self.weight.detach())


class Optimizer:
    def __init__(
        self,
        model: nn.Module,
        config: OptimizerConfig,
        words: WordTable | None = None,
        depths: Mapping[nn.Parameter, int] | None = None,
    ) -> None:
        """A weight's rate is multiplied by `layer_decay` to the power of its depth."""
        self.config, self.words = config, words
        self.parameters: dict[str, nn.Parameter] = {}
        grouped: dict[tuple[bool, int], list[nn.Parameter]] = {}
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                self.parameters[name] = words.weight if words and weight is words.table else weight
                grouped.setdefault((weight.dim() > 1, (depths or {}).get(weight, 0)), []).append(self.parameters[name])
        groups: list[dict[str, Any]] = [
            {
                "params": weights,
                "weight_decay": config.weight_decay if matrix else 0,
                "share": config.layer_decay**depth,
            }
            for (matrix, depth), weights in grouped.items()
        ]
        self.fused = config.optimizer == "adamax" or not next(model.parameters()).is_mps
        self.inner: Any
        if config.optimizer == "adamax":
            self.inner = Adamax(groups, config.adam_eps)
        elif config.optimizer == "sgd":
            self.inner = torch.optim.SGD(groups, fused=self.fused)
        else:
            self.inner = torch.optim.AdamW(groups, eps=config.adam_eps, fused=self.fused)
        self.averages = {name: x.detach().clone() for name, x in self.parameters.items() if config.weight_average}

    @torch.no_grad()
    def step(self, rate: float, loss_weight: float = 1.0) -> Tensor:
        """Clip, update and clear, and return the gradient's norm. A gradient that is not finite is not applied.

        An update holds one task, so its `loss_weight` comes after the clipping, which would otherwise cancel it.
        """
        gradients = [weight.grad for weight in self.parameters.values() if weight.grad is not None]
        norm, clip = nn.utils.get_total_norm(gradients), self.config.global_grad_clipping
        divisor = ((norm / clip).clamp(min=1) if clip else torch.ones_like(norm)) / loss_weight
        for group in self.inner.param_groups:
            group["lr"] = rate * group["share"]
        if self.fused:  # these kernels divide and skip for GradScaler, which saves a pass over the gradients
            self.inner.grad_scale, self.inner.found_inf = divisor, (~norm.isfinite()).float()
            self.inner.step()
        elif norm.isfinite():
            for gradient in gradients:
                gradient.div_(divisor)
            self.inner.step()
        self.inner.zero_grad()
        if self.words:
            self.words.clear_gradient()
            self.words.write_back()
        return norm

    @torch.no_grad()
    def average(self, updates: int) -> None:
        """Take in the weights after this many updates. As in Adam's moments, the starting point has no part in it."""
        if decay := self.config.weight_average:
            share = (1 - decay) / (1 - decay**updates)
            torch._foreach_lerp_(list(self.averages.values()), list(self.parameters.values()), share)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """In this block the model has the averaged weights, if there are any."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for name, average in self.averages.items():
            weight = self.parameters[name]
            weight.data, self.averages[name] = average, weight.data
        if self.words:
            self.words.write_back()

    def state(self) -> dict[str, Tensor]:
        slots = ((name, self.inner.state.get(weight, {})) for name, weight in self.parameters.items())
        own = {f"{name}/{key}": value for name, slot in slots for key, value in slot.items() if value is not None}
        return own | {f"{name}/{AVERAGE}": value for name, value in self.averages.items()}

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        order = {weight: n for n, weight in enumerate(w for group in self.inner.param_groups for w in group["params"])}
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            name, slot = key.rsplit("/", 1)
            if slot == AVERAGE:
                self.averages[name].copy_(value)
            else:
                state.setdefault(order[self.parameters[name]], {})[slot] = value.clone()
        self.inner.load_state_dict({"state": state, "param_groups": self.inner.state_dict()["param_groups"]})
