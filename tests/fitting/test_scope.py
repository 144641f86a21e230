"""A classifier from `fit` flags what is unlike all that it learnt."""

import random
from itertools import combinations

import numpy as np
import pyarrow.parquet
import pytest

import mt_dnn
from mt_dnn.fitting import recipe
from mt_dnn.fitting.scope import find_centres
from tests.support.backends import assert_same_answers
from tests.support.helpers import FILLER, write_rows

UNRELATED = ["9 8 7 6 5 4 3 2 1", "zzzzzzzzzzzzzz", "? ! ? ! ; ; ; ; ;"]


def tickets(count, seed):
    rng = random.Random(seed)
    cues = [["good", "bad"][n % 2] for n in range(count)]
    rows = [{"text": " ".join([cue, *rng.sample(FILLER, 5), cue]), "topic": cue} for cue in cues]
    rows[0]["topic"] = "bad"  # an error for the report
    return rows


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [False, True])
def test_a_twentieth_of_new_rows_is_flagged_and_every_unrelated_one(tiny, run, monkeypatch, tmp_path, frozen):
    monkeypatch.setattr(recipe, "epochs_for", lambda rows: 1)
    monkeypatch.setattr("mt_dnn.fitting.choice.FROZEN_LEAD", -1e9 if frozen else 1e9)
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 20)
    monkeypatch.setattr("mt_dnn.fitting.report.page.confidence_plot", lambda held_out: "<svg/>")
    settings = {"model": tiny(num_hidden_layers=1), "folds": 2, "adv_method": "none", "output_dir": "run"}
    mt_dnn.fit(tickets(160, 0), "topic", **settings).predictor.save("a")
    texts = [row["text"] for row in tickets(400, 1)]
    answers = mt_dnn.Predictor.load("a").predict("topic", [*UNRELATED, *texts])
    assert all(answer.out_of_scope and answer.label for answer in answers[:3])
    assert 0.005 < np.mean([answer.out_of_scope for answer in answers[3:]]) < 0.1
    assert "misleading words" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    if frozen:
        return
    write_rows(tmp_path / "in.tsv", [["text"], UNRELATED[:1], texts[:1]])
    run("export", "--checkpoint", "run", "--task", "topic", "--format", "onnx", "--output_dir", "out")
    assert_same_answers("run", "out", "topic", [*UNRELATED, *texts[:40]])
    run("predict", "--checkpoint", "out", "--input", "in.tsv", "--output", "out.parquet")
    assert pyarrow.parquet.read_table("out.parquet")["out_of_scope"].to_pylist() == [True, False]


def test_each_centre_is_the_mean_of_at_least_five_rows():
    vectors = np.eye(40)[:, np.random.default_rng(0).permutation(40)]  # a centre's entries show whose mean it is
    vectors[:20] += 3 * vectors[0]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    members = [set(np.flatnonzero(centre)) for centre in find_centres(vectors)]
    assert min(map(len, members)) >= 5 and len(set().union(*members)) == 40
    assert all(len(first & second) <= 1 for first, second in combinations(members, 2))
