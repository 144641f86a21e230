"""Making an encoder from a pretrained model or from a stored configuration."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM
from transformers.initialization import no_init_weights

from data_utils.errors import InputError, located
from data_utils.tokens.tokenizer import unavailable
from mt_dnn.modeling.encoder.base import Encoder
from mt_dnn.modeling.encoder.huggingface import HuggingFaceEncoder
from mt_dnn.modeling.encoder.unpadded_bert import UnpaddedBert, is_bert_shaped


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the table of unused weights that every pretrained model has."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def wrap(hf: Any) -> Encoder:
    if hf.config.is_encoder_decoder:
        raise InputError(f"{hf.config.model_type} is not an encoder. Use a BERT-like model, such as RoBERTa.")
    if getattr(hf, "pooler", None) is not None:
        hf.pooler = None  # each head has its own
    return UnpaddedBert(hf) if is_bert_shaped(hf.config) else HuggingFaceEncoder(hf)


def _config(source: str, dropout: float | None) -> Any:
    config = AutoConfig.from_pretrained(source)
    for key, value in config.to_dict().items():
        if dropout is not None and "dropout" in key and isinstance(value, float | int):
            setattr(config, key, dropout)
    return config


def load_encoder(source: str, dropout: float | None = None) -> Encoder:
    """A pretrained encoder, from a hub name or a Hugging Face folder."""
    try:
        with quiet():
            config = _config(source, dropout)
            hf, report = AutoModel.from_pretrained(source, config=config, dtype=torch.float32, output_loading_info=True)
    except Exception as error:  # a download, a file format and a configuration each fail in their own ways
        raise unavailable(source, error) from None
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler")):
        raise InputError(f"{source} lacks {len(missing)} of the encoder's weights, such as {missing[0]}. Restore it.")
    for weight in hf.parameters():  # they may be views of the file, which must be free to change or go
        weight.data = weight.data.clone()
    return wrap(hf)


def build_encoder(folder: Path, dropout: float | None = None) -> Encoder:
    """An encoder of the shape in a folder's config.json, whose weights are still to be loaded."""
    try:
        with quiet(), no_init_weights():
            return wrap(AutoModel.from_config(_config(str(folder), dropout), dtype=torch.float32))
    except InputError:
        raise
    except Exception as error:  # each model checks its configuration in its own way
        cause = f"no encoder can be built from it ({' '.join(str(error).split()):.200}). Restore it from a copy."
        raise InputError(located(folder / "config.json", None, cause)) from None


def pretrained_word_head(source: str) -> dict[str, Tensor]:
    """The masked-language-model head that came with a pretrained encoder. It is empty if there is none."""
    try:
        with quiet():
            model, report = AutoModelForMaskedLM.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    except (OSError, ValueError):
        return {}
    if report["missing_keys"]:
        return {}
    decoder, inner = model.get_output_embeddings(), set(model.base_model.modules())
    own = [module for module in model.modules() if module not in inner and module is not decoder]
    dense, norm = (next(module for module in own if isinstance(module, kind)) for kind in (nn.Linear, nn.LayerNorm))
    weights = {"bias": decoder.bias} | dict(dense.named_parameters("dense")) | dict(norm.named_parameters("norm"))
    return {name: weight.detach() for name, weight in weights.items() if weight is not None}
