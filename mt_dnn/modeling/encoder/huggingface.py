"""Every other encoder, through its own forward pass."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from data_utils.errors import InputError
from mt_dnn.modeling.batching import Tokens, unpadded
from mt_dnn.modeling.encoder.base import EMBEDDINGS, Encoder, Site
from mt_dnn.modeling.encoder.hooks import Hooks

# A key of a Longformer's config.json. With it, the first token attends to the whole row, as in the stock classifier.
GLOBAL_ATTENTION = "mt_dnn_global_attention"


def _attention_in_fp32(attention: nn.Module, hidden: Tensor, *args: Any, **kwargs: Any) -> Any:
    """DeBERTa v1 masks its scores with fp32's lowest number, which overflows if autocast has made them half."""
    with torch.autocast(hidden.device.type, enabled=False):
        return type(attention).forward(attention, hidden.float(), *args, **kwargs)


def _compiled_in_training(layer: nn.Module) -> Callable[..., Any]:
    plain, compiled = layer.forward, torch.compile(layer.forward, dynamic=True)
    return lambda *args, **kwargs: (compiled if layer.training else plain)(*args, **kwargs)


class HuggingFaceEncoder(Encoder):
    has_attention_site = False

    def __init__(self, hf: Any) -> None:
        super().__init__(hf)
        self._hooks = Hooks(hf)
        self._takes_types = "token_type_ids" in inspect.signature(hf.forward).parameters
        if hf.config.model_type == "deberta":
            for layer in hf.encoder.layer:
                layer.attention.self.forward = MethodType(_attention_in_fp32, layer.attention.self)

    def check_site(self, highest: Site) -> None:
        super().check_site(highest)
        try:
            works = all(_takes_perturbation(self, site) for site in {EMBEDDINGS, highest})
        except (RuntimeError, LookupError, TypeError, InputError):  # its layers pass on something else
            works = False
        if not works:
            raise InputError(
                f"the activations of {self.hf.config.model_type} encoders cannot be perturbed. "
                "Train without an adversary, or use a BERT-like model, such as RoBERTa."
            )

    def checkpoint_activations(self) -> None:
        if not self.hf.supports_gradient_checkpointing:
            raise InputError(f"{self.hf.config.model_type} encoders lack --activation_checkpointing. Leave it out.")
        # transformers has renamed this within the versions that we support.
        enable = getattr(self.hf, "activation_checkpointing_enable", None) or self.hf.gradient_checkpointing_enable
        enable({"use_reentrant": False})

    def compile_layers(self) -> None:
        # A whole layer needs a graph for each kind of pass, of mask and of batch, which may pass torch's eight.
        torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, 32)
        for layer in self._hooks.layers:
            layer.forward = _compiled_in_training(layer)

    def _padded(self, tokens: Tokens) -> Tensor:
        ids = tokens.pad(tokens.token_id).masked_fill(~tokens.mask, self.hf.config.pad_token_id or 0)
        more = {"token_type_ids": tokens.pad(tokens.type_id)} if self._takes_types else {}
        if tokens.reads is not None and getattr(self.hf.config, GLOBAL_ATTENTION, False):
            more["global_attention_mask"] = (torch.arange(ids.shape[1], device=ids.device) == 0).long().expand_as(ids)
        output: Tensor = self.hf(input_ids=ids, attention_mask=tokens.mask.long(), **more)[0]
        return output

    def forward(self, tokens: Tokens) -> Tensor:
        return tokens.read(tokens.unpad(self._padded(tokens)))

    def below(self, tokens: Tokens, site: Site) -> Tensor:
        return tokens.unpad(self._hooks.read(site, lambda: self._padded(tokens))[:, : tokens.mask.shape[1]])

    def above(self, state: Tensor, tokens: Tokens, site: Site) -> Tensor:
        """A stock pass cannot start in the middle, so the layers below run again and their result is dropped."""
        real = (tokens.sequence, tokens.position)
        with self._hooks.changed(site, lambda own: own.detach().to(state.dtype).index_put(real, state)):
            return self.forward(tokens)


@contextmanager
def _on_trial(encoder: Encoder) -> Iterator[Encoder]:
    """A copy that shares the weights, as some models rebuild their layers to suit a short input."""
    with torch.no_grad(), torch.random.fork_rng([]):
        yield HuggingFaceEncoder(copy.deepcopy(encoder.hf, {id(x): x for x in encoder.parameters()})).eval()


def _sample(encoder: Encoder, rows: list[list[int]]) -> Tokens:
    record = {"token_id": rows, "type_id": [[0] * len(row) for row in rows]}
    return unpadded([record], next(encoder.parameters()).device, events=None)


def _alike(first: Tensor, second: Tensor, tolerance: float) -> bool:
    return bool((first - second).abs().max() <= tolerance * second.abs().max())


def _takes_perturbation(encoder: Encoder, site: Site) -> bool:
    """Whether a site's own activations give the clean outputs, and other activations do not."""
    tokens = _sample(encoder, [[4, 5, 6, 7, 8, 9, 4], [9, 8, 7, 6, 5]])
    with _on_trial(encoder) as trial:
        clean, state = trial(tokens), trial.below(tokens, site)
        same, changed = (trial.above(x, tokens, site) for x in (state, state.flip(-1)))
    return _alike(same, clean, 1e-4) and not _alike(changed, clean, 1e-4)


def is_causal(encoder: Encoder) -> bool:
    """Whether the first token is blind to the others. No key of a configuration says so for every family."""
    if not isinstance(encoder, HuggingFaceEncoder):
        return False
    with _on_trial(encoder) as trial:
        first, second = (trial(_sample(encoder, [[4, *[n] * 7]]))[0] for n in (5, 6))
    return _alike(first, second, 1e-6)
