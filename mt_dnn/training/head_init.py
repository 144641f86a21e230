"""Starting a new head from a linear fit on the frozen encoder, so that random weights cannot spoil its features."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.row_encoder import chunks
from data_utils.tokens.training_rows import TrainingRows
from mt_dnn.console.progress import ProgressBar
from mt_dnn.modeling.heads.base import Head, RowHead
from mt_dnn.modeling.heads.tagging import TaggingHead
from mt_dnn.modeling.linear_fit import Array
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime

log = logging.getLogger(__name__)

MOST_FITTED_ROWS, MOST_FITTED_WORDS = 10_000, 50_000


def features(model: MultiTaskModel, task: str, records: list[Record], runtime: Runtime) -> Array:
    """What the head's output layer reads: a line for each record, or under `inverse_labels` two."""
    head = model.to(runtime.device).eval().heads[task]
    assert isinstance(head, RowHead)
    found = np.zeros((len(records), head.pooling.ways, head.output.in_features), np.float32)
    with torch.no_grad(), runtime.kernels(), ProgressBar(len(records), "rows") as bar:
        for rows in head.pooling.evaluation_batches(records, runtime.tokens_per_batch, runtime.rows_per_batch):
            batch = head.collate([records[n] for n in rows], runtime.device)
            lines = head.features(model.encoder(head.pooling.inputs(batch)), batch)
            found[rows] = lines.view(len(rows), head.pooling.ways, -1).cpu().numpy()
            bar.advance(len(rows))
    return found.reshape(-1, head.output.in_features)


def word_features(model: MultiTaskModel, task: str, records: list[Record], runtime: Runtime) -> Array:
    """What a tagger's output layer reads: a line for each word of each record."""
    head = model.to(runtime.device).eval().heads[task]
    assert isinstance(head, TaggingHead)
    pieces, found = [piece for record in records for piece in head.kind.in_windows(record)], dict[int, Outputs]()
    with torch.no_grad(), runtime.kernels(), ProgressBar(len(pieces), "rows") as bar:
        for rows in head.pooling.evaluation_batches(pieces, runtime.tokens_per_batch, runtime.rows_per_batch):
            batch = head.collate([pieces[n] for n in rows], runtime.device)
            hidden = model.encoder(head.pooling.inputs(batch)).float().cpu().numpy()
            found.update(zip(rows, head.by_row(hidden, batch), strict=True))
            bar.advance(len(rows))
    joined = zip(records, head.kind.join_windows(records, found), strict=True)
    return np.concatenate([vectors[head.tagging.word_starts(record)] for record, vectors in joined])


def sample_by_words(head: TaggingHead, records: Sequence[Record]) -> list[Record]:
    """As many of the records as a linear fit can hold the words of."""
    shuffled = (records[n] for n in np.random.default_rng(0).permutation(len(records)))
    return next(chunks(shuffled, MOST_FITTED_WORDS, lambda record: len(head.tagging.word_starts(record))))


def pass_through(head: Head) -> None:
    """Start a new pooling layer as the identity, so that the fit sees the first token's vector and not a random mix."""
    if head.pooler and head.pooler.in_features == head.pooler.out_features:
        torch.nn.init.eye_(head.pooler.weight)


def fit_head(model: MultiTaskModel, task: str, rows: TrainingRows, runtime: Runtime) -> None:
    head = model.heads[task]
    if not (isinstance(head, TaggingHead) or (isinstance(head, RowHead) and head.can_be_fitted)):
        log.warning("--head_init fitted has no effect on %s: it is for classes, values and tags.", task)
        return
    records = rows.take(np.sort(np.random.default_rng(0).permutation(len(rows))[:MOST_FITTED_ROWS]))
    if isinstance(head, TaggingHead):
        records = sample_by_words(head, records)
        fitted = head.linear_fit(word_features(model, task, records, runtime), records)
    else:
        fitted = head.linear_fit(features(model, task, records, runtime), records)
    head.output.load_state_dict({name: torch.from_numpy(value) for name, value in fitted._asdict().items()})
    log.info("%s: the head starts from a linear fit to %s rows on the frozen encoder.", task, f"{len(records):,}")
