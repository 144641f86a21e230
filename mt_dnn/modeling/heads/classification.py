"""The head for classification."""

from collections.abc import Sequence

import numpy as np

from data_utils.tasks.base import Record
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.heads.base import Balance, RowHead
from mt_dnn.modeling.linear_fit import Array, LinearFit, logistic_fit
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Target


class ClassificationHead(RowHead):
    calibrated = True
    can_be_fitted = True
    stock_model = ("AutoModelForSequenceClassification", "single_label_classification")

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        classes = len(metadata.definition.label_names)
        super().__init__(metadata, encoder, tokenizer, classes)
        self.balance = Balance(metadata, range(classes))

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        labels = np.array([record["label"] for record in batch.records], np.int64)
        fields = self._common(labels, units, batch, self.output.out_features * distil)
        per_sequence = not self.task.shared_context and batch.window_means is None
        return self.balance.classes(kd_loss=self.task.kd_loss, per_sequence=per_sequence, **fields)

    def linear_fit(self, features: Array, records: Sequence[Record]) -> LinearFit:
        return logistic_fit(features, np.array([record["label"] for record in records]), self.balance.as_weights())
