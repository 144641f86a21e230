"""Writing a trained model in forms that run without this package."""

import logging
from pathlib import Path

from data_utils.files import new_folder
from mt_dnn.export.card import write_export_card
from mt_dnn.export.check import check_outputs, check_token_ids
from mt_dnn.export.hugging_face import write_hugging_face
from mt_dnn.export.int8 import quantise_graph, sample_records
from mt_dnn.export.onnx_graph import write_onnx
from mt_dnn.export.part import pick_part
from mt_dnn.export.sentence_transformer import write_sentence_transformer
from mt_dnn.export.tokenizer_files import write_tokenizer
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.encoder import quiet

__all__ = ["write_export"]

log = logging.getLogger(__name__)

# Each writes a part into a folder, and returns what it wrote as loaded from there.
WRITERS = {"hf": write_hugging_face, "onnx": write_onnx}


def write_export(
    checkpoint: str, task: str | None, form: str, folder: Path, *, int8: bool = False, sample: Path | None = None
) -> None:
    """Export a task, or with None the encoder. The folder appears only once its content has passed the checks."""
    part = pick_part(load_model(checkpoint), task, checkpoint)
    write = write_sentence_transformer if part.mean and form == "hf" else WRITERS[form]
    records = sample_records(part, sample) if int8 else []
    with quiet(), new_folder(folder) as scratch:
        loaded = write(part, scratch)
        difference = check_outputs(part, loaded)
        check_token_ids(part, write_tokenizer(part, scratch, form), scratch)
        changes = quantise_graph(part, scratch, loaded, records, real=sample is not None) if int8 else None
        del loaded  # it may hold the files open, and Windows would then not rename their folder
        write_export_card(part, form, scratch, changes)
    log.info(
        "Wrote %s to %s. Loaded again, it gives the same token ids, and outputs within %.1e of the model's%s.",
        part.title,
        folder,
        difference,
        " before int8" if int8 else "",
    )
