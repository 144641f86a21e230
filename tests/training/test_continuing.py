"""What a run keeps of the model or the run that it goes on from."""

import json
import signal
from pathlib import Path

import pytest
import torch
import yaml

import mt_dnn
from tests.support.helpers import read_json, weights, write_rows
from tests.support.interfering import at_update


@pytest.mark.slow
@pytest.mark.parametrize("labels", [["while", "before"], ["while", "never", "Before"]], ids=["fewer", "others"])
def test_a_trained_head_is_kept_with_its_labels_matched_by_name(train, labels):
    train("order", out="first")
    Path("data/tasks.yml").write_text(
        f"order: {{data_format: PremiseOnly, task_type: Classification, events: 2, labels: {labels}}}"
    )
    for split in ("train", "dev", "test"):
        rows = [[str(n), x, f"{split} {'old ' * n}<e1>left</e1> <e2>came</e2>"] for n, x in enumerate(labels * 2)]
        write_rows(Path(f"data/order_{split}.tsv"), rows)
    assert "order: continuing with the head" in train("order", "--learning_rate", 0, model="first").out
    old, new = weights("first/best"), weights("run/best")
    assert torch.equal(new["head:order.pooler.weight"], old["head:order.pooler.weight"])
    for name in ("head:order.output.weight", "head:order.output.bias"):
        assert len(new[name]) == len(labels) and torch.equal(new[name][[0, -1]], old[name][[2, 0]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("began_with_bf16", "recorded", "has_bf16", "precision"),
    [
        (True, True, True, "bf16"),
        (False, True, True, "fp32"),
        (False, False, True, "fp32"),
        (True, True, False, "fp32"),
    ],
)
def test_a_resumed_run_keeps_its_precision_if_the_cpu_has_it(
    train, run, monkeypatch, began_with_bf16, recorded, has_bf16, precision
):
    monkeypatch.setattr("mt_dnn.runtime.cpu_has_bf16", lambda: began_with_bf16)
    at_update(monkeypatch, 0, lambda: signal.raise_signal(signal.SIGINT))
    train("lasts", fails=True)
    if not recorded:
        metadata = read_json("run/last/mt_dnn.json")
        del metadata["origin"]["precision"]
        Path("run/last/mt_dnn.json").write_text(json.dumps(metadata))
    monkeypatch.setattr("mt_dnn.runtime.cpu_has_bf16", lambda: has_bf16)
    said = run("train", "--resume", "--output_dir", "run")
    assert f"thread(s), {precision}" in said.out
    assert ("goes on in fp32" in said.err) == (began_with_bf16 and not has_bf16)


def test_a_run_that_recorded_the_attention_site_resumes_without_naming_it(train):
    assert "adv_site" not in train("lasts", "--adv_site", "attention").err
    settings = yaml.safe_load(Path("run/config.yml").read_text())
    del settings["format_version"], settings["adv_site"]
    assert mt_dnn.train(mt_dnn.TrainConfig(**settings, resume=True)).scores == read_json("run/results.json")["scores"]
