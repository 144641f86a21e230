"""Fitting an output layer to fixed features, by logistic or ridge regression."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

INVERSE_PENALTY = 10  # scikit-learn's C, for features of length 1
UNSEEN = -10.0  # the logit of a class that no row has

Array = NDArray[Any]


class LinearFit(NamedTuple):
    weight: Array  # [outputs, features]
    bias: Array

    def __call__(self, features: Any) -> Array:
        outputs: Array = features @ self.weight.T + self.bias
        return outputs


def _spread(features: Any) -> float:
    """The rows' distance from their mean. It is small for encoders whose vectors all point one way."""
    return float(np.sqrt(features.var(0).sum())) or 1.0 if isinstance(features, np.ndarray) else 1.0


def logistic_fit(features: Any, labels: Array, class_weights: Array) -> LinearFit:
    """`class_weights` has a value for every class. `features` may be sparse."""
    from sklearn.linear_model import LogisticRegression

    weight, bias = np.zeros((len(class_weights), features.shape[1])), np.full(len(class_weights), UNSEEN)
    seen, weights, spread = np.unique(labels), class_weights[labels], _spread(features)
    if len(seen) == 1 or not weights.any():
        bias[seen] = 0
        return LinearFit(weight, bias)
    with warnings.catch_warnings(action="ignore"):  # about many classes for few rows
        fitted = LogisticRegression(C=INVERSE_PENALTY, max_iter=300).fit(
            features / spread, labels, weights / weights.mean()
        )
    halves = (
        np.array([-0.5, 0.5]) if len(seen) == 2 else np.ones(len(seen))
    )  # two classes get one row, their difference
    weight[seen], bias[seen] = fitted.coef_ * halves[:, None] / spread, fitted.intercept_ * halves
    return LinearFit(weight, bias)


def ridge_fit(features: Any, values: Array) -> LinearFit:
    from sklearn.linear_model import Ridge

    spread = _spread(features)
    fitted = Ridge().fit(features / spread, values)
    return LinearFit(fitted.coef_[None] / spread, np.array([fitted.intercept_]))
