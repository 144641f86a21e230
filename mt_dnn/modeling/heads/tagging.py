"""The head for sequence labelling."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from data_utils.tasks.base import Outputs, Record
from data_utils.tasks.tagging import SequenceLabeling
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.heads.base import Balance, TokenHead, new_linear
from mt_dnn.modeling.linear_fit import Array, LinearFit, logistic_fit
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Target


class TaggingHead(TokenHead):
    stock_model = ("AutoModelForTokenClassification", None)

    def __init__(self, metadata: HeadMetadata, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(metadata, encoder, tokenizer)
        self.output = new_linear(encoder.width, len(self.task.label_names))
        self.tagging = SequenceLabeling(self.task)
        self.balance = Balance(metadata, self.tagging.answers)

    def linear_fit(self, features: Array, records: Sequence[Record]) -> LinearFit:
        """The output layer that suits the features of these records' words."""
        tags = np.array([tag for record in records for tag in self.tagging.gold(record)])
        return logistic_fit(features, tags, self.balance.as_weights())

    def target(self, batch: Batch, units: int, distil: bool) -> Target:
        return self.balance.classes(**self._common(self._tags(batch.records), units, batch))

    def aligned(self, outputs: Tensor, batch: Batch, clean: Tensor, moved: Sequence[list[int]]) -> Tensor:
        """The clean ones, so only the tags count: on WNUT-17, the divergence costs more than the edits gain."""
        return clean

    def by_row(self, outputs: Outputs, batch: Batch) -> list[Outputs]:
        return np.split(outputs, np.cumsum([len(record["token_id"]) for record in batch.records])[:-1])

    def row_of_units(self, batch: Batch) -> Tensor:
        return batch.tokens.sequence
