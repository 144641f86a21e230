"""An export's model card."""

from pathlib import Path

from mt_dnn.export.part import Part
from mt_dnn.export.usage import usage
from mt_dnn.modeling.metadata import Origin, model_folder
from mt_dnn.run.card import Card, write_card
from mt_dnn.run.state import RESULTS, Outcome


def _origin(part: Part, checkpoint: str) -> Origin | None:
    """A finished run has all the scores of its best model, which itself has only those of its dev split."""
    folder, origin = model_folder(checkpoint), part.model.metadata.origin
    if origin and folder.name == "best" and (folder.parent / RESULTS).is_file():
        return origin.model_copy(update={"scores": Outcome.read(folder.parent).scores})
    return origin


def write_export_card(part: Part, checkpoint: str, form: str, folder: Path, int8_changes: str | None) -> None:
    library = "onnx" if form == "onnx" else "sentence-transformers" if part.mean else "transformers"
    notes = []
    if part.task is None:
        notes.append("This is the encoder alone, without a head. The scores are those of the whole model.")
    if int8_changes:
        notes.append(f"Its weights are int8, and the scores are those of the model before that. {int8_changes}")
    tasks = {name: head for name, head in part.model.metadata.tasks.items() if part.task in (None, name)}
    card = Card(library, usage(part, form), tuple(notes), has_heads=part.task is not None)
    write_card(folder, tasks, _origin(part, checkpoint), card)
