"""A task that shares contexts, as a graph: one context and any number of its rows in, a line of logits for each out."""

import numpy as np
import torch
from torch import Tensor, nn

from data_utils.tasks.base import Record
from mt_dnn.export.part import Part
from mt_dnn.modeling.encoder.pretrained_heads import ACTIVATIONS
from mt_dnn.modeling.encoder.stock_inputs import pack_arguments
from mt_dnn.modeling.heads.classification import join_ways
from mt_dnn.modeling.packs import features

AXES = {
    "context_ids": {0: "context"},
    "hypothesis_ids": {0: "rows", 1: "hypothesis"},
    "hypothesis_mask": {0: "rows", 1: "hypothesis"},
    "event_positions": {0: "rows"},
}


def _with_reverses(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each row followed by its reverse."""
    doubled = dict(inputs)
    for name, rows in inputs.items():
        if name != "context_ids":
            doubled[name] = torch.stack([rows, rows.flip(1) if name == "event_positions" else rows], 1).flatten(0, 1)
    return doubled


class Packed(nn.Module):
    """It builds the pack, and runs the encoder's stock forward pass under a mask for each pair of tokens."""

    def __init__(self, part: Part) -> None:
        super().__init__()
        assert part.packs and part.pooler and part.output
        self.encoder, self.pooling, self.pooler, self.output = (
            part.model.encoder.hf,
            part.packs,
            part.pooler,
            part.output,
        )
        self.activation, self.hypothesis_type = part.activation, part.model.tokenizer.templates[2].text_types[1]
        self.inverse = part.inverse

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        if self.inverse is None:
            return self._logits(inputs)
        return join_ways(self._logits(_with_reverses(inputs)), torch.tensor(self.inverse))

    def _logits(self, inputs: dict[str, Tensor]) -> Tensor:
        context, events = inputs["context_ids"], inputs.get("event_positions")
        start = context.shape[0]
        ids, mask = (
            inputs[x] if x in inputs else inputs["event_positions"][:, :0]
            for x in ("hypothesis_ids", "hypothesis_mask")
        )
        rows, length = ids.shape
        positions, roles = (start + torch.arange(length)).expand(rows, -1), torch.zeros_like(ids)
        if events is not None:
            whole = torch.cat([context.expand(rows, -1), ids], 1) if self.pooling.task.has_hypothesis else None
            markers = context[events] if whole is None else whole.gather(1, events)
            numbers = torch.arange(1, events.shape[1] + 1).expand_as(events)
            ids, positions, roles, mask = (
                added if whole is None else torch.cat([own, added], 1)
                for own, added in (
                    (ids, markers),
                    (positions, events),
                    (roles, numbers),
                    (mask, torch.ones_like(events)),
                )
            )
        zeros = torch.zeros_like(context)
        owners = torch.cat([zeros, (torch.arange(1, rows + 1)[:, None] * mask + mask - 1).flatten()])  # -1 for padding
        positions = torch.cat([torch.arange(start), (positions * mask).flatten()])
        vectors = self.encoder.get_input_embeddings()(torch.cat([context, ids.flatten()]))
        if events is not None:
            vectors = vectors + self.pooling.role_embeddings(torch.cat([zeros, roles.flatten()]))
        types = (positions >= start).long() * self.hypothesis_type
        visible = (owners == 0) | (owners == owners[:, None])
        arguments = pack_arguments(self.encoder, vectors[None], types[None], positions[None], visible[None])
        hidden = self.encoder(**arguments)[0][0]
        places = start + torch.arange(rows)[:, None] * ids.shape[1] + torch.arange(ids.shape[1])
        mean = points = None
        if self.pooling.task.has_hypothesis:
            shares = (mask * (roles == 0)).float()[..., None]
            mean = (hidden[places] * shares).sum(1) / shares.sum(1)
        if events is not None:
            words = torch.where(events < start, events, places[:, :1] + events - start)
            points = hidden[torch.cat([words, places[:, -events.shape[1] :]], 1)]
        logits: Tensor = self.output(ACTIVATIONS[self.activation](self.pooler(features(mean, points))))
        return logits


def random_pack(part: Part, lengths: list[int], seed: int) -> Record:
    """One record with a random context, and a row of about each length, as far as the part's limit allows."""
    assert part.packs
    rng, tokenizer, paired = (
        np.random.default_rng(len(lengths) + seed),
        part.model.tokenizer,
        part.packs.task.has_hypothesis,
    )
    template = tokenizer.templates[1 + paired]
    words = np.setdiff1d(np.arange(tokenizer.vocab_size), tokenizer.special_ids)
    sizes = [max(min(length, part.max_length) - template.size, 2) for length in lengths]
    context = rng.choice(words, max(sizes) // 2 if paired else max(sizes)).tolist()
    record: Record = {"token_id": [], "type_id": [], "markers": []}
    for size in sizes:
        ids, types, _ = template.fill([context, rng.choice(words, size // 2).tolist()][: 1 + paired])
        record["token_id"].append(ids)
        record["type_id"].append(types)
        record["markers"].append(rng.integers(1, len(ids), size=part.events).tolist())
    return record


def pack_inputs(part: Part, record: Record) -> dict[str, Tensor]:
    assert part.packs
    context = part.packs.contexts.of(record)
    inputs = {"context_ids": torch.tensor(context)}
    if part.packs.task.has_hypothesis:
        own = [torch.tensor(ids[len(context) :]) for ids in record["token_id"]]
        inputs["hypothesis_ids"] = nn.utils.rnn.pad_sequence(own, batch_first=True)
        inputs["hypothesis_mask"] = nn.utils.rnn.pad_sequence(list(map(torch.ones_like, own)), batch_first=True)
    return inputs | ({"event_positions": torch.tensor(record["markers"])} if part.events else {})
