"""Runs with --lora_rank."""

import shutil
import signal
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from data_utils import hub
from mt_dnn.modeling.checkpoint import load_model
from tests.support.helpers import TASKS, read_json, weights, write_tiny_model
from tests.support.interfering import at_update
from tests.support.modelling import assert_same

LORA = ["--lora_rank", 2]


def scores_of(run, checkpoint, task):
    run("predict", "--checkpoint", checkpoint, "--task", task, "--input", f"data/{task}_dev.tsv", "--score", "s.json")
    return read_json("s.json")["scores"]


@pytest.mark.slow
def test_only_adapters_and_heads_learn_in_bf16_and_best_predicts_what_training_scored(train, run, tiny, bf16_cpu):
    assert "thread(s), bf16" in train(",".join(TASKS), *LORA, "--shared_context", "--adv_method", "alice").out
    start, best = weights(tiny()), weights("run/best")
    low_rank = load_file("run/last/adapter_model.safetensors")
    for name, weight in start.items():
        stem = f"base_model.model.{name.removesuffix('.weight')}"
        if f"{stem}.lora_A.weight" in low_rank:
            change = 16 / 2 * low_rank[f"{stem}.lora_B.weight"] @ low_rank[f"{stem}.lora_A.weight"]
            assert change.any()
            torch.testing.assert_close(best[f"encoder.hf.{name}"], weight + change, atol=1e-7, rtol=0)
        elif not name.startswith("pooler"):
            assert torch.equal(best[f"encoder.hf.{name}"], weight)
    assert not Path("run/best/adapter_config.json").exists()
    assert not any(name.startswith("encoder") for name in weights("run/last"))
    expected = read_json("run/order_dev_scores_epoch_0.json")["scores"]
    assert scores_of(run, "run", "order") == scores_of(run, "run/last", "order") == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "flags"),
    [
        ("roberta", ["--shared_context", "--adv_method", "ml_alice", "--weight_average", 0.9, "--layer_decay", 0.8]),
        ("distilbert", ["--precision", "bf16", "--activation_checkpointing", "--adv_method", "ml_alice"]),
    ],
)
def test_a_resumed_run_is_the_unbroken_one(train, run, tiny, monkeypatch, family, flags):
    common = ["order", *LORA, "--epochs", 2, *flags]
    train(*common, out="whole", model=tiny(family))
    at_update(monkeypatch, 3, lambda: signal.raise_signal(signal.SIGINT))
    train(*common, model=tiny(family), fails=True)
    assert "Resuming after update 4" in run("train", "--resume", "--output_dir", "run").out
    for folder in ("best", "last"):
        assert_same(*(load_model(f"{name}/{folder}").state_dict() for name in ("run", "whole")), tolerance=0)


@pytest.mark.slow
def test_last_refuses_an_encoder_that_has_changed_or_gone_and_best_does_not_need_it(train, run, deep):
    encoder = shutil.copytree(deep(), "encoder")
    train("lasts", *LORA, model=encoder)
    predict = ["predict", "--input", "data/lasts_dev.tsv", "--checkpoint"]
    for change in ({"initializer_range": 0.1}, {"num_hidden_layers": 2}):
        write_tiny_model(Path(encoder), **change)
        assert "trained on other weights than" in run(*predict, "run/last", fails=True).err
    shutil.rmtree(encoder)
    assert "holds only adapters for" in run("train", "--resume", "--output_dir", "run", fails=True).err
    run(*predict, "run")


def test_last_gets_its_encoder_from_the_commit_that_it_trained_on(train, tiny, monkeypatch):
    commits, newest = {"old": tiny(), "new": tiny(initializer_range=0.05)}, ["old"]

    monkeypatch.setattr(hub, "_resolve", lambda name: newest[0])
    fetch = hub.fetch

    def fetch_from_commit(name, file, commit=None):
        return fetch(name if hub.is_local(name) else str(commits[commit or hub.revision(name)]), file)

    monkeypatch.setattr(hub, "fetch", fetch_from_commit)
    train("lasts", *LORA, model="owner/encoder")
    assert read_json("run/last/adapter_config.json")["revision"] == "old"
    newest[0] = "new"
    assert_same(load_model("run/last").state_dict(), weights("run/best"), tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["best", "last"])
def test_a_run_with_adapters_starts_from_another(train, start):
    train("lasts", *LORA, out="first")
    train("lasts", *LORA, "--learning_rate", 0, model=f"first/{start}")
    if start == "last":  # it is rewritten as its run goes on, so the new run does not rely on it
        shutil.rmtree("first/last")
    assert_same(load_model("run/last").state_dict(), weights("first/best"), tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["adapter_config.json", "adapter_model.safetensors", "base_model.crc32"])
@pytest.mark.parametrize("content", [None, b"{\xff"], ids=["missing", "damaged"])
def test_a_damaged_last_gets_one_message(train, run, file, content):
    train("lasts", *LORA, rows=(8, 2, 2))
    path = Path("run/last", file)
    path.write_bytes(content) if content else path.unlink()
    assert "run/last" in run("train", "--resume", "--output_dir", "run", fails=True).err


def test_adapters_and_a_frozen_encoder_are_refused_together(train):
    assert "Pass one of them" in train("lasts", *LORA, "--update_bert_opt", 1, fails=True).err
