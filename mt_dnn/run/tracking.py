"""Sending a run's settings, curves and scores to MLflow and Weights & Biases. Nothing else leaves the run."""

import json
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from data_utils import hub
from data_utils.files import write_text
from data_utils.settings import Scope
from mt_dnn.config import TrainConfig

log = logging.getLogger(__name__)

IDS = "trackers.json"
PROJECT = "mt-dnn"
PAUSE = 300  # seconds without curves after a failure, so that a server that is down costs few waits


class _MLflow:
    def __init__(self, folder: Path, group: str | None, run_id: str | None) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # its own limits wait for minutes
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
        import mlflow

        self.entities, self.client = mlflow.entities, mlflow.MlflowClient()  # start_run would add the user and the code
        if run_id:
            self.client.update_run(run_id, "RUNNING")
        else:
            tags = {"group": group} if group else {}
            run_id = self.client.create_run(self._experiment(), tags=tags, run_name=folder.name).info.run_id
        self.id = run_id

    def _experiment(self) -> str:
        if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):  # as by the program's own mlflow.set_experiment
            return chosen
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", PROJECT)
        found = self.client.get_experiment_by_name(name)
        return str(found.experiment_id) if found else self.client.create_experiment(name)

    def settings(self, values: Mapping[str, object]) -> None:
        known = self.client.get_run(self.id).data.params  # it refuses to change one
        new = [self.entities.Param(name, str(value)) for name, value in values.items() if name not in known]
        self.client.log_batch(self.id, params=new)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        now = round(time.time() * 1000)
        metrics = [self.entities.Metric(re.sub(r"[^\w\-./ ]", "_", name), x, now, step) for name, x in values.items()]
        self.client.log_batch(self.id, metrics)

    def end(self, status: str) -> None:
        self.client.set_terminated(self.id, status)


class _WeightsAndBiases:
    def __init__(self, folder: Path, group: str | None, run_id: str | None) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        # Left alone, it sends the console, the command line, the git state, the packages and the machine's details.
        settings = wandb.Settings(
            console="off",
            save_code=False,
            disable_code=True,
            disable_git=True,
            host=PROJECT,
            program=PROJECT,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            finish_timeout=60,
            quiet=True,
        )
        place: dict[str, Any] = {"project": os.environ.get("WANDB_PROJECT", PROJECT), "dir": folder, "group": group}
        resume: Any = "allow" if run_id else None
        self.run = wandb.init(
            name=folder.name, id=run_id, resume=resume, reinit="create_new", settings=settings, **place
        )
        self.run.define_metric("*", step_metric="update")  # its own steps cannot go back, as a fold's do
        self.id = self.run.id

    def settings(self, values: Mapping[str, object]) -> None:
        self.run.config.update(dict(values), allow_val_change=True)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        self.run.log({**values, "update": step})

    def end(self, status: str) -> None:
        self.run.finish(exit_code=int(status != "FINISHED"))


_Service = _MLflow | _WeightsAndBiases
_SERVICES: dict[str, type[_Service]] = {"mlflow": _MLflow, "wandb": _WeightsAndBiases}


@contextmanager
def _forgiven(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("The tracker %s failed, and the run goes on. Its folder has all the figures. %s", name, error)


@dataclass(frozen=True)
class Tracker:
    """A run's trackers, of which there may be none. Their failures are only warnings."""

    services: Mapping[str, _Service] = field(default_factory=dict)
    prefix: str = ""
    paused_until: dict[str, float] = field(default_factory=dict)

    def within(self, part: str) -> "Tracker":
        return replace(self, prefix=f"{self.prefix}{part}/")

    def settings(self, config: TrainConfig, tasks: Iterable[str], encoder: str) -> None:
        """Without the paths."""
        values = config.model_dump(
            mode="json", exclude={*config.marked(*Scope), "tensorboard_logdir"}, exclude_none=True
        )
        values["train_datasets"] = ",".join(tasks)
        values["encoder"] = Path(encoder).name if hub.is_local(encoder) else encoder
        self._send(lambda service: service.settings(values))

    def scalars(self, step: int, prefix: str, values: Mapping[str, object]) -> None:
        numbers = {f"{self.prefix}{prefix}/{name}": x for name, x in values.items() if isinstance(x, float)}
        self._send(lambda service: service.scalars(step, numbers))

    def scores(self, step: int, values: Mapping[str, object]) -> None:
        """Those that the run ends with, by task/split/metric."""
        self.paused_until.clear()
        self.scalars(step, "final", values)

    def _send(self, call: Callable[[_Service], None]) -> None:
        for name, service in self.services.items():
            if time.monotonic() >= self.paused_until.get(name, 0):
                with _forgiven(name):
                    self.paused_until[name] = time.monotonic() + PAUSE
                    call(service)
                    del self.paused_until[name]


@contextmanager
def tracking(config: TrainConfig, group: str | None = None) -> Iterator[Tracker]:
    """Open the trackers that the settings name. A resumed run goes on in the tracker runs that it had."""
    folder = config.output_dir.resolve()
    if not config.resume:
        (folder / IDS).unlink(missing_ok=True)
    services: dict[str, _Service] = {}
    for name in config.trackers:
        # A sweep's runs take turns, or each would set up the same new database.
        with _forgiven(name), FileLock(folder.parent / ".trackers.lock") if group else nullcontext():
            ids = json.loads((folder / IDS).read_bytes()) if (folder / IDS).is_file() else {}
            services[name] = _SERVICES[name](folder, group, ids.get(name))
            write_text(folder / IDS, json.dumps(ids | {name: services[name].id}))
    status = "FAILED"
    try:
        yield Tracker(services)
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        for name, service in services.items():
            with _forgiven(name):
                service.end(status)
