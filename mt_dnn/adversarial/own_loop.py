"""The teacher for a user's own training loop, on a stock Hugging Face model."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor

from data_utils.adv_settings import AdversarialSettings
from data_utils.errors import InputError
from data_utils.yaml_file import schema_faults
from mt_dnn.adversarial.methods import idle_settings, resolve
from mt_dnn.adversarial.passes import Problem
from mt_dnn.adversarial.teacher import teach
from mt_dnn.encoder import Site, Taps
from mt_dnn.targets import Classes, Target, Values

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
            given = AdversarialSettings.model_validate(settings | {"adv_method": method})
        except ValidationError as error:
            raise InputError("\n".join(f"{keys[0]} {message}" for keys, message in schema_faults(error))) from None
        self._model, self._method = model, resolve(given)
        if idle := idle_settings(given, self._method):
            warnings.warn(f"no effect with {method}: {', '.join(sorted(idle))}", stacklevel=2)
        if not hasattr(model, "base_model"):
            raise InputError("the teacher needs a Hugging Face model itself. Pass it without any wrapper such as DDP.")
        self._taps = Taps(model.base_model)
        self._prior = None if label_counts is None else torch.tensor(list(label_counts), dtype=torch.float32)
        if self._method:
            self._taps.check_site(Site(self._method.max_layer, self._method.site))

    def backward(self, batch: Mapping[str, Tensor], *, scale: Tensor | float = 1.0) -> Tensor:
        """Add the gradient of `scale` times the batch's loss to the parameters, and return the loss, detached.

        `batch` holds the model's inputs and `labels`. Use `scale` to accumulate batches, or for fp16 loss scaling.
        """
        inputs = {name: value for name, value in batch.items() if name != "labels"}
        if "labels" not in batch:
            raise InputError("the batch has no `labels`. Add them beside input_ids and attention_mask.")
        target = self._target(batch["labels"], inputs["input_ids"])

        def logits() -> Tensor:
            outputs: Tensor = self._model(**inputs).logits
            return outputs.float().flatten(0, -2)

        if self._method is None:
            loss = target.loss(logits())
            (loss * scale).backward()
            return loss.detach()
        site = Site(int(torch.randint(self._method.max_layer + 1, (), device="cpu")), self._method.site)
        padded = self._taps.read(site, logits)
        real = (
            inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))
            .flatten(0, -2)
            .bool()
            .nonzero(as_tuple=True)
        )

        def outputs(state: Tensor) -> Tensor:
            with self._taps.changed(site, lambda own: own.detach().index_put(real, state.to(own.dtype))):
                return logits()

        lesson = teach(self._method, Problem(padded[real], real[0], len(padded), outputs, target), scale=scale)
        lesson.rest.backward()
        return lesson.figures["loss"]

    def _target(self, labels: Tensor, input_ids: Tensor) -> Target:
        flat = labels.flatten()
        if labels.is_floating_point():
            if len(flat) != len(input_ids):
                raise InputError("the labels are floats, but not one a row. Give class ids, or one number a row.")
            return Values(labels=flat.float(), shares=torch.full_like(flat.float(), 1 / len(flat)), units=len(flat))
        multiple_choice = input_ids.dim() == 3
        classes = getattr(self._taps.config, "num_labels", 0)
        if (
            self._method
            and self._method.label == "targeted"
            and self._prior is None
            and classes > 2
            and not multiple_choice
        ):
            raise InputError("pkg_adv draws wrong labels by their counts in the training data. Pass label_counts.")
        counted = flat != _IGNORED
        units = max(int(counted.sum()), 1)
        return Classes(
            labels=flat * counted,
            shares=counted / units,
            units=units,
            prior=None if self._prior is None else self._prior.to(flat.device),
            per_sequence=len(flat) == len(input_ids) and not multiple_choice,
        )
