import csv
import random
import re
import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import f1_score

import mt_dnn
from mt_dnn.fitting import recipe
from mt_dnn.fitting.report.plots import confidence_plot
from mt_dnn.training.step import TrainStep
from tests.support.helpers import FILLER, read_csv, read_json, read_lines, weights
from tests.support.modelling import assert_same

CUES = {"billing": "good yes", "outage": "bad no", "other": "monday today"}
PLOT = "mt_dnn.fitting.report.page.confidence_plot"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recipe, "epochs_for", lambda rows: 2)
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 100)
    monkeypatch.setattr(PLOT, lambda held_out: "<svg/>")


def tickets(count=60):
    rng = random.Random(0)
    topics = [[*CUES, "billing"][n % 4] for n in range(count)]
    return [
        {"id": n, "message": " ".join([*rng.choices(FILLER, k=3), *[CUES[topic]] * 3]), "topic": topic}
        for n, topic in enumerate(topics)
    ]


def write(rows, path="tickets.csv"):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def fit(run, tiny):
    def command(rows, *flags, out="run", fails=False):
        fixed = ["--model", tiny(), "--output_dir", out, "--adv_method", "none"]
        return run("fit", write(rows), *fixed, *flags, fails=fails)

    return command


@pytest.mark.slow
def test_a_table_becomes_a_model_an_estimate_and_a_report(fit, run, deep, monkeypatch):
    monkeypatch.setattr(PLOT, confidence_plot)
    rows = tickets(90)
    rows[4] |= {"topic": "outage", "message": rows[4]["message"] + " <b>`x`</b>"}
    rows[9]["topic"] = rows[10]["topic"] = ""
    out = fit(rows, "--label", "Topic", "--model", deep()).out
    assert "Text: 'message'" in out and "Classification with 3 labels" in out and "2 rows have no label" in out

    names, gold, guesses = sorted(CUES), [], []
    for fold in range(3):
        scores = read_json(max(Path(f"run/fold_{fold}").glob("topic_dev_scores*")))
        assert Counter(rows[int(uid)]["topic"] for uid in scores["uids"]).keys() == set(names)
        gold += [rows[int(uid)]["topic"] for uid in scores["uids"]]
        guesses += scores["labels"]
    estimate = read_json("run/fit.json")["estimates"]["topic"]
    assert len(gold) == 88 and estimate["model"]["F1MAC"] == pytest.approx(
        100 * f1_score(gold, guesses, average="macro")
    )
    assert estimate["low"]["F1MAC"] < estimate["model"]["F1MAC"] <= estimate["high"]["F1MAC"]
    assert min(estimate["model"]["F1MAC"], estimate["TF-IDF"]["F1MAC"]) > 90 > 30 > estimate["constant guess"]["F1MAC"]

    first = read_csv("run/topic_suspects.csv")[0]
    assert (first["line"], first["topic"], first["prediction"]) == ("6", "outage", "billing")
    assert [(x["line"], x["prediction"]) for x in read_csv("run/topic_unlabelled.csv")] == [
        ("11", "outage"),
        ("12", "other"),
    ]
    page = Path("run/report.html").read_text()
    assert "&lt;b&gt;`x`&lt;/b&gt;" in page and not re.search(r"<b>|<script|https?:", page)

    run("predict", "--checkpoint", "run", "--input", "tickets.csv", "--output", "all.csv")
    run("predict", "--checkpoint", "run", "--input", write(rows[:9], "some.csv"), "--with_label")
    assert read_csv("all.csv")[9]["prediction"] == "outage"
    run("train", "--config", "run/config.yml", "--output_dir", "again")
    assert_same(weights("again/best"), weights("run/best"), tolerance=0)
    assert read_json("again/best/mt_dnn.json")["tasks"]["topic"]["temperature"] != 1
    assert "already holds a fit" in fit(rows, "--label", "topic", fails=True).err


@pytest.mark.slow
def test_several_labels_share_folds_that_keep_groups_and_equal_texts_whole(fit):
    rows = [x | {"customer": f"c{x['id'] // 3}", "size in €": x["id"] % 4 + x["id"] / 100} for x in tickets()]
    rows[30]["message"], rows[7]["size in €"] = rows[1]["message"].upper(), ""
    out = fit(rows, "--label", "topic", "--label", "size in €", "--group", "customer").out
    assert "Task size-in: Regression" in out and "mean squared error" in out
    folds = {}
    for fold in range(3):
        topic, size = (
            read_json(max(Path(f"run/fold_{fold}").glob(f"{x}_dev_scores*")))["uids"] for x in ("topic", "size-in")
        )
        assert set(topic) - {"7"} == set(size)
        folds |= dict.fromkeys(map(int, topic), fold)
    assert all(folds[n] == folds[n // 3 * 3] for n in range(60)) and folds[30] == folds[1]
    assert len(read_csv("run/size-in_unlabelled.csv")) == 1


@pytest.mark.slow
def test_the_frozen_encoder_is_kept_when_tuning_spoils_it(fit, tiny, monkeypatch):
    monkeypatch.setitem(recipe.NARROW_SETTINGS, "learning_rate", 0.5)
    assert "worse than the frozen encoder" in fit(tickets(), "--label", "topic").out
    name = "encoder.layer.0.output.dense.weight"
    assert weights("run/best")[f"encoder.hf.{name}"].equal(weights(tiny())[name])
    estimate = read_json("run/fit.json")["estimates"]["topic"]
    assert estimate["fine-tuned model"]["ACC"] < estimate["model"]["ACC"] == 100 > estimate["low"]["ACC"]


@pytest.mark.slow
def test_a_large_file_has_one_held_out_part(fit, monkeypatch):
    monkeypatch.setattr("mt_dnn.fitting.recipe.MOST_CROSS_VALIDATED", 50)
    assert "Scores of 10 rows that were held out" in fit(tickets(100), "--label", "topic").out
    assert read_json("run/best/mt_dnn.json")["tasks"]["topic"]["rows"] == 100 == len(read_lines("run/data/train.jsonl"))
    monkeypatch.setattr("mt_dnn.fitting.dataset.MOST_ROWS", 99)
    assert "more than 99 rows. Use train.py" in fit(tickets(100), "--label", "topic", out="b", fails=True).err


@pytest.mark.slow
def test_a_stopped_fit_goes_on(fit, monkeypatch):
    fit(tickets(), "--label", "topic", out="whole")
    update, calls = TrainStep.update, iter(range(1000))

    def stopping(*args, **options):
        if next(calls) == 7:
            signal.raise_signal(signal.SIGTERM)
        return update(*args, **options)

    monkeypatch.setattr(TrainStep, "update", stopping)
    assert "the same command with --resume" in fit(tickets(), "--label", "topic", fails=True).err
    assert "have changed" in fit(tickets(59), "--label", "topic", "--resume", fails=True).err
    assert "Fold 1" not in fit(tickets(), "--label", "topic", "--resume").out
    assert read_json("run/fit.json") == read_json("whole/fit.json")


@pytest.mark.slow
def test_a_class_of_one_row_and_pairs_of_texts(fit):
    rows = [row | {"reply": f"the old dog {row['id']}"} for row in tickets(30)]
    rows[0]["topic"] = "rare"
    outcome = fit(rows, "--label", "topic", "--text", "message", "--text", "reply")
    assert "only one row has the label 'rare'" in outcome.err
    assert yaml.safe_load(Path("run/tasks.yml").read_text())["topic"]["columns"]["hypothesis"] == ["reply"]


@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        (lambda row: row | {"topic": "billing"}, [], "every label in 'topic' is the same"),
        (lambda row: row | {"message": row["id"] * 7}, [], "no column seems to hold text. If one of 'id', 'message'"),
        (lambda row: {"topic": row["topic"]}, [], "no column of text"),
        (lambda row: row | {"reply": row["message"] + " ok"}, [], "several columns hold text: 'message', 'reply'"),
        (lambda row: row | {"topic": row["id"] % 15}, [], "Pass --task_type"),
        (lambda row: row | {"topic": f"t{row['id']}"}, [], "60 different labels in 60 rows"),
        (lambda row: row | {"topic": "#N/A"} if row["id"] == 3 else row, [], "line 5: #N/A is a spreadsheet's error"),
        (lambda row: row | {"message": " "} if row["id"] == 3 else row, [], "line 5: the text in the column 'message'"),
        (lambda row: row | {"topic": row["id"] / 7 or "none"}, [], "line 2: 'none' is not a number"),
        (lambda row: row | {"topic": ""} if row["id"] > 3 else row, [], "only 4 row(s) have a label"),
        (lambda row: row | {"shop": row["id"] % 2}, ["--group", "shop"], "too few different groups"),
        (lambda row: row | {"topic": ["1", "5", "1,5"][row["id"] % 3]}, [], "could divide labels or mark decimals"),
        (lambda row: row, ["--text", "body"], "no column 'body'"),
        (lambda row: row, ["--text", "topic"], "named twice"),
    ],
)
def test_a_table_that_cannot_be_learnt_gets_one_message(fit, change, flags, cause):
    assert cause in fit(list(map(change, tickets())), "--label", "topic", *flags, fails=True).err
    assert not Path("run").exists()


def test_a_folder_with_other_files_is_left_alone(fit):
    Path("run").mkdir()
    Path("run/report.html").write_text("mine")
    assert "holds no fit" in fit(tickets(), "--label", "topic", "--overwrite", fails=True).err


class Dataset(list):
    """What we use of a Hugging Face dataset: its rows, and the names of a `ClassLabel`."""

    names = tuple(sorted(CUES))

    @property
    def features(self):
        return {"topic": self}


@pytest.mark.slow
def test_rows_from_memory_give_what_the_file_gives(fit, tiny):
    rows = tickets(30)
    rows[2]["topic"] = None
    fit(rows, "--label", "topic")
    numbered = Dataset(row | {"topic": Dataset.names.index(row["topic"]) if row["topic"] else -1} for row in rows)
    for data in (pd.DataFrame(rows), numbered):
        predictor, scores = mt_dnn.fit(data, "topic", model=tiny(), adv_method="none")
        assert scores == read_json("run/fit.json")["estimates"]
    assert predictor.predict("topic", rows[1]["message"])[0].label == "outage"
    with pytest.raises(mt_dnn.InputError, match=r"data\[3\]: the text"):
        mt_dnn.fit([*rows[:3], rows[3] | {"message": np.nan}, *rows[4:]], "topic", model=tiny())
    with pytest.raises(mt_dnn.InputError, match="epoch is not a known setting"):
        mt_dnn.fit(rows, "topic", epoch=3)


@pytest.mark.slow
def test_train_takes_rows_from_memory(run, tiny):
    keys = "data_format: PremiseOnly, task_type: Classification, columns: {premise: message, label: topic}"
    train, dev = tickets(30)[:20], tickets(30)[20:]
    Path("files.yml").write_text(f"topic: {{{keys}, files: {{train: {write(train)}, dev: {write(dev, 'dev.csv')}}}}}")
    Path("bare.yml").write_text(f"topic: {{{keys}}}")
    common = {"init_checkpoint": tiny(), "epochs": 1}
    expected = mt_dnn.train(mt_dnn.TrainConfig(task_def="files.yml", output_dir="files", **common))
    config = mt_dnn.TrainConfig(task_def="bare.yml", output_dir="run", **common)
    assert mt_dnn.train(config, {"train": pd.DataFrame(train), "validation": dev}).scores == expected.scores
    assert_same(weights("run/best"), weights("files/best"), tolerance=0)
    with pytest.raises(mt_dnn.InputError, match="already holds a run"):
        mt_dnn.train(config, dev)
    assert "Resuming after update 2" in run("train", "--resume", "--output_dir", "run").out
    with pytest.raises(mt_dnn.InputError, match="Did you mean 'topic'"):
        mt_dnn.train(config, {"topics": train})
