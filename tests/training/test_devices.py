"""Precision, compilation, GPUs and many processes."""

import json
from collections import Counter

import pytest
import torch

from mt_dnn import TrainConfig
from mt_dnn.runtime import Runtime
from mt_dnn.training.step import TrainStep
from tests.support.forking import torchrun
from tests.support.helpers import ROOT, TASKS, read_json, read_lines, weights, write_tasks
from tests.support.modelling import assert_same, build, method, records

NO_DROPOUT = ["--adv_method", "ml_alice", "--bert_dropout_p", 0, "--dropout_p", 0, "--learning_rate", 1e-3]
PREDICT = ["predict", "--task", "lasts", "--input", "data/lasts_dev.tsv", "--device", "cpu"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [["--precision", "bf16"], ["--fp16"], ["--activation_checkpointing"], ["--adv_stack", "on"]], ids=str
)
def test_half_precision_checkpointing_and_stacking_follow_the_plain_run(train, flags):
    common = ["order,choice", *NO_DROPOUT]
    train(*common, out="plain")
    train(*common, *flags)
    losses = [{line["task"]: line["loss"] for line in read_lines(f"{run}/metrics.jsonl")} for run in ("plain", "run")]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert (losses[1] != losses[0]) or "16" not in flags[-1]
    assert {tensor.dtype for tensor in weights("run/best").values()} == {torch.float32}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stack", "shared"),
    [
        *((name, "off", False) for name in ("none", "ml_alice", "freelb", "fast_alice", "random")),
        *(("pkg_adv", stack, stack == "on") for stack in ("on", "off")),
    ],
)
def test_an_update_never_reads_a_value_from_the_device(tiny, name, stack, shared):
    """Meta tensors have no values, so whatever would wait for a GPU fails on them."""
    model = build(tiny(), dropout=0.1, shared=shared)
    config = TrainConfig(optimizer="adamax", batch_size=6, adv_stack=stack, weight_average=0.9)
    chosen = method(name, **({"search": "exact"} if stack == "on" else {}))
    train_step = TrainStep(model, dict.fromkeys(TASKS, chosen), config, Runtime(torch.device("meta")))
    for step, task in enumerate(["order", "choice", "times"] if name == "pkg_adv" else ["lasts"]):
        figures = train_step.update(task, records(model, task), step, 1e-3, probe=stack == "off")
        assert all(value.is_meta for value in figures.values())


@pytest.mark.slow
def test_compiled_layers_stay_within_torchs_limit_for_any_shape_site_and_mode(train, tmp_path, monkeypatch):
    graphs, compile_ = Counter(), torch.compile

    def counting(part, **options):
        return compile_(part, backend=lambda g, _: graphs.update([part]) or g.forward, fullgraph=True, **options)

    monkeypatch.setattr(torch, "compile", counting)
    write_tasks(tmp_path / "data", rows=(9, 3, 1), repeating=True)  # an epoch ends in a batch of one row
    for number, flags in enumerate([["--shared_context"], ["--update_bert_opt", 1]]):
        common = ["lasts,order,times", *NO_DROPOUT, *flags]
        train(*common, out=f"plain{number}")
        train(*common, "--compile", out=f"compiled{number}")
        losses = [[x["loss"] for x in read_lines(f"{run}{number}/metrics.jsonl")] for run in ("plain", "compiled")]
        assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    assert len(graphs) == 2 and max(graphs.values()) < torch._dynamo.config.recompile_limit


@pytest.mark.parametrize("way", ["matmul_precision", "fp32_precision"])
@pytest.mark.parametrize(("precision", "products"), [("fp32", "ieee"), ("bf16", "ieee"), ("tf32", "tf32")])
def test_a_gpus_kernels_are_chosen_for_our_passes_alone(precision, products, way):
    def chosen():
        return torch.backends.cuda.matmul.fp32_precision, torch.backends.cuda.cudnn_sdp_enabled()

    def allow_tf32(allowed):
        if way == "matmul_precision":
            torch.set_float32_matmul_precision("high" if allowed else "highest")
        else:
            torch.backends.fp32_precision = "tf32" if allowed else "none"

    allow_tf32(True)
    try:
        with Runtime(torch.device("cuda", 0), precision).kernels():
            assert chosen() == (products, False)
        assert chosen() == ("tf32", True)
        allow_tf32(False)
        assert chosen()[0] != "tf32"
    finally:
        allow_tf32(False)
        torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"


def test_hardware_that_is_not_there_is_refused(train, monkeypatch):
    monkeypatch.setattr(torch.mps, "is_available", lambda: False)
    assert "--device mps was asked for" in train("lasts", "--device", "mps", fails=True).err
    assert "--device cuda was asked for" in train("lasts", "--device", "cuda", fails=True).err
    assert "needs an NVIDIA GPU" in train("lasts", "--precision", "tf32", fails=True).err


# One pair of processes runs every call, as starting them costs more than a call does.
WORKER = """
import json, os, runpy, sys, torch
from mt_dnn.training.trainer import Trainer

fit = Trainer.fit
def keep_weights(self):
    outcome = fit(self)
    state = {name: x for name, x in self.model.state_dict().items() if x.numel()}  # adapters pack frozen weights away
    torch.save(state, f"{self.folder.path}-rank{self.runtime.rank}.pt")
    return outcome
Trainer.fit = keep_weights
leave, torch.distributed.destroy_process_group = torch.distributed.destroy_process_group, lambda: None
root, statuses = sys.argv[1], []
for script, *sys.argv[1:] in json.load(open("calls.json")):
    try:
        runpy.run_path(f"{root}/{script}.py", run_name="__main__")
    except SystemExit as stop:
        statuses.append(stop.code)
json.dump(statuses, open(f"statuses{os.environ['RANK']}.json", "w"))
leave()
"""
PLUGIN = "import mt_dnn; mt_dnn.register_divergence('tv', lambda p, q: (p.exp() - q.exp()).square().sum(-1))"


@pytest.mark.slow
@pytest.mark.forks
def test_two_ranks_agree_with_each_other_and_with_one_process(run, tiny, tmp_path):
    write_tasks(
        tmp_path / "data", rows=(13, 7, 3), repeating=True
    )  # the last batch has one row, so a rank goes without
    sizes = "--epochs 1 --batch_size 4 --grad_accumulation_step 2"
    base = f"train --task_def data/tasks.yml --model {tiny()} --device cpu {sizes}"
    quiet = f"{base} --bert_dropout_p 0 --dropout_p 0 --adv_noise_var 0 --optimizer sgd --learning_rate 0.3"
    calls = {
        f"noisy-{name}": f"{base} --train_datasets order,times --learning_rate 1e-2 --adv_method {name}"
        for name in ("ml_alice", "pkg_adv", "random")
    }
    calls["noisy-folds"] = f"{base} --train_datasets lasts --folds 2 --refit --weight_average"
    plugin = "--plugin plugin.py --adv_divergence tv"
    calls["quiet-packs"] = f"{quiet} --train_datasets order,agrees --shared_context --adv_method ml_alice {plugin}"
    (tmp_path / "plugin.py").write_text(PLUGIN)
    calls["adapters"] = calls["quiet-packs"] + " --lora_rank 2"
    calls["quiet-edited-packs"] = calls["quiet-packs"] + " --adv_text_share 0.5"
    calls["noisy-frozen"] = calls["noisy-ml_alice"] + " --update_bert_opt 1"
    calls["noisy-exact"] = calls["noisy-ml_alice"] + " --adv_search exact --adv_two_sided --activation_checkpointing"
    for name in ("none", "alice", "smart", "freelb", "fast_alice", "text"):  # each order of the backward passes
        calls[f"quiet-{name}"] = f"{quiet} --train_datasets lasts,times --adv_method {name}"
    predict = [*PREDICT, "--checkpoint", "quiet-none"]
    listed = [[*call.split(), "--output_dir", name, "--batch_size_eval", "2"] for name, call in calls.items()]
    (tmp_path / "calls.json").write_text(
        json.dumps([*listed, [*predict, "--batch_size_eval", "2", "--score", "two.json"], listed[0]])
    )
    (tmp_path / "worker.py").write_text(WORKER)
    outcome = torchrun("--nproc_per_node", 2, "worker.py", ROOT)
    assert outcome.status == 0, outcome.text
    assert outcome.out.count("updates on 2 × ") == len(calls) + 2
    assert "FutureWarning" not in outcome.err
    assert read_json("statuses0.json") == read_json("statuses1.json") == [0] * (len(calls) + 1) + [1]
    assert outcome.err.count("already holds a run") == 1

    for name, call in calls.items():
        first, second = (torch.load(f"{name}-rank{rank}.pt") for rank in (0, 1))
        assert_same(first, second, tolerance=0)
        if name.startswith("quiet"):
            run(*call.split(), "--output_dir", f"{name}-alone")
            assert_same(first, weights(f"{name}-alone/last"), tolerance=2e-5)
            losses = [[line["loss"] for line in read_lines(f"{x}/metrics.jsonl")] for x in (name, f"{name}-alone")]
            assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    run(*calls["adapters"].split(), "--output_dir", "adapters-alone")
    assert_same(weights("adapters/best"), weights("adapters-alone/best"), tolerance=2e-5)
    run(*predict, "--score", "one.json")
    for found in (read_json("two.json"), read_json("quiet-none/lasts_dev_scores_epoch_0.json")):
        assert found["uids"] == list("0123456")
        assert found["scores"] == pytest.approx(read_json("one.json")["scores"], abs=1e-5)
