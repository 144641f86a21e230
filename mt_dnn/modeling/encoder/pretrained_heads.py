"""The heads that come with a pretrained model, as plain weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from data_utils import hub
from mt_dnn.modeling.encoder.loading import from_pretrained, quiet
from mt_dnn.modeling.metadata import Activation

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": F.relu,
    "gelu": F.gelu,
    "none": lambda x: x,
}
# By the end of a stock class's name.
_TASK_TYPES = {
    "ForSequenceClassification": "Classification",
    "ForTokenClassification": "SequenceLabeling",
    "ForMultipleChoice": "Ranking",
    "ForQuestionAnswering": "Span",
}


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class PretrainedHead:
    """A fine-tuned model's head: `output(activation(pooler(x)))`, where x is the first token or else each one."""

    task_type: str  # Classification, MultiLabel, Regression, SequenceLabeling, Ranking or Span
    labels: list[str]  # in the order of their ids; Regression, Ranking and Span have none
    pooler: Layer | None = None
    activation: Activation = "none"
    output: Layer | None = None
    refusal: str | None = None  # why the head cannot be taken; it then has no layers


def pretrained_classifier(source: str) -> PretrainedHead | None:
    """The head of a fine-tuned Hugging Face model. If there is none, only the configuration is read."""
    try:
        with quiet():
            config = transformers.AutoConfig.from_pretrained(hub.config_folder(source), trust_remote_code=False)
        name = (config.architectures or [""])[0]
        ending = next((ending for ending in _TASK_TYPES if name.endswith(ending)), None)
        if ending is None:
            return None
        head = _described(_TASK_TYPES[ending], config)
        if head.task_type == "Regression" and config.num_labels > 1:
            return replace(head, refusal=f"it predicts {config.num_labels} numbers for a row")
        if not hasattr(transformers, name):
            return replace(head, refusal=f"{name} is not a class of transformers")
        model, missing = from_pretrained(getattr(transformers, name), source)
    except Exception as error:  # a download, a file format and a configuration each fail in their own ways
        raise hub.unavailable(source, error) from None
    if missing:
        return replace(head, refusal=f"its weight {missing[0]} is not stored")
    return _with_layers(head, model) or replace(head, refusal=f"the head of {name} has other layers or inputs")


def _described(task_type: str, config: Any) -> PretrainedHead:
    if task_type == "Classification" and config.problem_type == "multi_label_classification":
        task_type = "MultiLabel"
    elif task_type == "Classification" and (config.problem_type == "regression" or config.num_labels == 1):
        task_type = "Regression"
    named = task_type not in ("Regression", "Ranking", "Span")
    return PretrainedHead(task_type, [str(label) for _, label in sorted(config.id2label.items()) if named])


@torch.no_grad()
def _with_layers(head: PretrainedHead, model: Any) -> PretrainedHead | None:
    """The families do not declare their heads' activations, so each is tried against a forward pass."""
    inner = {module for name, module in model.base_model.named_modules() if not name.startswith("pooler")}
    linears = [module for module in model.modules() if isinstance(module, nn.Linear) and module not in inner]
    layers = [
        Layer(x.weight.clone(), x.bias.clone() if x.bias is not None else torch.zeros(len(x.weight))) for x in linears
    ]
    if len(layers) not in (1, 2):
        return None
    seen: list[Tensor] = []
    model.base_model.register_forward_hook(lambda _, __, outputs: seen.append(outputs[0]))
    linears[-1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    ids = torch.arange(4, 12)[None]
    try:
        with quiet():
            model(input_ids=ids[None] if head.task_type == "Ranking" else ids)
        hidden, expected = seen
        read = hidden if head.task_type in ("SequenceLabeling", "Span") else hidden[:, 0]
        pooled = F.linear(read, *layers[0]) if len(layers) == 2 else read
        errors = {name: float((function(pooled) - expected).abs().max()) for name, function in ACTIVATIONS.items()}
    except (AssertionError, ValueError, RuntimeError):  # it wants separators, or other inputs than ids
        return None
    activation = min(errors, key=errors.__getitem__)
    if not errors[activation] <= 1e-5 * float(expected.abs().max()):
        return None
    return replace(head, pooler=layers[0] if len(layers) == 2 else None, activation=activation, output=layers[-1])


def pretrained_word_head(source: str) -> dict[str, Tensor]:
    """The masked-language-model head that came with a pretrained encoder. It is empty if there is none."""
    try:
        model, missing = from_pretrained(transformers.AutoModelForMaskedLM, source)
    except (OSError, ValueError):
        return {}
    if missing:
        return {}
    decoder, inner = model.get_output_embeddings(), set(model.base_model.modules())
    own = [module for module in model.modules() if module not in inner and module is not decoder]
    dense, norm = (next(module for module in own if isinstance(module, kind)) for kind in (nn.Linear, nn.LayerNorm))
    weights = {"bias": decoder.bias} | dict(dense.named_parameters("dense")) | dict(norm.named_parameters("norm"))
    return {name: weight.detach() for name, weight in weights.items() if weight is not None}
