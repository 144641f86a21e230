"""A stock Hugging Face model's batch and outputs, as the teacher's units and their target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from data_utils.errors import InputError
from data_utils.tasks.base import ABSENT
from mt_dnn.modeling.targets import Classes, Labels, Target, Values

_IGNORED = -100  # Hugging Face's label for a token without one
_POSITIONS = ("start_positions", "end_positions")


@dataclass(kw_only=True)
class _OwnLoss(Target):
    """A target whose loss came with the forward pass, where the model or `loss_fn` gave one."""

    # By the storage of the pass's outputs, which their detached copies share:
    given: WeakKeyDictionary[object, Tensor] = field(default_factory=WeakKeyDictionary)

    def loss(self, outputs: Tensor) -> Tensor:
        given = self.given.get(outputs.untyped_storage())
        return super().loss(outputs) if given is None else given  # type: ignore[safe-super]


@dataclass(kw_only=True)
class _Classes(_OwnLoss, Classes):
    pass


@dataclass(kw_only=True)
class _Labels(_OwnLoss, Labels):
    pass


@dataclass(kw_only=True)
class _Values(_OwnLoss, Values):
    pass


@dataclass
class StockBatch:
    """A unit is a row or a token, with one label."""

    inputs: dict[str, Tensor]
    labels: Tensor
    target: _OwnLoss
    reads_padding = False  # whether the model's loss depends on its outputs there

    @property
    def units(self) -> int:
        """Those that have a label."""
        return int(self.target.shares.count_nonzero())

    def named_labels(self) -> dict[str, Tensor]:
        """As the model takes them."""
        return {"labels": self.labels}

    def logits(self, output: Any) -> Tensor:
        return _logits(output, "logits")

    def by_unit(self, logits: Tensor) -> Tensor:
        return logits.flatten(0, -2) if self.target.categorical else logits.reshape(-1, 1)


class _MultiLabelBatch(StockBatch):
    """A unit is one label of one row, with the logits (0, z)."""

    def by_unit(self, logits: Tensor) -> Tensor:
        return F.pad(logits.reshape(-1, 1), (1, 0))


class _SpanBatch(StockBatch):
    """A row has two units, its start and its end. Their classes are its tokens."""

    reads_padding = True

    def named_labels(self) -> dict[str, Tensor]:
        return dict(zip(_POSITIONS, self.labels.unbind(1), strict=True))

    def logits(self, output: Any) -> Tensor:
        return torch.stack([_logits(output, "start_logits"), _logits(output, "end_logits")], 1)

    def by_unit(self, logits: Tensor) -> Tensor:
        return logits.masked_fill(real_tokens(self.inputs)[:, None] == 0, ABSENT).flatten(0, 1)


def real_tokens(inputs: Mapping[str, Tensor]) -> Tensor:
    """[sequences, length], with 0 for padding."""
    mask = inputs.get("attention_mask")
    return (torch.ones_like(inputs["input_ids"]) if mask is None else mask).flatten(0, -2)


def read_batch(batch: Mapping[str, Tensor], model: Any, prior: Tensor | None, *, needs_prior: bool) -> StockBatch:
    """`prior` has a count for each class."""
    names = _POSITIONS if any(name in batch for name in _POSITIONS) else ("labels",)
    for name in ("input_ids", *names):
        if not isinstance(batch.get(name), Tensor):
            raise InputError(
                f"the batch has no tensor `{name}`. Pass input_ids, attention_mask and labels, "
                "or for question answering start_positions and end_positions."
            )
    inputs = {name: value for name, value in batch.items() if name not in names}
    ids = inputs["input_ids"]
    if names == _POSITIONS:
        return _spans(inputs, [batch[name].flatten().to(ids.device) for name in names])
    labels = batch["labels"].to(ids.device)
    if ids.dim() == 3:  # multiple choice
        return StockBatch(inputs, labels.long(), _classes(labels, ids.shape[1]))
    if (words := model.get_output_embeddings()) is not None:
        return StockBatch(inputs, labels.long(), _classes(labels, words.out_features))
    count, problem = model.config.num_labels, getattr(model.config, "problem_type", None)
    if problem == "regression" or (count == 1 and problem != "multi_label_classification"):
        return StockBatch(inputs, labels.float(), _Values(**_all_counted(labels.float())))
    if prior is None and needs_prior and count > 2:
        raise InputError("pkg_adv draws wrong labels by their counts in the training data. Pass label_counts.")
    prior = (torch.ones(count) if prior is None else prior).to(ids.device)
    if len(prior) != count:
        raise InputError(f"label_counts has {len(prior)} counts for {count} classes. Give each class one.")
    if problem == "multi_label_classification" or (labels.is_floating_point() and labels.dim() == 2):
        if labels.shape != (len(ids), count) or not ((labels == 0) | (labels == 1)).all():
            raise InputError(f"the multi-label targets do not suit the model. Give each row {count} of 0.0 or 1.0.")
        target = _Labels(**_all_counted(labels.long()), prior=prior, constant=torch.zeros_like(prior))
        return _MultiLabelBatch(inputs, labels.float(), target)
    if labels.numel() not in (len(ids), ids.numel()):
        raise unsuitable_labels(labels, f"input_ids of shape {list(ids.shape)}")
    return StockBatch(inputs, labels.long(), _classes(labels, count, prior))


def unsuitable_labels(labels: Tensor, other: str) -> InputError:
    return InputError(
        f"labels of shape {list(labels.shape)} do not suit {other}. "
        "Give one label a row, or one a token. Give multi-label targets as floats."
    )


def _logits(output: Any, name: str) -> Tensor:
    found = getattr(output, name, None)
    if not isinstance(found, Tensor):
        raise InputError(
            f"the model gives no `{name}`. Load it with the head that suits the batch's labels, "
            "as AutoModelForSequenceClassification or AutoModelForQuestionAnswering does."
        )
    return found.float()


def _all_counted(labels: Tensor) -> dict[str, Any]:
    flat = labels.flatten()
    return {"labels": flat, "shares": torch.full_like(flat.float(), 1 / len(flat)), "units": len(flat)}


def _spans(inputs: dict[str, Tensor], positions: list[Tensor]) -> _SpanBatch:
    """As in the stock loss, a position beyond the text does not count, and one below 0 is 0."""
    real = real_tokens(inputs)
    if any(len(own) != len(real) or own.is_floating_point() for own in positions):
        raise InputError("start_positions and end_positions do not suit input_ids. Give each row one whole number.")
    labels = torch.stack(positions, 1).long().clamp(min=0)
    counted = labels.masked_fill(labels >= real.shape[1], _IGNORED)
    return _SpanBatch(inputs, labels, _classes(counted, real.shape[1], real.float().repeat_interleave(2, 0)))


def _classes(labels: Tensor, count: int, prior: Tensor | None = None) -> _Classes:
    if labels.is_floating_point():
        raise InputError(
            f"the labels are floats, but the model has {count} outputs. Give class ids as integers, or for regression "
            "load the model with num_labels=1."
        )
    counted = labels.flatten() != _IGNORED
    labels = labels.flatten().long() * counted
    units, lowest, highest = torch.stack([counted.sum().clamp(min=1), labels.min(), labels.max()]).tolist()
    if lowest < 0 or highest >= count:
        wrong = lowest if lowest < 0 else highest
        raise InputError(f"the batch has the label {wrong}. Use ids from 0 to {count - 1}, or {_IGNORED} for none.")
    return _Classes(labels=labels, shares=counted / units, units=units, prior=prior)
