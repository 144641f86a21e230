"""Writing a whole model folder."""

from pathlib import Path

from data_utils.tokens import fingerprints
from data_utils.tokens.fingerprints import Fingerprints, write_fingerprints
from mt_dnn.modeling.checkpoint import save_model
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.run.card import write_card


def write_model_folder(model: MultiTaskModel, learnt: Fingerprints, folder: Path, *, merge: bool = True) -> None:
    save_model(model, folder, merge=merge)
    write_fingerprints(learnt, folder / fingerprints.FILE)
    write_card(folder, model.metadata.tasks, model.metadata.origin)
