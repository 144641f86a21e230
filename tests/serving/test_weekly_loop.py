import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine

from mt_dnn import Predictor
from mt_dnn.inference import labelling
from tests.support.helpers import FILLER, ROOT, read_csv

RELEASE = ROOT / "tests/release/324ee38"
MODEL = RELEASE / "finished"  # it has a task of each type


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("mt_dnn.fitting.recipe.epochs_for", lambda rows: 1)
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 100)
    monkeypatch.delenv("MT_DNN_API_KEY", raising=False)


def tickets(seed, count, **cues):
    rng, names = np.random.default_rng(seed), list(cues)
    labels = [names[n % len(names)] for n in range(count)]
    return pd.DataFrame(
        {"message": " ".join([*rng.choice(FILLER, 4), *[cues[label]] * 3]), "category": label} for label in labels
    )


def test_rows_are_offered_by_doubt_and_variety(run, monkeypatch):
    texts = [f"{word} {other}" for word in FILLER[:4] for other in ("blinked", "reigned", "cat")] * 2
    pd.DataFrame({"text": [*texts, "a road"], "label": [""] * len(texts) + ["yes"]}).to_csv("new.csv", index=False)
    flags = ["--checkpoint", MODEL, "--input", "new.csv", "--output", "next.csv", "--to_label"]
    pipeline = Predictor.load(MODEL).pipeline("lasts")
    answers = pipeline.predict(pipeline.records(texts), vectors=True)
    mean, expected = np.mean([x.vector for x in answers], 0, float), []

    def worth(n):
        distances = (cosine(answers[n].vector - mean, answers[taken].vector - mean) for taken in expected)
        return (1 - answers[n].prediction.confidence) * min([1, *distances])

    while len(expected) < 12:
        expected.append(max(range(12), key=worth))
    assert "Wrote 12 predictions" in run("predict", "--task", "lasts", *flags, 12).out
    offered = [row["text"] for row in read_csv("next.csv")]
    assert offered == [texts[n] for n in expected] and len(set(offered)) == 12

    monkeypatch.setattr(labelling, "CANDIDATES", 6)
    monkeypatch.setattr(labelling, "MOST_VARIED", 3)
    run("predict", "--task", "lasts", *flags, 99)
    rows = read_csv("next.csv")
    assert sorted(row["text"] for row in rows) == sorted(texts)
    confidences = [float(row["confidence"]) for row in rows]
    assert confidences[0] == min(confidences) and confidences[3:] == sorted(confidences[3:])

    Path("new.csv").write_text("text\n" + "\n".join(texts))
    run("predict", "--task", "amount", *flags, 3)
    assert len({row["text"] for row in read_csv("next.csv")}) == 3
    Path("new.csv").write_text("text,label\na road,yes\n")
    assert "has a label" in run("predict", "--task", "lasts", *flags, 3, fails=True).err


@pytest.mark.parametrize("task", ["lasts", "order", "amount", "choice", "times", "topics", "asks"])
def test_a_report_gives_each_type_the_scores_of_predict(run, task):
    file = RELEASE / f"data/{task}_dev.tsv"
    run("predict", "--checkpoint", MODEL, "--task", task, "--input", file, "--score", "scores.json")
    outcome = run("report", MODEL, MODEL, "--task", task, "--input", file)
    for metric, score in json.loads(Path("scores.json").read_text())["metrics"].items():
        old, new, lead = re.search(rf"^{metric} +(\S+) +(\S+) +(\S+)", outcome.out, re.M).groups()
        assert float(old) == float(new) == pytest.approx(score, abs=0.01) and float(lead) == 0
    assert "does not say which rows" in outcome.err and read_csv("report/changed.csv") == []


def test_a_report_on_a_file_needs_two_models(run):
    assert "OLD NEW" in run("report", MODEL, "--input", "a.csv", fails=True).err
    assert "not a file" in run("report", MODEL, MODEL, "--input", "a.csv", fails=True).err
    assert "without --input" in run("report", MODEL, "--task", "lasts", fails=True).err
