"""The teacher's search, turned on a trained model."""

import torch
import torch.nn.functional as F
from torch import Tensor

from data_utils.settings import AdversarialSettings
from mt_dnn.adversarial.methods import resolve
from mt_dnn.adversarial.passes import Passes, Problem
from mt_dnn.adversarial.search import Search
from mt_dnn.modeling.targets import Target


def harm_by_unit(outputs: Tensor, target: Target) -> tuple[Tensor, Tensor]:
    """Whether each unit is wrong, and its plain loss: without class weights, logit adjustment or a registered loss."""
    counted = target.shares > 0
    if not target.categorical:
        return torch.zeros_like(counted), (outputs[:, 0] - target.labels).square()
    losses = F.cross_entropy(outputs, target.labels, reduction="none")
    return (outputs.argmax(-1) != target.labels) & counted, losses * counted


def attacked(problem: Problem, rows: Tensor, size: float, steps: int, scale: float = 1.0) -> Tensor:
    """The outputs under projected gradient ascent on the label's loss, within `size` times the activations' RMS.

    `rows` gives each unit's row, and no two rows may share a token. Each row keeps the worst point on its path, the
    clean one included: that with the most wrong units, and among those the highest loss.
    """
    step_size = size * min(max(2 / steps, 1 / 4), 1)
    settings = AdversarialSettings(
        adv_method="pgd", adv_rule="steepest", adv_epsilon=size, adv_step_size=step_size, adv_k=steps
    )
    method = resolve(settings)
    assert method is not None
    search = Search(method, Passes(problem, scale, 1.0, shared_dropout=False))
    delta = torch.zeros_like(search.state)
    worst, most_wrong, most_loss = (delta.new_full((), -1),) * 3
    for step in range(steps + 1):
        with torch.set_grad_enabled(step < steps):
            outputs = problem.outputs(search.state + delta.requires_grad_())
            wrong, losses = harm_by_unit(outputs, problem.target)
        errors, loss = (
            delta.new_zeros(len(rows)).index_add(0, rows, x.detach().float())[rows] for x in (wrong, losses)
        )
        worse = (errors > most_wrong) | ((errors == most_wrong) & (loss > most_loss))
        worst = outputs.detach().where(worse[:, None], worst)
        most_wrong, most_loss = errors.where(worse, most_wrong), loss.where(worse, most_loss)
        if step < steps:
            delta = search.step(delta, search.passes.gradient(losses.sum(), delta))
    return worst
