"""The teacher for a user's own training loop, on a stock Hugging Face model."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from data_utils.errors import InputError
from data_utils.settings import AdversarialSettings
from data_utils.yaml_file import schema_errors
from mt_dnn.adversarial.methods import resolve, unused_settings
from mt_dnn.adversarial.passes import Problem
from mt_dnn.adversarial.teacher import teach
from mt_dnn.modeling.encoder import Hooks, Site
from mt_dnn.modeling.encoder.unpadded_bert import is_bert_shaped
from mt_dnn.modeling.targets import Classes, Target, Values

_IGNORED = -100  # Hugging Face's label for a token without one


@dataclass(kw_only=True)
class _OwnLoss(Target):
    """A target whose loss came with the forward pass, where the model or `loss_fn` gave one."""

    given: WeakTensorKeyDictionary  # by the pass's outputs

    def loss(self, outputs: Tensor) -> Tensor:
        given: Tensor | None = self.given[outputs]
        return super().loss(outputs) if given is None else given  # type: ignore[safe-super]


@dataclass(kw_only=True)
class _Classes(_OwnLoss, Classes):
    pass


@dataclass(kw_only=True)
class _Values(_OwnLoss, Values):
    pass


class AdversarialTeacher:
    """Adversarial gradients for a Hugging Face model whose output has `logits`.

    It suits sequence classification, regression, multiple choice, token classification and masked language models.
    `settings` are the `adv_*` flags of `train.py`. `label_counts`, by class id, is the prior that `pkg_adv` needs.

    The task's loss is `loss_fn(logits, labels)`, or else the `loss` that the model returns. For a model that returns
    none, it is cross-entropy, or with one output the squared error.

    Example:
        >>> import torch, transformers
        >>> name = "sentence-transformers/all-MiniLM-L6-v2"
        >>> model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        >>> batch = transformers.AutoTokenizer.from_pretrained(name)(["She blinked."], return_tensors="pt")
        >>> teacher = mt_dnn.AdversarialTeacher(model, "ml_alice", adv_epsilon=0.02)
        >>> loss = teacher.backward({**batch, "labels": torch.tensor([0])})  # in place of loss.backward()
    """

    def __init__(
        self,
        model: torch.nn.Module,
        method: str = "alice",
        *,
        label_counts: Sequence[float] | None = None,
        loss_fn: Callable[[Tensor, Tensor], Tensor] | None = None,
        **settings: Any,
    ) -> None:
        try:
            given = AdversarialSettings.model_validate({"adv_method": method} | settings)
        except ValidationError as error:
            raise InputError("\n".join(f"{keys[0]} {message}" for keys, message in schema_errors(error))) from None
        self._model: Any = model
        _refuse_unsuitable(model)
        self._hooks = Hooks(model.base_model)
        self._method = resolve(given, has_attention_site=is_bert_shaped(self._hooks.config))
        if self._method and self._method.text_share:
            raise InputError("this teacher sees no text to edit. Use mt_dnn.train for the text adversary.")
        if unused := unused_settings(given, self._method):
            warnings.warn(f"no effect with {given.adv_method}: {', '.join(sorted(unused))}", stacklevel=2)
        if self._method:
            self._hooks.check_site(Site(self._method.max_layer, self._method.site))
        self._prior = None if label_counts is None else _prior(label_counts)
        if loss_fn is not None and not callable(loss_fn):
            raise InputError(f"loss_fn cannot be {loss_fn!r:.80}. Give a function of the logits and the labels.")
        self._loss_fn = loss_fn
        parameters = inspect.signature(model.forward).parameters.values()
        self._takes_labels = loss_fn is None and any(x.name == "labels" or x.kind is x.VAR_KEYWORD for x in parameters)
        self._has_stock_loss = loss_fn is None and (model.forward.__module__ or "").startswith("transformers.")

    def backward(self, batch: Mapping[str, Tensor], *, scale: Tensor | float = 1.0) -> Tensor:
        """Add the gradient of `scale` times the batch's loss to the parameters, and return the loss, detached.

        `batch` holds the model's inputs and `labels`. Use `scale` to accumulate batches, or for fp16 loss scaling.
        """
        for name in ("input_ids", "labels"):
            if not isinstance(batch.get(name), Tensor):
                raise InputError(f"the batch has no tensor `{name}`. Pass input_ids, attention_mask and labels.")
        inputs = {name: value for name, value in batch.items() if name != "labels"}
        ids, mask = inputs["input_ids"], inputs.get("attention_mask")
        labels = batch["labels"].to(ids.device)
        target = self._target(labels, ids)
        if labels.numel() not in (len(ids), ids.numel()):
            raise _unsuitable_labels(labels, f"input_ids of shape {list(ids.shape)}")
        labels = labels.long() if target.categorical else labels.float()
        labelled = bool(target.shares.any())  # a mean over no label is NaN, where the target's own loss is 0
        if self._takes_labels:
            inputs["labels"] = labels

        def logits() -> Tensor:
            output = self._model(**inputs, return_dict=True)
            found = self._logits(output, labels)
            flat = found.flatten(0, -2)[:]  # a view that the loss does not hold on to, so that both can be freed
            target.given[flat] = self._loss(output, found, labels) if labelled else None
            return flat

        if self._method is None:
            loss = target.loss(logits())
            _backward(loss * scale)
            return loss.detach()
        if self._method.searches:
            _refuse_reentrant(self._hooks.layers[0])
        site = Site(int(torch.randint(self._method.max_layer + 1, (), device="cpu")), self._method.site)
        padded = self._hooks.read(site, logits)
        real = (torch.ones_like(ids) if mask is None else mask).flatten(0, -2).nonzero(as_tuple=True)

        def outputs(state: Tensor) -> Tensor:
            with self._hooks.changed(site, lambda own: own.detach().index_put(real, state.to(own.dtype))):
                return logits()

        output = teach(self._method, Problem(padded[real], real[0], len(padded), outputs, target), scale=scale)
        _backward(output.rest)
        return output.metrics["loss"]

    def _logits(self, output: Any, labels: Tensor) -> Tensor:
        found = getattr(output, "logits", None)
        if not isinstance(found, Tensor):
            raise InputError(
                f"{type(self._model).__name__} gives no `logits`. Load the model with a head, "
                "as AutoModelForSequenceClassification does."
            )
        if found.shape[:-1].numel() != labels.numel():
            raise _unsuitable_labels(labels, f"logits of shape {list(found.shape)}")
        return found.float()

    def _loss(self, output: Any, logits: Tensor, labels: Tensor) -> Tensor | None:
        loss = self._loss_fn(logits, labels) if self._loss_fn else getattr(output, "loss", None)
        if loss is None and not self._loss_fn:
            return None
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            origin = "loss_fn" if self._loss_fn else type(self._model).__name__
            raise InputError(f"the loss of {origin} is not a tensor with one number. Return the batch's mean.")
        return loss.float().reshape(())

    def _target(self, labels: Tensor, ids: Tensor) -> _OwnLoss:
        flat, words = labels.flatten(), self._model.get_output_embeddings()
        if ids.dim() == 3:  # multiple choice
            return _classes(flat, ids.shape[1])
        if words is not None:
            return _classes(flat, words.out_features)
        count = self._model.config.num_labels
        if count == 1:
            shares = torch.full_like(flat.float(), 1 / len(flat))
            return _Values(labels=flat.float(), shares=shares, units=len(flat), given=WeakTensorKeyDictionary())
        if self._prior is not None and len(self._prior) != count:
            raise InputError(f"label_counts has {len(self._prior)} counts for {count} classes. Give each class one.")
        if self._prior is None and count > 2 and self._method and self._method.label == "targeted":
            raise InputError("pkg_adv draws wrong labels by their counts in the training data. Pass label_counts.")
        prior = None if self._prior is None else self._prior.to(ids.device)
        # The search's shortcut for two classes holds for cross-entropy, and not for any loss.
        return _classes(flat, count, prior=prior, per_sequence=self._has_stock_loss and len(flat) == len(ids))


def _backward(loss: Tensor) -> None:
    with torch.autocast(loss.device.type, enabled=False):  # the caller's is meant for forward passes
        loss.backward()


def _unsuitable_labels(labels: Tensor, other: str) -> InputError:
    return InputError(
        f"labels of shape {list(labels.shape)} do not suit {other}. "
        "Give one label a row, or one a token; multi-label targets are not supported."
    )


def _classes(labels: Tensor, count: int, **fields: Any) -> _Classes:
    if labels.is_floating_point():
        raise InputError(
            f"the labels are floats, but the model has {count} outputs. Give class ids as integers, or for regression "
            "load the model with num_labels=1; multi-label targets are not supported."
        )
    counted = labels != _IGNORED
    labels = labels.long() * counted
    units, lowest, highest = torch.stack([counted.sum().clamp(min=1), labels.min(), labels.max()]).tolist()
    if lowest < 0 or highest >= count:
        wrong = lowest if lowest < 0 else highest
        raise InputError(f"the batch has the label {wrong}. Use ids from 0 to {count - 1}, or {_IGNORED} for none.")
    return _Classes(labels=labels, shares=counted / units, units=units, given=WeakTensorKeyDictionary(), **fields)


def _prior(label_counts: Sequence[float]) -> Tensor:
    try:
        counts = [] if isinstance(label_counts, Mapping) else [float(count) for count in label_counts]
    except (TypeError, ValueError):
        counts = []
    if not counts or not all(0 <= count < math.inf for count in counts):
        raise InputError(f"label_counts cannot be {label_counts!r:.80}. Give a list of counts, by class id.")
    return torch.tensor(counts)


def _refuse_unsuitable(model: Any) -> None:
    if not hasattr(model, "base_model"):
        raise InputError(
            f"the teacher needs a Hugging Face model, and {type(model).__name__} is not one. On several devices, "
            "pass the model without DistributedDataParallel and average the gradients after `backward`."
        )
    if model.config.is_encoder_decoder or model.can_generate():
        raise InputError(
            f"{type(model).__name__} generates text, which the teacher has no loss for. Use an encoder, such as BERT."
        )


def _refuse_reentrant(layer: Any) -> None:
    """A search takes gradients with `torch.autograd.grad`, which reentrant checkpointing rejects."""
    options = getattr(getattr(layer, "_gradient_checkpointing_func", None), "keywords", {})
    if getattr(layer, "gradient_checkpointing", False) and options.get("use_reentrant", True):
        raise InputError(
            "the search cannot run under reentrant gradient checkpointing. "
            'Call model.gradient_checkpointing_enable({"use_reentrant": False}).'
        )
