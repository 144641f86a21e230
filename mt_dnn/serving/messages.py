"""What requests and answers hold. The OpenAPI description is made from these."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from fastapi import Response
from pydantic import Field, SkipValidation

from data_utils.settings import Settings
from data_utils.tasks.base import Prediction
from data_utils.tasks.spans import SpanPrediction
from mt_dnn.serving.settings import Limits

Row = str | list[str | list[str]] | dict[str, Any]


class _Request(Settings):
    task: str | None = None
    """It may be left out if the model has one task."""


class PredictRequest(_Request):
    rows: list[SkipValidation[Row]]  # the task checks each, and names its fault
    """Each is a text, a pair of texts, a text and its candidates, a list of words, or an object with the task's
    columns."""


class Predictions(Settings):
    predictions: list[SpanPrediction | Prediction]
    """One for each row, in order."""


class EntitiesRequest(_Request):
    rows: list[str]
    """Raw texts."""


class Entity(Settings):
    """`text` is the characters from `start` up to `end`. `probability` is the lowest among its words' tags."""

    text: str
    label: str
    start: int
    end: int
    probability: float


class Entities(Settings):
    entities: list[list[Entity]]
    """Those of each text, in order."""


class Health(Settings):
    status: Literal["ok"]
    queued_rows: int
    """The rows that wait for their answers."""


class TaskInfo(Settings):
    task_type: str
    labels: list[str]
    columns: list[str]
    """The keys of a row that is an object."""
    events: int
    """How many of <e1>...</e1> and <e2>...</e2> a row must hold."""
    max_seq_len: int
    """A row with more tokens is cut or read in windows, as in training."""


class Info(Settings):
    model: str
    """The last part of --checkpoint."""
    backend: str
    tasks: dict[str, TaskInfo]
    limits: Limits


class BadRow(Settings):
    row: int
    """Its position in the request, from 0."""
    cause: str


class Refusal(Settings):
    detail: str
    """The place, the cause and the remedy."""
    bad_rows: list[BadRow] = Field(default_factory=list)
    """The first rows at fault, if rows are."""


def respond(content: Settings, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """As ASCII, since a uid or a cause can repeat half of a surrogate pair, which UTF-8 cannot hold."""
    body = json.dumps(content.model_dump(), allow_nan=False, separators=(",", ":"))
    return Response(body, status, headers, "application/json")
