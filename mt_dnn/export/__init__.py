"""Writing a trained model in forms that run without this package."""

import logging
from pathlib import Path

from data_utils.files import new_folder
from data_utils.tokens import fingerprints
from mt_dnn.export.card import write_export_card
from mt_dnn.export.check import check_outputs, check_token_ids
from mt_dnn.export.hugging_face import write_hugging_face
from mt_dnn.export.int8 import count_changes, sample_records
from mt_dnn.export.onnx_graph import quantise_onnx, write_onnx
from mt_dnn.export.part import pick_part
from mt_dnn.export.sentence_transformer import write_sentence_transformer
from mt_dnn.export.tokenizer_files import write_tokenizer
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.encoder import quiet
from mt_dnn.modeling.onnx_folder import OWN_FOLDER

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
        difference, changes = check_outputs(part, write(part, scratch)), None  # no file stays open, for Windows
        check_token_ids(part, write_tokenizer(part, scratch, form), scratch)
        if form == "onnx":
            learnt = fingerprints.model_fingerprints(checkpoint)
            fingerprints.write_fingerprints(learnt, scratch / OWN_FOLDER / fingerprints.FILE)
        if int8:
            quantise_onnx(scratch)
            changes = count_changes(part, scratch, records, real=sample is not None)
        write_export_card(part, form, scratch, changes)
    log.info(
        "Wrote %s to %s. Loaded again, it gives the same token ids, and outputs within %.1e of the model's%s.",
        part.title,
        folder,
        difference,
        " before int8" if int8 else "",
    )
