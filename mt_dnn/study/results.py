"""What is kept of a run once its weights are gone, and the folder that keeps it."""

import csv
import io
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from data_utils.errors import Errors, InputError, located
from data_utils.files import check_version, read_versioned, write_text
from data_utils.metrics.accumulator import Accumulator, Scores
from data_utils.metrics.answers import StoredAnswers
from data_utils.migration import migrate_score
from data_utils.tables import casefold, read_table
from mt_dnn.study.settings import FinalEvaluation

FORMAT_VERSION = 1
SCORES = "scores.csv"
COLUMNS = [
    *("recipe", "task", "encoder", "method", "seed", "split", "metric", "value", "baseline", "rows", "picked"),
    *("trained_on", "merit", "seconds", "settings", "hardware", "run", "format_version", "folds_error"),
]
REQUIRED = ("task", "encoder", "method", "seed", "split", "metric", "value")
ATTACK_VERSION = 2  # of a line with an attack

Curve = list[tuple[int, float]]  # by update


def is_attack(split: str) -> bool:
    """Whether a score's split belongs to a test of robustness, such as `test:clean`."""
    return ":" in split


class Score(BaseModel):
    task: str
    split: str  # `test:typos 0.1` is the split `test` under that attack
    metric: str
    value: float
    baseline: float | None = None  # of the best constant guess
    rows: int | None = None
    folds_error: float | None = None  # the standard error of a mean over folds
    notes: dict[str, str] = Field(default_factory=dict, exclude=True)  # in columns that a user has added


class Details(BaseModel):
    """What the plots and the bootstrap need. Each mapping is by task."""

    format_version: int = FORMAT_VERSION
    about: str = ""
    evaluation: FinalEvaluation | None = Field(default=None, alias="exam")  # set once it is done
    methods: dict[str, str] = Field(default_factory=dict)  # as the log describes them, with every default filled in
    overlaps: dict[str, int] | None = None  # training rows that were left out. Unset if the run did not look for any
    label_counts: dict[str, dict[str, int]] = Field(default_factory=dict)
    losses: dict[str, Curve] = Field(default_factory=dict)
    dev_scores: dict[str, Curve] = Field(default_factory=dict)
    answers: dict[str, dict[str, StoredAnswers]] = Field(default_factory=dict)  # then by split


class Run(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    run: str
    recipe: str = ""
    trained_on: str  # the tasks, joined by +
    encoder: str
    method: str
    seed: int
    picked: bool = True
    selection_score: float | None = Field(default=None, validation_alias="merit", serialization_alias="merit")  # on dev
    seconds: float | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    hardware: str = ""
    scores: list[Score] = Field(default_factory=list)
    details: Details = Field(default_factory=Details)
    folders: list[str] = Field(default_factory=list, exclude=True)  # outside a sweep: its own, and its other seeds'

    @property
    def name(self) -> str:
        """What a report calls it, together with its other seeds."""
        if len(self.folders) > 3:
            return f"{self.folders[0]} and {len(self.folders) - 1} more"
        return ", ".join(self.folders) or self.method

    def add(self, task: str, split: str, scores: Scores) -> None:
        self.scores = [score for score in self.scores if (score.task, score.split) != (task, split)]
        for metric, value in scores.metrics.items():
            if isinstance(value, str):
                continue
            figures: dict[str, object] = {"value": f"{value:.8g}", "rows": scores.rows}
            figures["baseline"] = f"{scores.baselines[metric][0]:.8g}" if metric in scores.baselines else None
            figures["folds_error"] = f"{scores.errors[metric]:.4g}" if metric in scores.errors else None
            self.scores.append(Score.model_validate({"task": task, "split": split, "metric": metric} | figures))

    def add_answers(self, task: str, split: str, accumulator: Accumulator) -> None:
        self.add(task, split, accumulator.scores())
        self.details.answers.setdefault(task, {})[split] = StoredAnswers.of(accumulator.answers())


class Results:
    """`scores.csv` has a line for each score, and `details/` a file for each run. Several sweeps may share them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / SCORES

    def read(self) -> dict[str, Run]:
        """The runs by name, without their details."""
        runs: dict[str, Run] = {}
        for number, row in self._rows():
            check_version(self.path, row.get("format_version", ATTACK_VERSION), ATTACK_VERSION)
            migrate_score(row)
            try:
                row.setdefault("trained_on", row.get("task"))
                row.setdefault("run", "-".join(row.get(key, "") for key in ("trained_on", "encoder", "method", "seed")))
                if row["run"] not in runs:
                    runs[row["run"]] = Run.model_validate(row | {"settings": json.loads(row.get("settings", "{}"))})
                notes = {key: value for key, value in row.items() if key not in COLUMNS}
                runs[row["run"]].scores.append(Score.model_validate(row | {"notes": notes}))
            except (ValueError, TypeError) as error:
                column = error.errors()[0]["loc"][0] if isinstance(error, ValidationError) else "task or settings"
                raise InputError(located(self.path, number, f"{column} is missing or damaged. Mend it.")) from None
        return runs

    def _rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        if not self.path.is_file():
            return
        errors = Errors()
        table = read_table(self.path, REQUIRED, errors)
        header = [casefold(name) if casefold(name) in COLUMNS else name for name in table.header]
        for number, cells in table.lines:
            yield number, {key: cell.strip() for key, cell in zip(header, cells, strict=True) if key and cell.strip()}
        errors.check()

    def details(self, run: str) -> Details:
        path = self.folder / "details" / f"{Path(run).name}.json"
        remedy = "Restore it, or delete it and run the sweep again."
        return read_versioned(path, Details, FORMAT_VERSION, remedy) if path.is_file() else Details()

    @contextmanager
    def changing(self) -> Iterator[dict[str, Run]]:
        """The runs, which are written back at the end of the block."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            runs = self.read()
            yield runs
            text = io.StringIO()
            added = dict.fromkeys(key for run in runs.values() for score in run.scores for key in score.notes)
            writer = csv.DictWriter(text, [*COLUMNS, *added], lineterminator="\n")
            writer.writeheader()
            for run in runs.values():
                shared = run.model_dump(exclude={"scores", "details"}, by_alias=True)
                shared["settings"] = json.dumps(run.settings)
                for score in run.scores:
                    shared["format_version"] = ATTACK_VERSION if ":attack " in score.split else FORMAT_VERSION
                    writer.writerow(shared | score.model_dump() | score.notes)
            write_text(self.path, text.getvalue())

    def save(self, run: Run) -> None:
        with self.changing() as runs:
            # A sweep's runs answer the same rows, so the fingerprints, which would be most of the file, are left out.
            left_out = {"answers": {"__all__": {"__all__": {"fingerprints"}}}}
            details = run.details.model_dump_json(exclude=left_out, by_alias=True)
            write_text(self.folder / "details" / f"{run.run}.json", details + "\n")
            runs[run.run] = run


class JobOutcome:
    """A job's run, or the cause of its failure, until the sweep collects it.

    It is not left to submitit's pickle, as loading that from a folder that someone has sent could run their code.
    """

    def __init__(self, job_folder: Path) -> None:
        self._results = Results(job_folder / "outcome")
        self._failure = self._results.folder / "failure.txt"

    def write(self, outcome: Run | str) -> None:
        if isinstance(outcome, Run):
            self._results.save(outcome)
        else:
            write_text(self._failure, outcome)

    def read(self) -> Run | str | None:
        for run in self._results.read().values():
            return run.model_copy(update={"details": self._results.details(run.run)})
        return self._failure.read_text(encoding="utf-8") if self._failure.is_file() else None

    def delete(self) -> None:
        shutil.rmtree(self._results.folder, ignore_errors=True)
