"""Running the steps, and keeping what they find."""

import json
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any, Literal

import torch
import transformers

from data_utils.errors import InputError
from data_utils.files import write_text
from data_utils.settings import Settings
from experiments.gpu_check.steps import Steps
from experiments.pages.gpu import FIGURES, write_page
from experiments.pages.sections import DOCS
from mt_dnn.cli.flags import parse
from mt_dnn.console.logs import silenced
from mt_dnn.hardware import Hardware
from mt_dnn.runtime import Runtime


class CheckConfig(Settings):
    """Compare each method with the CPU, kill and resume a run, time the stock model, and run the GPU tests."""

    device: Literal["cuda", "cpu"] = "cuda"
    """cpu runs the same steps small, to show that the check itself works."""
    output: Path | None = None
    """The JSON file, which gets each figure as it is measured. Unset: experiments/results/gpu.json, which
    docs/performance.md then shows, or for the CPU runs/cpu_check.json."""


def check(argv: list[str]) -> None:
    config, began = parse(CheckConfig, "python -m experiments.gpu_check", argv), time.perf_counter()
    hardware = Runtime.alone(Hardware(device=config.device)).describe()
    output = config.output or (FIGURES if config.device == "cuda" else Path("runs/cpu_check.json"))
    figures: list[dict[str, Any]] = []

    def write(*, finished: bool) -> None:
        about = f"{hardware}; torch {torch.__version__}; transformers {transformers.__version__}"
        minutes = round((time.perf_counter() - began) / 60, 1)
        found = {"hardware": about, "finished": finished, "minutes": minutes, "figures": figures}
        write_text(output, json.dumps(found, indent=1) + "\n")

    write(finished=False)  # a path that cannot be written fails before any work
    with tempfile.TemporaryDirectory() as scratch, silenced():
        for about, step in Steps(config.device, Path(scratch)):
            try:
                found = step()
            except Exception:  # the later steps still tell something, and the device may not be had again
                found = {"ok": False, "error": traceback.format_exc()}
            figures.append(about | found)
            print(json.dumps(figures[-1]), flush=True)
            write(finished=False)
    write(finished=True)
    if output == FIGURES:
        write_page(DOCS)
    if failed := [json.dumps(figure) for figure in figures if not figure["ok"]]:
        raise InputError("\n  ".join([f"{len(failed)} step(s) failed. {output} has all the figures.", *failed]))
    print(f"\nAll {len(figures)} steps have passed. Wrote {output}.")
