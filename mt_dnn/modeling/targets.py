"""What a batch's outputs are held against.

Outputs have a line for each unit: a row, or a token in sequence labelling. `shares` gives each unit's part in the
mean over a whole update, so the losses of an update's batches and devices simply add up.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from mt_dnn.losses import LOSSES


@dataclass(kw_only=True)
class Target(ABC):
    categorical: ClassVar[bool]

    labels: Tensor
    shares: Tensor
    units: float  # in the whole update
    soft_labels: Tensor | None = None
    own_loss: str | None = None  # the name of a registered one

    @abstractmethod
    def loss(self, outputs: Tensor) -> Tensor: ...

    @abstractmethod
    def constant_guess(self) -> Tensor | None:
        """The outputs with the least loss among those that ignore the text, if they are known."""

    def total(self, per_unit: Tensor) -> Tensor:
        return (per_unit * self.shares).sum()


@dataclass(kw_only=True)
class Values(Target):
    categorical = False

    def loss(self, outputs: Tensor) -> Tensor:
        if self.own_loss:
            errors = LOSSES[self.own_loss].function(outputs[:, 0], self.labels)
        else:
            errors = (outputs[:, 0] - self.labels).square()
        if self.soft_labels is not None:
            errors = errors + (outputs - self.soft_labels)[:, 0].square()
        return self.total(errors)

    def constant_guess(self) -> Tensor:
        return torch.zeros_like(self.labels)[:, None]  # the targets are standardised


@dataclass(kw_only=True)
class Classes(Target):
    categorical = True

    prior: Tensor | None = None  # how often each class occurs: [classes], or [units, classes]
    class_weights: Tensor | None = None
    unit_weights: Tensor | None = None
    adjustment: Tensor | None = None  # added to the logits in the loss only
    kd_loss: str = "kl"
    per_sequence: bool = False  # whether unit n is sequence n

    def loss(self, outputs: Tensor) -> Tensor:
        adjusted = outputs if self.adjustment is None else outputs + self.adjustment
        if self.own_loss:
            losses = LOSSES[self.own_loss].function(adjusted, self.labels)
            losses = losses if self.class_weights is None else losses * self.class_weights[self.labels]
        else:
            losses = F.cross_entropy(adjusted, self.labels, self.class_weights, reduction="none")
        losses = losses if self.unit_weights is None else losses * self.unit_weights
        if self.soft_labels is not None and self.kd_loss == "kl":
            losses = losses + F.kl_div(outputs.log_softmax(-1), self.soft_labels, reduction="none").sum(-1)
        elif self.soft_labels is not None:
            losses = losses + (outputs.softmax(-1) - self.soft_labels).square().sum(-1)
        return self.total(losses)

    def constant_guess(self) -> Tensor | None:
        if self.prior is None:
            return None
        counts = self.prior if self.class_weights is None else self.prior * self.class_weights
        logits = counts.clamp(min=1e-6).log().expand(len(self.labels), -1)
        return logits if self.adjustment is None else logits - self.adjustment

    def loss_towards(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.total(F.cross_entropy(outputs, labels, reduction="none"))

    def wrong_labels(self, classes: int) -> Tensor:
        """A label other than the true one for each unit, drawn in proportion to the prior."""
        return self._drawn(torch.arange(classes, device=self.labels.device) != self.labels[:, None])

    def _drawn(self, allowed: Tensor) -> Tensor:
        prior = allowed.float() if self.prior is None else self.prior * allowed
        prior = torch.where(prior.sum(-1, keepdim=True) > 0, prior, allowed.float())
        # The winner of an exponential race; torch.multinomial would wait for the device to check its input.
        return (prior / torch.empty_like(prior).exponential_().clamp_(min=1e-30)).argmax(-1)


@dataclass(kw_only=True)
class Labels(Classes):
    """Each label of each row is a unit with two classes. `prior` has a count for each label."""

    constant: Tensor  # [labels]: the best logits without a text

    def constant_guess(self) -> Tensor:
        return F.pad(self.constant.repeat(len(self.labels) // len(self.constant))[:, None], (1, 0))

    def wrong_labels(self, classes: int) -> Tensor:
        """In place of a row's labels, one that it lacks, drawn in proportion to the prior."""
        assert self.prior is not None
        lacking = self.labels.view(-1, len(self.prior)) == 0
        drawn = torch.arange(len(self.prior), device=lacking.device) == self._drawn(lacking)[:, None]
        return (drawn & lacking).long().flatten()
