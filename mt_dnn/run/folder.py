"""A run folder: who may write to it, and the settings that it records."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from pydantic import ValidationError

from data_utils.errors import Errors, InputError, located
from data_utils.files import check_version, recover, write_text
from data_utils.settings import Scope
from data_utils.task_loading import comma_list
from data_utils.tasks.definition import ROLES
from data_utils.yaml_file import YamlFile, read_yaml
from mt_dnn.config import ONLY_READ, TrainConfig
from mt_dnn.run.state import FOLDS, FORMAT_VERSION, RESULTS
from mt_dnn.run.tracking import Tracker

log = logging.getLogger(__name__)

CONFIG = "config.yml"

_WRITTEN = (
    *(CONFIG, RESULTS, "metrics.jsonl", "best", "last", ".best.*", ".last.*"),
    *(f"*_{role}_{end}" for role in (*ROLES, FOLDS) for end in ("scores_epoch*", "scores_updates*", "answers.json")),
)
_PATHS = TrainConfig.marked(Scope.PATH)
FREE = TrainConfig.marked(Scope.FREE)
BEARS_ON_LEARNING = (
    TrainConfig.model_fields.keys()
    - TrainConfig.marked(*Scope)
    - {"seed", "train_datasets", "test_datasets", "tensorboard_logdir"}
)


def read_settings(path: Path) -> YamlFile:
    """A file for --config, such as a run's config.yml."""
    errors = Errors()
    file = read_yaml(path, errors)
    errors.check()
    check_version(path, file.data.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return file


def saved_config(folder: Path) -> TrainConfig:
    settings = read_settings(folder / CONFIG).data
    try:
        return TrainConfig.model_validate(
            {key: value for key, value in settings.items() if value is not None}, context=ONLY_READ
        )
    except ValidationError:
        raise InputError(located(folder / CONFIG, None, "damaged. Restore it, or use --overwrite.")) from None


def learning_settings(config: TrainConfig) -> dict[str, Any]:
    """The settings, other than the seed and the paths, that were changed and that bear on what is learnt."""
    return config.model_dump(mode="json", include=BEARS_ON_LEARNING, exclude_defaults=True)


def refuse_changes(then: Mapping[str, object], now: Mapping[str, object], folder: Path) -> None:
    changes = [
        f"{key} was {then.get(key)} and is now {now.get(key)}"
        for key in {**then, **now}
        if then.get(key) != now.get(key)
    ]
    if changes:
        raise InputError(
            f"cannot resume {folder}: {'; '.join(changes)}. Undo the change, or start a new run in another folder "
            f"(--init_checkpoint {folder / 'last'} starts from these weights)."
        )


class RunFolder:
    def __init__(self, config: TrainConfig, tracker: Tracker | None = None) -> None:
        self.config, self.path, self.tracker = config, config.output_dir, tracker or Tracker()
        self.best, self.last = self.path / "best", self.path / "last"

    def written(self) -> list[Path]:
        return [path for pattern in _WRITTEN for path in self.path.glob(pattern)]

    def folds(self) -> list[Path]:
        return [
            path for path in self.path.glob("fold_[0-9]*") if path.name[5:].isdecimal() and (path / CONFIG).is_file()
        ]

    def fold(self, number: int) -> Path:
        return self.path / f"fold_{number}"

    @property
    def resume_point(self) -> Path | None:
        return recover(self.last) if self.config.resume and recover(self.last).is_dir() else None

    def check(self) -> None:
        """Refuse a folder that this command may not write to."""
        config = self.config
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--output_dir {self.path} is a file. Name a folder.")
        if config.resume and config.overwrite:
            raise InputError("--resume and --overwrite contradict each other. Pass one of them.")
        if config.resume and not self.resume_point and self._once_had_last():
            raise InputError(f"{self.path} no longer has last/ to resume from. Restore it, or use --overwrite.")
        own = [path.resolve() for path in (self.path, self.best, self.last)]
        if config.resume and (self.path / CONFIG).is_file():
            self._check_settings()
        elif (self.written() or self.folds()) and not config.overwrite:
            raise InputError(
                f"{self.path} already holds a run. Pass --resume to continue it, --overwrite to replace it, "
                "or another --output_dir."
            )
        elif config.overwrite and config.init_checkpoint and Path(config.init_checkpoint).resolve() in own:
            raise InputError("--overwrite would delete the model that this run starts from. Pick another --output_dir.")

    def _once_had_last(self) -> bool:
        """A run that was killed before its first save never had one, and starts again."""
        metrics = self.path / "metrics.jsonl"
        finished = (self.path / RESULTS).exists() and (self.best.exists() or not self.config.folds)
        after_a_save = f'"epoch": {self.config.eval_per_epochs},'.encode()
        return finished or (metrics.is_file() and after_a_save in metrics.read_bytes())

    def _check_settings(self) -> None:
        then, now = (_settings(x) for x in (saved_config(self.path), self.config))
        start = Path(then["init_checkpoint"] or "")
        moved = start.is_absolute() and not start.exists()
        free = (FREE | _PATHS) - (set() if moved or not now["init_checkpoint"] else {"init_checkpoint"})
        if {then["adv_site"], now["adv_site"]} == {None, "attention"}:  # the same, on any encoder that has this site
            now["adv_site"] = then["adv_site"]
        if now["folds"] and not then["refit"]:  # the folds are the same with and without
            free.add("refit")
        before, after = ({f"--{key}": x[key] for key in now if key not in free} for x in (then, now))
        refuse_changes(before, after, self.path)
        for key in (key for key in now if then[key] != now[key]):
            log.info("Resuming with --%s %s in place of %s.", key, now[key], then[key])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is the operating system's, so a killed run does not leave it behind."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"another run is training in {self.path}. Wait for it, or pick another --output_dir."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def begin(self) -> None:
        """Clear what an earlier run left, unless it is being resumed, and record the settings."""
        stale = list(self.path.glob(".*.partial")) + ([] if self.resume_point else self.written())
        if not (self.config.folds or self.config.resume):
            stale += self.folds()
        for path in stale:
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != CONFIG:
                path.unlink(missing_ok=True)
        write_config(self.config, self.path)


def write_config(config: TrainConfig, folder: Path) -> None:
    settings = {"format_version": FORMAT_VERSION, "output_dir": str(config.output_dir)} | _settings(config)
    write_text(folder / CONFIG, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))


def _settings(config: TrainConfig) -> dict[str, Any]:
    """The run's settings, with paths that hold in any working folder."""
    settings = config.model_dump(mode="json", exclude=TrainConfig.marked(Scope.ONE_CALL))
    for key in _PATHS:
        if settings[key]:
            parts = comma_list(settings[key]) if key == "task_def" else [settings[key]]
            there = Path.is_file if key == "task_def" else Path.exists
            settings[key] = ",".join(
                str(Path(x).resolve()) if key.endswith("_dir") or there(Path(x)) else x for x in parts
            )
    return settings
