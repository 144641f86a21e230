"""The forward and backward passes above a site, for one batch."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from mt_dnn.modeling.targets import Target
from mt_dnn.runtime import new_seed, seeded, without_autocast


@dataclass(frozen=True)
class Problem:
    """All that the teacher sees of a model and a batch."""

    state: Tensor  # [tokens, width]: the activations at the site, attached to the layers below
    sequence: Tensor  # [tokens]: the sequence that each belongs to
    sequences: int
    outputs: Callable[[Tensor], Tensor]  # from activations at the site to the task's fp32 outputs
    target: Target
    stacked: Callable[[Tensor], list[Tensor]] | None = None  # the same for two states end to end, where that is faster
    # From the clean outputs and each token's saliency, to the label's loss and the outputs on the edited text:
    edited: Callable[[Tensor, Tensor | None], tuple[Tensor, Tensor]] | None = None

    def per_sequence(self, per_token: Tensor) -> Tensor:
        return per_token.new_zeros(self.sequences).index_add_(0, self.sequence, per_token)


class Passes:
    """Each pass but the last is sent backward at once, which frees its graph.

    Those passes start from a detached copy of the state. The gradient that gathers there goes down to the layers
    below the site together with the last pass's, so these layers run once in each direction.
    """

    def __init__(self, problem: Problem, scale: Tensor | float, weight: float, *, shared_dropout: bool) -> None:
        self.problem = problem
        self._scale, self._weight = scale, weight
        state = problem.state.float()
        self.attached = state if state.requires_grad else state.detach().requires_grad_()
        self.detached = state.detach().requires_grad_()
        self._shared_seed = new_seed() if shared_dropout else None
        self.last_seed = 0
        self.total = state.new_zeros(())

    def forward(self, state: Tensor, seed: int | None = None) -> Tensor:
        self.last_seed = seed or self._shared_seed or new_seed()
        with seeded(self.last_seed, state.device):
            return self.problem.outputs(state)

    def gradient(self, objective: Tensor, of: Tensor, *, keep_graph: bool = False) -> Tensor:
        """A search gradient. It leaves no trace in the parameters' gradients."""
        with without_autocast(of.device):
            (gradient,) = torch.autograd.grad(objective * self._scale, of, retain_graph=keep_graph)
        return gradient / self._scale

    def train(self, term: Tensor) -> None:
        self.total = self.total + term.detach()
        with without_autocast(term.device):
            (term * (self._scale * self._weight)).backward()

    def unscaled(self, gradient: Tensor | None, factor: float) -> Tensor:
        """The gradient of a loss, given that which `train` left for `factor` times the loss."""
        assert gradient is not None
        return gradient / (self._scale * (self._weight * factor or 1.0))

    def finish(self, term: Tensor) -> Tensor:
        """What the caller sends backward: the last term, whose pass started from `attached`."""
        self.total = self.total + term.detach()
        loss = term * (self._scale * self._weight)
        return loss if self.detached.grad is None else loss + (self.attached * self.detached.grad).sum()
