"""The shared encoder. Only this package knows Hugging Face's internals."""

from mt_dnn.modeling.encoder.base import EMBEDDINGS, Encoder, Site, Source
from mt_dnn.modeling.encoder.hooks import Hooks
from mt_dnn.modeling.encoder.huggingface import is_causal
from mt_dnn.modeling.encoder.loading import build_encoder, from_pretrained, load_encoder, quiet, wrap
from mt_dnn.modeling.encoder.pretrained_heads import PretrainedHead, pretrained_classifier, pretrained_word_head

__all__ = [
    "EMBEDDINGS",
    "Encoder",
    "Hooks",
    "PretrainedHead",
    "Site",
    "Source",
    "build_encoder",
    "from_pretrained",
    "is_causal",
    "load_encoder",
    "pretrained_classifier",
    "pretrained_word_head",
    "quiet",
    "wrap",
]
