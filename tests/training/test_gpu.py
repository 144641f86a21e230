"""`make gpu-check` runs these."""

from contextlib import contextmanager

import pytest
import torch

from mt_dnn import TrainConfig
from mt_dnn.runtime import Runtime
from mt_dnn.training.step import TrainStep
from tests.support.helpers import METHODS, TASKS, read_json, read_lines
from tests.support.modelling import build, method, records

pytestmark = pytest.mark.gpu

QUIET = ["--adv_method", "ml_alice", "--bert_dropout_p", 0, "--dropout_p", 0, "--learning_rate", 1e-3]


@pytest.mark.parametrize(
    ("precision", "extra"),
    [
        *((precision, []) for precision in ("fp32", "tf32", "bf16", "fp16")),
        *(("bf16", [flag]) for flag in ("--compile", "--activation_checkpointing")),
        ("fp16", ["--shared_context", "--weight_average", 0.5]),
        *((precision, ["--shared_context", "--lora_rank", 4]) for precision in ("fp32", "bf16", "fp16")),
    ],
    ids=str,
)
def test_a_run_follows_the_cpu_run(train, run, gpu, precision, extra):
    common = [",".join(TASKS), *QUIET]
    train(*common, *(extra if "--shared_context" in extra else []), "--device", "cpu", out="cpu")
    assert f", {precision}" in train(*common, "--device", gpu.type, "--precision", precision, *extra).out
    losses = [{line["task"]: line["loss"] for line in read_lines(f"{x}/metrics.jsonl")} for x in ("cpu", "run")]
    assert losses[1] == pytest.approx(losses[0], rel=0.1)
    rows = ["--task", "order", "--input", "data/order_dev.tsv"]
    run("predict", *rows, "--device", "cpu", "--checkpoint", "run", "--score", "s.json")
    expected = read_json("run/order_dev_scores_epoch_0.json")["scores"]
    assert read_json("s.json")["scores"] == pytest.approx(expected, abs=0.02)


@contextmanager
def never_waiting(device):
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if device.type == "cuda":
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("layout", ["rows", "packs", "adapters", "stock packs"])
@pytest.mark.parametrize("name", METHODS)
def test_an_update_does_not_wait_for_the_device(tiny, gpu, name, layout, precision):
    model = build(tiny("modernbert" if layout == "stock packs" else "roberta"), dropout=0.1, shared=layout != "rows")
    config = TrainConfig(lora_rank=4 if layout == "adapters" else None)
    step = TrainStep(
        model,
        {"order": method(name, site="hidden" if layout == "stock packs" else None)},
        config,
        Runtime(gpu, precision),
    )
    step.update("order", records(model, "order"), 0, 1e-3)
    with never_waiting(gpu):
        figures = step.update("order", records(model, "order"), 1, 1e-3, probe=True)
    assert figures["loss"].isfinite()


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_shared_masks_are_replayed(tiny, gpu, compiled):
    model = build(tiny(), dropout=0.2)
    step = TrainStep(model, {"order": method("rdrop", dropout="shared")}, TrainConfig(compile=compiled), Runtime(gpu))
    figures = step.update("order", records(model, "order"), 0, 1e-3)
    assert float(figures["loss"]) == pytest.approx(float(figures["clean_loss"]), abs=1e-6)
