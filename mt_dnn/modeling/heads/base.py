"""What every head has: the tokens that it reads, its layers and its target."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from data_utils.tables import casefold
from data_utils.tasks import task_type
from data_utils.tasks.base import IGNORED, Outputs, Record
from data_utils.tokens.contexts import Contexts
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.batching import on_device
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.encoder.pretrained_heads import ACTIVATIONS, PretrainedHead
from mt_dnn.modeling.linear_fit import Array, LinearFit
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.packs import PackedPooling
from mt_dnn.modeling.pooling import Batch, MeanPooling, Pooling
from mt_dnn.modeling.targets import Classes, Target


def _initialise(layer: nn.Linear) -> nn.Linear:
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer


def new_linear(inputs: int, outputs: int) -> nn.Linear:
    return _initialise(nn.Linear(inputs, outputs))


class Pooler(nn.Linear):
    """Under `bounded_features` it reads asinh of its input, which leaves small values as they are.

    RoBERTa-large has activations near 30. The product of two markers squares them, and would saturate the tanh.
    """

    def __init__(self, inputs: int, outputs: int, metadata: HeadMetadata) -> None:
        super().__init__(inputs, outputs)
        self.metadata = metadata

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.asinh() if self.metadata.bounded_features else input)


class Head(nn.Module, ABC):
    categorical: ClassVar[bool] = True
    has_prior: ClassVar[bool] = True  # whether PKG-ADV can draw a wrong label
    masks_tokens: ClassVar[bool] = False

    stock_model: ClassVar[tuple[str, str | None] | None] = None  # the class that loads its export, and the problem_type

    pooling: Pooling
    pooler: nn.Linear | None
    output: nn.Linear

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.metadata, self.task, self.kind = metadata, metadata.definition, task_type(metadata.definition)
        self.dropout = nn.Dropout(self.task.dropout_p or 0.0)

    def start_from(self, source: str) -> None:
        """Take what the pretrained model has for a new head."""

    def take(self, stock: PretrainedHead) -> str | None:
        """Go on from a fine-tuned Hugging Face model's head, or say why that cannot be."""
        task, order = self.task, {casefold(label): n for n, label in enumerate(stock.labels)}
        own = [casefold(label) for label in task.label_names] if stock.labels else []
        if own == [str(n) for n in range(len(own))] and list(order) == [f"label_{n}" for n in own]:
            own = list(order)  # neither side has named its classes
        if stock.task_type != (self.kind.stock_type or task.task_type):
            return f"it is for {stock.task_type}"
        if stock.output is None:
            return stock.refusal
        if not set(own) <= set(order) or len(order) != len(stock.labels):
            return f"its labels are {', '.join(stock.labels):.200}"
        if task.events or task.shared_context or task.pooling == "mean":
            return "it reads the first token alone"
        if stock.pooler and self.pooler is None:
            return "it has a pooling layer"
        if self.pooler:
            weight, bias = stock.pooler or (torch.eye(self.pooler.in_features), torch.zeros(self.pooler.in_features))
            if weight.shape != self.pooler.weight.shape:
                return "its pooling layer has another width"
            self.pooler.load_state_dict({"weight": weight, "bias": bias})
        rows = [order[label] for label in own] or list(range(self.output.out_features))
        self.output.load_state_dict({"weight": stock.output.weight[rows], "bias": stock.output.bias[rows]})
        self.metadata.pooler_activation = stock.activation
        self._standardise(0.0, 1.0)
        return None

    def can_continue_from(self, old: "Head") -> bool:
        """Whether a trained head reads the same inputs, and knows any of these labels."""
        own, known = self.task.label_names, old.task.label_names
        if own and not {casefold(label) for label in own} & {casefold(label) for label in known}:
            return False
        return self.task.model_copy(update={"labels": known, "n_class": None}).has_head_of(old.task)

    def continue_from(self, old: "Head") -> None:
        """Take a trained head's weights. Labels are matched by name, and one that it lacks starts anew."""
        weights, known = old.state_dict(), old.task.label_names
        if self.task.label_names != known:
            rows = {casefold(label): n for n, label in enumerate(known)} | {label: n for n, label in enumerate(known)}
            for name, own in self.output.state_dict(prefix="output.").items():
                for n, label in enumerate(self.task.label_names):
                    if (row := rows.get(label, rows.get(casefold(label)))) is not None:
                        own[n] = weights[name][row]
                weights[name] = own
        self.load_state_dict(weights)
        self.metadata.pooler_activation = old.metadata.pooler_activation
        self.metadata.bounded_features = old.metadata.bounded_features
        self._standardise(old.metadata.target_mean, old.metadata.target_scale)

    @torch.no_grad()
    def _standardise(self, mean: float, scale: float) -> None:
        """Keep the answers of an output layer that was trained on targets of another mean and scale."""
        now = self.metadata
        if (mean, scale) != (now.target_mean, now.target_scale):
            self.output.weight.mul_(scale / now.target_scale)
            self.output.bias.mul_(scale / now.target_scale).add_((mean - now.target_mean) / now.target_scale)

    def prepare(self, records: list[Record], rng: np.random.Generator, masked_share: float) -> list[Record]:
        """An update's records as they are trained on."""
        return records

    def units(self, records: Sequence[Record]) -> int:
        """What the loss is a mean over."""
        return len(records)

    def collate(self, records: Sequence[Record], device: torch.device, *, alone: bool = False) -> Batch:
        return self.pooling.collate(records, device, alone=alone)

    def features(self, hidden: Tensor, batch: Batch) -> Tensor:
        """What the output layer reads."""
        return hidden

    def layer_outputs(self, hidden: Tensor, batch: Batch) -> Tensor:
        outputs: Tensor = self.output(self.dropout(self.features(hidden, batch)))
        return outputs

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        """Outputs with a line for each unit."""
        return self.layer_outputs(hidden, batch)

    @abstractmethod
    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        """`units` is the number in the whole update."""

    def aligned(self, outputs: Tensor, batch: Batch, clean: Tensor, moved: Sequence[list[int]]) -> Tensor:
        """The outputs of an edited batch, laid out as the `clean` ones. A token that is gone keeps its clean output.

        `moved` has, for each clean sequence, each token's place in the edited one.
        """
        return outputs

    def in_label_units(self, outputs: Outputs) -> Outputs:
        return outputs

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        """Each row's outputs, in the units of the task's labels."""
        return list(self.in_label_units(outputs))

    def row_of_units(self, batch: Batch) -> Tensor:
        return torch.arange(len(batch.records), device=batch.tokens.mask.device)

    def _common(self, labels: NDArray[Any], units: int, batch: Batch, soft_width: int = 0) -> dict[str, Any]:
        device = batch.tokens.mask.device
        counted = labels != IGNORED if self.categorical else np.ones(len(labels), bool)
        shares = on_device((counted / max(units, 1)).astype(np.float32), device)
        fields: dict[str, Any] = {"labels": on_device(labels * counted, device), "shares": shares, "units": units}
        fields["own_loss"] = self.task.loss
        if soft_width:
            soft = [record["softlabel"] + [0] * (soft_width - len(record["softlabel"])) for record in batch.records]
            fields["soft_labels"] = on_device(np.array(soft, np.float32), device)
        return fields


class RowHead(Head):
    """Answers for a whole row or candidate, through a pooling layer unless it reads the mean."""

    can_be_fitted: ClassVar[bool] = False  # whether it has `linear_fit`

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer, outputs: int = 1) -> None:
        super().__init__(metadata, encoder, tokenizer)
        if self.task.shared_context:
            encoder.check_packs()
            width = encoder.word_embeddings.embedding_dim
            self.pooling = PackedPooling(self.task, Contexts(self.task, tokenizer), width)
        else:
            self.pooling = MeanPooling() if self.task.pooling == "mean" else Pooling(self.task.events)
        inputs = encoder.width * self.pooling.vectors
        self.pooler = None if self.task.pooling == "mean" else _initialise(Pooler(inputs, encoder.width, metadata))
        self.output = new_linear(encoder.width, outputs)

    def collate(self, records: Sequence[Record], device: torch.device, *, alone: bool = False) -> Batch:
        if not any("window" in record for record in records):
            return super().collate(records, device, alone=alone)
        parts = [self.kind.in_windows(record) for record in records]
        counts = np.array([len(own) for own in parts])
        means = np.repeat(np.diag(1 / counts), counts, 1).astype(np.float32)
        batch = super().collate([window for own in parts for window in own], device)
        return replace(batch, records=records, window_means=on_device(means, device))

    def features(self, hidden: Tensor, batch: Batch) -> Tensor:
        pooled: Tensor = self.pooling(hidden, batch)
        pooled = ACTIVATIONS[self.metadata.pooler_activation](self.pooler(pooled)) if self.pooler else pooled
        return pooled if batch.window_means is None else batch.window_means @ pooled

    def linear_fit(self, features: Array, records: Sequence[Record]) -> LinearFit:
        """The output layer that suits these records' features."""
        raise NotImplementedError


class Balance(nn.Module):
    """What the training counts of the classes mean for the loss."""

    prior: Tensor
    class_weights: Tensor | None
    adjustment: Tensor | None

    def __init__(self, metadata: HeadMetadata, answers: Sequence[int]) -> None:
        super().__init__()
        task = metadata.definition
        counts = torch.zeros(len(task.label_names))
        counts[answers] = torch.tensor(metadata.label_counts or [1] * len(counts)).float()[answers]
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

    def as_weights(self) -> Array:
        """Class weights that shift the logits as this balance does."""
        weights = torch.ones_like(self.prior) if self.class_weights is None else self.class_weights
        return (weights if self.adjustment is None else weights / self.adjustment.exp()).cpu().numpy()

    def classes(self, **fields: Any) -> Classes:
        return Classes(prior=self.prior, class_weights=self.class_weights, adjustment=self.adjustment, **fields)


class TokenHead(Head):
    """Answers for each token."""

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(metadata, encoder, tokenizer)
        self.pooling, self.pooler = Pooling(None), None

    @staticmethod
    def _tags(records: Sequence[Record]) -> NDArray[np.int64]:
        return np.array([tag for record in records for tag in record["label"]], np.int64)

    def units(self, records: Sequence[Record]) -> int:
        return int((self._tags(records) != IGNORED).sum())
