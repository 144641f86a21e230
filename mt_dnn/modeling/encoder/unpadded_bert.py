"""BERT-shaped encoders, walked over Hugging Face's own modules on unpadded tokens."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from mt_dnn.modeling.batching import Tokens
from mt_dnn.modeling.encoder.attention import Layout, attend, with_filler
from mt_dnn.modeling.encoder.base import Encoder, Site
from mt_dnn.modeling.encoder.dropout import drop
from mt_dnn.modeling.encoder.onednn import linear
from mt_dnn.runtime import product_dtype

# The families, and whether their positions start after the padding id.
FAMILIES = {"bert": False, "electra": False, "roberta": True, "xlm-roberta": True, "camembert": True}


def is_bert_shaped(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in FAMILIES and absolute and not getattr(config, "is_decoder", False)


def first_position(config: Any) -> int:
    return config.pad_token_id + 1 if FAMILIES[config.model_type] else 0


def _add_and_norm(output: Any, x: Tensor, residual: Tensor) -> Tensor:
    normed: Tensor = output.LayerNorm(drop(output.dropout, linear(output.dense, x)) + residual)
    return normed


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
        self._first_position = first_position(hf.config)
        self._depth = 2 * len(hf.encoder.layer)
        self._checkpointing = False
        self._compiled: dict[Callable[..., Tensor], Callable[..., Tensor]] = {}

    def checkpoint_activations(self) -> None:
        self._checkpointing = True

    def compile_layers(self) -> None:
        """Only the parts that take each token by itself. They see one free dimension, so a few graphs serve a run."""
        self._compiled = {part: torch.compile(part, dynamic=True) for part in (_add_and_norm, _feed_forward)}

    def check_packs(self) -> None:
        """Attention takes any mask here."""

    def below(self, tokens: Tokens, site: Site) -> Tensor:
        own = self.hf.embeddings
        x = own.word_embeddings(tokens.token_id) + own.token_type_embeddings(tokens.type_id)
        if tokens.added is not None:
            x = x + tokens.added
        x = own.LayerNorm(x + own.position_embeddings(tokens.position + self._first_position))
        x = drop(own.dropout, x)
        if hasattr(self.hf, "embeddings_project"):
            x = self.hf.embeddings_project(x)
        return self._run(x, tokens, range(_halves(site)), narrow=False)

    def above(self, state: Tensor, tokens: Tokens, site: Site) -> Tensor:
        halves = range(_halves(site), self._depth)
        if len(halves) < 2:  # no attention is left, so no token affects another
            state = tokens.read(state)
        return self._run(state, tokens, halves, narrow=tokens.reads is not None)

    def _run(self, x: Tensor, tokens: Tokens, halves: range, *, narrow: bool) -> Tensor:
        """With `narrow`, only the tokens that the head reads ask in the last attention, and get an output."""
        if not halves:
            return x
        rounded = self.rounds_sizes and self.training
        layout_of = partial(Layout.of, tokens, product_dtype(x), rounded=rounded)
        layout, count = layout_of(only_reads=False), len(x)
        if rounded:
            x = with_filler(x)
        recomputes = self._checkpointing and torch.is_grad_enabled()
        for half in halves:
            layer = self.hf.encoder.layer[half // 2]
            if narrow and half == self._depth - 2:
                layout, count = layout_of(only_reads=True), len(tokens.read_grid.slot)
            part = partial(self._feed_forward, layer) if half % 2 else partial(self._attention, layer, layout)
            x = checkpoint(part, x, use_reentrant=False) if recomputes else part(x)
        return x[:count]

    def _attention(self, layer: Any, layout: Layout, x: Tensor) -> Tensor:
        """The first half of a block."""
        mixed = attend(layer.attention.self, x, layout)
        return self._fastest(_add_and_norm, mixed)(layer.attention.output, mixed, layout.askers(x))

    def _feed_forward(self, layer: Any, x: Tensor) -> Tensor:
        return self._fastest(_feed_forward, x)(layer, x)

    def _fastest(self, part: Callable[..., Tensor], x: Tensor) -> Callable[..., Tensor]:
        """Evaluation and a lone token would each need graphs of their own, and torch allows a function only eight."""
        return self._compiled.get(part, part) if self.training and len(x) > 1 else part
