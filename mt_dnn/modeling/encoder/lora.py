"""Low-rank adapters (LoRA; Hu et al., 2022) on an encoder's linear layers. Their weights have PEFT's names."""

from typing import Any

import torch
from torch import Tensor, nn

from data_utils.errors import InputError
from mt_dnn.modeling.encoder.base import Encoder
from mt_dnn.modeling.encoder.dropout import WindowDropout
from mt_dnn.modeling.encoder.frozen import CastWeight, FrozenWeight, PackedWeight
from mt_dnn.modeling.encoder.onednn import affine, can_pack
from mt_dnn.modeling.tensor_bytes import checksum
from mt_dnn.runtime import product_dtype, release_freed_memory, seeded, without_autocast

ALPHA = 16  # an adapter's output is scaled by this over its rank, so that one learning rate suits every rank
_LARGE = 2**21  # weights in a layer, from which the memory that it frees is worth handing back


class _Adapted(torch.autograd.Function):
    """A whole layer as one node, as the adapters' products are so small that a dozen nodes would show in the time."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, down: Tensor, up: Tensor, frozen: FrozenWeight, scale: float) -> Tensor:
        down, up = down.to(x.dtype), up.to(x.dtype)
        low = (x @ down.T).mul_(scale)
        ctx.save_for_backward(x, low, down, up)
        ctx.frozen, ctx.scale = frozen, scale
        return frozen.forward(x).addmm_(low, up.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None, None]:
        x, low, down, up = ctx.saved_tensors
        at_low = (gradient @ up).mul_(ctx.scale)
        at_x = ctx.frozen.backward(gradient).addmm_(at_low, down) if ctx.needs_input_grad[0] else None
        return at_x, at_low.T @ x, gradient.T @ low, None, None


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
        tokens = x.flatten(0, -2).to(self._frozen.dtype)
        output: Tensor = _Adapted.apply(tokens, self.lora_A.weight, self.lora_B.weight, self._frozen, self.scale)  # type: ignore[no-untyped-call]
        output = output.to(product_dtype(x))  # a model may run a part outside autocast
        return output if x.dim() == 2 else output.view(*x.shape[:-1], self.out_features)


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


def ready_for_updates(encoder: Encoder, dtype: torch.dtype, *, packed: bool) -> None:
    """Give an encoder with adapters its quickest dropout, and its frozen weights the form that updates use."""
    for name, module in list(encoder.hf.named_modules()):
        if type(module) is nn.Dropout:
            encoder.hf.set_submodule(name, WindowDropout(module.p).train(module.training))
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
