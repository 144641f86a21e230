"""An export's model card."""

from pathlib import Path

from mt_dnn.export.part import Part
from mt_dnn.export.usage import usage
from mt_dnn.run.card import Card, write_card


def write_export_card(part: Part, form: str, folder: Path, int8_changes: str | None) -> None:
    library = "onnx" if form == "onnx" else "sentence-transformers" if part.mean else "transformers"
    notes = []
    if part.task is None:
        notes.append("This is the encoder alone, without a head. The scores are those of the whole model.")
    if form == "onnx":
        notes.append("`mt_dnn.Predictor.load` opens this folder too, and then reads any text as the model does.")
    if int8_changes:
        notes.append(f"Its weights are int8, and the scores are those of the model before that. {int8_changes}")
    tasks = {name: head for name, head in part.model.metadata.tasks.items() if part.task in (None, name)}
    card = Card(library, usage(part, form), tuple(notes), has_heads=part.task is not None)
    write_card(folder, tasks, part.model.metadata.origin, card)
