"""Updates of `train.py` beside the stock model's. Each side is warmed up first."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mt_dnn
from data_utils.task_loading import load_tasks
from experiments.speed.inputs import BATCH_SIZE, Corpus, Row, write_rows
from experiments.speed.meters import Case, Timing, seconds, timing
from experiments.speed.stock import Stock
from mt_dnn.runtime import keep_freed_memory

RANK = 16
STOCK = "stock, fp32"


def time_stock(task: str, rows: list[Row], model: str, method: str, device: str, precision: str) -> Timing:
    keep_freed_memory()  # as our commands do
    stock = Stock(model, load_tasks(task)[task].label_names, device, precision)
    seconds(partial(stock.update, rows[:2], method))

    def run() -> None:
        for at in range(0, len(rows), BATCH_SIZE):
            stock.update(rows[at : at + BATCH_SIZE], method)

    return timing(len(rows), seconds(run))


def settings_for(task: str, rows: list[Row], folder: Path, **task_keys: Any) -> dict[str, Any]:
    """One epoch over these rows, with no evaluation."""
    write_rows(folder / f"{task}_train.tsv", rows)
    definition = load_tasks(task)[task].stored() | {"split_names": ["train"]} | task_keys
    (folder / "task.yml").write_text(json.dumps({task: definition}), encoding="utf-8")
    return {"task_def": folder / "task.yml", "root_dir": folder, "output_dir": folder / "run", "epochs": 1}


def logged(run: Path, key: str) -> list[float]:
    return [json.loads(line)[key] for line in (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines()]


def time_updates(task: str, rows: list[Row], *, as_command: bool = True, **settings: Any) -> Timing:
    """The second of two epochs, from the run's own log, which leaves out loading and saving."""
    if as_command:
        keep_freed_memory()
    with tempfile.TemporaryDirectory() as name:
        settings |= settings_for(task, rows, Path(name)) | {"batch_size": BATCH_SIZE, "epochs": 2, "eval_per_epochs": 2}
        mt_dnn.train(mt_dnn.TrainConfig(**settings, log_per_updates=1))
        times = logged(settings["output_dir"], "seconds")
    return timing(len(rows), times[-1] - times[len(times) // 2 - 1])


def cases(corpus: Corpus, base: str, large: str, device: str, precisions: list[str], scale: float) -> Iterator[Case]:
    """At a `scale` of 1, a slow case has few updates and a quick one more, so that each takes seconds on a CPU."""
    adapters = {"init_checkpoint": base, "shared_context": True, "lora_rank": RANK}
    ours: dict[str, dict[str, tuple[int, dict[str, Any]]]] = {
        "none": {
            "base, packs": (4, adapters | {"lora_rank": None}),
            "base, packs, adapters": (10, adapters),
            "large, packs, adapters": (4, adapters | {"init_checkpoint": large}),
        },
        "alice": {"base, packs, adapters": (4, adapters)},
    }
    for method, work, updates in (("none", "Standard training", 3), ("alice", "ALICE", 1)):
        rows = corpus.batches(max(round(updates * scale), 1))
        for precision in precisions:
            stock = partial(time_stock, corpus.task, rows, base, method, device, precision)
            yield Case(work, f"stock, {precision}", STOCK, stock)
        for name, (count, settings) in ours[method].items():
            rows = corpus.contexts(max(round(count * scale), 2) * BATCH_SIZE)
            for precision in precisions:
                more: dict[str, Any] = {"adv_method": method, "device": device, "precision": precision}
                yield Case(
                    work, f"{name}, {precision}", STOCK, partial(time_updates, corpus.task, rows, **settings, **more)
                )
