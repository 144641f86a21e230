"""The adversarial loss of one batch."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from mt_dnn.adversarial.divergences import DIVERGENCES, divergence, jensen_shannon
from mt_dnn.adversarial.methods import Method
from mt_dnn.adversarial.passes import Passes, Problem
from mt_dnn.adversarial.search import Reuse, Search


@dataclass
class LossOutput:
    """The outcome of a batch. The metrics are detached, and add up over the batches of an update."""

    rest: Tensor  # its backward pass completes the parameters' gradients; its value means nothing
    metrics: dict[str, Tensor] = field(default_factory=dict)


def teach(
    method: Method, problem: Problem, *, scale: Tensor | float = 1.0, weight: float = 1.0, probe: bool = False
) -> LossOutput:
    """Add the gradient of `scale` × `weight` × the method's loss to the parameters, all but `LossOutput.rest`.

    `scale` is the fp16 loss scale, which search gradients need too. With `probe`, one more forward pass measures what
    the perturbation did.
    """
    teacher = _Teacher(method, Passes(problem, scale, weight, shared_dropout=method.shared_dropout), probe)
    if not method.perturbs:
        last = teacher.text_term(teacher.clean_pass())
    elif method.free:
        last = teacher.free_steps()
    else:
        last = teacher.alice()
    rest = teacher.passes.finish(last)
    return LossOutput(rest, teacher.metrics | {"loss": teacher.passes.total, "dead_gradients": teacher.search.dead})


@dataclass(frozen=True)
class _CleanPass:
    outputs: Tensor
    loss: Tensor
    reuse: Reuse | None  # set if the searches take their directions from this pass
    gradient: Tensor | None  # of the loss at the site, for those searches and for the choice of words


class _Teacher:
    def __init__(self, method: Method, passes: Passes, probe: bool) -> None:
        self.method, self.passes, self.probe = method, passes, probe
        self.target = passes.problem.target
        self.search = Search(method, passes)
        self.metrics: dict[str, Tensor] = {}
        self.zero = passes.total.new_zeros(())

    def alice(self) -> Tensor:
        """loss(x + δ₁) + alpha · D(x + δ₂, x) + clean_weight · loss(x).

        A term is 0 here if the method lacks it, or if it has been sent backward already to free its graph.
        """
        clean = self.clean_pass()
        if self.method.text_share:
            self.passes.train(self.text_term(clean))
        delta1 = self._search_against_label(clean)
        delta2 = self._search_against_clean(clean, delta1)
        adversarial_loss, perturbed = self._perturbed_passes(delta1, delta2)
        consistency = self._consistency(perturbed, clean.outputs)
        return adversarial_loss + self.method.alpha * consistency + self.method.clean_weight * clean.loss

    def text_term(self, clean: _CleanPass) -> Tensor:
        """loss(edited x) + alpha · D(edited x, x). Words are drawn in proportion to their gradient's squared norm."""
        method, edited, outputs = self.method, self.passes.problem.edited, clean.outputs.detach()
        assert edited is not None
        loss, aligned = edited(outputs, None if clean.gradient is None else clean.gradient.square().sum(-1))
        self.metrics["text_loss"] = loss.detach()
        return loss + method.alpha * divergence(DIVERGENCES[method.divergence], aligned, outputs, self.target)

    def clean_pass(self) -> _CleanPass:
        """Its graph is kept only if the consistency term moves the clean outputs too."""
        method, passes = self.method, self.passes
        state = passes.attached if method.two_sided else passes.detached
        weight = 0.0 if method.free else method.clean_weight
        guides = bool(method.text_share) and not method.random_words
        with torch.set_grad_enabled(bool(weight or method.two_sided or method.reuse or guides)):
            outputs = passes.forward(state)
        loss = self.target.loss(outputs)
        self.metrics["clean_loss"] = loss.detach()
        reuse = Reuse(self.search, outputs, state) if method.reuse else None
        gradient = None
        if weight and not method.two_sided:
            passes.train(weight * loss)
            if reuse or guides:
                gradient = passes.unscaled(state.grad, weight)
        elif guides or (reuse and reuse.needs_label_gradient):
            gradient = passes.gradient(loss, state, keep_graph=method.two_sided)
        if method.two_sided:
            return _CleanPass(outputs, loss, reuse, gradient)
        return _CleanPass(outputs.detach(), self.zero, reuse, gradient)

    def _search_against_label(self, clean: _CleanPass) -> Tensor | None:
        if not self.method.label:
            return None
        if clean.reuse:
            return clean.reuse.first(clean.gradient)
        return self.search.exact(self.search.label_objective(clean.outputs.shape[-1]))

    def _search_against_clean(self, clean: _CleanPass, delta1: Tensor | None) -> Tensor:
        if self.method.consistency == "climb":
            if clean.reuse:
                return clean.reuse.second(clean.gradient)
            return self.search.exact(self.search.consistency_objective(clean.outputs))
        if self.method.consistency in ("same", None) and delta1 is not None:
            return delta1
        return self.search.unsearched()

    def _perturbed_passes(self, delta1: Tensor | None, delta2: Tensor) -> tuple[Tensor, Tensor]:
        """The loss at x + δ₁ and the outputs at x + δ₂, in as few passes as the two allow."""
        passes, stacked = self.passes, self.passes.problem.stacked
        if delta1 is None:
            return self.zero, self._perturbed(passes.attached, delta2)
        if delta1 is delta2:
            outputs = self._perturbed(passes.attached, delta1)
            return self.target.loss(outputs), outputs
        if stacked and not (self.probe or self.method.shared_dropout):
            first, second = stacked(torch.cat([passes.attached + delta1, passes.attached + delta2]))
            return self.target.loss(first), second
        passes.train(self.target.loss(self._perturbed(passes.detached, delta1)))
        return self.zero, passes.forward(passes.attached + delta2)

    def _consistency(self, perturbed: Tensor, clean: Tensor) -> Tensor:
        if not self.method.consistency:
            return self.zero
        return divergence(DIVERGENCES[self.method.divergence], perturbed, clean, self.target)

    def free_steps(self) -> Tensor:
        """FreeLB: the mean loss along the path of the search."""
        passes, steps = self.passes, self.method.steps
        if self.method.text_share:
            passes.train(self.text_term(self.clean_pass()))
        delta = self.search.start()
        for _ in range(steps - 1):
            passes.train(self.target.loss(passes.forward(passes.detached + delta.requires_grad_())) / steps)
            delta = self.search.step(delta, passes.unscaled(delta.grad, 1 / steps))
        return self.target.loss(self._perturbed(passes.attached, delta)) / steps

    def _perturbed(self, state: Tensor, delta: Tensor) -> Tensor:
        outputs = self.passes.forward(state + delta)
        if self.probe:
            self._measure(delta, outputs.detach())
        return outputs

    @torch.no_grad()
    def _measure(self, delta: Tensor, perturbed: Tensor) -> None:
        """Compare with δ = 0 under the same dropout masks, so that the metrics are those of δ alone."""
        target, search = self.target, self.search
        plain = self.passes.forward(search.state, self.passes.last_seed)
        self.metrics |= {
            "delta_size": (delta / search.rms).square().mean().sqrt() * target.shares.sum(),
            "loss_rise": target.loss(perturbed) - target.loss(plain),
            "divergence": divergence(jensen_shannon, perturbed, plain, target),
        }
        if target.categorical:
            self.metrics["flip_rate"] = target.total((perturbed.argmax(-1) != plain.argmax(-1)).float())
