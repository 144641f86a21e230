"""Reading each context once. A pack is one context and the rows that share it.

The context attends to itself alone, and a row's own tokens attend to the context and to each other. So a row's outputs
are the same in any pack. Its own tokens are its hypothesis, and a marker for each event. A marker copies the id and the
position of the event's first token, and adds a learnt role (Zhong and Chen, 2021; Ye et al., 2022).
Under `inverse_labels` a row is followed by its reverse, whose markers have each other's roles.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from data_utils.tasks.base import Record, sequences
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.batches import pad, within_budget
from data_utils.tokens.contexts import Contexts, group_in_packs
from mt_dnn.modeling.batching import Tokens, collate_tokens, joined, on_device
from mt_dnn.modeling.pooling import Batch, Pooling


@dataclass(frozen=True)
class PackedBatch(Batch):
    """A unit is a row, its reverse, or a candidate. Places count among the tokens that the head reads."""

    role: Tensor  # [T]: 0, or for a marker the number of its event from 1
    hypotheses: Tensor  # the places of all hypotheses' tokens
    unit: Tensor  # the unit that each of those belongs to
    lengths: Tensor  # [units, 1], of the hypotheses
    points: Tensor  # [units, 2 × events]: the places of the events' first tokens, and then of their markers


class PackLayout(NamedTuple):
    """A pack's T tokens: the context's, and then a line of one length for each unit."""

    positions: Tensor  # [T], in the token's own sequence
    owners: Tensor  # [T]: 0 for the context, the number of the token's unit from 1, or -1 for padding
    roles: Tensor  # [T]
    hypotheses: Tensor  # [units, longest]: the places of the hypotheses' tokens, with their padding
    points: Tensor  # [units, 2 × events]: the places of the events' first tokens, and then of their markers

    def take(self, sequences: Tensor) -> Tensor:
        """Each token's value in the units' whole sequences, such as its id."""
        return sequences[(self.owners - 1).clamp(min=0), self.positions]


def lay_out(context: int, mask: Tensor, events: Tensor) -> PackLayout:
    """From the context's length, the hypotheses' mask and the events' positions. An ONNX export holds these steps."""
    (units, longest), count = mask.shape, events.shape[1]
    real = torch.cat([mask, torch.ones_like(events)], 1)
    positions = torch.cat([(context + torch.arange(longest)).expand(units, -1), events], 1) * real
    owners = torch.arange(2, units + 2)[:, None] * real - 1
    roles = torch.cat([torch.zeros_like(mask), torch.arange(1, count + 1).expand(units, -1)], 1)
    starts, shared = context + torch.arange(units)[:, None] * (longest + count), torch.arange(context)
    words = torch.where(events < context, events, starts + events - context)
    return PackLayout(
        torch.cat([shared, positions.flatten()]),
        torch.cat([0 * shared, owners.flatten()]),
        torch.cat([0 * shared, roles.flatten()]),
        starts + torch.arange(longest),
        torch.cat([words, starts + longest + torch.arange(count)], 1),
    )


class _Unit(NamedTuple):
    ids: tuple[int, ...]
    types: tuple[int, ...]
    events: tuple[int, ...]


class _Pack:
    """A pack without its padding. `hypotheses` and `points` count among the tokens that the head reads."""

    def __init__(self, context: int, units: Sequence[_Unit]) -> None:
        ids, types, events = (torch.from_numpy(pad(lines)) for lines in zip(*units, strict=True))
        lengths = [len(unit.ids) - context for unit in units]
        layout = lay_out(context, torch.from_numpy(pad([[1] * length for length in lengths])), events)
        real = layout.owners >= 0
        self.ids, self.types, self.positions, self.owners, self.roles = (
            values[real].tolist() for values in (layout.take(ids), layout.take(types), *layout[:3])
        )
        hypotheses, points = ((real.cumsum(0) - 1)[places].tolist() for places in (layout.hypotheses, layout.points))
        self.reads: dict[int, int] = {}
        self.hypotheses, self.points = list[list[int]](), list[list[int]]()
        for n, length in enumerate(lengths):
            self.hypotheses.append(self._read(hypotheses[n][:length]))
            self.points.append(self._read(points[n]))

    def _read(self, tokens: Iterable[int]) -> list[int]:
        return [self.reads.setdefault(token, len(self.reads)) for token in tokens]


def features(mean: Tensor | None, points: Tensor | None) -> Tensor:
    """What the head reads: the hypothesis's mean, and the events' tokens and markers as [units, 2 × events, width]."""
    parts = [] if mean is None else [mean]
    if points is not None:
        parts.append(points.flatten(1))
        if points.shape[1] == 4:
            parts += [points[:, 2] * points[:, 3], points[:, 2] - points[:, 3]]
    return torch.cat(parts, 1)


class PackedPooling(Pooling):
    def __init__(self, task: TaskDef, contexts: Contexts, embedding_width: int) -> None:
        super().__init__(task.events)
        self.task, self.contexts = task, contexts
        self.vectors = task.has_hypothesis + (0, 2, 6)[task.events]
        self.ways = contexts.ways
        self.roles = nn.Parameter(0.02 * torch.randn(task.events, embedding_width)) if task.events else None

    def evaluation_batches(self, records: Sequence[Record], token_budget: int, most: int | None) -> list[list[int]]:
        packs, shapes = self.contexts.packs(records, most), []
        for pack in packs:
            own_tokens = self.ways * sum(self.contexts.own_tokens(records[n]) for n in pack)
            shapes.append((1, len(self.contexts.of(records[pack[0]])) + own_tokens))
        return within_budget(packs, shapes, token_budget, most)

    def training_batches(self, records: list[Record], size: int, steps: int, ranks: int) -> list[list[list[Record]]]:
        """Packs stay whole, so that rows share the same δ however the update is divided."""
        packs, parts = self.contexts.packs(records), list[list[Record]]([] for _ in range(steps * ranks))
        for pack in packs:
            min(parts, key=len).extend(records[n] for n in pack)
        return [parts[at : at + ranks] for at in range(0, min(len(parts), len(packs)), ranks)]

    def collate(self, records: Sequence[Record], device: torch.device, *, alone: bool = False) -> Batch:
        events = self.task.events
        ids, types = ([x for record in records for x in sequences(record, key)] for key in ("token_id", "type_id"))
        marked = [at for record in records for at in sequences(record, "markers")] if events else [[]] * len(ids)
        rows = [n for n, record in enumerate(records) for _ in sequences(record)]
        cuts = [self.contexts.length(own) for own in ids]
        keys = ((tuple(own[:cut]), row * alone) for own, cut, row in zip(ids, cuts, rows, strict=True))
        packs: list[_Pack] = []
        # Without dropout or δ, equal units have equal outputs. A zero-shot question repeats a candidate in each row.
        only_answers = torch.is_inference_mode_enabled() and not self.training
        hypotheses: list[list[int]] = [[]] * (self.ways * len(ids))
        points, read = np.zeros((len(hypotheses), 2 * events), np.int64), 0
        sizes = (self.ways * (len(own) - cut + events) for own, cut in zip(ids, cuts, strict=True))
        for members in group_in_packs(keys, sizes):
            units: list[_Unit] = []
            in_pack, known = dict[int, int](), dict[Hashable, int]()  # each unit's number there
            for n, way in product(members, range(self.ways)):
                unit = _Unit(tuple(ids[n]), tuple(types[n]), tuple(marked[n][::-1] if way else marked[n]))
                in_pack[self.ways * n + way] = known.setdefault(unit if only_answers else (n, way), len(units))
                if len(known) > len(units):
                    units.append(unit)
            packs.append(pack := _Pack(cuts[members[0]], units))
            for line, own in in_pack.items():
                hypotheses[line], points[line] = ([read + at for at in x[own]] for x in (pack.hypotheses, pack.points))
            read += len(pack.reads)
        tokens = collate_tokens(
            [pack.ids for pack in packs],
            [pack.types for pack in packs],
            [list(pack.reads) for pack in packs],
            device,
            [pack.positions for pack in packs],
            [pack.owners for pack in packs],
        )
        lengths = np.array([len(places) for places in hypotheses])
        role, lines = joined(pack.roles for pack in packs), np.repeat(np.arange(len(lengths)), lengths)
        arrays = (role, joined(hypotheses), lines, lengths[:, None].astype(np.float32), points)
        return PackedBatch(records, tokens, *(on_device(array, device) for array in arrays))

    def role_embeddings(self, role: Tensor) -> Tensor:
        assert self.roles is not None
        return F.embedding(role, F.pad(self.roles, (0, 0, 1, 0)))

    def inputs(self, batch: Batch) -> Tokens:
        assert isinstance(batch, PackedBatch)
        return replace(batch.tokens, added=self.role_embeddings(batch.role)) if self.task.events else batch.tokens

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        assert isinstance(batch, PackedBatch)
        mean = points = None
        if self.task.has_hypothesis:
            total = hidden.new_zeros(len(batch.lengths), hidden.shape[-1])
            mean = total.index_add(0, batch.unit, hidden.index_select(0, batch.hypotheses)) / batch.lengths
        if self.task.events:
            points = torch.unflatten(hidden.index_select(0, batch.points.flatten()), 0, batch.points.shape)
        return features(mean, points)
