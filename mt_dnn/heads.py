"""The model's side of each task type: the tokens that its head reads, its layers and its loss."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from data_utils.errors import InputError
from data_utils.task_types import IGNORED, Outputs, Record, SequenceLabeling
from data_utils.tokenizer import Tokenizer
from mt_dnn.batching import Tokens, on_device, pack
from mt_dnn.encoder import Encoder, pretrained_word_head
from mt_dnn.model_card import HeadCard
from mt_dnn.targets import Classes, Target, Values

ABSENT = -1e9  # the score of a candidate that a row lacks; finite, so that 0 × log 0 stays 0


@dataclass(frozen=True)
class Batch:
    records: Sequence[Record]
    tokens: Tokens
    places: Tensor | None = None  # what they index is up to the head


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer


class Head(nn.Module, ABC):
    categorical: ClassVar[bool] = True
    calibrated: ClassVar[bool] = False
    has_prior: ClassVar[bool] = True  # whether PKG-ADV can draw a wrong label

    def __init__(self, card: HeadCard, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.card, self.task = card, card.definition
        self.dropout = nn.Dropout(self.task.dropout_p or 0.0)

    def start_from(self, source: str) -> None:
        """Take what the pretrained model has for a new head."""

    def prepare(self, records: list[Record], rng: np.random.Generator, masked_share: float) -> list[Record]:
        """An update's records as they are trained on."""
        return records

    def units(self, records: Sequence[Record]) -> int:
        """What the loss is a mean over."""
        return len(records)

    def collate(self, records: Sequence[Record], device: torch.device) -> Batch:
        return Batch(records, pack(records, device, events=self.task.events))

    @abstractmethod
    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        """Outputs with a line for each unit."""

    @abstractmethod
    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        """`units` is the number in the whole update."""

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        return list(outputs)

    def _common(self, labels: NDArray[Any], units: int, batch: Batch, soft_width: int = 0) -> dict[str, Any]:
        device = batch.tokens.mask.device
        counted = labels != IGNORED if self.categorical else np.ones(len(labels), bool)
        shares = on_device((counted / max(units, 1)).astype(np.float32), device)
        fields = {"labels": on_device(labels * counted, device), "shares": shares, "units": units}
        if soft_width:
            soft = [record["softlabel"] + [0] * (soft_width - len(record["softlabel"])) for record in batch.records]
            fields["soft_labels"] = on_device(np.array(soft, np.float32), device)
        return fields


class _RowHead(Head):
    """Reads the first token and the events, through a pooling layer."""

    def __init__(self, card: HeadCard, encoder: Encoder, tokenizer: Tokenizer, outputs: int = 1) -> None:
        super().__init__(card, encoder, tokenizer)
        self.pooler = _linear(encoder.width * (1 + self.task.events), encoder.width)
        self.output = _linear(encoder.width, outputs)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        pooled = self.pooler(hidden.reshape(-1, self.pooler.in_features))
        outputs: Tensor = self.output(self.dropout(pooled.tanh() if self.card.pooler_activation == "tanh" else pooled))
        return outputs


class _Balance(nn.Module):
    """What the training counts of the classes mean for the loss."""

    prior: Tensor
    class_weights: Tensor | None
    adjustment: Tensor | None

    def __init__(self, card: HeadCard, answers: Sequence[int]) -> None:
        super().__init__()
        task = card.definition
        counts = torch.zeros(len(task.label_names))
        counts[answers] = torch.tensor(card.label_counts or [1] * len(counts)).float()[answers]
        weights = adjustment = None
        if task.class_weights:
            if isinstance(task.class_weights, dict):
                weights = torch.tensor([task.class_weights.get(name, 1.0) for name in task.label_names])
            else:
                weights = 1 / counts.clamp(min=1)
            weights = weights * counts.sum() / (weights * counts).sum().clamp(min=1e-12)  # an average row weighs 1
            weights = torch.where(counts > 0, weights, 1)
        if task.logit_adjustment:
            adjustment = task.logit_adjustment * (counts.clamp(min=1) / counts.sum()).log()
        for name, value in (("prior", counts), ("class_weights", weights), ("adjustment", adjustment)):
            self.register_buffer(name, value, persistent=False)

    def classes(self, **fields: Any) -> Classes:
        return Classes(prior=self.prior, class_weights=self.class_weights, adjustment=self.adjustment, **fields)


class ClassificationHead(_RowHead):
    calibrated = True

    def __init__(self, card: HeadCard, encoder: Encoder, tokenizer: Tokenizer) -> None:
        classes = len(card.definition.label_names)
        super().__init__(card, encoder, tokenizer, classes)
        self.balance = _Balance(card, range(classes))

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        labels = np.array([record["label"] for record in batch.records], np.int64)
        fields = self._common(labels, units, batch, self.output.out_features * distil)
        return self.balance.classes(kd_loss=self.task.kd_loss, per_sequence=True, **fields)


class RegressionHead(_RowHead):
    categorical = False
    has_prior = False

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        labels = np.array([record["label"] for record in batch.records], np.float32)
        return Values(**self._common(labels, units, batch, distil))


class RankingHead(_RowHead):
    """Scores each candidate alone. A row's scores are then the logits of one softmax."""

    calibrated = True

    @staticmethod
    def _present(records: Sequence[Record]) -> NDArray[np.bool_]:
        counts = np.array([len(record["token_id"]) for record in records])
        return np.arange(counts.max()) < counts[:, None]

    def collate(self, records: Sequence[Record], device: torch.device) -> Batch:
        places = on_device(np.flatnonzero(self._present(records)), device)
        return Batch(records, pack(records, device, events=self.task.events), places)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        assert batch.places is not None
        scores, present = super().forward(hidden, batch)[:, 0], self._present(batch.records)
        return scores.new_full((present.size,), ABSENT).index_copy(0, batch.places, scores).view(present.shape)

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        labels, present = (
            np.array([record["label"] for record in batch.records], np.int64),
            self._present(batch.records),
        )
        prior = on_device(present.astype(np.float32), batch.tokens.mask.device)
        fields = self._common(labels, units, batch, present.shape[1] * distil)
        return Classes(prior=prior, kd_loss=self.task.kd_loss, **fields)


class _TokenHead(Head):
    @staticmethod
    def _tags(records: Sequence[Record]) -> NDArray[np.int64]:
        return np.array([tag for record in records for tag in record["label"]], np.int64)

    def units(self, records: Sequence[Record]) -> int:
        return int((self._tags(records) != IGNORED).sum())

    def collate(self, records: Sequence[Record], device: torch.device) -> Batch:
        return Batch(records, pack(records, device, events=None))


class TaggingHead(_TokenHead):
    def __init__(self, card: HeadCard, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(card, encoder, tokenizer)
        self.output = _linear(encoder.width, len(self.task.label_names))
        self.balance = _Balance(card, SequenceLabeling(self.task).answers)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        outputs: Tensor = self.output(self.dropout(hidden))
        return outputs

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        return self.balance.classes(**self._common(self._tags(batch.records), units, batch))

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        return np.split(outputs, np.cumsum([len(record["token_id"]) for record in batch.records])[:-1])


class MaskedWordHead(_TokenHead):
    """Restores hidden tokens, with the encoder's word embeddings as its output layer."""

    has_prior = False

    def __init__(self, card: HeadCard, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(card, encoder, tokenizer)
        mask_id = tokenizer.special_id("mask_token", "[MASK]", "<mask>")
        if mask_id is None:
            raise InputError(
                "a MaskLM task needs a tokenizer with a mask token. Use another encoder, or drop the task."
            )
        self._mask_id, self._tokenizer = mask_id, tokenizer
        self._words = [encoder.word_embeddings]  # in a list, as the weights belong to the encoder
        self.dense = _linear(encoder.width, encoder.word_embeddings.embedding_dim)
        self.norm = nn.LayerNorm(self.dense.out_features)
        self.bias = nn.Parameter(torch.zeros(encoder.word_embeddings.num_embeddings))

    def start_from(self, source: str) -> None:
        self.load_state_dict(pretrained_word_head(source), strict=False)

    def prepare(self, records: list[Record], rng: np.random.Generator, masked_share: float) -> list[Record]:
        """BERT's masking: of the chosen tokens, 80% are masked, 10% swapped and 10% kept."""
        prepared = []
        for record in records:
            ids = np.array(record["token_id"])
            words = np.flatnonzero(~np.isin(ids, self._tokenizer.special_ids))
            chosen = rng.permutation(words)[: max(round(masked_share * len(words)), 1)]
            labels = np.full(len(ids), IGNORED)
            labels[chosen] = ids[chosen]
            fate, swaps = rng.random(len(chosen)), rng.integers(self._tokenizer.vocab_size, size=len(chosen))
            ids[chosen] = np.where(fate < 0.8, self._mask_id, np.where(fate < 0.9, swaps, ids[chosen]))
            prepared.append(record | {"token_id": ids.tolist(), "label": labels.tolist()})
        return prepared

    def collate(self, records: Sequence[Record], device: torch.device) -> Batch:
        places = on_device(np.flatnonzero(self._tags(records) != IGNORED), device)
        return Batch(records, pack(records, device, events=None), places)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        assert batch.places is not None
        hidden = self.norm(F.gelu(self.dense(self.dropout(hidden.index_select(0, batch.places)))))
        return F.linear(hidden, self._words[0].weight, self.bias)

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        tags = self._tags(batch.records)
        return Classes(**self._common(tags[tags != IGNORED], units, batch))


HEADS: dict[str, type[Head]] = {
    "Classification": ClassificationHead,
    "Regression": RegressionHead,
    "Ranking": RankingHead,
    "SequenceLabeling": TaggingHead,
    "MaskLM": MaskedWordHead,
}
