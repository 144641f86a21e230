"""Making an encoder from a pretrained model or from a stored configuration."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers import AutoConfig, AutoModel
from transformers.initialization import no_init_weights

from data_utils import hub
from data_utils.errors import InputError, located
from mt_dnn.modeling.encoder.base import Encoder, Source
from mt_dnn.modeling.encoder.huggingface import GLOBAL_ATTENTION, HuggingFaceEncoder, is_causal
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


def from_pretrained(auto: Any, source: str | Path, **options: Any) -> tuple[Any, list[str]]:
    """A stock model in fp32, and the names of the weights that its files lack.

    Hub kernels are off, as transformers would download them once the model is on a GPU.
    """
    folder = hub.weights_folder(str(source))
    with quiet():
        model, report = auto.from_pretrained(
            folder, dtype=torch.float32, use_kernels=False, trust_remote_code=False, output_loading_info=True, **options
        )
    for weight in model.parameters():  # they may be views of the file, which must be free to change or go
        weight.data = weight.data.clone()
    return model, sorted(report["missing_keys"])


def _refusal(hf: Any, cause: str) -> InputError:
    return InputError(f"{hf.config.model_type} {cause}. Use a BERT-like model, such as RoBERTa.")


def wrap(hf: Any) -> Encoder:
    if hf.config.is_encoder_decoder:
        raise _refusal(hf, "is not an encoder")
    if getattr(hf, "pooler", None) is not None:
        hf.pooler = None  # each head has its own
    return UnpaddedBert(hf) if is_bert_shaped(hf.config) else HuggingFaceEncoder(hf)


def _config(source: str, dropout: float | None) -> Any:
    config = AutoConfig.from_pretrained(hub.config_folder(source), trust_remote_code=False)
    for key, value in config.to_dict().items():
        if dropout is not None and "dropout" in key and isinstance(value, float | int):
            setattr(config, key, dropout)
    return config


def load_encoder(source: str, dropout: float | None = None) -> Encoder:
    """A pretrained encoder, from a hub name or a Hugging Face folder."""
    for path in Path(source).glob("model*.safetensors"):
        path.open("rb").close()  # safetensors reports a file that it may not read as missing
    try:
        with quiet():
            hf, missing = from_pretrained(AutoModel, source, config=_config(source, dropout))
    except Exception as error:  # a download, a file format and a configuration each fail in their own ways
        raise hub.unavailable(source, error) from None
    if missing := [key for key in missing if not key.startswith("pooler")]:
        raise InputError(f"{source} lacks {len(missing)} of the encoder's weights, such as {missing[0]}. Restore it.")
    if hf.config.model_type == "longformer":
        setattr(hf.config, GLOBAL_ATTENTION, True)
    try:
        with quiet():
            encoder = wrap(hf)
            causal, words = is_causal(encoder), encoder.word_embeddings
    except InputError:
        raise
    except Exception as error:  # a model that needs more than token ids fails in its own way
        raise _refusal(hf, f"cannot be run as a text encoder ({' '.join(str(error).split()):.200})") from None
    if not isinstance(words, nn.Embedding):
        raise _refusal(hf, "has no plain table of word embeddings")
    if causal:
        raise _refusal(hf, "is a decoder-only model: its first token, which a head reads, sees none of the others")
    encoder.source = Source.of(source)
    return encoder


def build_encoder(folder: Path, dropout: float | None = None) -> Encoder:
    """An encoder of the shape in a folder's config.json, whose weights are still to be loaded."""
    try:
        with quiet(), no_init_weights():
            config = _config(str(folder), dropout)
            return wrap(AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False))
    except InputError:
        raise
    except Exception as error:  # each model checks its configuration in its own way
        cause = f"no encoder can be built from it ({' '.join(str(error).split()):.200}). Restore it from a copy."
        raise InputError(located(folder / "config.json", None, cause)) from None
