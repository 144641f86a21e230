"""`python -m experiments.perturbations`: what each rule and search does to a trained model."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from data_utils.settings import AdversarialSettings
from data_utils.task_loading import pick_task
from data_utils.tokens.records import RecordFile
from data_utils.tokens.row_encoder import chunks
from mt_dnn.adversarial.methods import resolve
from mt_dnn.adversarial.problem import problem_at
from mt_dnn.adversarial.teacher import teach
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.hardware import Hardware
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.encoder import EMBEDDINGS
from mt_dnn.runtime import Runtime, seeded

# The teacher measures a method's first perturbed pass: δ₁ for fast_alice and pkg_adv, δ₂ for smart.
CASES: dict[str, dict[str, Any]] = {
    **{
        f"{name}, {search}": {"adv_method": method, "adv_search": search, "adv_divergence": "js"}
        for name, method in (("δ₁", "fast_alice"), ("PKG-ADV δ₁", "pkg_adv"), ("δ₂", "smart"))
        for search in ("exact", "reuse")
    },
    "random": {"adv_method": "random"},
    "δ₁, paper rule": {"adv_method": "fast_alice", "adv_rule": "paper", "adv_search": "exact"},
    "δ₁, authors rule": {"adv_method": "fast_alice", "adv_rule": "authors", "adv_search": "exact"},
    "δ₂, mtdnn rule": {"adv_method": "smart", "adv_rule": "mtdnn"},
}


class PerturbationsConfig(Hardware):
    """Measure perturbations of the embeddings, with dropout on and its masks shared."""

    checkpoint: str
    """A run or model folder."""
    input: Path
    """Labelled JSON lines that the model has not trained on."""
    task: str | None = None
    """The task's name. It may be left out if the model has one task."""
    rows: int = Field(default=64, ge=1)
    """How many rows to draw."""


def measure(argv: list[str]) -> None:
    config = parse(PerturbationsConfig, "python -m experiments.perturbations", argv)
    runtime = Runtime.alone(config)
    model = load_model(config.checkpoint).to(runtime.device).train().requires_grad_(False)
    task = pick_task(config.task, model.heads, config.checkpoint)
    head = model.heads[task]
    records = [record for _, record in RecordFile(config.input, head.task, model.tokenizer, 512).scan(need_labels=True)]
    records = [records[n] for n in np.random.default_rng(0).permutation(len(records))[: config.rows]]
    print("| δ | Size | Rise in loss | Jensen-Shannon | Clean loss |\n|---|--:|--:|--:|--:|")
    for name, settings in CASES.items():
        method = resolve(AdversarialSettings(adv_dropout="shared", **settings))
        assert method is not None
        total: Counter[str] = Counter()
        for number, rows in enumerate(chunks(records, 16)):
            batch = head.collate(rows, runtime.device)
            with seeded(number, runtime.device), runtime.autocast():
                problem = problem_at(EMBEDDINGS, model, task, batch, head.target(batch, head.units(rows), False))
                figures = teach(method, problem, probe=True).metrics
            total.update({key: float(value) * len(rows) / len(records) for key, value in figures.items()})
        cells = (f"{total[key]:.3g}" for key in ("delta_size", "loss_rise", "divergence", "clean_loss"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    sys.exit(guarded(partial(measure, sys.argv[1:])))
