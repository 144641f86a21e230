"""Running a model over a split in bounded memory, and scoring what it answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from data_utils.metrics.accumulator import Accumulator, Scores, metric_names
from data_utils.metrics.score_file import ScoreFile
from data_utils.tasks.base import Decoded, Outputs, Record
from data_utils.tokens.batches import ROWS_SORTED_TOGETHER
from data_utils.tokens.fingerprints import TEXT
from data_utils.tokens.row_encoder import chunks, record_weight
from data_utils.tokens.split import Split
from mt_dnn.inference.calibration import Calibrated
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime


def raw_outputs(model: MultiTaskModel, task: str, records: Sequence[Record], runtime: Runtime) -> list[Outputs]:
    return TorchBackend(model, runtime).run(task, records).outputs


def split_outputs(model: MultiTaskModel, split: Split, runtime: Runtime) -> Iterator[Outputs]:
    for records in chunks(split, ROWS_SORTED_TOGETHER, record_weight):
        yield from raw_outputs(model, split.task, records, runtime)


def score(
    split: Split,
    outputs: Iterable[Calibrated],
    score_file: Path | None = None,
    also: Callable[[Decoded], None] | None = None,
) -> tuple[Scores, Accumulator]:
    """`outputs` has one for each row."""
    kind = split.kind
    accumulator = Accumulator(kind.task, metric_names(kind.task, split.name))
    with ExitStack() as stack:
        writer = stack.enter_context(ScoreFile(score_file)) if score_file else None
        for record, own, text in zip(split, outputs, split.fingerprints[:, TEXT].tolist(), strict=True):
            row = own.decode(kind, record)
            accumulator.add_decoded(kind.gold(record), row, record.get("group"), text)
            if writer:
                writer.add(row)
            if also:
                also(row)
        scores = accumulator.scores(trust_labels=not (split.role == "test" and split.canonical))
        if writer:
            writer.finish(scores)
    return scores, accumulator
