"""The runs that a recipe comes to."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from data_utils.errors import Errors
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from mt_dnn.config import TrainConfig
from mt_dnn.run.folder import FREE
from mt_dnn.study.settings import FinalEvaluation
from mt_dnn.study.sweep.defaults import changed_defaults

TASK_KEYS = {"class_weights", "logit_adjustment"}  # of a task definition, which a method may set too


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Candidate:
    """One point of the grid. With a seed, it is a run."""

    recipe: str
    method: str
    tasks: dict[str, TaskDef]
    settings: dict[str, Any]
    checksums: list[str]  # of the data, and of a starting model on disk

    @property
    def trained_on(self) -> str:
        return "+".join(self.tasks)

    @property
    def encoder(self) -> str:
        return str(self.settings.get("init_checkpoint", DEFAULT_MODEL))

    @cached_property
    def key(self) -> str:
        """It changes with the settings, their defaults, the definitions and the data, so no stale run is reused."""
        settings = {key: value for key, value in self.settings.items() if key not in FREE}
        facts = [self.recipe, settings, [task.stored() for task in self.tasks.values()], self.checksums]
        changed = changed_defaults(self.config(), list(self.tasks.values()))
        digest = fingerprint(*facts, *([changed] if changed else []))
        return f"{self.trained_on[:100]}-{self.method}-{digest}"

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
