"""`python -m experiments.int8`: prediction in int8 beside the stock fp32 model, in turns."""

import copy
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from pydantic import Field

from data_utils.settings import Settings
from data_utils.tasks.base import Record
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from experiments.baseline import Baseline
from experiments.meters import seconds
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import silenced
from mt_dnn.hardware import PredictionHardware
from mt_dnn.inference.evaluation import raw_outputs
from mt_dnn.modeling.encoder.int8 import saturates
from mt_dnn.runtime import Runtime, keep_freed_memory
from mt_dnn.training.data.loading import chosen_tasks, load_data
from mt_dnn.training.setup import new_model

LONE_ROWS = 10  # in a round


class Int8Config(Settings):
    """Time the stock model, ours in fp32 and ours in int8 on the same rows."""

    task: str = "mctaco"
    """A bundled classification task, read row by row."""
    root_dir: Path = Path("data")
    """Holds its files, as `mt-dnn corpus` writes them."""
    model: str = DEFAULT_MODEL
    """The encoder."""
    rows: int = Field(default=128, ge=1)
    """Rows in a round."""
    rounds: int = Field(default=3, ge=1)
    """The figures are medians over them."""


def compare(argv: list[str]) -> None:
    config = parse(Int8Config, "python -m experiments.int8", argv)
    keep_freed_memory()
    exact, fast = (Runtime.alone(PredictionHardware(device="cpu", precision=x)) for x in ("fp32", "int8"))
    settings = TrainConfig(task_def=config.task, root_dir=config.root_dir, init_checkpoint=config.model)
    with silenced():
        data = load_data(settings, chosen_tasks(settings))
        model, quantised = (new_model(data, settings, exact).for_prediction(runtime) for runtime in (exact, fast))
    rows, encoder = data.train[config.task], model.encoder.hf
    sides: dict[str, Callable[[list[Record]], object]] = {
        "stock, fp32": Baseline(copy.deepcopy(encoder.config), encoder.state_dict(), 2, exact).predict,
        "ours, fp32": lambda records: raw_outputs(model, config.task, records, exact),
        "ours, int8": lambda records: raw_outputs(quantised, config.task, records, fast),
    }
    rng, rates, waits = (
        np.random.default_rng(0),
        defaultdict[str, list[float]](list),
        defaultdict[str, list[float]](list),
    )
    for _ in range(config.rounds):
        records = rows.take(rng.permutation(len(rows))[: config.rows])
        for name, predict in sides.items():
            waits[name] += [1000 * seconds(partial(predict, [row]), exact.device) for row in records[:LONE_ROWS]]
            rates[name].append(len(records) / seconds(partial(predict, records), exact.device))
    kind = torch.backends.cpu.get_cpu_capability() + (" without VNNI" if saturates() else "")
    print(f"{exact.describe()}; {kind}; {config.model}\n")
    print("| | Rows a second | Against stock | One row, ms | Against stock |\n|---|--:|--:|--:|--:|")
    for name in sides:
        rate, wait = median(rates[name]), median(waits[name])
        gains = rate / median(rates["stock, fp32"]), median(waits["stock, fp32"]) / wait
        print(f"| {name} | {rate:.1f} | {gains[0]:.2f}× | {wait:.1f} | {gains[1]:.2f}× |")


if __name__ == "__main__":
    sys.exit(guarded(partial(compare, sys.argv[1:])))
