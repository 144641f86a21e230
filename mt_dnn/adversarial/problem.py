"""A batch on our own model, as the teacher sees it."""

from torch import Tensor

from mt_dnn.adversarial.passes import Problem
from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.heads.base import Batch
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.targets import Target

STACK_BELOW_TOKENS = 4096  # up to here, a GPU pass is mostly kernel launches, which stacking halves


def problem_at(
    site: Site, model: MultiTaskModel, task: str, batch: Batch, target: Target, stack: str = "off"
) -> Problem:
    tokens = batch.tokens

    def outputs(state: Tensor) -> Tensor:
        return model.outputs(task, model.encoder.above(state, tokens, site), batch)

    def stacked(states: Tensor) -> list[Tensor]:
        return [model.outputs(task, half, batch) for half in model.encoder.above(states, tokens.twice(), site).chunk(2)]

    small = tokens.mask.is_cuda and len(tokens.token_id) <= STACK_BELOW_TOKENS
    stacks = stack == "on" or (stack == "auto" and small)
    state = model.encoder.below(tokens, site)
    return Problem(state, tokens.sequence, len(tokens.mask), outputs, target, stacked if stacks else None)
