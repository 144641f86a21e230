"""The rows that the benchmark runs on: a preprocessed benchmark's, or generated ones of like lengths."""

import string
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tokenizers
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from data_utils.task_loading import load_tasks
from data_utils.tasks.base import Record
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.records import RecordFile
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import quiet
from mt_dnn.runtime import seeded


@dataclass(frozen=True)
class Workload:
    task: str
    candidates: int
    rows_per_batch: dict[str, int]  # by device type
    median_length: int  # with `spread`, a log-normal fit to the benchmark's RoBERTa tokens
    spread: float

    @property
    def definition(self) -> TaskDef:
        return load_tasks(self.task)[self.task]

    def real(self, data_dir: Path, tokenizer: Tokenizer, count: int) -> list[Record]:
        records = list(RecordFile(data_dir / f"{self.task}_train.json", self.definition, tokenizer, 512))
        return [records[n] for n in np.resize(np.random.default_rng(0).permutation(len(records)), count)]

    def generated(self, vocab_size: int, count: int) -> list[Record]:
        rng = np.random.default_rng(0)
        records = []
        for uid in range(count):
            lengths = rng.lognormal(np.log(self.median_length), self.spread) + rng.normal(0, 3, self.candidates)
            ids = [rng.integers(4, vocab_size, int(length)).tolist() for length in lengths.clip(8, 512)]
            types = [[0] * len(row) for row in ids]
            nested = self.candidates > 1
            tokens = {"token_id": ids if nested else ids[0], "type_id": types if nested else types[0]}
            records.append({"uid": str(uid), "label": int(rng.integers(2))} | tokens)
        return records


WORKLOADS = {
    "short": Workload("mctaco", 1, {"cpu": 16, "cuda": 16}, 37, 0.22),
    "long": Workload("cosmosqa", 4, {"cpu": 4, "cuda": 16}, 100, 0.26),
}


def empty_tokenizer() -> Tokenizer:
    """Generated rows need no vocabulary."""
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, "?"))
    return Tokenizer({"tokenizer.json": backend.to_str().encode()}, {})


def write_random_model(folder: Path, width: int) -> None:
    """A three-layer BERT that spells each word out, so that it can read any English text."""
    signs = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *signs, *string.punctuation, *(f"##{x}" for x in signs)]
    shape = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": 3, "num_attention_heads": 2}
    with quiet(), seeded(0, torch.device("cpu")):
        BertTokenizer({token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
        BertModel(BertConfig.from_dict(shape | {"vocab_size": len(tokens), "initializer_range": 0.1})).save_pretrained(
            folder
        )
