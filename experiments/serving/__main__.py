"""`python -m experiments.serving`: time each server on loopback, in turns, and then soak one. It needs Linux."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import cycle, product, takewhile
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from pydantic import Field

import mt_dnn
from data_utils.files import write_text
from data_utils.settings import Settings
from experiments.serving.clients import Server, post, send, started
from experiments.serving.soak import soak
from experiments.small_files.draws import Rows, drawn
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.cli.models import export
from mt_dnn.runtime import cpu_name
from mt_dnn.study.report.document import Table

CLIENTS = 16
EXPORTS = {"hf": [], "fp32": ["--format", "onnx"], "int8": ["--int8"]}
SERVED = {"run": "the model folder", "fp32": "an ONNX export", "int8": "an int8 export"}
SERVE = ["-c", "import sys; from mt_dnn.cli import main; sys.exit(main())", "serve", "--checkpoint"]


class ServingConfig(Settings):
    """Set `mt-dnn serve` beside a plain FastAPI route over a Transformers pipeline, on one model."""

    source: Path
    """A folder with banking77/, at any depth."""
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The encoder."""
    output_dir: Path = Path("runs/serving")
    """Gets a classifier and its exports. Those that it holds are used again."""
    seconds: float = Field(default=3.0, gt=0)
    """The length of one timing."""
    rounds: int = Field(default=3, ge=1)
    """Timings of each case. The median is reported."""
    soak: int = Field(default=20_000, ge=0)
    """The requests of the long load. 0 leaves it out."""
    soaked: Literal["run", "fp32", "int8"] = "int8"
    """What it goes to: the model folder, or one of the exports."""


class Timing(NamedTuple):
    requests_per_second: float
    median_ms: float


def _prepare(config: ServingConfig, rows: Rows) -> None:
    """A classifier with a head that a stock pipeline can run, and its exports."""
    folder = config.output_dir
    write_text(folder / "tasks.yml", "intent: {data_format: PremiseOnly, task_type: Classification}\n")
    if not (folder / "run").exists():
        settings = {"task_def": str(folder / "tasks.yml"), "root_dir": folder, "output_dir": folder / "run"}
        settings |= {"init_checkpoint": config.model, "learning_rate": 2e-4, "epochs": 4}
        table = [{"text": text, "label": label} for text, label in rows]
        mt_dnn.train(mt_dnn.TrainConfig.model_validate(settings), table)
    for name, flags in EXPORTS.items():
        if not (folder / name).exists():
            export(
                ["--checkpoint", str(folder / "run"), "--task", "intent", "--output_dir", str(folder / name), *flags]
            )


def _time(server: Server, path: str, texts: Sequence[str], clients: int, seconds: float) -> Timing:
    """Each request has one row."""
    requests = cycle([post({"rows": [text]}, path) for text in texts])
    began = time.perf_counter()
    replies = send(server.port, takewhile(lambda _: time.perf_counter() < began + seconds, requests), clients)
    assert all(reply.status == 200 for reply in replies)
    return Timing(len(replies) / (time.perf_counter() - began), 1000 * median(reply.seconds for reply in replies))


def _table(cases: dict[str, tuple[Server, str]], texts: Sequence[str], config: ServingConfig) -> Table:
    timings = defaultdict(list)
    for server, path in cases.values():
        _time(server, path, texts, CLIENTS, config.seconds / 6)  # to warm up
    for _, name, clients in product(range(config.rounds), cases, (CLIENTS, 1)):
        timings[name, clients].append(_time(*cases[name], texts, clients, config.seconds))
    rows = [["", f"Requests a second, {CLIENTS} clients", "Their latency, ms", "One client's, ms", "Start, s", "MB"]]
    for name, (server, _) in cases.items():
        rates, loaded = zip(*timings[name, CLIENTS], strict=True)
        alone = median(timing.median_ms for timing in timings[name, 1])
        speed = [f"{median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})", f"{median(loaded):.0f}"]
        rows.append(
            [name, *speed, f"{alone:.1f}", f"{server.seconds_to_first_answer:.2f}", f"{server.resident_mb():.0f}"]
        )
    return Table(rows)


def measure(argv: list[str]) -> None:
    config = parse(ServingConfig, "python -m experiments.serving", argv)
    draw, folder = drawn(config.source, "banking77", 500, 1, "test"), config.output_dir
    texts = [text for text, _ in draw.scored]
    _prepare(config, draw.train)
    print(f"{cpu_name()}, {os.cpu_count()} cores", flush=True)
    with ExitStack() as servers:
        plain = servers.enter_context(started(["-m", "experiments.serving.plain", str(folder / "hf")]))
        cases = {"A plain route, `def`": (plain, "/predict"), "A plain route, `async def`": (plain, "/async")}
        ours = {name: servers.enter_context(started([*SERVE, str(folder / name), "--port"])) for name in SERVED}
        cases |= {f"`mt-dnn serve`, {title}": (ours[name], "/predict") for name, title in SERVED.items()}
        print(_table(cases, texts, config).markdown(), flush=True)
        if config.soak:
            print(soak(ours[config.soaked], folder / config.soaked, texts, config.soak, CLIENTS))


if __name__ == "__main__":
    sys.exit(guarded(partial(measure, sys.argv[1:])))
