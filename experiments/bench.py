"""`python -m experiments.bench`: our updates and predictions beside the stock baseline's, on the same batches."""

import copy
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field
from transformers import RobertaConfig, RobertaModel

from data_utils.errors import InputError, one_of
from data_utils.files import write_text
from data_utils.task_loading import comma_list
from data_utils.tasks.base import Record, sequences
from data_utils.tokens.row_encoder import chunks
from data_utils.tokens.tokenizer import DEFAULT_MODEL, Tokenizer
from experiments.baseline import Baseline
from experiments.meters import extra_bytes, held_bytes, matmul_rate, seconds
from experiments.workloads import WORKLOADS, Workload, empty_tokenizer
from mt_dnn.adversarial.methods import resolve
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.config import TrainConfig
from mt_dnn.hardware import Hardware
from mt_dnn.inference.evaluation import raw_outputs
from mt_dnn.modeling.encoder import load_encoder, wrap
from mt_dnn.modeling.metadata import HeadMetadata, ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime, keep_freed_memory, started
from mt_dnn.training.step import TrainStep


@dataclass(frozen=True)
class Work:
    method: str | None  # None is prediction
    search: str | None
    baseline: str
    products: float  # passes through the encoder's matrices: 1 forward, 2 more for a full backward, 1 for a search's


WORKS = {
    "standard": Work("none", None, "none", 3),
    "alice_exact": Work("alice", "exact", "alice", 13),
    "alice_reuse": Work("alice", "reuse", "alice", 9),
    "ml_alice_reuse": Work("ml_alice", "reuse", "ml_alice", 9),
    "fast_alice": Work("fast_alice", None, "alice", 6),
    "prediction": Work(None, None, "prediction", 1),
}
BATCHES_PER_PREDICTION = 16


class BenchConfig(Hardware):
    """Time our trainer beside the stock Hugging Face model."""

    data_dir: Path | None = None
    """JSON lines of mctaco and cosmosqa for --model. Unset: random RoBERTa weights and generated rows, offline."""
    model: str = DEFAULT_MODEL
    """The encoder, with --data_dir."""
    layers: int = Field(default=12, ge=3)
    """The depth of the random model."""
    width: int = Field(default=768, ge=64, multiple_of=64)
    """The width of the random model."""
    rows: Literal["short", "long", "both"] = "both"
    """short is MC-TACO, long is CosmosQA."""
    work: str = ",".join(WORKS)
    """Comma list of what to time."""
    batch_size: int | None = Field(default=None, ge=1)
    """Rows in a batch. Unset: 16, but 4 for long rows on a CPU."""
    rounds: int | None = Field(default=None, ge=1)
    """Timed batches. Unset: 5 on a CPU, 50 on a GPU."""
    compile: bool = False
    """Compile our layers. The baseline stays as it is."""
    adv_stack: Literal["auto", "on", "off"] = "auto"
    """As in train.py."""
    output: Path | None = None
    """A JSON file to write the figures to."""


@dataclass(frozen=True)
class Result:
    rows: str
    work: str
    seconds: float
    baseline_seconds: float
    speedup: float
    lowest_speedup: float
    highest_speedup: float
    tokens_per_second: float
    peak_gb: float
    baseline_peak_gb: float
    matmul_share: float

    def line(self) -> str:
        return (
            f"| {self.rows} | {self.work} | {self.seconds:.3g} | {self.baseline_seconds:.3g} | {self.speedup:.2f}× "
            f"({self.lowest_speedup:.2f} to {self.highest_speedup:.2f}) | {self.tokens_per_second:,.0f} | "
            f"{self.peak_gb:.2f} | {self.baseline_peak_gb:.2f} | {self.matmul_share:.0%} |"
        )


HEADER = (
    "| Rows | Work | Ours, s | Baseline, s | Speed-up (range) | Tokens/s | Peak GB | Baseline GB | Of matmul rate |\n"
    "|---|---|--:|--:|--:|--:|--:|--:|--:|"
)


def _lengths(records: list[Record]) -> list[int]:
    return [len(row) for record in records for row in sequences(record)]


class Bench:
    def __init__(self, config: BenchConfig, workload: Workload, runtime: Runtime) -> None:
        self.config, self.task, self.runtime = config, workload.task, runtime
        size = config.batch_size or workload.rows_per_batch[runtime.device.type]
        rounds = config.rounds or (5 if runtime.device.type == "cpu" else 50)
        count = size * (rounds + 1) * BATCHES_PER_PREDICTION
        if config.data_dir:
            encoder, tokenizer = load_encoder(config.model), Tokenizer.load(config.model)
            records = workload.real(config.data_dir, tokenizer, count)
        else:
            shape = {
                "hidden_size": config.width,
                "intermediate_size": 4 * config.width,
                "num_attention_heads": config.width // 64,
            }
            random = RobertaConfig.from_dict(
                shape | {"num_hidden_layers": config.layers, "max_position_embeddings": 514}
            )
            encoder, tokenizer = wrap(RobertaModel(random)), empty_tokenizer()
            records = workload.generated(random.vocab_size, count)
        self.batches = list(chunks(records, size))[: rounds + 1]
        self.files = list(chunks(records, size * BATCHES_PER_PREDICTION))
        self.baseline = Baseline(
            copy.deepcopy(encoder.hf.config), encoder.hf.state_dict(), 1 if workload.candidates > 1 else 2, runtime
        )
        metadata = ModelMetadata(max_seq_len=512, tasks={self.task: HeadMetadata(definition=workload.definition)})
        self.model = MultiTaskModel(encoder, tokenizer, metadata)
        settings = TrainConfig(batch_size=size, compile=config.compile, adv_stack=config.adv_stack)
        self.train_step = TrainStep(self.model, {self.task: None}, settings, runtime)

    def _rows(self, name: str, turn: int) -> list[Record]:
        return (self.files if name == "prediction" else self.batches)[turn]

    def _ours(self, name: str, turn: int) -> None:
        work = WORKS[name]
        if work.method is None:
            raw_outputs(self.model, self.task, self._rows(name, turn), self.runtime)
            return
        method = resolve(TrainConfig.model_validate({"adv_method": work.method, "adv_search": work.search}))
        self.train_step.methods = {self.task: method}
        self.train_step.update(self.task, self._rows(name, turn), turn, 1e-5)

    def _stock(self, name: str, turn: int) -> None:
        if name == "prediction":
            self.baseline.predict(self._rows(name, turn))
        else:
            self.baseline.update(self._rows(name, turn), name)

    def _operations(self, records: list[Record]) -> float:
        """Of one forward pass over the real tokens. The last layer mostly runs at one token of each sequence."""
        shape, lengths = self.model.encoder.hf.config, _lengths(records)
        width, depth = shape.hidden_size, shape.num_hidden_layers
        layer = 4 * width**2 + 2 * width * shape.intermediate_size
        attention = 2 * width * sum(length**2 for length in lengths)
        return float(
            2 * ((depth - 1) * (layer * sum(lengths) + attention) + 2 * width**2 * sum(lengths) + layer * len(lengths))
        )

    def run(self, rows: str, names: list[str], rate: float) -> Iterator[Result]:
        device = self.runtime.device
        jobs: dict[tuple[str, str], Callable[[int], None]] = {}
        for name in names:
            jobs["stock", WORKS[name].baseline] = partial(self._stock, WORKS[name].baseline)
            jobs["ours", name] = partial(self._ours, name)
        self._ours("standard", 0)  # the first update makes the optimiser's state
        self._stock("none", 0)
        sides = {
            "ours": (self.model, self.train_step.optimizer.inner),
            "stock": (self.baseline.model, self.baseline.optimizer),
        }
        peaks = {}
        for (side, name), job in jobs.items():  # also the warm-up
            model, optimizer = sides[side]
            held = held_bytes(model.parameters(), None if name == "prediction" else optimizer)
            peaks[side, name] = (held + extra_bytes(partial(job, 0), device)) / 1e9
        turns = range(1, len(self.batches))
        times: dict[tuple[str, str], list[float]] = {key: [] for key in jobs}
        for turn in turns:
            for key in jobs if turn % 2 else reversed(jobs):
                times[key].append(seconds(partial(jobs[key], turn), device))
        for name in names:
            work, batches = WORKS[name], [self._rows(name, turn) for turn in turns]
            ours, stock = times["ours", name], times["stock", work.baseline]
            ratios = [theirs / own for own, theirs in zip(ours, stock, strict=True)]
            yield Result(
                rows,
                name,
                statistics.median(ours),
                statistics.median(stock),
                statistics.median(ratios),
                min(ratios),
                max(ratios),
                sum(sum(_lengths(batch)) for batch in batches) / sum(ours),
                peaks["ours", name],
                peaks["stock", work.baseline],
                work.products * sum(map(self._operations, batches)) / sum(ours) / rate,
            )


def measure(config: BenchConfig) -> tuple[str, list[Result]]:
    """The hardware, and a result for each line of the table, which is printed as it grows."""
    names = comma_list(config.work)
    for name in set(names) - set(WORKS):
        raise InputError(f"--work has {name!r}. {one_of(name, WORKS)}")
    keep_freed_memory()  # the baseline gains from it too
    with started(config) as runtime:
        rate = matmul_rate(runtime)
        about = f"{runtime.describe()}; torch {torch.__version__}; {rate / 1e9:,.0f} GFLOP/s in matmul"
        print(about, HEADER, sep="\n\n", flush=True)
        results = []
        for rows in WORKLOADS if config.rows == "both" else [config.rows]:
            for result in Bench(config, WORKLOADS[rows], runtime).run(rows, names, rate):
                print(result.line(), flush=True)
                results.append(result)
    return about, results


def bench(argv: list[str]) -> None:
    config = parse(BenchConfig, "python -m experiments.bench", argv)
    about, results = measure(config)
    if config.output:
        figures = {"hardware": about, "results": [asdict(result) for result in results]}
        write_text(config.output, json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    sys.exit(guarded(partial(bench, sys.argv[1:])))
