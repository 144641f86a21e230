"""The learning rate and the number of epochs of a run that does not set them."""

import json
import logging
import math

from data_utils import hub
from data_utils.tokens.tokenizer import model_source
from mt_dnn.config import TrainConfig, UpdateConfig
from mt_dnn.training.data.loading import TrainData

log = logging.getLogger(__name__)

PAPERS_RATE, PAPERS_EPOCHS = 1e-5, 5
BASE_WIDTH = 768  # of RoBERTa-base. The papers' rate is for encoders that are at least as wide
FEW_ROWS = 1000  # with fewer, five epochs are too few updates for a new head
ROWS_SEEN, MOST_EPOCHS = 8000, 30  # in a run on few rows
NARROW_RATE, NARROW_RATE_FOR_FEW_ROWS = 1e-4, 2e-4
BASE_RATE_FOR_FEW_ROWS = 3e-5
FROZEN_RATE = 1e-3  # for heads alone


def usual_rate(width: int, *, adapters: bool) -> float:
    """About the highest rate at which an encoder of this width learns reliably: 2e-5 for RoBERTa-large."""
    return (1e-4 if adapters else 2e-5) * (1024 / max(width, 384)) ** 2


def default_rate(width: int, rows: int, config: UpdateConfig) -> float:
    if config.update_bert_opt:
        return FROZEN_RATE
    if config.lora_rank:
        return float(f"{usual_rate(width, adapters=True):.1g}")
    if width < BASE_WIDTH:
        return NARROW_RATE_FOR_FEW_ROWS if rows < FEW_ROWS else NARROW_RATE
    if width == BASE_WIDTH and rows < FEW_ROWS:
        return BASE_RATE_FOR_FEW_ROWS
    return PAPERS_RATE


def default_epochs(data: TrainData) -> int:
    rows = _rows(data)
    return min(math.ceil(ROWS_SEEN / rows), MOST_EPOCHS) if rows < FEW_ROWS else PAPERS_EPOCHS


def _rows(data: TrainData) -> int:
    return sum(map(len, data.train.values()))


def encoder_width(model: str) -> int:
    config = json.loads((hub.config_folder(model_source(model)) / "config.json").read_bytes())
    return int(config.get("hidden_size") or config.get("dim") or config.get("d_model") or BASE_WIDTH)


def with_schedule(config: TrainConfig, data: TrainData) -> TrainConfig:
    """The settings, with a rate and a number of epochs."""
    chosen: dict[str, float] = {}
    if config.learning_rate is None:
        chosen["learning_rate"] = default_rate(encoder_width(data.source), _rows(data), config)
    if config.epochs is None:
        chosen["epochs"] = default_epochs(data)
    if chosen:
        flags = " ".join(f"--{name} {value:g}" for name, value in chosen.items())
        log.info("Chosen for this encoder and %s training rows: %s", f"{_rows(data):,}", flags)
    return config.model_copy(update=chosen)
