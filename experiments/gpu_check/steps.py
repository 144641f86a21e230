"""What the check does on a device. Each step gives its figures, and whether they are `ok`."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import torch
from torch import Tensor

from experiments.pages.sections import ROOT
from experiments.processes import process_context
from experiments.speed import training
from experiments.speed.inputs import Corpus, generated_rows, write_random_model, write_rows
from experiments.speed.meters import Case, measure
from mt_dnn import TrainConfig, train
from mt_dnn.adversarial.methods import NAMES
from mt_dnn.console.logs import silenced
from mt_dnn.modeling.checkpoint import load_model

TASK = "mctaco"  # on generated rows. With its two classes, PKG-ADV draws nothing at random
METHODS = list(NAMES["adv_method"])
LAYOUTS: dict[str, dict[str, Any]] = {
    "rows": {},
    "packs": {"shared_context": True},
    "packs, adapters": {"shared_context": True, "lora_rank": 4},
}
TOLERANCES = {"fp32": 1e-3, "bf16": 0.1, "fp16": 0.05}  # of the loss and of the weights' change, as shares of the CPU's
RESUMING_TOLERANCES = {"cpu": 0.0, "cuda": 0.05}  # a GPU adds in no fixed order
SMALL_TESTS = "not compile and (bf16 and pkg_adv or replayed)"
RATE = 0.1

Figures = dict[str, Any]


def _encoder_weights(folder: Path) -> Tensor:
    return torch.nn.utils.parameters_to_vector(load_model(folder).encoder.parameters()).detach()


def _train(config: TrainConfig, threads: int) -> None:
    torch.set_num_threads(threads)
    with silenced():
        train(config)


def _pytest(arguments: list[str]) -> None:
    import pytest

    sys.exit(pytest.main(arguments))


class Steps:
    def __init__(self, device: str, scratch: Path) -> None:
        self.device, self.scratch, self.small = device, scratch, device == "cpu"
        self.model = write_random_model(scratch / "tiny", layers=3, width=16 if self.small else 64)
        self.on_cpu = cache(partial(self._two_updates, "cpu", "fp32"))

    def __iter__(self) -> Iterator[tuple[Figures, Callable[[], Figures]]]:
        """The quick steps come first, in case the time runs out."""
        precisions = ["bf16"] if self.small else list(TOLERANCES)
        for layout, method, precision in product(LAYOUTS, METHODS, precisions):
            about = {"step": "comparison", "layout": layout, "method": method, "precision": precision}
            yield about, partial(self.compare, layout, method, precision)
        for layout in ("rows", "packs, adapters"):
            yield {"step": "resuming", "layout": layout}, partial(self.resume, layout)
        for case in self._speed_cases():
            yield {"step": "speed", "work": case.work, "name": case.name}, partial(self.time_case, case)
        yield {"step": "tests"}, self.test

    def _config(self, name: str, count: int, **settings: Any) -> TrainConfig:
        rows = generated_rows(count)[::3][:count]
        common = training.settings_for(TASK, rows, self.scratch / name, dropout_p=0)
        return TrainConfig(**common, init_checkpoint=str(self.model), batch_size=8, **settings)

    def _two_updates(self, device: str, precision: str, layout: str, method: str, rate: float) -> tuple[float, Tensor]:
        settings: dict[str, Any] = {"optimizer": "sgd", "weight_decay": 0, "global_grad_clipping": 0, "warmup": 0}
        settings |= {"learning_rate": rate, "bert_dropout_p": 0, "adv_method": method, **LAYOUTS[layout]}
        if method == "random":  # each device draws other noise
            settings["adv_epsilon"] = 1e-6
        if method not in ("none", "rdrop"):
            settings["adv_noise_var"] = 0
        config = self._config("updates", 16, device=device, precision=precision, overwrite=True, **settings)
        best = train(config).best
        return training.logged(config.output_dir, "loss")[-1], _encoder_weights(best)

    def compare(self, layout: str, method: str, precision: str) -> Figures:
        """Two updates of SGD move the weights by their gradients. In the first, an adapter's A has none."""
        _, start = self.on_cpu("rows", "none", 0)
        loss, weights = self.on_cpu(layout, method, RATE)
        own_loss, own_weights = self._two_updates(self.device, precision, layout, method, RATE)
        errors = {
            "loss": abs(own_loss / loss - 1),
            "gradient": float((own_weights - weights).norm() / (weights - start).norm()),
        }
        ok = all(error <= TOLERANCES[precision] for error in errors.values())
        return {"ok": ok} | {name: float(f"{error:.2g}") for name, error in errors.items()}

    def resume(self, layout: str) -> Figures:
        """How far a killed and resumed run ends from an unbroken one, as a share of how far that moved."""
        own = {"device": self.device, "adv_method": "fast_alice", "learning_rate": 1e-3, "save_per_updates": 8}
        whole, killed = (
            self._config(f"{name} {layout}", 256, **own, **LAYOUTS[layout]) for name in ("whole", "killed")
        )
        process = process_context().Process(target=_train, args=(killed, torch.get_num_threads()))
        process.start()
        while process.is_alive() and not (killed.output_dir / "last").is_dir():
            time.sleep(0.002)
        process.kill()
        process.join()
        in_time = not (killed.output_dir / "best").exists()
        unbroken, resumed = (
            _encoder_weights(train(x).best) for x in (whole, killed.model_copy(update={"resume": True}))
        )
        error = float((resumed - unbroken).norm() / (unbroken - self.on_cpu("rows", "none", 0)[1]).norm())
        return {
            "ok": in_time and error <= RESUMING_TOLERANCES[self.device],
            "killed_in_time": in_time,
            "difference": float(f"{error:.2g}"),
        }

    def _speed_cases(self) -> Iterator[Case]:
        """Random weights in the shapes of RoBERTa-base and RoBERTa-large."""
        base = large = self.model
        if not self.small:
            base = write_random_model(self.scratch / "base", layers=12, width=768)
            large = write_random_model(self.scratch / "large", layers=24, width=1024)
        write_rows(self.scratch / f"{TASK}_train.tsv", generated_rows(8 if self.small else 300))
        corpus = Corpus.read(self.scratch, TASK, "train", str(base))
        precisions, scale = (["fp32"], 0.1) if self.small else (["fp32", "bf16"], 10)
        return training.cases(corpus, str(base), str(large), self.device, precisions, scale)

    def time_case(self, case: Case) -> Figures:
        return {"ok": True} | measure(case, torch.get_num_threads())._asdict()

    def test(self) -> Figures:
        report = self.scratch / "tests.xml"
        arguments = [str(ROOT / "tests/training/test_gpu.py"), "-q", "-m", "gpu", f"--gpu_device={self.device}"]
        if self.small:
            arguments += ["-k", SMALL_TESTS]
        process = process_context().Process(target=_pytest, args=([*arguments, f"--junitxml={report}"],))
        process.start()
        process.join()
        cases = list(ElementTree.parse(report).iter("testcase"))
        others = [case.get("name") for case in cases if {"failure", "error", "skipped"} & {part.tag for part in case}]
        return {"ok": process.exitcode == 0 and not others, "passed": len(cases) - len(others), "others": others}
