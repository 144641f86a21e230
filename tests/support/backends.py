"""Holding an ONNX export against its model folder."""

from dataclasses import asdict

import numpy as np
import pytest

from mt_dnn import Predictor


def near(value):
    if isinstance(value, dict):
        return {key: near(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [near(inner) for inner in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def assert_same_answers(model, export, task, rows):
    """Every field of each prediction, and each row's vector."""
    pipelines = [Predictor.load(folder).pipeline(task) for folder in (model, export)]
    expected, found = (own.predict(own.records(rows), vectors=True) for own in pipelines)
    assert [asdict(row.prediction) for row in found] == [near(asdict(row.prediction)) for row in expected]
    np.testing.assert_allclose([row.vector for row in found], [row.vector for row in expected], atol=1e-4)
