"""BERT-shaped encoders, walked over Hugging Face's own modules on unpadded tokens."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mt_dnn.modeling.batching import Tokens
from mt_dnn.modeling.encoder.base import Encoder, Site
from mt_dnn.modeling.encoder.dropout import dropout, has_own_masks
from mt_dnn.modeling.encoder.onednn import linear

# The families, and whether their positions start after the padding id.
FAMILIES = {"bert": False, "electra": False, "roberta": True, "xlm-roberta": True, "camembert": True}


def is_bert_shaped(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in FAMILIES and absolute and not getattr(config, "is_decoder", False)


def _rate(module: nn.Dropout) -> float:
    return module.p if module.training else 0.0


def _add_and_norm(output: Any, x: Tensor, residual: Tensor) -> Tensor:
    normed: Tensor = output.LayerNorm(dropout(linear(output.dense, x), _rate(output.dropout)) + residual)
    return normed


def _attention(layer: Any, x: Tensor, tokens: Tokens, only_reads: bool) -> Tensor:
    """The first half of a block. With `only_reads`, only the tokens that the head reads ask and get an output."""
    own = layer.attention.self

    def heads(padded: Tensor) -> Tensor:
        return torch.unflatten(padded, -1, (own.num_attention_heads, -1)).transpose(1, 2)

    asking = tokens.read(x) if only_reads else x
    queries = linear(own.query, asking)
    queries = heads(queries.unflatten(0, (len(tokens.mask), -1)) if only_reads else tokens.pad(queries))
    keys, values = heads(tokens.pad(linear(own.key, x))), heads(tokens.pad(linear(own.value, x)))
    mask, rate = tokens.mask[:, None, None, :], _rate(own.dropout)
    if rate and has_own_masks(x):  # the CPU has no fused kernel with dropout
        scores = (queries @ keys.mT).mul_(queries.shape[-1] ** -0.5).masked_fill_(~mask, -torch.inf)
        mixed = dropout(scores.softmax(-1), rate) @ values
    else:
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask, rate)
    mixed = mixed.transpose(1, 2).flatten(2)
    return _add_and_norm(layer.attention.output, mixed.flatten(0, 1) if only_reads else tokens.unpad(mixed), asking)


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    inner = layer.intermediate.intermediate_act_fn(linear(layer.intermediate.dense, x))
    return _add_and_norm(layer.output, inner, x)


def _halves(site: Site) -> int:
    """The number of half blocks below a site."""
    return 2 * site.layer - (site.layer > 0 and site.kind == "attention")


class UnpaddedBert(Encoder):
    has_attention_site = True

    def __init__(self, hf: Any) -> None:
        super().__init__(hf)
        self._first_position = hf.config.pad_token_id + 1 if FAMILIES[hf.config.model_type] else 0
        self._depth = 2 * len(hf.encoder.layer)
        self._checkpointing = False
        self._attention: Callable[..., Tensor] = _attention
        self._feed_forward: Callable[..., Tensor] = _feed_forward

    def checkpoint_activations(self) -> None:
        self._checkpointing = True

    def compile_layers(self) -> None:
        self._attention = torch.compile(_attention, dynamic=True)
        self._feed_forward = torch.compile(_feed_forward, dynamic=True)

    def below(self, tokens: Tokens, site: Site) -> Tensor:
        own = self.hf.embeddings
        x = own.word_embeddings(tokens.token_id) + own.token_type_embeddings(tokens.type_id)
        x = own.LayerNorm(x + own.position_embeddings(tokens.position + self._first_position))
        x = dropout(x, _rate(own.dropout))
        if hasattr(self.hf, "embeddings_project"):
            x = self.hf.embeddings_project(x)
        return self._run(x, tokens, range(_halves(site)), narrow=False)

    def above(self, state: Tensor, tokens: Tokens, site: Site) -> Tensor:
        halves = range(_halves(site), self._depth)
        if len(halves) < 2:  # no attention is left, so no token affects another
            state = tokens.read(state)
        return self._run(state, tokens, halves, narrow=tokens.reads is not None)

    def _run(self, x: Tensor, tokens: Tokens, halves: range, *, narrow: bool) -> Tensor:
        for half in halves:
            layer = self.hf.encoder.layer[half // 2]
            function = self._feed_forward if half % 2 else self._attention
            inputs = (layer, x) if half % 2 else (layer, x, tokens, narrow and half == self._depth - 2)
            if self._checkpointing and torch.is_grad_enabled():
                x = checkpoint(function, *inputs, use_reentrant=False)
            else:
                x = function(*inputs)
        return x
