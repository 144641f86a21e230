"""The model's side of each task type."""

from mt_dnn.modeling.heads.base import Head
from mt_dnn.modeling.heads.classification import ClassificationHead
from mt_dnn.modeling.heads.masked_lm import MaskedWordHead
from mt_dnn.modeling.heads.multi_label import MultiLabelHead
from mt_dnn.modeling.heads.ranking import RankingHead
from mt_dnn.modeling.heads.regression import RegressionHead
from mt_dnn.modeling.heads.spans import SpanHead
from mt_dnn.modeling.heads.tagging import TaggingHead

HEADS: dict[str, type[Head]] = {
    "Classification": ClassificationHead,
    "MultiLabel": MultiLabelHead,
    "Regression": RegressionHead,
    "Ranking": RankingHead,
    "SequenceLabeling": TaggingHead,
    "Span": SpanHead,
    "SpanYN": SpanHead,
    "MaskLM": MaskedWordHead,
}
