"""The shared encoder. Only this package knows Hugging Face's internals."""

from mt_dnn.encoder.base import EMBEDDINGS, Encoder, Site
from mt_dnn.encoder.loading import build_encoder, load_encoder, pretrained_word_head, quiet, wrap
from mt_dnn.encoder.taps import Taps

__all__ = [
    "EMBEDDINGS",
    "Encoder",
    "Site",
    "Taps",
    "build_encoder",
    "load_encoder",
    "pretrained_word_head",
    "quiet",
    "wrap",
]
