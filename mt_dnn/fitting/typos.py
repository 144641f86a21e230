"""The held-out rows with typos."""

from data_utils.errors import Errors
from data_utils.metrics.accumulator import Accumulator, Scores, metric_names
from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.rows.swaps import with_typos
from data_utils.tasks.base import Record
from data_utils.tokens.row_encoder import RowEncoder
from data_utils.tokens.split import Split
from mt_dnn.inference.calibration import Calibrated
from mt_dnn.inference.held_out import HeldOut

TYPO_SHARE = 0.3  # of the words


def mistyped(rows: Split) -> list[Record]:
    """Without labels. A row that typos would make too long to read stays as it is."""
    task, records, examples = rows.kind.task, list(rows), []
    for n, record in enumerate(records):
        uid, texts = record["uid"], record["text"]
        parts = Parts(uid, "", words=texts) if task.data_format == "Sequence" else Parts(uid, "", texts[0], texts[1:])
        examples.append(with_typos(Example(parts, line=n), task, TYPO_SHARE, seed=0))
    for example, record in RowEncoder(task, rows.files[0].tokenizer, rows.files[0].limit).encode(
        examples, "", Errors()
    ):
        records[example.line] = record | {"text": example.texts}
    return records


def typo_scores(held_out: HeldOut) -> Scores:
    """Under the calibration that suits the clean rows."""
    kind, accumulator = held_out.rows.kind, Accumulator(held_out.task, metric_names(held_out.task))
    for gold, record, outputs in zip(held_out.gold, mistyped(held_out.rows), held_out.changed, strict=True):
        accumulator.add_decoded(gold, Calibrated.of(held_out.head, outputs).decode(kind, record), None)
    return accumulator.scores()
