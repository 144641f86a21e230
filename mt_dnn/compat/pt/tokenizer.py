"""Finding the tokenizer of a .pt file, which holds only hints of it."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from data_utils.errors import InputError, located
from data_utils.tokens.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_BY_SIZE = {
    21128: "google-bert/bert-base-chinese",
    28996: "google-bert/bert-base-cased",
    30522: "google-bert/bert-base-uncased",
    50265: "FacebookAI/roberta-base",
    105879: "google-bert/bert-base-multilingual-uncased",
    119547: "google-bert/bert-base-multilingual-cased",
    250002: "FacebookAI/xlm-roberta-base",
}
_ORIGINAL = re.compile(r"(bert|roberta|xlm.roberta)([-_](base|large|cased|uncased|lower|multilingual|chinese))*")
_SPARE_EMBEDDINGS = 256  # some encoders round their table up


def _hinted(config: Mapping[str, Any], embeddings: int) -> str | None:
    """Upstream names the data's folder after the tokenizer. Released starting models name nothing."""
    data_dir, start = Path(str(config.get("data_dir") or "")), str(config.get("init_checkpoint") or "")
    if embeddings in _BY_SIZE and (not data_dir.name or _ORIGINAL.fullmatch(data_dir.name)):
        return _BY_SIZE[embeddings]
    return None if start.endswith(".pt") else start


def find_tokenizer(path: Path, config: Mapping[str, Any], embeddings: int, given: str | None) -> Tokenizer:
    """The tokenizer that the user gave, or else one that the file hints at and that fits its word embeddings."""
    if given:
        tokenizer = Tokenizer.load(given)
        if tokenizer.vocab_size > embeddings:
            raise InputError(
                f"--tokenizer {given} has {tokenizer.vocab_size:,} tokens, and the encoder in {path} only "
                f"{embeddings:,}. Pass the model that its data was preprocessed with."
            )
        return tokenizer
    if name := _hinted(config, embeddings):
        with suppress(InputError):
            tokenizer = Tokenizer.load(name)
            if 0 <= embeddings - tokenizer.vocab_size <= _SPARE_EMBEDDINGS:
                log.info("%s holds no tokenizer, so that of %s is used. --tokenizer names another.", path, name)
                return tokenizer
    cause = (
        f"holds no tokenizer, and none with {embeddings:,} tokens could be loaded from its hints. Pass --tokenizer "
        "with the hub name or folder of the model that its data was preprocessed with."
    )
    raise InputError(located(path, None, cause))
