"""Every other encoder, through its own forward pass."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from data_utils.errors import InputError
from mt_dnn.modeling.batching import Tokens, collate_tokens, unpadded
from mt_dnn.modeling.encoder.base import EMBEDDINGS, Encoder, Site
from mt_dnn.modeling.encoder.hooks import Hooks
from mt_dnn.modeling.encoder.stock_inputs import attention_mask, pack_arguments, takes_types

# A key of a Longformer's config.json. With it, the first token attends to the whole row, as in the stock classifier.
GLOBAL_ATTENTION = "mt_dnn_global_attention"
# A key of config.json: the encoder has passed the trial for packs, which cannot be run before its weights are loaded.
SHARES_CONTEXTS = "mt_dnn_shares_contexts"
# Given a 2D mask, these look whether it hides anything, and a GPU makes the host wait for the answer.
_TAKE_READY_MASKS = ("albert", "distilbert", "modernbert")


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
        self._takes_types = takes_types(hf)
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

    def check_packs(self) -> None:
        if getattr(self.hf.config, SHARES_CONTEXTS, False):
            return
        try:
            works = _reads_packs(self)
        except Exception:  # a model that takes no such mask or positions fails in its own way
            works = False
        if not works:
            raise InputError(
                f"{self.hf.config.model_type} encoders cannot share a context between rows, as a row in a pack would "
                "not equal the row alone. Leave out `shared_context`, or use an encoder such as RoBERTa or ModernBERT."
            )
        setattr(self.hf.config, SHARES_CONTEXTS, True)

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

    def _row_arguments(self, tokens: Tokens) -> dict[str, Any]:
        config = self.hf.config
        ids = tokens.pad(tokens.token_id).masked_fill(~tokens.mask, config.pad_token_id or 0)
        arguments: dict[str, Any] = {"input_ids": ids}
        if config.model_type in _TAKE_READY_MASKS:
            arguments["attention_mask"] = attention_mask(config, tokens.mask[:, None], tokens.pad(tokens.position))
        else:
            arguments["attention_mask"] = tokens.mask.long()
        if self._takes_types:
            arguments["token_type_ids"] = tokens.pad(tokens.type_id)
        if tokens.reads is not None and getattr(config, GLOBAL_ATTENTION, False):
            is_first = torch.arange(ids.shape[1], device=ids.device) == 0
            arguments["global_attention_mask"] = is_first.long().expand_as(ids)
        return arguments

    def _pack_arguments(self, tokens: Tokens) -> dict[str, Any]:
        vectors = self.word_embeddings(tokens.token_id)
        if tokens.added is not None:
            vectors = vectors + tokens.added
        types, positions = tokens.pad(tokens.type_id), tokens.pad(tokens.position)
        return pack_arguments(self.hf, tokens.pad(vectors), types, positions, tokens.visible(only_reads=False))

    def _padded(self, tokens: Tokens) -> Tensor:
        arguments = self._row_arguments(tokens) if tokens.owner is None else self._pack_arguments(tokens)
        output: Tensor = self.hf(**arguments)[0]
        return output

    def forward(self, tokens: Tokens) -> Tensor:
        return tokens.read(tokens.unpad(self._padded(tokens)))

    def below(self, tokens: Tokens, site: Site) -> Tensor:
        return tokens.unpad(self._hooks.read(site, lambda: self._padded(tokens))[:, : tokens.mask.shape[1]])

    def above(self, state: Tensor, tokens: Tokens, site: Site) -> Tensor:
        """A stock pass cannot start in the middle, so the layers below run again and their result is dropped."""
        real = (tokens.sequence, tokens.grid.slot % tokens.mask.shape[1])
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


def _sample_pack(encoder: Encoder, context: list[int], rows: list[list[int]]) -> Tokens:
    ids, positions, owners = list(context), list(range(len(context))), [0] * len(context)
    for number, row in enumerate(rows, 1):
        ids += row
        positions += range(len(context), len(context) + len(row))
        owners += [number] * len(row)
    return collate_tokens([ids], [[0] * len(ids)], None, next(encoder.parameters()).device, [positions], [owners])


def _reads_packs(encoder: Encoder) -> bool:
    """Whether a pack's context equals the stock model's pass over it, and a row in a pack equals the row alone."""
    config = encoder.hf.config
    if getattr(config, "attention_type", None) == "block_sparse":  # BigBird leaves it off for as short a trial as this
        return False
    window = getattr(config, "sliding_window", None) or 0
    length = min(window + 7, config.max_position_embeddings - 8)  # past a local window
    context, other, row = [4 + n % 7 for n in range(length)], [9, 8, 7, 6, 5], [6, 4, 9]
    with _on_trial(encoder) as trial:
        stock = trial.hf(input_ids=_sample(encoder, [context]).token_id[None])[0][0]
        alone, packed = (trial(_sample_pack(encoder, context, rows)) for rows in ([row], [other, row]))
    return _alike(packed[:length], stock, 1e-4) and _alike(packed[-len(row) :], alone[length:], 1e-4)


def is_causal(encoder: Encoder) -> bool:
    """Whether the first token is blind to the others. No key of a configuration says so for every family."""
    if not isinstance(encoder, HuggingFaceEncoder):
        return False
    with _on_trial(encoder) as trial:
        first, second = (trial(_sample(encoder, [[4, *[n] * 7]]))[0] for n in (5, 6))
    return _alike(first, second, 1e-6)
