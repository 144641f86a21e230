"""A folder for the stock classes of transformers."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from data_utils.errors import InputError
from mt_dnn.export.part import Loaded, Part
from mt_dnn.modeling.checkpoint import WEIGHTS, write_tensors
from mt_dnn.modeling.encoder import from_pretrained

# A stock head has tanh after its pooling layer, but for the classes with another and the families with a setting.
_FIXED_ACTIVATIONS = {
    "ElectraForSequenceClassification": "gelu",
    "DistilBertForSequenceClassification": "relu",
    "DistilBertForMultipleChoice": "relu",
}
_ACTIVATION_SETTINGS = {
    "deberta": "pooler_hidden_act",
    "deberta-v2": "pooler_hidden_act",
    "electra": "summary_activation",
}


def write_hugging_face(part: Part, folder: Path) -> Loaded:
    name, problem_type = part.stock_model
    auto = getattr(transformers, name)
    stock = part.model.encoder.hf if part.task is None else _with_head(part, auto, problem_type)
    stock.config.architectures = [type(stock).__name__]
    stock.config.save_pretrained(folder)
    write_tensors(stock.state_dict(), folder / WEIGHTS, {"format": "pt"})
    loaded, _ = from_pretrained(auto, folder)

    def run(inputs: Mapping[str, Tensor]) -> Tensor:
        if auto is transformers.AutoModelForMultipleChoice:  # the sequences are one row's candidates
            scores: Tensor = loaded(**{key: value[None] for key, value in inputs.items()})[0]
            return scores.T
        found = loaded(**inputs)
        outputs: Tensor = torch.stack(found[:2], -1) if "start_logits" in found else found[0]
        return outputs

    return run


def _refusal(part: Part, cause: str) -> InputError:
    return InputError(
        f"{part.title} cannot be a Hugging Face folder: {cause}. "
        "Use --format onnx, or leave out --task to export the encoder."
    )


def _with_head(part: Part, auto: Any, problem_type: str | None) -> Any:
    if part.packs:
        raise _refusal(part, "it shares contexts, and a stock model lets a context see the rest of its row")
    if part.events:
        raise _refusal(part, "its head reads the marked events, and a stock head reads only the first token")
    encoder = part.model.encoder.hf
    config = copy.deepcopy(encoder.config)
    config.id2label = dict(enumerate(part.labels or (["start", "end"] if part.per_token else [part.task])))
    config.label2id = {label: n for n, label in config.id2label.items()}
    config.problem_type = problem_type
    if part.decoding:
        config.task_specific_params = {"mt_dnn": part.decoding}
    setting = _ACTIVATION_SETTINGS.get(config.model_type)
    if setting:
        setattr(config, setting, "linear" if part.activation == "none" else part.activation)
    try:
        stock = auto.from_config(config)
    except ValueError:
        raise _refusal(part, f"{auto.__name__} has no class for {config.model_type} encoders") from None

    name = type(stock).__name__
    own, theirs = [layer for layer in (part.pooler, part.output) if layer], _head_layers(stock, encoder)
    if list(map(_shapes, theirs)) != list(map(_shapes, own)):
        raise _refusal(part, f"the head of {name} has other layers than this one")
    activation = _FIXED_ACTIVATIONS.get(name, part.activation if setting else "tanh")
    if part.pooler and activation != part.activation:
        raise _refusal(part, f"the activation in the head of {name} is {activation}, and here it is {part.activation}")
    stock.base_model.load_state_dict(encoder.state_dict(), strict=False)  # the pooler follows
    for source, layer in zip(own, theirs, strict=True):
        layer.load_state_dict(source.state_dict())
    return stock


def _head_layers(stock: Any, encoder: nn.Module) -> list[nn.Module]:
    """The layers with weights that the encoder lacks. A pooler is among them even where the base model holds it."""
    shared = {f"{stock.base_model_prefix}.{name}" for name, _ in encoder.named_modules()}
    return [layer for name, layer in stock.named_modules() if name not in shared and _shapes(layer)]


def _shapes(layer: nn.Module) -> list[tuple[int, ...]]:
    return [tuple(weight.shape) for weight in layer.parameters(recurse=False)]
