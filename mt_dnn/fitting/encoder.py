"""Which encoder a fit starts from, and how that reads the texts."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal

import py3langid
from pydantic import BaseModel, Field, ValidationError

from data_utils import hub
from data_utils.errors import InputError, located
from data_utils.tokens.tokenizer import trained_folder
from mt_dnn.config import DataConfig
from mt_dnn.fitting.dataset import Dataset
from mt_dnn.fitting.settings import MULTILINGUAL_MODEL, SMALL_MODEL
from mt_dnn.modeling.metadata import ModelMetadata

log = logging.getLogger(__name__)

TEXTS_JUDGED, CHARACTERS_JUDGED = 300, 300  # for their language
CLEAR_LEAD = 20  # of another language's log-likelihood over that of English, in one text
FOREIGN_SHARE = 0.2  # of the texts, from which a mostly English file needs the multilingual encoder

_ENGLISH = ("en", "zxx")  # the latter is no language: codes and numbers


@dataclass(frozen=True)
class Encoder:
    name: str
    pooling: Literal["first", "mean"] | None = "mean"  # None for a tagger
    prompt: str | None = None
    max_seq_len: int = DataConfig().max_seq_len

    def describe(self) -> str:
        if self.pooling is None:
            return f"Encoder: {self.name}."
        pooled = "the mean of its tokens" if self.pooling == "mean" else "its first token"
        prompt = f", with the prompt {self.prompt!r}" if self.prompt else ""
        return f"Encoder: {self.name}, read by {pooled}{prompt}."


def is_english(texts: Sequence[str]) -> bool:
    """Short texts say little alone, so they are also judged together. The sample does not depend on their order."""
    distinct = sorted({text[:CHARACTERS_JUDGED] for text in texts})
    sample = distinct[:: -(-len(distinct) // TEXTS_JUDGED)]
    if py3langid.classify(" ".join(sample))[0] not in _ENGLISH:
        return False
    scores = [dict(py3langid.rank(text)) for text in sample]
    leads = [max(own.values()) - max(own[language] for language in _ENGLISH) for own in scores]
    return fmean(lead > CLEAR_LEAD for lead in leads) < FOREIGN_SHARE


class _SentenceSettings(BaseModel):
    """The keys that bear on a fit, from the files in which sentence-transformers stores an encoder's settings."""

    max_seq_length: int | None = Field(default=None, ge=4)
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None
    pooling_mode: str | list[str] = "mean"
    pooling_mode_cls_token: bool = False
    pooling_mode_mean_tokens: bool = False


def _read_json(name: str, file: str) -> Any:
    path = hub.fetch(name, file)
    return json.loads(path.read_bytes()) if path else {}


def _sentence_encoder(name: str) -> Encoder:
    """An encoder without such settings is read by the mean of its tokens."""
    try:
        modules = _read_json(name, "modules.json")
        files = [f"{module['path']}/config.json" for module in modules if module["type"].endswith(".Pooling")]
        files += ["sentence_bert_config.json", "config_sentence_transformers.json"]
        stored = _SentenceSettings(**{key: x for file in files for key, x in _read_json(name, file).items()})
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ValidationError):
        cause = "its settings for sentence-transformers are damaged. Restore them, or pass another --model."
        raise InputError(located(name, None, cause)) from None
    by_first = stored.pooling_mode == "cls" or (stored.pooling_mode_cls_token and not stored.pooling_mode_mean_tokens)
    prompt = stored.prompts.get("classification") or stored.prompts.get(stored.default_prompt_name or "")
    return Encoder(name, "first" if by_first else "mean", prompt or None, stored.max_seq_length or Encoder.max_seq_len)


def choose_encoder(named: str | None, dataset: Dataset) -> Encoder:
    if named is None:
        named = SMALL_MODEL
        if not is_english([text for row in dataset.texts for text in row]):
            log.info("Much of the text is not English, so the encoder is a multilingual one.")
            named = MULTILINGUAL_MODEL
    if dataset.is_tagged:
        return replace(_as_trained(named, dataset), pooling=None, prompt=None)
    return _as_trained(named, dataset)


def _as_trained(named: str, dataset: Dataset) -> Encoder:
    """A model that was trained on one of these tasks goes on reading as it did."""
    if (folder := trained_folder(named)) is None:
        return _sentence_encoder(named)
    trained = ModelMetadata.read(folder)
    for name, head in trained.tasks.items():
        if name in dataset.tasks:
            return Encoder(named, head.definition.pooling, head.definition.prompt, trained.max_seq_len)
    return Encoder(named)
