"""The runs that a recipe comes to."""

from dataclasses import dataclass
from typing import Any

from data_utils.errors import Errors
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from mt_dnn.config import TrainConfig
from mt_dnn.study.settings import FinalEvaluation

TASK_KEYS = {"class_weights", "logit_adjustment", "inverse_labels"}  # of a task, which a recipe may set or unset


@dataclass(frozen=True)
class Candidate:
    """One point of the grid. With a seed, it is a run."""

    recipe: str
    method: str
    tasks: dict[str, TaskDef]
    settings: dict[str, Any]
    checksums: list[str]  # of the data, and of a starting model on disk
    key: str = ""

    @property
    def trained_on(self) -> str:
        return "+".join(self.tasks)

    @property
    def encoder(self) -> str:
        return str(self.settings.get("init_checkpoint", DEFAULT_MODEL))

    def run_name(self, seed: int) -> str:
        return f"{self.key}-seed{seed}"

    def config(self, **more: Any) -> TrainConfig:
        return TrainConfig.model_validate({k: v for k, v in self.settings.items() if k not in TASK_KEYS} | more)


@dataclass(frozen=True)
class Group:
    """A method on some tasks. One of its candidates is picked, on the search seeds, and run with every seed."""

    candidates: list[Candidate]
    seeds: list[int]
    search_seeds: list[int]  # empty if there is one candidate


@dataclass(frozen=True)
class Plan:
    name: str
    about: str
    groups: list[Group]
    evaluation: FinalEvaluation
    zero_shot: dict[str, TaskDef]
    missing: Errors  # data files
    keep_weights: bool
