"""An export's tokenizer, set up to treat text as training did."""

import json
import logging
from pathlib import Path

import tokenizers

from data_utils.errors import Errors
from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.tokens.row_encoder import RowEncoder
from mt_dnn.export.cutting import cutting_of
from mt_dnn.export.part import Part

log = logging.getLogger(__name__)

_WORDS = ["We", "met", "in", "2024"]


def write_tokenizer(part: Part, folder: Path, form: str) -> tokenizers.Tokenizer:
    """Return the tokenizer that was written, but for its truncation."""
    tokenizer, cutting = part.model.tokenizer, cutting_of(part)
    backend = _for_words(part, part.task) if part.task and part.per_token and part.labels else tokenizer.composing
    if prompt := part.definition and part.definition.prompt:
        backend = tokenizers.Tokenizer.from_str(backend.to_str())
        backend.normalizer = tokenizers.normalizers.Sequence(
            [tokenizers.normalizers.Prepend(prompt), backend.normalizer]
        )
        backend.encode_special_tokens = True
    settings = {
        # This class takes tokenizer.json as it is, where a family's own class rebuilds it from the vocabulary.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": part.token_inputs,
        "model_max_length": part.max_length,
        "split_special_tokens": True,
        "add_prefix_space": getattr(backend.pre_tokenizer, "add_prefix_space", False),
    } | {role: backend.id_to_token(n) for role, n in tokenizer.roles.items()}
    written = tokenizers.Tokenizer.from_str(backend.to_str())
    if not (cutting.ends and form == "onnx"):  # that graph does the cutting
        written.enable_truncation(part.max_length, strategy=cutting.strategy)
    (folder / "tokenizer.json").write_text(written.to_str(), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    return backend


def _for_words(part: Part, task: str) -> tokenizers.Tokenizer:
    """A tokenizer that gives training's ids for a list of words too, where there is one.

    In a byte-level vocabulary, the space before a word is part of its first token. A tokenizer can supply it for
    every word of a list or for none, so a tagger that learnt its first word without one cannot take such a list.
    """
    own = part.model.tokenizer
    encoder = RowEncoder(part.model.heads[task].task, own, own.max_length, with_labels=False)
    ((_, record),) = encoder.encode([Example(Parts("", "", words=_WORDS))], "", Errors())
    spaced = tokenizers.Tokenizer.from_str(own.composing.to_str())
    spaced.encode_special_tokens = True
    if isinstance(spaced.pre_tokenizer, tokenizers.pre_tokenizers.ByteLevel):
        spaced.pre_tokenizer.add_prefix_space = True
    for backend in (own.composing, spaced):
        if backend.encode(_WORDS, is_pretokenized=True).ids == record["token_id"]:
            return backend
    log.warning(
        "Give the export of %s its words joined with spaces. With is_split_into_words=True, its tokenizer gives "
        "other tokens than training saw, and so other tags.",
        part.title,
    )
    return own.composing
