"""A folder for sentence-transformers, whose modules can express mean pooling where transformers' stock heads cannot."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor

from mt_dnn.export.hugging_face import write_hugging_face
from mt_dnn.export.part import Loaded, Part
from mt_dnn.modeling.checkpoint import WEIGHTS, read_tensors, write_tensors
from mt_dnn.modeling.pooling import normalised_mean

log = logging.getLogger(__name__)

_MODULES = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize", "Dense": "3_Dense"}


def write_sentence_transformer(part: Part, folder: Path) -> Loaded:
    assert part.output is not None
    encode = write_hugging_face(replace(part, task=None, stock_model=("AutoModel", None)), folder)
    width, dense = part.output.in_features, folder / _MODULES["Dense"] / WEIGHTS
    files = {
        "modules.json": [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{name}"}
            for n, (name, path) in enumerate(_MODULES.items())
        ],
        "sentence_bert_config.json": {"max_seq_length": part.max_length, "do_lower_case": False},
        "1_Pooling/config.json": {"word_embedding_dimension": width, "pooling_mode_mean_tokens": True},
        "3_Dense/config.json": {
            "in_features": width,
            "out_features": part.output.out_features,
            "bias": True,
            "activation_function": "torch.nn.modules.linear.Identity",
        },
        "labels.json": part.labels,
        "task.json": part.decoding,
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    write_tensors({f"linear.{name}": x for name, x in part.output.state_dict().items()}, dense, {"format": "pt"})
    log.info("The head reads the mean of the tokens, so load the folder with sentence-transformers (docs/export.md).")
    layer = read_tensors(dense)

    def run(inputs: Mapping[str, Tensor]) -> Tensor:
        pooled = normalised_mean(encode(inputs), inputs["attention_mask"])
        return F.linear(pooled, layer["linear.weight"], layer["linear.bias"])

    return run
