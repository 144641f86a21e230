"""The command."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import torch
import transformers
from pydantic import Field

from data_utils.errors import InputError, require_packages
from data_utils.files import write_text
from data_utils.settings import Settings
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from experiments.speed import interfaces, training
from experiments.speed.inputs import Corpus
from experiments.speed.meters import Case, Figure, measure, table
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.console.logs import silenced
from mt_dnn.fitting.settings import SMALL_MODEL
from mt_dnn.runtime import cpu_has_bf16, cpu_name

TASK = "mctaco"


class SpeedConfig(Settings):
    """Time each feature through each interface on MC-TACO, on a Linux CPU, with one thread and with all."""

    root_dir: Path = Path("data")
    """Holds the files that `mt-dnn corpus mctaco` writes."""
    base: str = DEFAULT_MODEL
    """The encoder of the stock model and ours, in the part `updates`, and that of the part `int8`."""
    large: str = "FacebookAI/roberta-large"
    """The larger encoder in that part."""
    small: str = SMALL_MODEL
    """The encoder in the parts `training` and `prediction`."""
    part: Literal["all", "updates", "training", "prediction", "int8"] = "all"
    """Updates beside the stock model's, the interfaces that train, those that predict, or int8 on both back ends."""
    only: str = ""
    """Keep the cases whose work and name hold this text, and those that they are set against."""
    scale: float = Field(default=1.0, gt=0)
    """Multiplies the numbers of rows. More rows give steadier figures."""
    output: Path | None = None
    """A JSON file, which gets each figure as it is measured."""


def _cases(config: SpeedConfig, scratch: Path) -> Iterator[Case]:
    read = partial(Corpus.read, config.root_dir, TASK)
    if config.part in ("all", "updates"):
        precisions = ["fp32", "bf16"] if cpu_has_bf16() else ["fp32"]
        yield from training.cases(
            read("train", config.base), config.base, config.large, "cpu", precisions, config.scale
        )
    if config.part in ("all", "training"):
        yield from interfaces.training_cases(read("train", config.small), config.small, config.scale)
    if config.part in ("all", "prediction", "int8"):
        require_packages(("onnx", "onnxruntime", "onnxscript"), "Timing prediction")
    if config.part in ("all", "prediction"):
        yield from interfaces.prediction_cases(read("test", config.small), config.small, config.scale, scratch)
    if config.part in ("all", "int8"):
        yield from interfaces.int8_cases(read("test", config.base), config.base, config.scale, scratch / "base")


def benchmark(argv: list[str]) -> None:
    config = parse(SpeedConfig, "python -m experiments.speed", argv)
    about = f"{cpu_name()}; torch {torch.__version__}; transformers {transformers.__version__}"
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory() as scratch:
        with silenced():
            cases = list(_cases(config, Path(scratch)))
        chosen = [case for case in cases if config.only in f"{case.work} {case.name}"]
        if not chosen:
            raise InputError(f"no case holds {config.only!r}. Give --only a part of a line of the table.")
        needed = {(case.work, name) for case in chosen for name in (case.name, case.against)}
        for case in (case for case in cases if (case.work, case.name) in needed):
            for threads in sorted({1, torch.get_num_threads()}):
                figures.append(figure := measure(case, threads))
                print(
                    f"{case.work}; {case.name}; {threads} thread(s): {figure.rows_per_second:,.2f} rows/s", flush=True
                )
                if config.output:
                    found = {"hardware": about, "figures": [figure._asdict() for figure in figures]}
                    write_text(config.output, json.dumps(found, indent=1) + "\n")
    print("", about, "", table(figures), sep="\n")


if __name__ == "__main__":
    sys.exit(guarded(partial(benchmark, sys.argv[1:])))
