import random
import re
import shutil

import numpy as np
import pytest

from data_utils.errors import Errors
from data_utils.prepro import preprocess
from data_utils.rows.examples import labelled_examples
from data_utils.rows.zero_shot import ZeroShotTask
from data_utils.task_loading import load_tasks
from data_utils.tokens.batches import by_length
from mt_dnn import Predictor, TrainConfig
from mt_dnn import train as train_from_python
from mt_dnn.inference.calibration import fit_scaling
from mt_dnn.inference.pipeline import Pipeline
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.runtime import Runtime
from tests.support.helpers import (
    FILLER,
    ROOT,
    TASKS,
    read_csv,
    read_json,
    read_lines,
    weights,
    write_bundled_tasks,
    write_rows,
    write_tasks,
)
from tests.support.modelling import CPU


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    """A folder with `data/` and a `run/` on every test task."""
    root = tmp_path_factory.mktemp("trained")
    yml = write_tasks(root / "data", rows=(48, 32, 5))
    settings = {"epochs": 4, "batch_size": 8, "learning_rate": 5e-3, "bert_dropout_p": 0}
    train_from_python(
        TrainConfig(
            task_def=str(yml), root_dir=root / "data", init_checkpoint=str(tiny()), output_dir=root / "run", **settings
        )
    )
    preprocess(load_tasks(str(yml)), str(tiny()), root / "data", 512)
    return root


@pytest.fixture
def predict(run, trained):
    def scores(task, path, *flags, checkpoint=trained / "run"):
        run("predict", "--checkpoint", checkpoint, "--task", task, "--input", path, "--score", "s.json", *flags)
        return read_json("s.json")

    return scores


@pytest.mark.parametrize("task", TASKS)
def test_each_task_predicts_as_it_was_evaluated(predict, trained, task):
    expected = read_json(
        trained / f"run/{task}_dev_scores_epoch_{read_json(trained / 'run/results.json')['best_epoch']}.json"
    )
    assert list(expected) == ["metrics", "predictions", "uids", "scores", "labels"]
    assert len(expected["labels"]) == 32 and expected["metrics"]
    assert predict(task, trained / f"data/{task}_dev.tsv") == expected
    assert predict(task, trained / f"data/tiny-roberta/{task}_dev.json") == expected
    assert predict(task, trained / f"data/{task}_dev.tsv", "--batch_size_eval", 3)["scores"] == pytest.approx(
        expected["scores"], abs=1e-4
    )


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("label", [None, "", "?"], ids=["no column", "empty", "placeholder"])
def test_labels_are_optional(predict, trained, tmp_path, task, label):
    path = trained / f"data/{task}_dev.tsv"
    rows, at = [line.split("\t") for line in path.read_text().splitlines()], 2 if task == "choice" else 1
    found = predict(
        task,
        write_rows(tmp_path / "in.tsv", [[*r[:at], *([] if label is None else [label]), *r[at + 1 :]] for r in rows]),
    )
    assert found == predict(task, path) | {"metrics": {}}


def test_one_label_throughout_is_a_placeholder_unless_insisted_on(predict, tmp_path):
    path = write_rows(tmp_path / "in.tsv", [["0", "yes", "dog built"], ["1", "yes", "cat studied"]])
    assert predict("lasts", path)["metrics"] == {}
    assert predict("lasts", path, "--with_label", "--metric", "acc")["metrics"] == {"ACC": 100}


@pytest.mark.slow
def test_the_output_table_keeps_columns_order_and_words(predict, run, trained, tmp_path):
    texts = [f"{'dog ' * (n % 7)}{['built', 'blinked'][n % 2]}" for n in range(5000)]  # more than are sorted at once
    (tmp_path / "in.csv").write_text(
        "Note;text;label\n" + "".join(f"=00{n};{x};{['yes', 'no'][n % 2]}\n" for n, x in enumerate(texts))
    )
    found = predict("lasts", "in.csv", "--output", "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert list(rows[0]) == ["Note", "text", "label", "prediction", "probability_yes", "probability_no", "confidence"]
    assert all(row["confidence"] == row[f"probability_{row['prediction']}"] for row in rows)
    assert [(row["Note"], row["text"]) for row in rows] == [(f"'=00{n}", text) for n, text in enumerate(texts)]
    assert [row["prediction"] for row in rows] == found["labels"]
    alone = {text: Predictor.load(trained / "run").predict("lasts", text)[0] for text in set(texts)}
    assert found["scores"][::2] == pytest.approx([alone[text].probabilities["yes"] for text in texts], abs=1e-6)
    assert np.ptp(found["scores"][::2]) > 1e-4
    assert [float(row["probability_no"]) for row in rows] == pytest.approx(found["scores"][1::2], abs=1e-6)
    gold = ["--task_def", trained / "data/tasks.yml", "--task", "lasts", "--gold", "in.csv"]
    for predictions in ("out.csv", "s.json"):
        run("score", *gold, "--predictions", predictions, "--score", "again.json")
        assert read_json("again.json")["metrics"] == {key: found["metrics"][key] for key in ("ACC", "F1")}


@pytest.mark.parametrize("task", ["amount", "choice", "times"])
def test_other_task_types_are_written_and_scored_again(predict, run, trained, task):
    gold = trained / f"data/{task}_dev.tsv"
    found = predict(task, gold, "--output", "out.jsonl")
    assert [row["prediction"] for row in read_lines("out.jsonl")] == found["labels"]
    files = ["--gold", gold, "--predictions", "out.jsonl", "--score", "x.json"]
    run("score", "--task_def", trained / "data/tasks.yml", "--task", task, *files)
    assert read_json("x.json")["metrics"] == pytest.approx(found["metrics"])


def test_batches_keep_to_the_token_budget():
    rng = random.Random(0)
    records = [{"token_id": [[0] * rng.randint(1, 40)] * rng.randint(1, 3)} for _ in range(200)]
    batches = by_length(records, 100, None)
    assert sorted(n for batch in batches for n in batch) == list(range(200))
    for batch in batches:
        rows = [row for n in batch for row in records[n]["token_id"]]
        assert len(batch) == 1 or len(rows) * max(map(len, rows)) <= 100


def test_a_moved_model_stands_alone_and_keeps_its_label_names(train, run, tiny, tmp_path, monkeypatch):
    shutil.copytree(tiny(), tmp_path / "encoder")
    train("order", model="encoder")
    shutil.copy("data/order_dev.tsv", "in.tsv")
    expected = read_json("run/order_dev_scores_epoch_0.json")
    (tmp_path / "other.yml").write_text(
        f"order: {{{TASKS['order'].replace('before, after, while', 'while, before, after')}}}"
    )
    shutil.move("run/best", "moved")
    for folder in ("run", "data", "encoder"):
        shutil.rmtree(folder)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("the network was used"))
    run("predict", "--checkpoint", "moved", "--task_def", "other.yml", "--input", "in.tsv", "--score", "s.json")
    assert read_json("s.json") == expected
    assert {path.suffix for path in (tmp_path / "moved").iterdir()} == {".json", ".md", ".npy", ".safetensors"}


def test_a_damaged_model_folder_is_named(run, trained, tmp_path):
    from safetensors.torch import save_file

    def error(change):
        shutil.copytree(trained / "run/best", tmp_path / "m", dirs_exist_ok=True)
        change(tmp_path / "m")
        return run(
            "predict", "--checkpoint", "m", "--task", "lasts", "--input", trained / "data/lasts_dev.tsv", fails=True
        ).err

    for name in ("model.safetensors", "config.json", "tokenizer.json", "mt_dnn.json"):
        assert "error: " in error(lambda m, name=name: (m / name).write_bytes((m / name).read_bytes()[:90]))
        assert "error: " in error(lambda m, name=name: (m / name).unlink())
    kept = {key: value for key, value in weights(trained / "run/best").items() if key != "head:lasts.output.bias"}
    assert "lacks the weight head:lasts.output.bias" in error(lambda m: save_file(kept, m / "model.safetensors"))
    assert "format version 9" in error(lambda m: (m / "mt_dnn.json").write_text('{"format_version": 9}'))


def test_errors_in_the_request_lose_nothing(run, trained, tmp_path):
    good = shutil.copy(trained / "data/lasts_dev.tsv", "in.tsv")
    bad = write_rows(tmp_path / "bad.tsv", [["0", "yes", "dog"], ["0", "no", "cat"]])
    (tmp_path / "out.csv").write_text("earlier")
    for flags, cause in (
        (["--input", good], "Pass --task with one of: lasts"),
        (["--input", good, "--task", "last"], "Did you mean 'lasts'?"),
        (["--input", good, "--task", "lasts", "--score", good], "named twice"),
        (["--input", good, "--task", "lasts", "--metric", "MSE"], "not a metric of Classification"),
        (["--input", bad, "--task", "lasts"], "line 2: the uid '0' is already on line 1"),
        (["--input", "none.tsv", "--task", "lasts"], "not a file"),
        (["--input", good, "--task", "lasts", "--checkpoint", "nowhere"], "no such run or model"),
    ):
        assert cause in run("predict", "--checkpoint", trained / "run", "--output", "out.csv", *flags, fails=True).err
        assert (tmp_path / "out.csv").read_text() == "earlier"


def test_zero_shot_asks_the_templates_and_never_reads_the_labels(predict, trained, tmp_path):
    (tmp_path / "t.yml").write_text(
        "t:\n  data_format: PremiseAndOneHypothesis\n  task_type: Classification\n"
        "  labels: [no, yes]\n  events: 1\n  question: true\n"
        "  zero_shot: {question: 'how long {e1} {question}', candidates: {yes: '{hypothesis}', no: 'old {e1}'}}\n"
    )
    rows = [["0", "yes", "the dog <e1>left</e1> <q>what ?</q>", "good"], ["1", "no", "<e1>came</e1> {e1}", "bad"]]
    found = predict("t", write_rows(tmp_path / "in.tsv", rows), "--task_def", "t.yml", "--head", "choice")
    asked = [
        ("the dog left how long left what ?", ["old left", "good"]),
        ("came {e1} how long came", ["old came", "bad"]),
    ]
    expected = Predictor.load(trained / "run").predict("choice", asked)
    assert found["scores"] == pytest.approx([x for row in expected for x in row.probabilities.values()], abs=1e-5)
    assert found["labels"] == [["no", "yes"][int(row.label)] for row in expected]
    rows[0][1], rows[1][1] = "no", "yes"
    swapped = predict("t", write_rows(tmp_path / "in.tsv", rows), "--task_def", "t.yml")
    assert swapped["scores"] == found["scores"]
    assert swapped["metrics"]["ACC"] == 100 - found["metrics"]["ACC"]


@pytest.mark.slow
def test_debias_takes_each_wordings_mean_score_off_without_labels(predict, run, trained, tmp_path, monkeypatch):
    rng = random.Random(0)
    rows = [[str(n), rng.choice(["no", "yes"]), f"<e1>left</e1> {' '.join(rng.sample(FILLER, 3))}"] for n in range(30)]

    def scores(rows, *flags):
        found = predict("timeml", write_rows(tmp_path / "in.tsv", rows), "--head", "choice", *flags)
        return np.reshape(found["scores"], (-1, 2))

    plain = scores(rows)
    odds = np.log(plain[:, 1] / plain[:, 0])
    expected = 1 / (1 + np.exp(odds.mean() - odds))
    assert abs(expected - plain[:, 1]).min() > 1e-4
    assert scores(rows, "--debias")[:, 1] == pytest.approx(expected, abs=1e-5)

    monkeypatch.setattr("mt_dnn.inference.pipeline.MOST_FOR_BIAS", 20)
    others = [[uid, "no", text] for uid, _, text in reversed(rows)]
    assert scores(others, "--debias")[::-1] == pytest.approx(scores(rows, "--debias"), abs=1e-5)

    # A sweep has scored the rows already, and takes its sample from those scores.
    asked, path = ZeroShotTask("timeml", load_tasks("timeml", ["timeml"])["timeml"]), tmp_path / "in.tsv"
    pipeline = Pipeline([TorchBackend(load_model(trained / "run/best"), Runtime(CPU))], "choice", zero_shot=asked)
    examples = labelled_examples(path, pipeline.task)
    pipeline.debias(examples, path, list(pipeline.scored(examples, path)))
    answers = pipeline.answer(pipeline.encode(examples, path, Errors()))
    assert np.array([row.scores for *_, row in answers]) == pytest.approx(scores(rows, "--debias"), abs=1e-5)

    command = [
        "predict",
        "--checkpoint",
        trained / "run",
        "--debias",
        "--input",
        write_rows(tmp_path / "a.tsv", rows[:3]),
    ]
    assert "needs 20 rows, and this has 3" in run(*command, "--task", "timeml", fails=True).err
    assert "is for a zero-shot task" in run(*command, "--task", "lasts", fails=True).err


def test_zero_shot_says_what_it_lacks(run, trained, tmp_path):
    path = write_rows(tmp_path / "in.tsv", [["0", "yes", "<e1>left</e1>"]])
    common = ["predict", "--checkpoint", trained / "run", "--input", path]
    assert "needs a multiple-choice head" in run(*common, "--task", "timeml", "--head", "lasts", fails=True).err
    assert "no `zero_shot` block" in run(*common, "--task", "tbdense", fails=True).err


@pytest.mark.slow
def test_all_bundled_tasks_train_together_and_predict_also_zero_shot(run, tiny, tmp_path):
    tasks = write_bundled_tasks(tmp_path / "data")
    names = ",".join(tasks)
    run(
        "train", "--task_def", names, "--model", tiny(), "--epochs", 1, "--adv_method", "pkg_adv", "--output_dir", "all"
    )
    assert "Consistency" in read_json("all/results.json")["scores"]["matres"]["contrast_test"]
    run("train", "--task_def", "cosmosqa", "--model", tiny(), "--epochs", 1, "--output_dir", "cosmos")
    for checkpoint, name in [
        *(("all", name) for name in tasks),
        *(("cosmos", name) for name in ("mctaco", "timeml", "storycloze")),
    ]:
        files = ["--input", f"data/{name}_test.tsv", "--score", "s.json"]
        out = run("predict", "--checkpoint", checkpoint, "--task", name, *files).out
        assert ("zero-shot" in out) == (checkpoint == "cosmos")
        assert list(read_json("s.json")["metrics"]) == tasks[name].metric_meta
        assert len(read_json("s.json")["labels"]) == 8


@pytest.mark.slow
@pytest.mark.parametrize("line", ["class_weights: balanced", "class_weights: {rare: 19}", "logit_adjustment: 1"])
def test_one_line_raises_minority_recall_on_95_to_5_data(run, tiny, tmp_path, line):
    rng = random.Random(0)
    for split in ("train", "dev"):  # every rare row has the cue, but most rows with the cue are common
        rows = [["rare" if n % 20 == 0 else "common", "bad" if n % 5 == 0 else "good"] for n in range(200)]
        write_rows(
            tmp_path / f"t_{split}.tsv",
            [[str(n), x, f"{cue} {rng.choice(FILLER[:2])}"] for n, (x, cue) in enumerate(rows)],
        )
    recalls = []
    for out, extra in (("plain", ""), ("remedy", line)):
        (tmp_path / "t.yml").write_text(
            f"t: {{data_format: PremiseOnly, task_type: Classification, metric_meta: F1, fixed_split: true, {extra}}}"
        )
        flags = ["--epochs", 4, "--batch_size", 40, "--learning_rate", 1e-2, "--bert_dropout_p", 0, "--output_dir", out]
        outcome = run("train", "--task_def", "t.yml", "--root_dir", ".", "--model", tiny(), *flags)
        assert ("predicts only one class, 'common'" in outcome.err) == (out == "plain")
        recalls.append(np.mean(read_json(f"{out}/t_dev_scores_epoch_3.json")["predictions"][::20]))
    assert recalls == [0, 1]


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 3)) * 1.5
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
    assert fit_scaling(list(3 * logits), labels.tolist())[0] == pytest.approx(3, rel=0.06)


@pytest.mark.slow
def test_the_stored_temperature_divides_the_logits(train):
    train("order", "--epochs", 2, rows=(48, 40, 2))
    train("order", "--epochs", 2, "--no_calibrate", out="raw")
    temperature = read_json("run/last/mt_dnn.json")["tasks"]["order"]["temperature"]
    fitted, raw = (
        np.log(read_json(f"{x}/order_dev_scores_epoch_1.json")["scores"]).reshape(-1, 3) for x in ("run", "raw")
    )
    assert temperature != 1
    np.testing.assert_allclose(np.diff(fitted) * temperature, np.diff(raw), atol=1e-4)


@pytest.mark.slow
def test_the_example_in_your_own_data_runs(run, tiny, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/your-own-data.md").read_text(), re.DOTALL))
    (tmp_path / "tickets.csv").write_text(blocks["csv"])
    (tmp_path / "tickets.yml").write_text(blocks["yaml"])
    for line in blocks["sh"].splitlines():
        _, script, *flags = line.split()
        run(script.removesuffix(".py"), *flags, *(["--model", tiny()] if script == "train.py" else []))
    rows = read_csv(tmp_path / "predictions.csv")
    assert [row["text"] for row in rows] == [row["text"] for row in read_csv(tmp_path / "tickets.csv")]
    assert {row["prediction"] for row in rows} <= {"billing", "outage", "other"}


def test_progress_follows_the_batches(run, trained, monkeypatch):
    monkeypatch.setattr("mt_dnn.console.progress.SECONDS_BETWEEN_LINES", 0)
    flags = ["--task", "lasts", "--input", trained / "data/lasts_dev.tsv", "--batch_size_eval", 10]
    assert re.findall(r"(\d+)/32 rows", run("predict", "--checkpoint", trained / "run", *flags).err) == [
        "10",
        "20",
        "30",
        "32",
    ]
