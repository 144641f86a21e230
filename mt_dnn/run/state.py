"""What a run stores about itself: how far it has come, and how it ended."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from data_utils.files import read_versioned, write_text
from data_utils.metrics.accumulator import Scores
from mt_dnn.modeling.metadata import HeadMetadata

FORMAT_VERSION = 1
PROGRESS = "progress.json"
START_FINGERPRINTS = "start_fingerprints.npy"  # in last/: of the rows that the starting model had learnt
RESULTS = "results.json"
FOLDS = "folds"  # stands for a split, in the scores of a cross-validation


class Evaluation(BaseModel):
    epoch: int
    step: int
    task: str
    split: str
    scores: Scores


class Progress(BaseModel):
    """With the weights and the optimiser's state, this is all that resuming needs."""

    format_version: int = FORMAT_VERSION
    identity: dict[str, Any]  # the checksums of the data, and the task definitions
    overlaps: dict[str, int] | None = None  # training rows that were left out, by task. Earlier releases did not look
    encoder: str  # what the run started from
    step: int = 0
    epoch: int = 0  # the number finished
    seconds: float = 0.0
    best_score: float | None = None
    best_epoch: int = 0
    best_step: int = 0
    evaluations: list[Evaluation] = []
    log_sizes: dict[str, int] = {}  # in bytes; what was logged after the save is dropped on resuming
    scaler: dict[str, int | float] = {}

    @classmethod
    def read(cls, folder: Path) -> "Progress":
        return read_versioned(folder / PROGRESS, cls, FORMAT_VERSION, "Restore it, or start again with --overwrite.")


class Outcome(BaseModel):
    """What a finished run says of itself, with or without its weights."""

    format_version: int = FORMAT_VERSION
    scores: dict[str, dict[str, dict[str, float | str]]]  # of the best model, by task, split and metric
    best_score: float | None
    best_epoch: int
    best_step: int
    seconds: float
    encoder: str
    identity: dict[str, Any]
    overlaps: dict[str, int] | None = None
    hardware: str
    methods: dict[str, str]
    tasks: dict[str, HeadMetadata]
    evaluations: list[Evaluation]
    folds: list[Evaluation] = []  # the means over the folds after each epoch, and last the scores of all their rows
    plugins: list[str] = []

    @classmethod
    def read(cls, folder: Path) -> "Outcome":
        return read_versioned(folder / RESULTS, cls, FORMAT_VERSION, "Restore it, or train again.")

    def write(self, folder: Path) -> None:
        write_text(folder / RESULTS, self.model_dump_json(indent=1) + "\n")

    def final_evaluations(self) -> list[Evaluation]:
        """Those behind `scores`, in the order of the tasks."""
        latest = {
            (x.task, x.split): x for x in [*self.folds, *(x for x in self.evaluations if x.step == self.best_step)]
        }
        return sorted(latest.values(), key=lambda found: list(self.tasks).index(found.task))


def by_task(evaluations: Iterable[Evaluation]) -> dict[str, dict[str, dict[str, float | str]]]:
    """The latest scores by task, split and metric."""
    scores: dict[str, dict[str, dict[str, float | str]]] = {}
    for found in evaluations:
        scores.setdefault(found.task, {})[found.split] = found.scores.metrics
    return scores


def answers_file(folder: Path, task: str, split: str) -> Path:
    return folder / f"{task}_{split}_answers.json"
