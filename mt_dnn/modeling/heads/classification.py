"""The head for classification.

Under `inverse_labels` its pooling gives two lines for each row: the pair of events, and then the pair reversed.
Training holds each against its own label. Evaluation joins them, so that a pair and its reverse get opposite answers.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from data_utils.tasks.base import Record
from data_utils.tasks.inverse_labels import inverse_ids, trained_counts
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.heads.base import Balance, RowHead
from mt_dnn.modeling.linear_fit import Array, LinearFit, logistic_fit
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.pooling import Batch, BothWaysPooling
from mt_dnn.modeling.targets import Target


def join_ways(logits: Tensor, inverse: Tensor) -> Tensor:
    """The mean of each pair's logits and its reverse's under the opposite labels: a geometric mean of probabilities."""
    ways = logits.reshape(-1, 2, logits.shape[-1])
    return (ways[:, 0] + ways[:, 1].index_select(1, inverse)) / 2


class ClassificationHead(RowHead):
    can_be_fitted = True
    stock_model = ("AutoModelForSequenceClassification", "single_label_classification")

    inverse: Tensor | None  # each class's opposite

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        classes = len(metadata.definition.label_names)
        super().__init__(metadata, encoder, tokenizer, classes)
        self._inverse_ids = inverse = inverse_ids(self.task)
        self.register_buffer("inverse", torch.tensor(inverse) if inverse else None, persistent=False)
        if inverse and not self.task.shared_context:
            self.pooling = BothWaysPooling()
        counts = trained_counts(self.task, metadata.label_counts)
        self.balance = Balance(metadata.model_copy(update={"label_counts": counts}), range(classes))

    def layer_outputs(self, hidden: Tensor, batch: Batch) -> Tensor:
        logits = super().layer_outputs(hidden, batch)
        if self.inverse is None or self.training:
            return logits
        return join_ways(logits, self.inverse)

    def _with_reverses(self, records: Sequence[Record]) -> Sequence[Record]:
        """Each record's labels, followed by those of its reverse if the task has `inverse_labels`."""
        if not (inverse := self._inverse_ids):
            return records
        lines = []
        for record in records:
            reverse: Record = {"label": inverse[record["label"]]}
            if len(record.get("softlabel", ())) == len(inverse):
                reverse["softlabel"] = [record["softlabel"][opposite] for opposite in inverse]
            lines += [record, reverse]
        return lines

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        if self._inverse_ids and self.training:
            batch, units = Batch(self._with_reverses(batch.records), batch.tokens), 2 * units
        labels = np.array([record["label"] for record in batch.records], np.int64)
        fields = self._common(labels, units, batch, self.output.out_features * distil)
        per_sequence = not (self.task.shared_context or self._inverse_ids) and batch.window_means is None
        return self.balance.classes(kd_loss=self.task.kd_loss, per_sequence=per_sequence, **fields)

    def linear_fit(self, features: Array, records: Sequence[Record]) -> LinearFit:
        labels = np.array([record["label"] for record in self._with_reverses(records)])
        return logistic_fit(features, labels, self.balance.as_weights())
