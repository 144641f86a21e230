"""How an export cuts a long text, so that it answers as `Predictor` does."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from data_utils.tasks import task_type
from mt_dnn.export.part import Part


@dataclass(frozen=True)
class Cutting:
    strategy: Literal["longest_first", "only_first", "only_second"] = "longest_first"  # as tokenizers name them
    exact: bool = True  # False where Predictor reads a long text in a way that the export cannot
    ends: tuple[int, int] | None = None  # the first and the last tokens that are kept, which no tokenizer can do


def cutting_of(part: Part) -> Cutting:
    if part.task is None:
        return Cutting()
    task = part.model.heads[part.task].task
    if task.data_format == "CLUE_SPAN":
        return Cutting("only_second", exact=False)
    if part.per_token or task.truncate == "windows" or task.events or task.has_question:
        return Cutting(exact=False)
    if task.has_hypothesis:
        exact = task.truncate in ("longest_first", "premise") and not task_type(task).has_candidates
        return Cutting("only_first" if task.truncate == "premise" else "longest_first", exact)
    if task.truncate in ("ends", "premise_ends"):
        template = part.model.tokenizer.templates[1]
        last = (part.max_length - template.size) // 2 + len(template.gaps[1])
        return Cutting(ends=(part.max_length - last, last))
    return Cutting()


class KeepingEnds(nn.Module):
    """A graph that first drops the middle of each row that is too long."""

    def __init__(self, inner: nn.Module, first: int, last: int) -> None:
        super().__init__()
        self.inner, self.first, self.limit = inner, first, first + last

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        mask = inputs["attention_mask"]
        places = torch.arange(torch.sym_min(mask.shape[1], self.limit))
        dropped = (mask.sum(1, keepdim=True) - self.limit).clamp(min=0)
        kept = places + dropped * (places >= self.first)
        outputs: tuple[Tensor, Tensor] = self.inner({name: values.gather(1, kept) for name, values in inputs.items()})
        return outputs
