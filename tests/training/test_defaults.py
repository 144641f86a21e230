"""What a run chooses by itself, and the settings that it refuses."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import yaml

import mt_dnn
from data_utils.metrics.accumulator import Scores
from data_utils.tasks.definition import TaskDef
from mt_dnn.config import TrainConfig
from mt_dnn.inference.calibration import fit_calibration
from mt_dnn.modeling.metadata import HeadMetadata
from mt_dnn.run.state import Evaluation
from mt_dnn.training import rates
from mt_dnn.training.data.loading import chosen_tasks, load_data
from mt_dnn.training.validation import selection_score
from tests.support.helpers import FILLER, read_json, weights, write_rows, write_tasks
from tests.support.modelling import assert_same


@pytest.mark.parametrize(
    ("width", "rows", "settings", "rate"),
    [
        (768, 3000, {}, 1e-5),
        (768, 300, {}, 3e-5),
        (1024, 300, {}, 1e-5),
        (384, 3000, {}, 1e-4),
        (768, 3000, {"lora_rank": 8}, 2e-4),
        (1024, 3000, {"lora_rank": 8}, 1e-4),
        (768, 3000, {"update_bert_opt": 1}, 1e-3),
    ],
)
def test_the_rate_follows_the_encoder_and_the_rows(width, rows, settings, rate):
    assert rates.default_rate(width, rows, TrainConfig(**settings)) == rate


@pytest.mark.parametrize(("few_rows", "epochs", "rate"), [(10, 5, 1e-4), (1000, 3, rates.NARROW_RATE_FOR_FEW_ROWS)])
def test_a_run_says_and_records_what_it_chose_and_resumes_with_it(run, tiny, monkeypatch, few_rows, epochs, rate):
    monkeypatch.setattr(rates, "FEW_ROWS", few_rows)
    monkeypatch.setattr(rates, "ROWS_SEEN", 30)
    tasks = write_tasks(Path("data"), ["lasts"], rows=(12, 2, 2))
    out = run("train", "--task_def", tasks, "--model", tiny(), "--eval_per_epochs", 9, "--output_dir", "run").out
    assert f"--learning_rate {rate:g} --epochs {epochs}" in out and f": {epochs} updates" in out
    saved = yaml.safe_load(Path("run/config.yml").read_text())
    assert (saved["epochs"], saved["learning_rate"]) == (epochs, rate)

    monkeypatch.setattr(rates, "FEW_ROWS", 1010 - few_rows)
    mt_dnn.train(TrainConfig(task_def=tasks, init_checkpoint=tiny(), eval_per_epochs=9, output_dir="run", resume=True))
    assert yaml.safe_load(Path("run/config.yml").read_text()) == saved


@pytest.mark.slow
def test_an_adversarial_setting_needs_a_method(train):
    assert "--adv_epsilon is set, but no" in train("lasts", "--adv_epsilon", 0.1, fails=True).err
    with pytest.raises(mt_dnn.InputError, match="--adv_k is set"):
        mt_dnn.train(TrainConfig(task_def="data/tasks.yml", adv_k=2))
    tasks = Path("data/tasks.yml")
    plain = tasks.read_text()
    tasks.write_text(plain.replace("lasts: {", "lasts: {enable_adv: false, "))
    assert "no task would train with alice" in train("lasts", "--adv_method", "alice", fails=True).err
    tasks.write_text(plain.replace("lasts: {", "lasts: {adv_alpha: 2, "))
    assert "'lasts' sets `adv_alpha`" in train("lasts", fails=True).err
    assert not Path("run").exists()
    train("lasts", "--adv_method", "none", "--adv_epsilon", 0.1)
    assert "--adv_stack was auto" in train("lasts", "--resume", "--adv_stack", "on", fails=True).err


def test_an_error_in_large_units_does_not_drown_a_percentage():
    tasks = {
        "kind": TaskDef(data_format="PremiseOnly", task_type="Classification", metric_meta=["ACC"]),
        "price": TaskDef(data_format="PremiseOnly", task_type="Regression", metric_meta=["MSE"]),
    }

    def score(accuracy, error):
        scores = {"kind": Scores(9, {"ACC": accuracy}), "price": Scores(9, {"MSE": error}, {"MSE": (1e6, "the mean")})}
        return selection_score(
            tasks, [Evaluation(epoch=0, step=1, task=x, split="dev", scores=scores[x]) for x in tasks]
        )

    assert score(90.0, 4e5) == pytest.approx((90 + 60) / 2)
    assert score(90.0, 4.01e5) > score(50.0, 4e5)


@pytest.mark.slow
def test_a_failing_plugin_metric_does_not_lose_the_epoch(train):
    train("lasts", out="whole")
    failures = [ZeroDivisionError()]

    def fragile(gold, predicted):
        if failures:
            raise failures.pop()
        return 1.0

    mt_dnn.register_metric("Fragile", fragile)
    tasks = Path("data/tasks.yml")
    tasks.write_text(tasks.read_text().replace("[ACC, F1, AUC]", "[ACC, Fragile]"))
    assert "Fragile" in train("lasts", fails=True).err
    assert "Resuming after update 3" in train("lasts", "--resume").out
    assert read_json("run/results.json")["scores"]["lasts"]["dev"]["Fragile"] == 1
    assert_same(weights("run/best"), weights("whole/best"), tolerance=0)


def test_no_dev_row_is_scored_with_thresholds_that_it_helped_to_fit(run, tiny):
    rng = random.Random(0)
    write_rows(Path("rows.tsv"), [["text", "label"], *([f"row {n}", rng.choice(["a", "b", "a,b"])] for n in range(60))])
    keys = "data_format: PremiseOnly, task_type: MultiLabel, columns: {premise: text}, dev_share: 0"
    Path("t.yml").write_text(f"t: {{{keys}, files: {{train: rows.tsv}}}}")
    config = TrainConfig(task_def="t.yml", init_checkpoint=tiny())
    split = load_data(config, chosen_tasks(config)).pool("t")
    logits = np.random.default_rng(0).normal(size=(60, 2))
    head = HeadMetadata(definition=split.kind.task)
    used = logits - np.array([own.decision for own in fit_calibration(head, split, list(logits))]) * head.temperature
    first = np.isclose(used, used[0]).all(1)
    for half in (first, ~first):
        others = split.kind.thresholds(list(split.subset(~half)), list(logits[~half]))
        np.testing.assert_allclose(used[half], np.tile(others, (half.sum(), 1)), atol=1e-6)
    assert head.thresholds == split.kind.thresholds(list(split), list(logits))


@pytest.mark.slow
def test_a_refitted_span_model_gets_its_threshold_from_the_folds(run, tiny):
    rng, paragraphs = random.Random(0), []
    for n in range(36):
        answers = [{"text": "monday", "answer_start": 0}] if n % 2 else []
        asked = {"id": f"q{n}", "question": "what", "answers": answers, "is_impossible": not answers}
        paragraphs.append({"context": " ".join(["monday", *rng.choices(FILLER, k=6)]), "qas": [asked]})
    Path("rows.json").write_text(
        json.dumps({"data": [{"title": f"t{n}", "paragraphs": [x]} for n, x in enumerate(paragraphs)]})
    )
    Path("t.yml").write_text("t: {data_format: CLUE_SPAN, task_type: SpanYN, files: {train: rows.json}}")
    run(
        "train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1, "--folds", 2, "--refit", "--output_dir", "run"
    )
    assert sum(read_json("run/best/mt_dnn.json")["tasks"]["t"]["thresholds"]) != 0


def test_a_changed_source_under_data_dir_is_refused(run, tiny):
    tasks = write_tasks(Path("data"), ["lasts"])
    run("prepro", "--task_def", tasks, "--model", tiny())
    with Path("data/lasts_train.tsv").open("a") as file:
        file.write("99\tyes\tthe dog reigned\n")
    error = run("train", "--task_def", tasks, "--data_dir", "data/tiny-roberta", fails=True).err
    assert "lasts_train.tsv: has changed since it was preprocessed" in error
