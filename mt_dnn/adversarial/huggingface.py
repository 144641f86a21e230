"""The teacher for a user's own training loop, on a stock Hugging Face model."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor

from data_utils.errors import InputError
from data_utils.settings import AdversarialSettings
from data_utils.yaml_file import schema_faults
from mt_dnn.adversarial.methods import idle_settings, resolve
from mt_dnn.adversarial.passes import Problem
from mt_dnn.adversarial.teacher import teach
from mt_dnn.modeling.encoder import Hooks, Site
from mt_dnn.modeling.targets import Classes, Target, Values

_IGNORED = -100  # Hugging Face's label for a token without one


class AdversarialTeacher:
    """Adversarial gradients for a Hugging Face model whose output has `logits`.

    It suits sequence classification, regression, multiple choice, token classification and masked language models.
    `settings` are the `adv_*` flags of `train.py`. `label_counts`, by class id, is the prior that `pkg_adv` needs.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        method: str = "alice",
        *,
        label_counts: Sequence[float] | None = None,
        **settings: Any,
    ) -> None:
        try:
            given = AdversarialSettings.model_validate({"adv_method": method} | settings)
        except ValidationError as error:
            raise InputError("\n".join(f"{keys[0]} {message}" for keys, message in schema_faults(error))) from None
        self._method = resolve(given)
        if idle := idle_settings(given, self._method):
            warnings.warn(f"no effect with {given.adv_method}: {', '.join(sorted(idle))}", stacklevel=2)
        self._model: Any = model
        _refuse_unsuitable(model)
        self._hooks = Hooks(model.base_model)
        if self._method:
            self._hooks.check_site(Site(self._method.max_layer, self._method.site))
        self._prior = None if label_counts is None else _prior(label_counts)

    def backward(self, batch: Mapping[str, Tensor], *, scale: Tensor | float = 1.0) -> Tensor:
        """Add the gradient of `scale` times the batch's loss to the parameters, and return the loss, detached.

        `batch` holds the model's inputs and `labels`. Use `scale` to accumulate batches, or for fp16 loss scaling.
        """
        for name in ("input_ids", "labels"):
            if not isinstance(batch.get(name), Tensor):
                raise InputError(f"the batch has no tensor `{name}`. Pass input_ids, attention_mask and labels.")
        inputs = {name: value for name, value in batch.items() if name != "labels"}
        ids, mask = inputs["input_ids"], inputs.get("attention_mask")
        target = self._target(batch["labels"], ids)

        def logits() -> Tensor:
            found = getattr(self._model(**inputs, return_dict=True), "logits", None)
            if not isinstance(found, Tensor):
                raise InputError(
                    f"{type(self._model).__name__} gives no `logits`. Load the model with a head, "
                    "as AutoModelForSequenceClassification does."
                )
            if found.shape[:-1].numel() != len(target.labels):
                raise InputError(
                    f"labels of shape {list(batch['labels'].shape)} do not suit logits of shape {list(found.shape)}. "
                    "Give one label a row, or one a token; multi-label targets are not supported."
                )
            return found.float().flatten(0, -2)

        if self._method is None:
            loss = target.loss(logits())
            (loss * scale).backward()
            return loss.detach()
        if self._method.searches:
            _refuse_reentrant(self._hooks.layers[0])
        site = Site(int(torch.randint(self._method.max_layer + 1, (), device="cpu")), self._method.site)
        padded = self._hooks.read(site, logits)
        real = (torch.ones_like(ids) if mask is None else mask).flatten(0, -2).nonzero(as_tuple=True)

        def outputs(state: Tensor) -> Tensor:
            with self._hooks.changed(site, lambda own: own.detach().index_put(real, state.to(own.dtype))):
                return logits()

        lesson = teach(self._method, Problem(padded[real], real[0], len(padded), outputs, target), scale=scale)
        lesson.rest.backward()
        return lesson.figures["loss"]

    def _target(self, labels: Tensor, ids: Tensor) -> Target:
        flat, words = labels.flatten().to(ids.device), self._model.get_output_embeddings()
        if ids.dim() == 3:  # multiple choice
            return _classes(flat, ids.shape[1])
        if words is not None:
            return _classes(flat, words.out_features)
        count = self._model.config.num_labels
        if count == 1:
            return Values(labels=flat.float(), shares=torch.full_like(flat.float(), 1 / len(flat)), units=len(flat))
        if self._prior is not None and len(self._prior) != count:
            raise InputError(f"label_counts has {len(self._prior)} counts for {count} classes. Give each class one.")
        if self._prior is None and count > 2 and self._method and self._method.label == "targeted":
            raise InputError("pkg_adv draws wrong labels by their counts in the training data. Pass label_counts.")
        prior = None if self._prior is None else self._prior.to(ids.device)
        return _classes(flat, count, prior=prior, per_sequence=len(flat) == len(ids))


def _classes(labels: Tensor, count: int, **fields: Any) -> Classes:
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
    return Classes(labels=labels, shares=counted / units, units=units, **fields)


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
