"""The settings of the commands that run and report studies."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from data_utils.errors import InputError
from data_utils.settings import Settings
from mt_dnn.config import TrackerNames
from mt_dnn.hardware import Hardware

_SBATCH_BY_SWEEP = {"array", "error", "job-name", "nodes", "ntasks", "ntasks-per-node", "output"}


class SweepConfig(Settings):
    """Train a recipe's grid, pick settings on dev, and score the picks on test. Run it again to go on."""

    positional = "recipe"

    recipe: str
    """A YAML file."""
    root_dir: Path = Path("data")
    """Holds {task}_{split}.tsv, and the cache of JSON lines."""
    output_dir: Path = Path("runs/sweeps")
    """Gets a folder for each recipe, with its run folders."""
    results: Path | None = None
    """The folder with scores.csv. Runs that it holds are skipped. Unset: --output_dir."""
    tasks: str | None = None
    """Comma list of the recipe's tasks to keep, zero-shot ones included."""
    methods: str | None = None
    """Comma list of the recipe's methods to keep."""
    seeds: str | None = None
    """Comma list of seeds, in place of the recipe's."""
    set: tuple[str, ...] = ()
    """Settings for every run, in place of the recipe's: --set epochs=3 precision=bf16."""
    executor: Literal["local", "slurm", "inline"] = "inline" if sys.platform == "win32" else "local"
    """Where each run goes: to a process of its own, to a Slurm job, or into this process, as for a debugger."""
    workers: int | None = Field(default=None, ge=1)
    """Runs at a time. Unset: one for each GPU, or one. On Slurm, 50 running or waiting."""
    sbatch: tuple[str, ...] = ()
    """sbatch's options for each job, without their dashes: --sbatch partition=gpu gpus=1 mem=32G time=4:00:00."""
    report_to: TrackerNames | None = None
    """Comma list of trackers that get each run, with the recipe's name as its group: mlflow, wandb."""
    keep_weights: bool = False
    """Keep the best model of each picked run, also if the recipe has `keep_weights: false`."""
    dry_run: bool = False
    """List the runs that are left with an estimate of their time, and train nothing."""

    def sbatch_options(self) -> dict[str, str | bool]:
        options: dict[str, str | bool] = {}
        for option in self.sbatch:
            name, has_value, value = option.partition("=")
            if name.replace("_", "-") in _SBATCH_BY_SWEEP:
                raise InputError(f"--sbatch {name} is set by the sweep, whose jobs are one process each. Remove it.")
            options[name.replace("-", "_")] = value if has_value else True
        return options


class Attacks(Settings):
    sizes: tuple[Annotated[float, Field(gt=0)], ...] = (0.01, 0.02, 0.05, 0.1)
    """Bounds of the embedding attack, in units of the embeddings' RMS."""
    steps: int = Field(default=10, ge=1)
    """Gradient steps of the attack."""
    typos: tuple[Annotated[float, Field(gt=0, le=1)], ...] = (0.1, 0.3)
    """Shares of the words that get a typo."""
    substitutions: tuple[Path, ...] = ()
    """Lists of words with their replacements, such as misspellings or synonyms. Each adds two trials: random swaps,
    and a search for the worst."""
    swap_share: float = Field(default=0.5, gt=0, le=1)
    """The share of a row's listed words that are swapped at random."""
    most_swaps: int = Field(default=3, ge=1)
    """The most words that the search changes in a row."""
    tries: int = Field(default=40, ge=0)
    """The most single swaps that the search tries in a row. 0 leaves the search out."""
    rows: int | None = Field(default=None, ge=1)
    """Try only about this many rows, drawn in whole groups. Unset: all."""
    seed: int = Field(default=0, ge=0)
    """Decides the typos, the swaps and the rows."""


class FinalEvaluation(Settings):
    """What is measured on a picked run, besides dev."""

    test: bool
    zero_shot: dict[str, str]  # each task's fingerprint
    robustness: Attacks | None
    debias: bool = False

    def covers(self, other: "FinalEvaluation") -> bool:
        same_tasks = other.zero_shot.items() <= self.zero_shot.items() and other.debias <= self.debias
        return self.test == other.test and same_tasks and other.robustness in (None, self.robustness)


class _Subjects(Settings):
    checkpoint: str = "checkpoint"
    """A run or model folder, or a comma list of them to set side by side."""
    input: Path
    """The labelled rows, as text. Contrast sets are looked for beside this file."""
    task: str | None = None
    """The task's name. It may be left out if the model has one task."""
    metric: str | None = None
    """Comma list of metrics. Unset: accuracy and the task's first."""
    score: Path | None = None
    """A JSON file to write, with the scores by model and condition."""
    fooled: Path | None = None
    """A table to write, with the texts by which the search turned each model's answer."""


class RobustnessConfig(Hardware, Attacks, _Subjects):
    """Score models under an embedding attack, under typos, under word swaps and on contrast sets."""
