"""The teacher for a user's own training loop, on a stock Hugging Face model."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import ValidationError
from torch import Tensor

from data_utils.errors import InputError
from data_utils.settings import AdversarialSettings
from data_utils.yaml_file import schema_errors
from mt_dnn.adversarial.methods import resolve, unused_settings
from mt_dnn.adversarial.passes import Problem
from mt_dnn.adversarial.stock_batches import StockBatch, read_batch, real_tokens, unsuitable_labels
from mt_dnn.adversarial.teacher import teach
from mt_dnn.modeling.encoder import Hooks, Site
from mt_dnn.modeling.encoder.unpadded_bert import is_bert_shaped
from mt_dnn.modeling.targets import Classes


class AdversarialTeacher:
    """Adversarial gradients for a Hugging Face encoder with a head.

    It suits sequence and multi-label classification, regression, multiple choice, token classification, question
    answering and masked language models. `settings` are the `adv_*` flags of `train.py`. `label_counts`, by class id,
    is the prior that `pkg_adv` needs.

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
        self.model: Any = model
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
        self._parameters = inspect.signature(model.forward).parameters
        self._has_stock_loss = loss_fn is None and (model.forward.__module__ or "").startswith("transformers.")

    def backward(self, batch: Mapping[str, Tensor], *, scale: Tensor | float = 1.0) -> Tensor:
        """Add the gradient of `scale` times the batch's loss to the parameters, and return the loss, detached.

        `batch` holds the model's inputs and labels. Use `scale` to accumulate batches, or for fp16 loss scaling.
        """
        read = self._read(batch)
        return self._teach(read, read.units, scale)["loss"]

    def _read(self, batch: Mapping[str, Tensor]) -> StockBatch:
        needs_prior = self._method is not None and self._method.label == "targeted"
        return read_batch(batch, self.model, self._prior, needs_prior=needs_prior)

    def _teach(self, batch: StockBatch, units: int, scale: Tensor | float, *, probe: bool = False) -> dict[str, Tensor]:
        """Add the batch's part of the gradient of an update that has so many units. Returns its part of the metrics."""
        target, method = batch.target, self._method
        share = batch.units / max(units, 1)
        target.shares, target.units = target.shares * share, max(units, 1)
        if isinstance(target, Classes):
            # The search's shortcut for two classes holds for cross-entropy, and not for any loss.
            target.per_sequence = self._has_stock_loss and len(target.labels) == len(batch.inputs["input_ids"])

        def logits() -> Tensor:
            output, loss = self._forward(batch)
            flat = batch.by_unit(batch.logits(output)).clone()  # which the loss does not hold, so both can be freed
            if len(flat) != len(target.labels):
                raise unsuitable_labels(batch.labels, f"logits of shape {list(batch.logits(output).shape)}")
            if loss is not None and share:  # a mean over no label is NaN, where the target's own loss is 0
                target.given[flat.untyped_storage()] = _one_number(loss) * share
            return flat

        if method is None:
            loss = target.loss(logits())
            _backward(loss * scale)
            return {"loss": loss.detach()}
        if method.searches:
            _refuse_reentrant(self._hooks.layers[0])
        site = Site(int(torch.randint(method.max_layer + 1, (), device="cpu")), method.site)
        padded = self._hooks.read(site, logits)
        mask = real_tokens(batch.inputs)
        if hasattr(self.model, "prompt_encoder"):  # PEFT puts its learnt tokens before the text
            mask = F.pad(mask, (padded.shape[1] - mask.shape[1], 0), value=1)
        real = mask.nonzero(as_tuple=True)

        def outputs(state: Tensor) -> Tensor:
            def replaced(own: Tensor) -> Tensor:
                return (own if batch.reads_padding else own.detach()).index_put(real, state.to(own.dtype))

            with self._hooks.changed(site, replaced):
                return logits()

        output = teach(method, Problem(padded[real], real[0], len(padded), outputs, target), scale=scale, probe=probe)
        _backward(output.rest)
        return output.metrics

    def _forward(self, batch: StockBatch) -> tuple[Any, object]:
        """The model's output, and the batch's mean loss if something gives one."""
        if self._loss_fn:
            output = self.model(**batch.inputs, return_dict=True)
            return output, _one_number(self._loss_fn(batch.logits(output), batch.labels))
        takes_any = any(x.kind is x.VAR_KEYWORD for x in self._parameters.values())
        labels = {name: value for name, value in batch.named_labels().items() if takes_any or name in self._parameters}
        output = self.model(**batch.inputs, **labels, return_dict=True)
        return output, getattr(output, "loss", None)


def _one_number(loss: object) -> Tensor:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError("the task's loss is not a tensor with one number. Return the batch's mean.")
    return loss.float().reshape(())


def _backward(loss: Tensor) -> None:
    with torch.autocast(loss.device.type, enabled=False):  # the caller's is meant for forward passes
        loss.backward()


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
