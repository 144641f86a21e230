"""Low-rank adapters (LoRA; Hu et al., 2022) on an encoder's linear layers. Their weights have PEFT's names."""

import torch
from torch import Tensor, nn

from data_utils.errors import InputError
from mt_dnn.modeling.encoder.base import Encoder
from mt_dnn.modeling.encoder.frozen import CastWeight, FrozenWeight, PackedWeight
from mt_dnn.modeling.encoder.onednn import affine, can_pack
from mt_dnn.modeling.tensor_bytes import checksum
from mt_dnn.runtime import release_freed_memory, seeded, without_autocast

ALPHA = 16  # an adapter's output is scaled by this over its rank, so that one learning rate suits every rank
_LARGE = 2**21  # weights in a layer, from which the memory that it frees is worth handing back


class LoraLinear(nn.Module):
    """x · (W + scale · B · A)ᵀ + bias, in which only A and B learn.

    `freeze` readies W for training, and leaves `weight` empty. Evaluation multiplies by the merged fp32 weight, as the
    stored model will, and makes it anew in each call.
    """

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.in_features, self.out_features, self.scale = layer.in_features, layer.out_features, ALPHA / rank
        self.weight, self.bias = layer.weight, layer.bias
        self.lora_A = nn.Linear(self.in_features, rank, bias=False)
        self.lora_B = nn.Linear(rank, self.out_features, bias=False)
        bound = 2 / self.in_features**0.5
        nn.init.uniform_(self.lora_A.weight, -bound, bound)
        nn.init.zeros_(self.lora_B.weight)
        self._frozen: FrozenWeight | None = None

    def freeze(self, dtype: torch.dtype, *, packed: bool) -> None:
        weight = self.original_weight()
        form = PackedWeight if packed and weight.is_cpu and can_pack(dtype) else CastWeight
        self._frozen, self.weight.data = form(weight, self.bias, dtype), weight.new_empty(0)

    def original_weight(self) -> Tensor:
        return self.weight.data if self._frozen is None else self._frozen.original()

    def merged_weight(self) -> Tensor:
        with without_autocast(self.weight.device):
            return torch.addmm(self.original_weight(), self.lora_B.weight, self.lora_A.weight, alpha=self.scale)

    def forward(self, x: Tensor) -> Tensor:
        if self._frozen is None or not self.training:
            return affine(x, self.merged_weight(), self.bias)
        dtype = self._frozen.dtype
        tokens = x.reshape(-1, self.in_features).to(dtype)
        down, up = self.lora_A.weight.to(dtype), self.lora_B.weight.to(dtype)
        output = self._frozen.linear(tokens).addmm_(tokens @ down.T, up.T, alpha=self.scale)
        return output.view(*x.shape[:-1], self.out_features)


def adapters(encoder: Encoder) -> dict[str, LoraLinear]:
    """By their names in the Hugging Face model."""
    return {name: module for name, module in encoder.hf.named_modules() if isinstance(module, LoraLinear)}


def add_adapters(encoder: Encoder, rank: int, seed: int = 0) -> None:
    """Freeze the encoder, and give each of its linear layers an adapter that changes nothing yet."""
    layers = {name: module for name, module in encoder.hf.named_modules() if type(module) is nn.Linear}
    if not layers:
        raise InputError(f"{encoder.hf.config.model_type} has no linear layers to adapt. Leave out --lora_rank.")
    encoder.requires_grad_(False)
    encoder.frozen_checksum = checksum(encoder.hf.state_dict())
    with seeded(seed, torch.device("cpu")):
        for name, layer in layers.items():
            encoder.hf.set_submodule(name, LoraLinear(layer, rank).to(layer.weight.device))


def freeze_weights(encoder: Encoder, dtype: torch.dtype, *, packed: bool) -> None:
    """Put the weights under any adapters into the form that updates use."""
    for layer in adapters(encoder).values():
        layer.freeze(dtype, packed=packed)
        if layer.in_features * layer.out_features >= _LARGE:
            release_freed_memory()


@torch.no_grad()
def merge_adapters(encoder: Encoder) -> None:
    """Leave an ordinary encoder that gives the same outputs."""
    for name, layer in adapters(encoder).items():
        merged = nn.Linear(layer.in_features, layer.out_features, device="meta")
        merged.weight, merged.bias = nn.Parameter(layer.merged_weight()), layer.bias
        encoder.hf.set_submodule(name, merged)
    encoder.requires_grad_(True)
    encoder.source = None


def is_adapter_weight(name: str) -> bool:
    return name.endswith((".lora_A.weight", ".lora_B.weight"))
