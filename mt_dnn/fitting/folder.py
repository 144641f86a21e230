"""The folder of a fit. All is made in `unfinished/` and moved up at the end, so no earlier fit is lost first."""

import shutil
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from data_utils.errors import InputError
from data_utils.files import read_versioned, write_text
from mt_dnn.config import TrainConfig
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.run.folder import CONFIG, RunFolder, saved_config

FORMAT_VERSION = 1
RECORD, REPORT, TASK_FILE, ROWS = "fit.json", "report.html", "tasks.yml", "data/train.jsonl"
Estimates = dict[str, dict[str, dict[str, float]]]  # by task, system and metric


class FitRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    kept: str = ""  # the system
    estimates: Estimates = {}  # empty until the fit has finished
    identity: dict[str, Any] = {}  # the settings, the tasks and the rows' checksums

    @classmethod
    def read(cls, folder: Path) -> "FitRecord | None":
        remedy = "Restore it, or pass another --output_dir."
        return read_versioned(folder / RECORD, cls, FORMAT_VERSION, remedy) if (folder / RECORD).is_file() else None

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD, self.model_dump_json(indent=1) + "\n")


class FitFolder:
    def __init__(self, config: FitConfig) -> None:
        self.config, self.path = config, config.output_dir
        self.unfinished = self.path / "unfinished"
        # A run folder each:
        self.folds, self.robust_folds, self.model = (self.unfinished / x for x in ("folds", "robust_folds", "model"))

    def check(self) -> None:
        """Refuse a folder that this command may not write to."""
        path, config = self.path, self.config
        if (self.unfinished / RECORD).is_file() or (path / RECORD).is_file():
            if config.resume == config.overwrite:
                raise InputError(
                    f"{path} already holds a fit. Pass either --resume or --overwrite, or another --output_dir."
                )
            if config.overwrite and config.model and Path(config.model).resolve().is_relative_to(path.resolve()):
                raise InputError(
                    "--overwrite would delete the model that this fit starts from. Pick another --output_dir."
                )
        elif path.exists() and (
            not path.is_dir() or {x.name for x in path.iterdir()} - {".lock", self.unfinished.name}
        ):
            raise InputError(f"{path} is already there and holds no fit. Pass a new or empty --output_dir.")

    def check_unchanged(self, identity: dict[str, Any]) -> None:
        began = FitRecord.read(self.unfinished) or FitRecord.read(self.path) or FitRecord()
        if changed := [key for key, value in began.identity.items() if identity.get(key) != value]:
            what = f"{changed[0]} has" if changed[0].startswith("--") else f"{self.config.file} or its columns have"
            raise InputError(f"{what} changed since this fit began. Undo that, or pass --overwrite.")

    def begun_schedule(self) -> dict[str, Any]:
        """A resumed fit keeps its rate and its epochs, though the recipe may have changed since it began."""
        run = self.folds if (self.unfinished / RECORD).is_file() else self.path
        if not (self.config.resume and (run / CONFIG).is_file()) or (began := saved_config(run)).update_bert_opt:
            return {}
        return began.model_dump(include={"learning_rate", "epochs", "eval_per_epochs"})

    @property
    def is_finished(self) -> bool:
        record = FitRecord.read(self.path)
        return bool(record and record.estimates) and not (self.unfinished / RECORD).is_file()

    @property
    def is_complete(self) -> bool:
        """Whether only `publish` is left to do."""
        return (self.model / RECORD).is_file()

    def complete(self, record: FitRecord, folds: Path) -> None:
        for fold in folds.glob("fold_*"):
            shutil.copytree(fold, self.model / fold.name, dirs_exist_ok=True)
        record.write(self.model)

    def publish(self) -> None:
        """Put the new fit in the place of the earlier one. If this is cut short, it can be called again."""
        if (self.model / CONFIG).is_file():  # it moves first, so nothing new is here yet
            earlier = RunFolder(TrainConfig(output_dir=self.path))
            tables = [
                f"{task}_{what}.csv"
                for task in (FitRecord.read(self.path) or FitRecord()).estimates
                for what in ("suspects", "unlabelled")
            ]
            for path in [*earlier.written(), *earlier.folds(), *(self.path / x for x in [*tables, "data/dev.jsonl"])]:
                if path.is_dir():
                    shutil.rmtree(path)
                path.unlink(missing_ok=True)
        files = [path.relative_to(self.model) for path in self.model.rglob("*") if path.is_file()]
        for file in sorted(files, key=lambda file: (file != Path(CONFIG), file == Path(RECORD))):
            (self.path / file).parent.mkdir(parents=True, exist_ok=True)
            (self.model / file).replace(self.path / file)
        shutil.rmtree(self.unfinished)
