"""The head for regression."""

import numpy as np

from mt_dnn.modeling.heads.base import Batch, RowHead
from mt_dnn.modeling.targets import Target, Values


class RegressionHead(RowHead):
    categorical = False
    has_prior = False

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        labels = np.array([record["label"] for record in batch.records], np.float32)
        return Values(**self._common(labels, units, batch, distil))
