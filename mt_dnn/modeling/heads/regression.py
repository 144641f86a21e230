"""The head for regression. It learns standardised targets, whatever their units, and answers in those units."""

import numpy as np

from data_utils.tasks.base import Outputs
from mt_dnn.modeling.heads.base import RowHead
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Target, Values


class RegressionHead(RowHead):
    categorical = False
    has_prior = False
    stock_model = ("AutoModelForSequenceClassification", "regression")

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        mean, scale = self.metadata.target_mean, self.metadata.target_scale
        labels = (np.array([record["label"] for record in batch.records], np.float64) - mean) / scale
        fields = self._common(labels.astype(np.float32), units, batch, distil)
        if distil:
            fields["soft_labels"] = (fields["soft_labels"] - mean) / scale
        return Values(**fields)

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        return list(outputs.astype(np.float64) * self.metadata.target_scale + self.metadata.target_mean)
