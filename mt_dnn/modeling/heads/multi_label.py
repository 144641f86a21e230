"""The head for several labels a row."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.heads.base import RowHead
from mt_dnn.modeling.linear_fit import Array, LinearFit, logistic_fit
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Labels, Target


class MultiLabelHead(RowHead):
    """A unit is one label of one row, with the logits (0, z). So losses and divergences are those of two classes."""

    can_be_fitted = True
    stock_model = ("AutoModelForSequenceClassification", "multi_label_classification")

    prior: Tensor
    positive_weights: Tensor
    adjustment: Tensor
    constant: Tensor

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        task, names = metadata.definition, metadata.definition.label_names
        super().__init__(metadata, encoder, tokenizer, len(names))
        counts = torch.tensor(metadata.label_counts or [0] * len(names)).float()
        odds = counts.clamp(min=1) / (metadata.rows - counts).clamp(min=1)
        given = task.class_weights if isinstance(task.class_weights, dict) else {}
        weights = 1 / odds if task.class_weights == "balanced" else torch.tensor([given.get(x, 1.0) for x in names])
        adjustment = task.logit_adjustment * odds.log()
        constant = (odds * weights).clamp(min=1e-6).log() - adjustment  # the best guess without a text
        buffers = {"prior": counts, "positive_weights": weights, "adjustment": adjustment, "constant": constant}
        for name, value in buffers.items():
            self.register_buffer(name, value, persistent=False)
        self.output.bias.data = constant.clone()

    def units(self, records: Sequence[Record]) -> int:
        return len(records) * self.output.out_features

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        return F.pad(self.layer_outputs(hidden, batch).reshape(-1, 1), (1, 0))

    def _marks(self, records: Sequence[Record]) -> Array:
        marks = np.zeros((len(records), self.output.out_features), np.int64)
        for own, record in zip(marks, records, strict=True):
            own[record["label"]] = 1
        return marks

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        fields = self._common(self._marks(batch.records).ravel(), units, batch, self.output.out_features * distil)
        if distil:
            fields["soft_labels"] = torch.stack([1 - fields["soft_labels"], fields["soft_labels"]], -1).flatten(0, 1)
        rows = len(batch.records)
        return Labels(
            prior=self.prior,
            constant=self.constant,
            unit_weights=torch.where(fields["labels"] == 1, self.positive_weights.repeat(rows), 1.0),
            adjustment=F.pad(self.adjustment.repeat(rows)[:, None], (1, 0)),
            kd_loss=self.task.kd_loss,
            **fields,
        )

    def linear_fit(self, features: Array, records: Sequence[Record]) -> LinearFit:
        weights = (self.positive_weights / self.adjustment.exp()).tolist()
        fits = [
            logistic_fit(features, x, np.array([1, w])) for x, w in zip(self._marks(records).T, weights, strict=True)
        ]
        return LinearFit(*(np.array([no_yes[1] - no_yes[0] for no_yes in own]) for own in zip(*fits, strict=True)))

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        return list(outputs[:, 1].reshape(len(batch.records), -1))

    def row_of_units(self, batch: Batch) -> Tensor:
        return super().row_of_units(batch).repeat_interleave(self.output.out_features)
