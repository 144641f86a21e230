"""What an ONNX export's folder holds, and the inputs that its graph takes."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_utils.errors import InputError, located
from data_utils.migration import former_export
from data_utils.tasks.base import Record, sequences
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.batches import pad
from data_utils.tokens.contexts import Contexts
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.metadata import ModelMetadata

FORMAT_VERSION = 1
GRAPH, WEIGHTS, ABOUT = "model.onnx", "model.onnx.data", "task.json"  # for any program
OWN_GRAPH = "predictor.onnx"  # the same graph on the same weights, with a second output: what the head reads
OWN_FOLDER = "predictor"  # a model folder without weights. Its calibration is what the graph leaves to be done

Inputs = dict[str, NDArray[np.int64]]


def is_onnx_export(checkpoint: str | Path) -> bool:
    """Also one that has lost a file, which opening it then reports."""
    folder = Path(checkpoint)
    return (folder / OWN_GRAPH).is_file() or all((folder / name).is_file() for name in (GRAPH, ABOUT))


def metadata_folder(checkpoint: str | Path) -> str:
    """Where an export keeps its metadata and fingerprints. Any other checkpoint stands for itself."""
    own = Path(checkpoint) / OWN_FOLDER
    return str(own if is_onnx_export(checkpoint) and own.is_dir() else checkpoint)


def is_former_export(folder: Path) -> bool:
    """Those of 324ee38 and before have nothing that is for `Predictor` alone."""
    return not any((folder / name).exists() for name in (OWN_GRAPH, OWN_FOLDER))


def read_export(folder: Path) -> tuple[ModelMetadata, Tokenizer]:
    if not is_former_export(folder):
        for name in (OWN_GRAPH, WEIGHTS, OWN_FOLDER):
            if not (folder / name).exists():
                raise InputError(located(folder, None, f"{name} is missing. Copy the whole folder, or export again."))
        return ModelMetadata.read(folder / OWN_FOLDER), Tokenizer.load(str(folder / OWN_FOLDER))
    try:
        about = json.loads((folder / ABOUT).read_bytes())
        metadata = ModelMetadata.model_validate(former_export(about, (folder / "README.md").read_text("utf-8")))
        files = {name: (folder / name).read_bytes() for name in ("tokenizer.json", "tokenizer_config.json")}
        types = 1 + ("token_type_ids" in json.loads(files["tokenizer_config.json"])["model_input_names"])
        config = {"max_position_embeddings": metadata.max_seq_len, "type_vocab_size": types}
        return metadata, Tokenizer(files, config)
    except Exception:  # the tokenizers library raises plain Exception
        raise InputError(located(folder, None, "a file of this export is missing or damaged. Export again.")) from None


def graph_inputs(records: Sequence[Record], tokenizer: Tokenizer, task: TaskDef | None) -> Inputs:
    """A batch of records. If the task shares contexts, they are one pack."""

    def lines(key: str) -> list[list[int]]:
        return [line for record in records for line in sequences(record, key)]

    ids, inputs = lines("token_id"), Inputs()
    if task and task.shared_context:
        context = Contexts(task, tokenizer).of(records[0])
        inputs["context_ids"] = np.array(context, np.int64)
        if task.has_hypothesis:
            inputs["hypothesis_ids"] = pad([own[len(context) :] for own in ids])
            inputs["hypothesis_mask"] = pad([[1] * (len(own) - len(context)) for own in ids])
    else:
        inputs["input_ids"] = pad(ids, tokenizer.roles.get("pad_token", 0))
        inputs["attention_mask"] = pad([[1] * len(own) for own in ids])
        if tokenizer.has_types:
            inputs["token_type_ids"] = pad(lines("type_id"))
    if task and task.events:
        inputs["event_positions"] = pad(lines(task.events_key))
    return inputs
