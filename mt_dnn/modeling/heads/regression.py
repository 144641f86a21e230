"""The head for regression. It learns standardised targets, whatever their units, and answers in those units."""

from collections.abc import Sequence

import numpy as np

from data_utils.tasks.base import Outputs, Record
from mt_dnn.modeling.heads.base import RowHead
from mt_dnn.modeling.linear_fit import Array, LinearFit, ridge_fit
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Target, Values


class RegressionHead(RowHead):
    categorical = False
    has_prior = False
    can_be_fitted = True
    stock_model = ("AutoModelForSequenceClassification", "regression")

    def _standardised(self, records: Sequence[Record]) -> Array:
        values = np.array([record["label"] for record in records], np.float64)
        return (values - self.metadata.target_mean) / self.metadata.target_scale

    def linear_fit(self, features: Array, records: Sequence[Record]) -> LinearFit:
        return ridge_fit(features, self._standardised(records))

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        mean, scale = self.metadata.target_mean, self.metadata.target_scale
        fields = self._common(self._standardised(batch.records).astype(np.float32), units, batch, distil)
        if distil:
            fields["soft_labels"] = (fields["soft_labels"] - mean) / scale
        return Values(**fields)

    def in_label_units(self, outputs: Outputs) -> Outputs:
        return outputs.astype(np.float64) * self.metadata.target_scale + self.metadata.target_mean
