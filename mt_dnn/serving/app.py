"""The routes, and the status that each fault gets."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from data_utils.errors import ERRORS_SHOWN, InputError
from data_utils.rows.in_memory import RowError
from mt_dnn.inference.predictor import Predictor
from mt_dnn.serving import messages
from mt_dnn.serving.batcher import Batcher
from mt_dnn.serving.gate import Gate
from mt_dnn.serving.messages import BadRow, Refusal, respond
from mt_dnn.serving.settings import Limits, ServeConfig

_NO_ROUTE = "there is no such route. POST to /predict or /entities, or GET /info, /health or /openapi.json."
_REFUSALS = {
    400: "The body cannot be decoded.",
    401: "The server has a key, and the request does not.",
    403: "The server has no key, and was called by another name than that of the loopback address.",
    413: "The body has more bytes or more rows than the limits in /info.",
    415: "The body is not declared as JSON.",
    422: "A row, the task's name or the body's form is wrong.",
    500: "The server failed.",
    503: "The queue is full. Try again after the seconds in Retry-After.",
}


def _documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": _REFUSALS[status]} for status in statuses}


def _describe(predictor: Predictor, config: ServeConfig) -> messages.Info:
    tasks = {}
    for name, labels in predictor.tasks.items():
        pipeline = predictor.pipeline(name)
        tasks[name] = messages.TaskInfo(
            task_type=pipeline.task.task_type,
            labels=labels,
            columns=pipeline.columns,
            events=pipeline.task.events,
            max_seq_len=pipeline.encoder.limit,
        )
    limits = Limits.model_validate(config.model_dump(include=set(Limits.model_fields)))
    return messages.Info(model=Path(config.checkpoint).name, backend=predictor.description, tasks=tasks, limits=limits)


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = _NO_ROUTE if error.status_code in (404, 405) else error.detail
        return respond(Refusal(detail=detail), error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()[:ERRORS_SHOWN]]
        return respond(Refusal(detail=" ".join([*faults, 'Send JSON such as {"rows": ["a text"]}.'])), 422)
    causes = error.causes if isinstance(error, RowError) else {}
    return respond(Refusal(detail=str(error), bad_rows=[BadRow(row=n, cause=x) for n, x in causes.items()]), 422)


def create_app(predictor: Predictor, batcher: Batcher, config: ServeConfig, key: str | None) -> FastAPI:
    app = FastAPI(
        title="mt-dnn serve",
        version=version("mt-dnn-adversarial"),
        docs_url=None,  # these two pages would run scripts from another site
        redoc_url=None,
        telemetry={"logs": False, "tracing": False},  # they record the messages of errors, which quote users' texts
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, InputError), _refuse),
    )
    app.add_middleware(Gate, config=config, key=key)
    keyed = [Depends(HTTPBearer(auto_error=False))] if key else []  # for the description: the gate has checked it
    about = _describe(predictor, config)

    @app.post("/predict", response_model=messages.Predictions, responses=_documented(*_REFUSALS), dependencies=keyed)
    async def predict(request: messages.PredictRequest) -> Response:
        """Answer a task for each row."""
        pipeline = predictor.pipeline(request.task)
        answers = await batcher.answer(request.rows, pipeline.records, pipeline.predict)
        return respond(messages.Predictions(predictions=[answer.prediction for answer in answers]))

    @app.post("/entities", response_model=messages.Entities, responses=_documented(*_REFUSALS), dependencies=keyed)
    async def entities(request: messages.EntitiesRequest) -> Response:
        """Find a tagging task's entities in raw texts, with their offsets."""
        task = predictor.pipeline(request.task).head
        found = await batcher.answer(request.rows, list, partial(predictor.entities, task))
        return respond(messages.Entities(entities=[[messages.Entity(**x._asdict()) for x in own] for own in found]))

    @app.get("/info", responses=_documented(401, 403), dependencies=keyed)
    async def info() -> messages.Info:
        """The model's tasks, and the server's limits."""
        return about

    @app.get("/health", responses=_documented(403))
    async def health() -> messages.Health:
        """It answers once the model is loaded, and needs no key."""
        return messages.Health(status="ok", queued_rows=batcher.queued_rows)

    return app
