"""The settings that `mt-dnn fit` is made of, as `train.py` has them."""

from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sklearn.linear_model import LogisticRegression, Ridge

import mt_dnn
from tests.support.helpers import TASKS, read_csv, read_json, read_lines, weights, write_tasks
from tests.support.modelling import assert_same

FROZEN = ["--head_init", "fitted", "--learning_rate", 0, "--no_calibrate"]


def define(name, keys):
    write_tasks(Path("data")).write_text(f"{name}: {{{TASKS[name]}, {keys}}}")
    rows = [line.split("\t") for line in Path(f"data/{name}_train.tsv").read_text().splitlines()]
    return [row[2] for row in rows], [row[1] for row in rows]


def stock_means(folder, texts):
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    with torch.no_grad():
        means = np.stack([model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0).numpy() for text in texts])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return means / means.var(0).sum() ** 0.5


def test_a_fitted_head_is_balanced_logistic_regression_on_the_normalised_mean(train, tiny):
    texts, labels = define("lasts", "pooling: mean, logit_adjustment: 1")
    assert "too few" not in train("lasts", *FROZEN).err
    plain = LogisticRegression(C=10, class_weight="balanced").fit(means := stock_means(tiny(), texts), labels)
    shares = [answer.probabilities["yes"] for answer in mt_dnn.Predictor.load("run").predict("lasts", texts)]
    balanced = plain.predict_proba(means) * np.unique(labels, return_counts=True)[1]
    assert shares == pytest.approx(balanced[:, 1] / balanced.sum(1), abs=5e-3)


def test_a_fitted_regression_head_is_ridge_regression(train, tiny):
    texts, labels = define("amount", "pooling: mean")
    train("amount", *FROZEN)
    plain = Ridge().fit(means := stock_means(tiny(), texts), np.array(labels, float))
    values = [answer.label for answer in mt_dnn.Predictor.load("run").predict("amount", texts)]
    assert values == pytest.approx(plain.predict(means), abs=1e-3)


@pytest.mark.slow
def test_mean_pooling_trains_adversarially_and_is_exported(train, run):
    """tests/fitting/test_scope.py exports such a head to ONNX."""
    define("lasts", "pooling: mean")
    train("lasts", "--head_init", "fitted", "--adv_method", "ml_alice")
    run("export", "--checkpoint", "run", "--task", "lasts", "--output_dir", "hf")
    assert [module["path"] for module in read_json("hf/modules.json")] == ["", "1_Pooling", "2_Normalize", "3_Dense"]
    assert weights("hf/3_Dense")["linear.weight"].shape == (2, 16) and read_json("hf/labels.json") == ["yes", "no"]
    define("order", "pooling: mean")
    assert "order.pooling cannot be mean with `events`" in train("order", out="b", fails=True).err


@pytest.mark.slow
def test_runs_that_cannot_learn_are_warned_of_and_pointed_to_fit(train):
    err = train("lasts,times", "--learning_rate", 0).err
    assert "only 6 updates" in err and "is no better than a constant guess" in err and "`mt-dnn fit`" in err
    assert "no effect on choice" in train("choice", *FROZEN, out="b").err
    assert "too few" not in train("lasts", "--learning_rate", 0.01, out="c").err


@pytest.mark.slow
def test_fewer_evaluations_train_the_same_model(train):
    train("lasts", "--epochs", 5, "--eval_per_epochs", 2)
    train("lasts", "--epochs", 5, out="each")
    assert [x["epoch"] for x in read_json("run/results.json")["evaluations"] if x["split"] == "dev"] == [1, 3, 4]
    assert_same(weights("run/last"), weights("each/last"), tolerance=0)


@pytest.mark.slow
def test_tasks_on_one_file_share_their_dev_rows_and_their_folds(run, tiny):
    cells = (f"the {'dog ' * n}left,{'abc'[n % 3]},{'' if n < 5 else 'xy'[n // 7 % 2]}\n" for n in range(40))
    Path("both.csv").write_text("text,first,second\n" + "".join(cells))
    keys = "data_format: PremiseOnly, task_type: Classification, files: {train: both.csv}"
    tasks = "".join(f"{name}: {{{keys}, columns: {{label: {name}}}MORE}}\n" for name in ("first", "second"))
    Path("tasks.yml").write_text(tasks.replace("MORE", ""))
    assert "set `skip_unlabelled: true`" in run("prepro", "--task_def", "tasks.yml", "--model", tiny(), fails=True).err
    Path("tasks.yml").write_text(tasks.replace("MORE", ", skip_unlabelled: true"))
    flags = ["--task_def", "tasks.yml", "--model", tiny(), "--epochs", 1]
    run("train", *flags, "--train_datasets", "second", "--output_dir", "alone")
    assert "5 rows of train have no label" in run("train", *flags, "--folds", 2, "--output_dir", "run").out
    unlabelled = set("01234")
    run("prepro", "--task_def", "tasks.yml", "--model", tiny())
    first, second = (
        {x["uid"] for x in read_lines(f"data/tiny-roberta/{name}_dev.json")} for name in ("first", "second")
    )
    assert first - unlabelled == second != set()
    first, second = (set(read_json(f"run/fold_0/{x}_dev_scores_epoch_0.json")["uids"]) for x in ("first", "second"))
    assert first - unlabelled == second


@pytest.mark.slow
def test_unsure_rows_are_left_unanswered_and_the_others_are_scored(train, run):
    train("order,amount", "--epochs", 2)
    flags = ["--checkpoint", "run", "--task", "order", "--input", "data/order_train.tsv"]
    run("predict", *flags, "--output", "all.csv")
    rows = read_csv("all.csv")
    confidences = [max(float(x) for key, x in row.items() if "probability" in key) for row in rows]
    least = float(np.median(confidences))
    expected = [row["prediction"] if x >= least else "" for row, x in zip(rows, confidences, strict=True)]
    out = run("predict", *flags, "--min_confidence", least, "--output", "sure.csv", "--score", "sure.json").out
    assert [row["prediction"] for row in read_csv("sure.csv")] == expected and "12 of the 24 rows are unanswered" in out
    accuracy = 100 * np.mean([row["label"] == guess for row, guess in zip(rows, expected, strict=True) if guess])
    assert read_json("sure.json")["metrics"]["ACC"] == pytest.approx(accuracy)
    for path in ("sure.csv", "sure.json"):
        scored = run(
            "score", "--task_def", "data/tasks.yml", "--task", "order", "--gold", flags[-1], "--predictions", path
        )
        assert f"{accuracy:.2f}" in scored.out and "unanswered" in scored.err
    predictor = mt_dnn.Predictor.load("run")
    answers = predictor.predict("order", [row["premise"] for row in rows], min_confidence=least)
    assert [answer.label for answer in answers] == [guess or None for guess in expected]
    with pytest.raises(mt_dnn.InputError, match="min_confidence is for classification"):
        predictor.predict("amount", "the dog", min_confidence=0.5)
