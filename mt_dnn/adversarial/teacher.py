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
    rest = teacher.passes.finish(teacher.free_steps() if method.free else teacher.alice())
    return LossOutput(rest, teacher.metrics | {"loss": teacher.passes.total, "dead_gradients": teacher.search.dead})


class _Teacher:
    def __init__(self, method: Method, passes: Passes, probe: bool) -> None:
        self.method, self.passes, self.probe = method, passes, probe
        self.target = passes.problem.target
        self.search = Search(method, passes)
        self.metrics: dict[str, Tensor] = {}

    def alice(self) -> Tensor:
        """clean_weight · loss(x) + loss(x + δ₁) + alpha · D(x + δ₂, x), or the terms of it that the method has."""
        method, passes, search = self.method, self.passes, self.search
        state = passes.attached if method.two_sided else passes.detached
        with torch.set_grad_enabled(bool(method.clean_weight or method.two_sided or method.reuse)):
            clean = passes.forward(state)
        clean_loss = self.target.loss(clean)
        self.metrics["clean_loss"] = clean_loss.detach()

        reuse = Reuse(search, clean, state) if method.reuse else None
        trains_now = bool(method.clean_weight) and not method.two_sided
        gradient = None
        if trains_now:
            passes.train(method.clean_weight * clean_loss)
            gradient = passes.unscaled(state.grad, method.clean_weight) if reuse else None
        elif reuse and reuse.needs_label_gradient:
            gradient = passes.gradient(clean_loss, state, keep_graph=method.two_sided)
        if not method.two_sided:
            clean, clean_loss = clean.detach(), clean_loss.detach()

        first = None
        if method.label:
            first = reuse.first(gradient) if reuse else search.exact(search.label_objective(clean.shape[-1]))
        if method.consistency == "climb":
            second = reuse.second(gradient) if reuse else search.exact(search.consistency_objective(clean))
        else:
            second = first if method.consistency in ("same", None) and first is not None else search.unsearched()
        last = self._perturbed_terms(first, second, clean)
        return last if trains_now else last + method.clean_weight * clean_loss

    def _perturbed_terms(self, first: Tensor | None, second: Tensor, clean: Tensor) -> Tensor:
        passes, stacked = self.passes, self.passes.problem.stacked

        def consistency(outputs: Tensor) -> Tensor:
            return self.method.alpha * divergence(DIVERGENCES[self.method.divergence], outputs, clean, self.target)

        if first is None:
            return consistency(self._perturbed(passes.attached, second))
        if first is second:
            outputs = self._perturbed(passes.attached, first)
            loss = self.target.loss(outputs)
            return loss + consistency(outputs) if self.method.consistency else loss
        if stacked and not (self.probe or self.method.shared_dropout):
            outputs, others = stacked(torch.cat([passes.attached + first, passes.attached + second]))
            return self.target.loss(outputs) + consistency(others)
        passes.train(self.target.loss(self._perturbed(passes.detached, first)))
        return consistency(passes.forward(passes.attached + second))

    def free_steps(self) -> Tensor:
        """FreeLB: the mean loss along the path of the search."""
        passes, steps = self.passes, self.method.steps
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
