"""Where a task's training rows lie among the vectors that its head reads, and how far from there a row may be.

A text can be recovered from its vector, so only the centres of clusters of several rows are kept.
"""

import base64
from functools import cached_property

import numpy as np
from pydantic import BaseModel, field_validator

from data_utils.tasks.base import Outputs


def distances(vectors: Outputs, centres: Outputs) -> Outputs:
    """Each vector's cosine distance from the nearest centre. All have length 1."""
    nearest: Outputs = np.einsum("vw,cw->vc", vectors, centres).max(1)  # BLAS's threads would fight the model's
    return 1 - nearest


class TaskScope(BaseModel):
    threshold: float  # a row that is farther than this from every centre is out of scope
    centres: list[str]  # each as little-endian float16, in base64

    @classmethod
    def of(cls, centres: Outputs, threshold: float) -> "TaskScope":
        return cls(threshold=threshold, centres=[base64.b64encode(x.tobytes()).decode() for x in centres.astype("<f2")])

    @field_validator("centres")
    @classmethod
    def _readable(cls, centres: list[str]) -> list[str]:
        _decode(centres)
        return centres

    @cached_property
    def _matrix(self) -> Outputs:
        return _decode(self.centres)

    def excess(self, vectors: Outputs) -> Outputs:
        """Above 0 for each vector that is out of scope."""
        return distances(vectors, self._matrix) - self.threshold


def _decode(centres: list[str]) -> Outputs:
    return np.stack([np.frombuffer(base64.b64decode(centre), "<f2") for centre in centres]).astype(np.float32)
