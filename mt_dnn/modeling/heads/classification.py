"""The head for classification."""

import numpy as np

from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.heads.base import Balance, RowHead
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Target


class ClassificationHead(RowHead):
    calibrated = True
    stock_model = ("AutoModelForSequenceClassification", "single_label_classification")

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        classes = len(metadata.definition.label_names)
        super().__init__(metadata, encoder, tokenizer, classes)
        self.balance = Balance(metadata, range(classes))

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        labels = np.array([record["label"] for record in batch.records], np.int64)
        fields = self._common(labels, units, batch, self.output.out_features * distil)
        return self.balance.classes(kd_loss=self.task.kd_loss, per_sequence=not self.task.shared_context, **fields)
