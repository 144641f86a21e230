"""`python -m experiments.epochs`: an epoch of real rows on the stock model, row by row on ours, and in packs."""

import copy
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from pydantic import Field

from data_utils.errors import InputError, one_of
from data_utils.files import write_text
from data_utils.task_loading import comma_list
from data_utils.tasks.base import Record, sequences
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from experiments.baseline import Baseline
from experiments.meters import extra_bytes, held_bytes, seconds
from mt_dnn.adversarial.methods import resolve
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import silenced
from mt_dnn.hardware import Hardware
from mt_dnn.inference.evaluation import raw_outputs
from mt_dnn.runtime import Runtime, keep_freed_memory, started
from mt_dnn.training.data.loading import chosen_tasks, load_data
from mt_dnn.training.data.sampler import Rows, Sampler
from mt_dnn.training.setup import new_model
from mt_dnn.training.step import TrainStep

WORKS = {"standard": "none", "alice": "alice", "prediction": None}
DRAWS = 500
ROWS_IN_A_TURN = 256  # of prediction


class EpochsConfig(Hardware):
    """Time an epoch over the same rows: the stock Hugging Face model, our rows and our packs, in turns."""

    tasks: str = "mctaco,tbdense"
    """Comma list of bundled tasks, each with text pairs, candidates or events."""
    root_dir: Path = Path("data")
    """Holds their files, as `mt-dnn corpus` writes them."""
    model: str = DEFAULT_MODEL
    """The encoder."""
    work: str = ",".join(WORKS)
    """Comma list of what to time."""
    rows: int | None = Field(default=None, ge=1)
    """Take about this many training rows, in whole contexts that repeat as much as all do. Unset: all."""
    one_row_each: bool = False
    """Keep one row of each context, so that packs have nothing to save."""
    batch_size: int = Field(default=16, ge=1)
    """Rows in an update."""
    output: Path | None = None
    """A JSON file to write the figures to."""


@dataclass(frozen=True)
class Result:
    task: str
    work: str
    rows: int
    fewer_tokens: float
    seconds: dict[str, float]  # of stock, rows and packs
    peak_gb: dict[str, float]  # of rows and packs

    def line(self) -> str:
        stock, rows, packs = (self.seconds[side] for side in ("stock", "rows", "packs"))
        return (
            f"| {self.task} | {self.work} | {self.rows:,} | {self.fewer_tokens:.1f}× | {stock:.1f} | {rows:.1f} | "
            f"{packs:.1f} | {rows / packs:.2f}× | {stock / packs:.2f}× | {self.peak_gb['rows']:.2f} | "
            f"{self.peak_gb['packs']:.2f} |"
        )


HEADER = (
    "| Task | Work | Rows | Fewer tokens | Stock, s | Rows, s | Packs, s | Against rows | Against stock | Rows, GB | "
    "Packs, GB |\n|---|---|" + "--:|" * 9
)


class _Side:
    """Our model on one task, row by row or in packs."""

    def __init__(self, config: EpochsConfig, task: str, runtime: Runtime, *, shared: bool) -> None:
        given = {"task_def": task, "root_dir": config.root_dir, "init_checkpoint": config.model}
        self.config = TrainConfig.model_validate(given | {"batch_size": config.batch_size, "shared_context": shared})
        with silenced():
            data = load_data(self.config, chosen_tasks(self.config))
            self.model = new_model(data, self.config, runtime)
        self.task, self.runtime, self.rows = task, runtime, data.train[task]
        self.step = TrainStep(self.model, {task: None}, self.config, runtime, token_ids=data.token_ids())

    def updates(self, rows: Rows) -> list[list[Record]]:
        contexts = None if self.rows.contexts is None else {self.task: self.rows.contexts[rows]}
        sampler = Sampler({self.task: self.rows.lengths[rows]}, self.config, contexts)
        return [self.rows.take(rows[chosen]) for _, chosen in sampler.epoch(0)]

    def tokens(self, records: list[Record]) -> int:
        return len(self.model.heads[self.task].collate(records, torch.device("cpu")).tokens.token_id)

    def run(self, method: str | None, records: list[Record]) -> None:
        if method is None:
            raw_outputs(self.model, self.task, records, self.runtime)
        else:
            self.step.methods = {self.task: resolve(TrainConfig(adv_method=method))}
            self.step.update(self.task, records, 0, 1e-5)

    def peak_gb(self, method: str | None, turns: list[list[Record]]) -> float:
        """On the largest turn. It is also the warm-up."""
        held = held_bytes(self.model.parameters(), self.step.optimizer.inner if method else None)
        return (held + extra_bytes(partial(self.run, method, max(turns, key=self.tokens)), self.runtime.device)) / 1e9


def _sample(packs: _Side, config: EpochsConfig) -> Rows:
    """Of many random draws of whole contexts, that whose saving in tokens is nearest to the whole split's."""
    assert packs.rows.contexts is not None
    _, first, context, sizes = np.unique(
        packs.rows.contexts, return_index=True, return_inverse=True, return_counts=True
    )
    rng = np.random.default_rng(0)
    if config.one_row_each or not config.rows:
        return rng.permutation(first)[: config.rows] if config.one_row_each else np.argsort(context, kind="stable")
    records, contexts = packs.rows.take(range(len(context))), packs.rows.split.files[0].contexts
    apart = np.bincount(context, [sum(map(len, sequences(record))) for record in records])
    together = np.bincount(context, list(map(contexts.own_tokens, records)))
    together += [len(contexts.of(records[n])) for n in first]

    def distance(drawn: Rows) -> float:
        saving = apart[drawn].sum() / together[drawn].sum() / (apart.sum() / together.sum())
        return float(abs(saving - 1) + abs(sizes[drawn].sum() / (config.rows or 1) - 1))

    orders = (rng.permutation(len(sizes)) for _ in range(DRAWS))
    best = min((order[: max(int((sizes[order].cumsum() <= config.rows).sum()), 1)] for order in orders), key=distance)
    return np.concatenate([np.flatnonzero(context == own) for own in best])


def _compare(config: EpochsConfig, task: str, runtime: Runtime) -> Iterator[Result]:
    sides = {name: _Side(config, task, runtime, shared=name == "packs") for name in ("rows", "packs")}
    if sides["packs"].rows.contexts is None:
        raise InputError(f"{task} has no context to share. Name a task with text pairs, candidates or events.")
    encoder, outputs = sides["rows"].model.encoder.hf, len(sides["rows"].rows.task.label_names) or 1
    stock = Baseline(copy.deepcopy(encoder.config), encoder.state_dict(), outputs, runtime)
    rows = _sample(sides["packs"], config)
    for side in sides.values():  # the first update makes the optimiser's state
        side.run("none", side.rows.take(rows[:1]))
    stock.update(sides["rows"].rows.take(rows[:1]), "none")
    for work in comma_list(config.work):
        method, parts = WORKS[work], np.array_split(rows, -(-len(rows) // ROWS_IN_A_TURN))
        turns = {name: x.updates(rows) if method else list(map(x.rows.take, parts)) for name, x in sides.items()}
        peaks = {name: side.peak_gb(method, turns[name]) for name, side in sides.items()}
        jobs: dict[str, Callable[[list[Record]], None]] = {name: partial(x.run, method) for name, x in sides.items()}
        jobs["stock"] = partial(stock.update, method=method) if method else stock.predict
        times = dict.fromkeys(jobs, 0.0)
        for turn in range(len(turns["rows"])):
            for name in jobs if turn % 2 else reversed(jobs):
                times[name] += seconds(partial(jobs[name], turns.get(name, turns["rows"])[turn]), runtime.device)
        tokens = {name: sum(map(side.tokens, turns[name])) for name, side in sides.items()}
        yield Result(task, work, len(rows), tokens["rows"] / tokens["packs"], times, peaks)


def epochs(argv: list[str]) -> None:
    config = parse(EpochsConfig, "python -m experiments.epochs", argv)
    for name in set(comma_list(config.work)) - set(WORKS):
        raise InputError(f"--work has {name!r}. {one_of(name, WORKS)}")
    keep_freed_memory()
    results = []
    with started(config) as runtime:
        about = f"{runtime.describe()}; torch {torch.__version__}; {config.model}"
        print(about, HEADER, sep="\n\n", flush=True)
        for task in comma_list(config.tasks):
            for result in _compare(config, task, runtime):
                print(result.line(), flush=True)
                results.append(asdict(result))
    if config.output:
        write_text(config.output, json.dumps({"hardware": about, "results": results}, indent=1) + "\n")


if __name__ == "__main__":
    sys.exit(guarded(partial(epochs, sys.argv[1:])))
