"""Precision, compilation, GPUs and many processes."""

import json

import pytest
import torch

from mt_dnn import TrainConfig
from mt_dnn.runtime import Runtime
from mt_dnn.training.step import TrainStep
from tests.support.helpers import ROOT, TASKS, python, read_json, read_lines, weights, write_tasks
from tests.support.modelling import assert_same, build, method, problem, records, taught

METHODS = ["none", "alice", "ml_alice", "pkg_adv", "smart", "freelb", "fast_alice", "rdrop", "random"]
NO_DROPOUT = ["--adv_method", "ml_alice", "--bert_dropout_p", 0, "--dropout_p", 0, "--learning_rate", 1e-3]
PREDICT = ["predict", "--task", "lasts", "--input", "data/lasts_dev.tsv", "--device", "cpu"]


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


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("stack", ["on", "off"])
def test_an_update_never_reads_a_value_from_the_device(tiny, monkeypatch, name, stack):
    """Meta tensors have no values, so whatever would wait for a GPU fails on them."""
    model = build(tiny(), dropout=0.1)
    config = TrainConfig(optimizer="adamax", batch_size=3, grad_accumulation_step=2, adv_stack=stack)
    chosen = method(name, **({"search": "exact"} if stack == "on" else {}))
    train_step = TrainStep(model, dict.fromkeys(TASKS, chosen), config, Runtime(torch.device("meta")))
    for step, task in enumerate(["order", "choice", "times"] if name == "pkg_adv" else ["lasts"]):
        figures = train_step.update(task, records(model, task), step, 1e-3, probe=stack == "off")
        assert all(value.is_meta for value in figures.values())


def test_compiled_layers_are_whole_graphs_for_any_shape(tiny, monkeypatch):
    compile_ = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f, **options: compile_(f, backend="aot_eager", fullgraph=True, **options)
    )
    model, chosen = build(tiny()), method("alice", noise_var=0)
    rows = records(model, "order", 9)
    expected = taught(model, chosen, problem(model, "order", rows=rows[4:]))[1]
    TrainStep(model, {}, TrainConfig(compile=True), Runtime(torch.device("cpu")))
    model.encoder.word_embeddings.sparse = False
    taught(model, chosen, problem(model, "order", rows=rows[:4]))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(taught(model, chosen, problem(model, "order", rows=rows[4:]))[1], expected)


# One pair of processes runs every call, as starting them costs more than a call does.
WORKER = """
import json, os, runpy, sys, torch
from mt_dnn.training.trainer import Trainer

finish = Trainer.finish
def keep_weights(self):
    torch.save(self.model.state_dict(), f"{self.folder.path}-rank{self.runtime.rank}.pt")
    return finish(self)
Trainer.finish = keep_weights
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


def test_two_ranks_agree_with_each_other_and_with_one_process(run, tiny, tmp_path):
    write_tasks(tmp_path / "data", rows=(13, 7, 3))  # the last batch has one row, so a rank goes without
    sizes = "--epochs 1 --batch_size 4 --grad_accumulation_step 2"
    base = f"train --task_def data/tasks.yml --model {tiny()} --device cpu {sizes}"
    quiet = f"{base} --bert_dropout_p 0 --dropout_p 0 --adv_noise_var 0 --optimizer sgd --learning_rate 0.3"
    calls = {
        f"noisy-{name}": f"{base} --train_datasets order,times --learning_rate 1e-2 --adv_method {name}"
        for name in METHODS
    }
    calls["noisy-frozen"] = calls["noisy-ml_alice"] + " --update_bert_opt 1"
    calls["noisy-exact"] = calls["noisy-ml_alice"] + " --adv_search exact --adv_two_sided --activation_checkpointing"
    for name in METHODS[:-1]:  # `random` is nothing but noise, and with two classes PKG-ADV draws none
        calls[f"quiet-{name}"] = (
            f"{quiet} --train_datasets lasts,{'agrees' if name == 'pkg_adv' else 'times'} --adv_method {name}"
        )
    predict = [*PREDICT, "--checkpoint", "quiet-none"]
    listed = [[*call.split(), "--output_dir", name, "--batch_size_eval", "2"] for name, call in calls.items()]
    (tmp_path / "calls.json").write_text(
        json.dumps([*listed, [*predict, "--batch_size_eval", "2", "--score", "two.json"], listed[0]])
    )
    (tmp_path / "worker.py").write_text(WORKER)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local_addr", "127.0.0.1", "--nproc_per_node", 2]
    outcome = python(*launcher, "worker.py", ROOT, cwd=tmp_path, timeout=280)
    assert outcome.status == 0, outcome.text
    assert outcome.out.count("updates on 2 × ") == len(calls)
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
    run(*predict, "--score", "one.json")
    for found in (read_json("two.json"), read_json("quiet-none/lasts_dev_scores_epoch_0.json")):
        assert found["uids"] == list("0123456")
        assert found["scores"] == pytest.approx(read_json("one.json")["scores"], abs=1e-5)


def test_the_benchmark_runs_offline(tmp_path, capsys):
    from experiments.bench import WORKS, bench

    bench(
        ["--layers", "3", "--width", "64", "--rounds", "1", "--batch_size", "2", "--output", str(tmp_path / "b.json")]
    )
    results = read_json(tmp_path / "b.json")["results"]
    assert [(x["rows"], x["work"]) for x in results] == [(rows, work) for rows in ("short", "long") for work in WORKS]
    assert all(x["speedup"] == pytest.approx(x["baseline_seconds"] / x["seconds"]) for x in results)
    assert "| short | standard |" in capsys.readouterr().out


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("extra", [[], ["--compile"], ["--activation_checkpointing"]], ids=str)
def test_a_gpu_run_follows_the_cpu_run(train, run, precision, extra):
    common = [",".join(TASKS), *NO_DROPOUT]
    train(*common, "--device", "cpu", out="cpu")
    assert f"{torch.cuda.get_device_name()}, {precision}" in train(*common, "--precision", precision, *extra).out
    losses = [{line["task"]: line["loss"] for line in read_lines(f"{x}/metrics.jsonl")} for x in ("cpu", "run")]
    assert losses[1] == pytest.approx(losses[0], rel=0.1)
    run(*PREDICT, "--checkpoint", "run", "--score", "s.json")
    assert read_json("s.json")["scores"] == pytest.approx(
        read_json("run/lasts_dev_scores_epoch_0.json")["scores"], abs=0.02
    )


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("name", METHODS)
def test_a_gpu_update_does_not_wait_for_the_device(tiny, name, precision):
    model = build(tiny(), dropout=0.1)
    train_step = TrainStep(model, {"order": method(name)}, TrainConfig(), Runtime(torch.device("cuda", 0), precision))
    train_step.update("order", records(model, "order"), 0, 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        figures = train_step.update("order", records(model, "order"), 1, 1e-3, probe=True)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert figures["loss"].isfinite()


@pytest.mark.gpu
def test_shared_masks_are_replayed_on_a_gpu(tiny):
    model = build(tiny(), dropout=0.2)
    train_step = TrainStep(
        model, {"order": method("rdrop", dropout="shared")}, TrainConfig(), Runtime(torch.device("cuda", 0))
    )
    figures = train_step.update("order", records(model, "order"), 0, 1e-3)
    assert float(figures["loss"]) == pytest.approx(float(figures["clean_loss"]), abs=1e-6)
