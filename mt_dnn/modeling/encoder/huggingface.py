"""Every other encoder, through its own forward pass."""

import inspect
from typing import Any

import torch
from torch import Tensor

from data_utils.errors import InputError
from mt_dnn.modeling.batching import Tokens
from mt_dnn.modeling.encoder.base import Encoder, Site
from mt_dnn.modeling.encoder.hooks import Hooks


class HuggingFaceEncoder(Encoder):
    has_attention_site = False

    def __init__(self, hf: Any) -> None:
        super().__init__(hf)
        self._hooks = Hooks(hf)
        self._takes_types = "token_type_ids" in inspect.signature(hf.forward).parameters

    def checkpoint_activations(self) -> None:
        if not self.hf.supports_gradient_checkpointing:
            raise InputError(f"{self.hf.config.model_type} encoders lack --activation_checkpointing. Leave it out.")
        # transformers has renamed this within the versions that we support.
        enable = getattr(self.hf, "activation_checkpointing_enable", None) or self.hf.gradient_checkpointing_enable
        enable({"use_reentrant": False})

    def compile_layers(self) -> None:
        for layer in self._hooks.layers:
            layer.forward = torch.compile(layer.forward, dynamic=True)

    def _padded(self, tokens: Tokens) -> Tensor:
        ids = tokens.pad(tokens.token_id).masked_fill(~tokens.mask, self.hf.config.pad_token_id or 0)
        types = {"token_type_ids": tokens.pad(tokens.type_id)} if self._takes_types else {}
        output: Tensor = self.hf(input_ids=ids, attention_mask=tokens.mask.long(), **types)[0]
        return output

    def forward(self, tokens: Tokens) -> Tensor:
        return tokens.read(tokens.unpad(self._padded(tokens)))

    def below(self, tokens: Tokens, site: Site) -> Tensor:
        return tokens.unpad(self._hooks.read(site, lambda: self._padded(tokens)))

    def above(self, state: Tensor, tokens: Tokens, site: Site) -> Tensor:
        """A stock pass cannot start in the middle, so the layers below run again and their result is dropped."""
        with self._hooks.changed(site, lambda _: tokens.pad(state)):
            return self.forward(tokens)
