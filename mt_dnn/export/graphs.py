"""A part as a module that torch can trace, on the encoder's stock forward pass.

It gives the logits, and for each sequence the sum of the lines that the output layer read.
"""

import torch
from torch import Tensor, nn

from mt_dnn.export.part import Part
from mt_dnn.modeling.encoder.pretrained_heads import ACTIVATIONS
from mt_dnn.modeling.encoder.stock_inputs import pack_arguments
from mt_dnn.modeling.heads.classification import join_ways
from mt_dnn.modeling.packs import features, lay_out
from mt_dnn.modeling.pooling import both_ways, normalised_mean

AXES = {  # of a pack's inputs
    "context_ids": {0: "context"},
    "hypothesis_ids": {0: "rows", 1: "hypothesis"},
    "hypothesis_mask": {0: "rows", 1: "hypothesis"},
    "event_positions": {0: "rows"},
}


class _Graph(nn.Module):
    def __init__(self, part: Part) -> None:
        super().__init__()
        self.part, self.encoder, self.pooler, self.output = part, part.model.encoder.hf, part.pooler, part.output

    def _answer(self, read: Tensor) -> tuple[Tensor, Tensor]:
        """`read` has a line for each row, or under `inverse_labels` two."""
        assert self.output
        if self.pooler:
            read = ACTIVATIONS[self.part.activation](self.pooler(read))
        if self.part.inverse is None:
            return self.output(read), read
        return join_ways(self.output(read), torch.tensor(self.part.inverse)), read[0::2] + read[1::2]


class PaddedGraph(_Graph):
    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        hidden: Tensor = self.encoder(**{name: x for name, x in inputs.items() if name != "event_positions"})[0]
        if self.part.mean:
            return self._answer(normalised_mean(hidden, inputs["attention_mask"]))
        if self.pooler:
            read = hidden[:, 0]
            if self.part.events:
                events = hidden.gather(1, inputs["event_positions"][..., None].expand(-1, -1, hidden.shape[-1]))
                read = torch.cat([read, events.flatten(1)], 1)
            return self._answer(both_ways(read) if self.part.inverse else read)
        sums = (hidden * inputs["attention_mask"][..., None]).sum(1)
        if self.output is None:
            return hidden, sums
        return self.output(hidden.flatten(0, 1)).unflatten(0, hidden.shape[:2]), sums  # a Gemm, which int8 leaves exact


class PackedGraph(_Graph):
    """One context and any number of its rows, under a mask for each pair of tokens."""

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        assert part.packs
        self.pooling, self.hypothesis_type = part.packs, part.model.tokenizer.templates[2].text_types[1]

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        context, names = inputs["context_ids"], ("hypothesis_ids", "hypothesis_mask", "event_positions")
        empty = next(inputs[name] for name in names if name in inputs)[:, :0]
        ids, mask, events = (inputs.get(name, empty) for name in names)
        if self.part.inverse:  # each row is followed by its reverse
            pairs = ((ids, ids), (mask, mask), (events, events.flip(1)))
            ids, mask, events = (torch.stack(pair, 1).flatten(0, 1) for pair in pairs)
        pack = lay_out(context.shape[0], mask, events)
        vectors = self.encoder.get_input_embeddings()(pack.take(torch.cat([context.expand(ids.shape[0], -1), ids], 1)))
        if self.part.events:
            vectors = vectors + self.pooling.role_embeddings(pack.roles)
        types = (pack.positions >= context.shape[0]).long() * self.hypothesis_type
        visible = (pack.owners == 0) | (pack.owners == pack.owners[:, None])
        arguments = pack_arguments(self.encoder, vectors[None], types[None], pack.positions[None], visible[None])
        hidden, mean = self.encoder(**arguments)[0][0], None
        if self.pooling.task.has_hypothesis:
            mean = (hidden[pack.hypotheses] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self._answer(features(mean, hidden[pack.points] if self.part.events else None))
