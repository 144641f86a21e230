"""Finding the perturbations."""

from collections.abc import Callable

import torch
from torch import Tensor

from mt_dnn.adversarial import rules
from mt_dnn.adversarial.divergences import DIVERGENCES, divergence
from mt_dnn.adversarial.methods import Method
from mt_dnn.adversarial.passes import Passes
from mt_dnn.modeling.targets import Classes

Objective = Callable[[Tensor], Tensor]  # of a pass's outputs; a search climbs it


class Search:
    def __init__(self, method: Method, passes: Passes) -> None:
        self.method, self.passes, self.problem = method, passes, passes.problem
        self.rule = rules.RULES[method.rule]
        self.state = passes.detached.detach()
        squares = self.state.square().mean(-1)
        by_sequence = self.problem.per_sequence(squares) / self.problem.per_sequence(torch.ones_like(squares))
        # By sequence, so that a row's perturbation does not depend on the rest of its batch.
        self.rms = by_sequence.sqrt().index_select(0, self.problem.sequence)[:, None]
        self.dead = self.state.new_zeros(())  # sequences whose search gradient was zero or not finite

    def start(self) -> Tensor:
        return rules.start(self.method, torch.randn_like(self.state), self.rms)

    def step(self, delta: Tensor, gradient: Tensor) -> Tensor:
        largest = gradient.abs().amax(-1)
        usable = largest.isfinite()
        self.dead = (
            self.dead
            + ((self.problem.per_sequence(largest) == 0) | (self.problem.per_sequence((~usable).float()) > 0)).sum()
        )
        gradient = torch.where(usable[:, None], gradient, 0)
        if self.rule.summed:
            gradient = gradient * self.problem.target.units
        return self.rule.step(self.method, delta.detach(), gradient, self.rms)

    def exact(self, objective: Objective) -> Tensor:
        delta = self.start()
        for _ in range(self.method.steps):
            outputs = self.passes.forward(self.state + delta.requires_grad_())
            delta = self.step(delta, self.passes.gradient(objective(outputs), delta))
        return delta

    def label_objective(self, classes: int) -> Objective:
        target = self.problem.target
        if self.method.label == "targeted" and isinstance(target, Classes):
            wrong = target.wrong_labels(classes)
            return lambda outputs: -target.loss_towards(outputs, wrong)
        return target.loss

    def consistency_objective(self, clean: Tensor) -> Objective:
        function = self.rule.climbs or DIVERGENCES[self.method.divergence]
        return lambda outputs: divergence(function, outputs, clean.detach(), self.problem.target)

    def unsearched(self) -> Tensor:
        """The controls' δ₂."""
        if self.method.consistency == "zero":
            return torch.zeros_like(self.state)
        return self.step(self.start(), torch.randn_like(self.state))


class Reuse:
    """Both directions from the clean pass, with no forward pass of their own.

    The divergence has no gradient at δ = 0, so δ₂ climbs the loss of the model's own prediction, which leads to the
    nearest other class. Where a sequence's outputs have one degree of freedom (two classes, or regression), every
    direction is the label gradient up to sign, and the training backward pass yields that anyway. Otherwise a
    direction costs a backward pass to the site alone, which is why this is built while the clean graph is alive.
    """

    def __init__(self, search: Search, clean: Tensor, state: Tensor) -> None:
        self.search, method, target = search, search.method, search.problem.target
        self._first: Tensor | None = None
        self._second: Tensor | None = None
        self._signs: Tensor | float = 1.0
        if isinstance(target, Classes):
            predicted = clean.detach().argmax(-1)
            if clean.shape[-1] == 2 and target.per_sequence and target.soft_labels is None and not target.own_loss:
                signs = torch.where(predicted == target.labels, 1.0, -1.0)
                self._signs = signs.index_select(0, search.problem.sequence)[:, None]
            else:
                if method.label == "targeted":
                    objective = search.label_objective(clean.shape[-1])
                    self._first = search.passes.gradient(objective(clean), state, keep_graph=True)
                if method.consistency == "climb":
                    self._second = search.passes.gradient(target.loss_towards(clean, predicted), state, keep_graph=True)
        self.needs_label_gradient = (method.label is not None and self._first is None) or (
            method.consistency == "climb" and self._second is None
        )

    def first(self, label_gradient: Tensor | None) -> Tensor:
        return self._delta(self._first, label_gradient, 1.0)

    def second(self, label_gradient: Tensor | None) -> Tensor:
        return self._delta(self._second, label_gradient, self._signs)

    def _delta(self, own: Tensor | None, label_gradient: Tensor | None, signs: Tensor | float) -> Tensor:
        if own is None:
            assert label_gradient is not None
            own = label_gradient * signs
        return self.search.step(self.search.start(), own)
