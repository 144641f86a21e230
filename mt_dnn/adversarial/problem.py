"""A batch on our own model, as the teacher sees it."""

from torch import Tensor

from mt_dnn.adversarial.passes import Problem
from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Target

STACK_BELOW_TOKENS = 4096  # up to here, a GPU pass is mostly kernel launches, which stacking halves
STACK_PACKS_BELOW_TOKENS = 256  # up to here, a CPU spends much of a pass on reading the weights and their gradients


def problem_at(
    site: Site, model: MultiTaskModel, task: str, batch: Batch, target: Target, stack: str = "off"
) -> Problem:
    tokens = model.heads[task].pooling.inputs(batch)

    def outputs(state: Tensor) -> Tensor:
        return model.outputs(task, model.encoder.above(state, tokens, site), batch)

    def stacked(states: Tensor) -> list[Tensor]:
        return [model.outputs(task, half, batch) for half in model.encoder.above(states, tokens.twice(), site).chunk(2)]

    limit = STACK_BELOW_TOKENS if tokens.mask.is_cuda else STACK_PACKS_BELOW_TOKENS * (tokens.owner is not None)
    small = len(tokens.token_id) <= limit
    stacks = stack == "on" or (stack == "auto" and small)
    state = model.encoder.below(tokens, site)
    return Problem(state, tokens.sequence, len(tokens.mask), outputs, target, stacked if stacks else None)
