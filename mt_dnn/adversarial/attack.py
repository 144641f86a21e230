"""The teacher's search, turned on a trained model."""

import torch
from torch import Tensor

from data_utils.settings import AdversarialSettings
from mt_dnn.adversarial.methods import resolve
from mt_dnn.adversarial.passes import Passes, Problem
from mt_dnn.adversarial.search import Search
from mt_dnn.modeling.targets import Classes


def attacked(problem: Problem, size: float, steps: int, scale: float = 1.0) -> Tensor:
    """The outputs after projected gradient ascent on the label's loss, within `size` times the activations' RMS."""
    method = resolve(AdversarialSettings(adv_method="alice", adv_epsilon=size, adv_k=steps, adv_noise_var=0))
    assert method is not None
    search = Search(method, Passes(problem, scale, 1.0, shared_dropout=False))
    target = problem.target
    if isinstance(target, Classes):  # without the task's class weights and logit adjustment
        delta = search.exact(lambda outputs: target.loss_towards(outputs, target.labels))
    else:
        delta = search.exact(target.loss)
    with torch.no_grad():
        return problem.outputs(search.state + delta)
