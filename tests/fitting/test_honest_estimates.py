"""fit's estimate is one of new rows, and a fit loses nothing."""

import csv
import random
import signal
from pathlib import Path

import pandas as pd
import pytest

import mt_dnn
from mt_dnn.fitting import recipe
from mt_dnn.training.step import TrainStep
from tests.splitting.test_splitter import COPIES, sentence
from tests.support.helpers import FILLER, read_csv, read_json, weights
from tests.support.modelling import assert_same


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recipe, "epochs_for", lambda rows: 1)
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 50)
    monkeypatch.setattr("mt_dnn.fitting.report.page.confidence_plot", lambda held_out: "<svg/>")


def tickets(count):
    rng = random.Random(0)
    return [
        (" ".join([*rng.sample(FILLER, 4), cue, cue]), cue) for cue in (("good", "bad")[n % 2] for n in range(count))
    ]


@pytest.fixture
def fit(run, tiny):
    def command(rows, *flags, out="run", model=None, fails=False):
        with Path("t.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "topic"), *rows])
        fixed = ["--label", "topic", "--folds", 2, "--model", model or tiny(), "--output_dir", out]
        return run("fit", "t.csv", *fixed, "--adv_method", "none", *flags, fails=fails)

    return command


def estimate(run="run"):
    return read_json(f"{run}/fit.json")["estimates"]["topic"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.slow
def test_random_labels_are_estimated_at_chance_whatever_the_copies(fit):
    rng = random.Random(0)
    messages = [(sentence(rng, 2), rng.choice("abcd")) for _ in range(40)]
    fit([(copy(text, rng), label) for text, label in messages for copy in rng.sample(COPIES, 4)])
    assert all(estimate()[system]["ACC"] < 45 for system in ("model", "TF-IDF"))


@pytest.mark.slow
def test_more_than_ten_folds_pair_each_answer_with_its_row(fit):
    fit(tickets(24), "--folds", 12)
    labels = [label for _, label in tickets(24)]
    right = []
    for fold in range(12):
        scored = read_json(f"run/fold_{fold}/topic_dev_scores_epoch_0.json")
        right += [labels[int(uid)] == label for uid, label in zip(scored["uids"], scored["labels"], strict=True)]
    assert len(right) == 24 and estimate()["fine-tuned model"]["ACC"] == pytest.approx(100 * sum(right) / 24)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [5e-5, 3.0], ids=["tuned", "frozen"])
def test_a_run_has_one_score_and_it_is_the_one_that_was_chosen_by(rate, fit, run, monkeypatch):
    monkeypatch.setitem(recipe.NARROW_SETTINGS, "learning_rate", rate)
    rng = random.Random(1)
    out = fit([(text, label if rng.random() < 0.8 else "odd") for text, label in tickets(41)]).out
    found, score = estimate(), estimate()["model"]["F1MAC"]
    tuned, frozen = (found[system]["F1MAC"] for system in ("fine-tuned model", "frozen encoder"))
    assert score == (frozen if frozen - tuned > 25 / 41**0.5 else tuned) < 100
    assert rate < 1 or read_json("run/fit.json")["kept"] == "frozen encoder"
    assert f"{score:.1f}" in out and f"{score:.2f}" in run("report", "run").out
    for text in (run("info", "run").out, run("info", "run/best").out, Path("run/best/README.md").read_text()):
        assert f"F1MAC {score:.4g}" in text


@pytest.mark.slow
def test_a_frozen_encoder_whose_lead_could_be_chance_is_not_kept(fit, monkeypatch):
    monkeypatch.setitem(recipe.NARROW_SETTINGS, "learning_rate", 3.0)
    monkeypatch.setattr("mt_dnn.fitting.choice.FROZEN_LEAD", 1000)
    assert "leads by less than chance could" in fit(tickets(24)).out
    assert (
        estimate()["frozen encoder"]["F1MAC"] > estimate()["model"]["F1MAC"] == estimate()["fine-tuned model"]["F1MAC"]
    )


def test_a_fit_from_an_earlier_fit_scores_and_learns_the_new_rows(fit):
    rows = tickets(44)
    fit(rows[:30], out="first")
    assert "Scores of 14 rows" in fit([(f"Re: {text}", label) for text, label in rows], model="first").out
    assert read_json("run/best/mt_dnn.json")["tasks"]["topic"]["rows"] == 44
    name = "head:topic.output.weight"
    assert not weights("run/best")[name].equal(weights("first/best")[name])
    assert "starting model has learnt" in fit(rows[:30], model="first", out="same", fails=True).err
    Path("first/best/fingerprints.npy").unlink()
    assert "does not say on which rows" in fit(rows, model="first", out="older", fails=True).err


@pytest.mark.slow
def test_overwriting_checks_first_and_spares_the_users_files(fit):
    fit(tickets(20))
    for name in ("reviewed_suspects.csv", "my_answers.json", "data/notes.txt"):
        Path("run", name).write_text("mine")
    before = contents("run")
    fit(tickets(24), "--overwrite", model="./tinny", fails=True)
    fit(tickets(24), "--overwrite", "--folds", 20, "--group", "topic", fails=True)
    assert "would delete the model" in fit(tickets(24), "--overwrite", model="run/best", fails=True).err
    assert contents("run") == before
    fit(tickets(24), "--overwrite")
    assert {path for path, content in contents("run").items() if content == b"mine"} == {
        path for path, content in before.items() if content == b"mine"
    }
    assert read_json("run/best/mt_dnn.json")["tasks"]["topic"]["rows"] == 24 and not Path("run/unfinished").exists()


@pytest.mark.slow
def test_a_fit_goes_on_from_any_point_and_the_earlier_one_stays_until_then(fit, monkeypatch):
    monkeypatch.setitem(recipe.NARROW_SETTINGS, "learning_rate", 3.0)  # so that the frozen encoder is kept
    fit(tickets(24), out="whole")
    fit(tickets(20))
    before, update, replace = contents("run"), TrainStep.update, Path.replace

    def stopping(*args, **options):
        signal.raise_signal(signal.SIGTERM)
        return update(*args, **options)

    def dying(path, target):
        if Path(target) == Path("run/report.html"):
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(TrainStep, "update", stopping)
        for flag in ("--overwrite", "--resume", "--resume", "--resume"):  # in each fold, and twice in the last training
            fit(tickets(24), flag, fails=True)
            assert before.items() <= contents("run").items()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        fit(tickets(24), "--resume", fails=True)
    fit(tickets(24), "--resume")
    assert (
        read_json("run/fit.json") == read_json("whole/fit.json")
        and read_json("run/fit.json")["kept"] == "frozen encoder"
    )
    assert_same(weights("run/best"), weights("whole/best"), tolerance=0)
    assert "has finished" in fit(tickets(24), "--resume").out
    assert "--seed has changed" in fit(tickets(24), "--resume", "--seed", 1, fails=True).err


@pytest.mark.slow
def test_tables_name_a_dataframes_rows_by_its_index_and_the_predictor_can_be_saved(tiny, tmp_path):
    frame = pd.DataFrame([("the old road", None), *tickets(20)], columns=["text", "topic"], index=range(300, 279, -1))
    mt_dnn.fit(frame, "topic", model=tiny(), folds=2, adv_method="none", output_dir=tmp_path / "run")
    assert [row["index"] for row in read_csv(tmp_path / "run/topic_unlabelled.csv")] == ["300"]
    predictor, _ = mt_dnn.fit(frame, "topic", model=tiny(), folds=2, adv_method="none")
    predictor.save(tmp_path / "saved")
    assert mt_dnn.Predictor.load(tmp_path / "saved").predict("topic", "a dog") == predictor.predict("topic", "a dog")
    assert (tmp_path / "saved/fingerprints.npy").read_bytes() == (tmp_path / "run/best/fingerprints.npy").read_bytes()
    with pytest.raises(mt_dnn.InputError, match="already there"):
        predictor.save(tmp_path / "saved")
