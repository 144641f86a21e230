"""`make gpu-check`: whether training works on this device, and how fast. It needs no network and no data."""

import copy
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import torch
import transformers

from data_utils.errors import InputError
from data_utils.files import write_text
from data_utils.settings import Settings
from experiments import bench
from experiments.pages.gpu import FIGURES, write_page
from experiments.pages.sections import DOCS, ROOT
from experiments.workloads import write_random_model
from mt_dnn.adversarial.methods import NAMES, resolve
from mt_dnn.api import train
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import silenced
from mt_dnn.hardware import Hardware
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime, seeded
from mt_dnn.study.sweep.workers import process_context
from mt_dnn.training.data.loading import TrainData, chosen_tasks, load_data
from mt_dnn.training.setup import new_model
from mt_dnn.training.step import TrainStep

TASK = "duration"  # of the demo. With its two classes, PKG-ADV draws nothing at random
TOLERANCES = {"fp32": 1e-3, "bf16": 0.1, "fp16": 0.05}  # of the loss and of the gradient, as shares of the CPU's
RESUMING_TOLERANCES = {"cpu": 0.0, "cuda": 0.05}  # a GPU adds in no fixed order
SMALL_TESTS = "not compile and (bf16 and pkg_adv or replayed)"
SMALL_BENCH = {"layers": 3, "width": 64, "rounds": 1, "batch_size": 1, "rows": "short"}


class CheckConfig(Settings):
    """Run the GPU tests, compare each method with the CPU, kill and resume a run, and time the stock model."""

    device: Literal["cuda", "cpu"] = "cuda"
    """cpu runs the same steps small, to show that the check itself works."""
    output: Path | None = None
    """The JSON file to write. Unset: experiments/results/gpu.json, which docs/performance.md then shows, or for the
    CPU runs/cpu_check.json."""


def _pytest(arguments: list[str]) -> None:
    import pytest

    sys.exit(pytest.main(arguments))


def _tests(device: str, scratch: Path) -> dict[str, Any]:
    report = scratch / "tests.xml"
    chosen = ["-k", SMALL_TESTS] if device == "cpu" else []
    arguments = [str(ROOT / "tests/training/test_gpu.py"), "-q", "-m", "gpu", f"--gpu_device={device}", *chosen]
    process = process_context().Process(target=_pytest, args=([*arguments, f"--junitxml={report}"],))
    process.start()
    process.join()
    cases = list(ElementTree.parse(report).iter("testcase")) if report.is_file() else []
    others = [case.get("name") for case in cases if {"failure", "error", "skipped"} & {part.tag for part in case}]
    return {"ok": process.exitcode == 0 and not others, "passed": len(cases) - len(others), "others": others}


def _update(
    start: MultiTaskModel, data: TrainData, config: TrainConfig, hardware: Hardware
) -> tuple[float, torch.Tensor]:
    """The loss and the gradient of one update. Plain SGD at a rate of 1 leaves the gradient in the weights."""
    model, runtime = copy.deepcopy(start), Runtime.alone(hardware)
    before = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    step = TrainStep(model, {TASK: resolve(config)}, config, runtime, token_ids=data.token_ids())
    step.scaler = torch.amp.GradScaler(runtime.device.type, 256, enabled=step.scaler.is_enabled())  # so as not to skip
    loss = step.update(TASK, data.train[TASK].take(range(config.batch_size)), 0, 1.0)["loss"]
    return float(loss), before - torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu()


def _comparisons(device: Literal["cuda", "cpu"], base: dict[str, Any]) -> Iterator[dict[str, Any]]:
    plain = {"optimizer": "sgd", "weight_decay": 0, "global_grad_clipping": 0, "bert_dropout_p": 0, "adv_noise_var": 0}
    for shared in (False, True):
        common = base | plain | {"shared_context": shared, "dropout_p": 0, "batch_size": 16 if device == "cuda" else 4}
        config = TrainConfig.model_validate(common)
        data = load_data(config, chosen_tasks(config))
        with seeded(0, torch.device("cpu")):
            update = partial(_update, new_model(data, config, Runtime(torch.device("cpu"))), data)
        for method in NAMES["adv_method"]:
            size = 1e-6 if method == "random" else None  # each device draws other noise
            config = TrainConfig.model_validate(common | {"adv_method": method, "adv_epsilon": size})
            loss, gradient = update(config, Hardware(device="cpu"))
            for precision in TOLERANCES if device == "cuda" else ["bf16"]:
                found = update(config, Hardware.model_validate({"device": device, "precision": precision}))
                errors = abs(found[0] / loss - 1), float((found[1] - gradient).norm() / gradient.norm())
                ok = all(error <= TOLERANCES[precision] for error in errors)
                figures = {"loss": float(f"{errors[0]:.2g}"), "gradient": float(f"{errors[1]:.2g}")}
                yield {"ok": ok, "method": method, "packs": shared, "precision": precision} | figures


def _train(config: TrainConfig, threads: int) -> None:
    torch.set_num_threads(threads)
    with silenced():
        train(config)


def _resuming(device: str, base: dict[str, Any], scratch: Path) -> dict[str, Any]:
    """How far a killed and resumed run ends from an unbroken one, as a share of how far that moved after the kill."""
    own = {"device": device, "adv_method": "fast_alice", "epochs": 1, "learning_rate": 1e-3, "save_per_updates": 8}
    whole, killed = (TrainConfig.model_validate(base | own | {"output_dir": scratch / x}) for x in ("whole", "killed"))
    process = process_context().Process(target=_train, args=(killed, torch.get_num_threads()))
    process.start()
    while process.is_alive() and not (killed.output_dir / "last").is_dir():
        time.sleep(0.002)
    process.kill()
    process.join()
    saved = load_model(killed.output_dir / "last")
    for config in (whole, killed.model_copy(update={"resume": True})):
        train(config)
    models = [saved, *(load_model(config.output_dir) for config in (whole, killed))]
    start, unbroken, resumed = (torch.nn.utils.parameters_to_vector(x.parameters()).detach() for x in models)
    error = float((resumed - unbroken).norm() / (unbroken - start).norm())  # not a number if the kill came too late
    return {"ok": error <= RESUMING_TOLERANCES[device], "difference": float(f"{error:.2g}")}


def check(argv: list[str]) -> None:
    config, began = parse(CheckConfig, "python -m experiments.gpu_check", argv), time.perf_counter()
    device = config.device
    hardware = Runtime.alone(Hardware(device=device)).describe()
    output = config.output or (FIGURES if device == "cuda" else Path("runs/cpu_check.json"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        tests = _tests(device, scratch)
        write_random_model(scratch / "model", width=64 if device == "cuda" else 16)
        base = {
            "train_datasets": TASK,
            "root_dir": scratch,
            "init_checkpoint": scratch / "model",
            "score_test": "never",
        }
        with silenced():
            comparisons = list(_comparisons(device, base))
            resuming = _resuming(device, base, scratch)
    sizes = SMALL_BENCH if device == "cpu" else {"rounds": 20}
    _, results = bench.measure(bench.BenchConfig.model_validate({"device": device} | sizes))
    figures = {
        "hardware": f"{hardware}; torch {torch.__version__}; transformers {transformers.__version__}",
        "minutes": round((time.perf_counter() - began) / 60, 1),
        "tests": tests,
        "comparisons": comparisons,
        "resuming": resuming,
        "benchmark": [asdict(result) for result in results],
    }
    write_text(output, json.dumps(figures) + "\n")
    if output == FIGURES:
        write_page(DOCS)
    if failed := [json.dumps(step) for step in (tests, *comparisons, resuming) if not step["ok"]]:
        raise InputError("\n  ".join([f"{len(failed)} step(s) failed. {output} has all the figures.", *failed]))
    print(f"\nThe tests, {len(comparisons)} comparisons with the CPU and resuming have passed. Wrote {output}.")


if __name__ == "__main__":
    sys.exit(guarded(partial(check, sys.argv[1:])))
