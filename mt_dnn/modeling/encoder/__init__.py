"""The shared encoder. Only this package knows Hugging Face's internals."""

from mt_dnn.modeling.encoder.base import EMBEDDINGS, Encoder, Site
from mt_dnn.modeling.encoder.hooks import Hooks
from mt_dnn.modeling.encoder.loading import build_encoder, load_encoder, pretrained_word_head, quiet, wrap

__all__ = [
    "EMBEDDINGS",
    "Encoder",
    "Hooks",
    "Site",
    "build_encoder",
    "load_encoder",
    "pretrained_word_head",
    "quiet",
    "wrap",
]
