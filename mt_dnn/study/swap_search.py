"""The search for the few word swaps that harm each row most. It sees the model's outputs, and no gradient."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import torch

from data_utils.errors import Errors
from data_utils.rows.examples import Example
from data_utils.rows.substitutions import Substitutions
from data_utils.rows.swaps import Swap, listed_swaps, row_rng, swapped
from data_utils.tokens.row_encoder import chunks
from mt_dnn.adversarial.attack import harm_by_unit
from mt_dnn.inference.pipeline import Pipeline
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.study.settings import Attacks

ROWS_AT_ONCE = 64


class Harm(NamedTuple):
    errors: float  # the row's wrong answers, tags or labels
    loss: float


NO_HARM = Harm(-1, 0)  # of a swap that makes its row unreadable, as when a question no longer fits


@torch.inference_mode()
def _harms(pipeline: Pipeline, examples: Sequence[Example]) -> list[Harm]:
    (backend,) = pipeline.backends
    assert isinstance(backend, TorchBackend)
    model, runtime, name = backend.model, backend.runtime, pipeline.head
    head, places = model.heads[name], {id(example): n for n, example in enumerate(examples)}
    pieces, owners = [], []
    for example, record in pipeline.encode(examples, "", Errors()):
        windows = pipeline.kind.in_windows(record)
        pieces += windows
        owners += [places[id(example)]] * len(windows)
    totals = np.zeros((len(examples), 2))
    for rows in head.pooling.evaluation_batches(pieces, runtime.tokens_per_batch, runtime.rows_per_batch):
        batch = head.collate([pieces[n] for n in rows], runtime.device)
        with runtime.kernels(), runtime.autocast():
            wrong, losses = harm_by_unit(model(name, batch), head.target(batch, 1, False))
        owner = np.array([owners[n] for n in rows])[head.row_of_units(batch).cpu().numpy()]
        np.add.at(totals, owner, torch.stack([wrong.float(), losses], 1).cpu().numpy())
    readable = set(owners)
    return [Harm(*own) if n in readable else NO_HARM for n, own in enumerate(totals.tolist())]


def _harms_by_row(pipeline: Pipeline, tried: Sequence[Sequence[Example]]) -> list[list[Harm]]:
    harms = iter(_harms(pipeline, [example for own in tried for example in own]))
    return [list(islice(harms, len(own))) for own in tried]


def _to_try(example: Example, pipeline: Pipeline, substitutions: Substitutions, attacks: Attacks) -> list[Swap]:
    """One swap for each word, then a second for each, and so on."""
    rng = row_rng(example, attacks.seed)
    words = listed_swaps(example, pipeline.task, substitutions, rng)
    rounds = zip_longest(*rng.sample(words, len(words)))
    return list(islice((swap for own in rounds for swap in own if swap), attacks.tries))


def _worst_first(swaps: Sequence[Swap], harms: Sequence[Harm]) -> list[Swap]:
    """The worst swap of each word."""
    by_word: dict[tuple[int, int], Swap] = {}
    for _, swap in sorted(zip(harms, swaps, strict=True), reverse=True):
        by_word.setdefault((swap.text, swap.start), swap)
    return list(by_word.values())


def worst_swaps(
    pipeline: Pipeline, examples: Sequence[Example], substitutions: Substitutions, attacks: Attacks
) -> Iterator[Example]:
    """Each row with the fewest swaps that give it the most errors, or where none adds an error, the highest loss.

    Swaps are tried one at a time. The worst are then made together, adding one after another.
    """
    for rows in chunks(examples, ROWS_AT_ONCE):
        swaps = [_to_try(row, pipeline, substitutions, attacks) for row in rows]
        alone = _harms_by_row(pipeline, [[swapped(x, [y]) for y in own] for x, own in zip(rows, swaps, strict=True)])
        ranked = [own[: attacks.most_swaps] for own in map(_worst_first, swaps, alone)]
        paths = [[swapped(row, own[:n]) for n in range(len(own) + 1)] for row, own in zip(rows, ranked, strict=True)]
        for path, harms in zip(paths, _harms_by_row(pipeline, paths), strict=True):
            worst = max(harms)
            if worst.errors > harms[0].errors:
                yield path[[own.errors for own in harms].index(worst.errors)]
            else:
                yield path[harms.index(worst)]
