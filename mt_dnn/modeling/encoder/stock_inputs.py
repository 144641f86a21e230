"""Masks and positions of our own, in the form that a stock forward pass takes."""

import inspect
from typing import Any

import torch
from torch import Tensor

_BARRED = -1e9  # added to an attention score


def takes_types(hf: Any) -> bool:
    return "token_type_ids" in inspect.signature(hf.forward).parameters


def attention_mask(config: Any, visible: Tensor, positions: Tensor) -> Tensor | dict[str, Tensor]:
    """`visible` is [S, queries or 1, L], and `positions` [S, L].

    Given one ready mask, ModernBERT would use it in its local layers too, so their window is built from the positions.
    """
    full = torch.where(visible, 0.0, _BARRED)[:, None]
    if "sliding_attention" not in (getattr(config, "layer_types", None) or ()):
        return full
    near = (positions[:, :, None] - positions[:, None]).abs() <= config.sliding_window
    return {"full_attention": full, "sliding_attention": torch.where(visible & near, 0.0, _BARRED)[:, None]}


def pack_arguments(hf: Any, vectors: Tensor, types: Tensor, positions: Tensor, visible: Tensor) -> dict[str, Any]:
    """For padded packs, given as word embeddings. RoBERTa and its relatives count positions on from the padding id."""
    first_position = getattr(getattr(hf, "embeddings", None), "padding_idx", -1) + 1
    arguments = {
        "inputs_embeds": vectors,
        "position_ids": positions + first_position,
        "attention_mask": attention_mask(hf.config, visible, positions),
    }
    if takes_types(hf):
        arguments["token_type_ids"] = types
    return arguments
