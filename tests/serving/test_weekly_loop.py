import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine
from sklearn.metrics import accuracy_score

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


def call_in_a_process(serve, curl):
    """The answer to the manual's `curl`, from a server that imports no torch and that SIGTERM then stops."""
    code = "import sys; from mt_dnn.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    with subprocess.Popen(
        [sys.executable, "-c", code, *serve, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as own:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", own.stdout.readline())[0]
            words = [word.replace("localhost:8000", address) for word in curl]
            reply = subprocess.run([*words, "--noproxy", "*"], capture_output=True, check=True).stdout
        finally:
            own.send_signal(signal.SIGTERM)
        assert (own.stdout.read(), own.wait()) == ("Stopped.\n", 0)
    return json.loads(reply)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="the manual calls the server with curl")
def test_the_manual_goes_from_a_spreadsheet_to_an_endpoint_and_to_the_next_model(run, tiny, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).replace("python predict.py", "mt-dnn predict")
    fit, export, serve, curl, offer, fit_again, report = map(shlex.split, script.replace("\\\n", "").splitlines())
    cues = {"billing": "good yes", "outage": "bad no", "account": "monday today"}
    first, new = tickets(0, 20, billing=cues["billing"], outage=cues["outage"]), tickets(1, 18, **cues)
    kept_out = tickets(2, 30, **cues)
    pd.concat([first, new.assign(category="")]).to_excel("tickets.xlsx", index=False)
    new[["message"]].to_csv("new_messages.csv", index=False)
    pd.concat([kept_out, new[:2], tickets(3, 1, spam="zzq")]).to_excel("kept_out.xlsx", index=False)
    small = ["--model", tiny(num_hidden_layers=1), "--folds", 2, "--adv_method", "none"]

    run(*fit[1:], *small)
    run(*export[1:])
    (answer,) = call_in_a_process(serve[1:], curl)["predictions"]
    (expected,) = Predictor.load("models/week1").predict("category", json.loads(curl[-1])["rows"])
    assert (answer["label"], answer["confidence"]) == (expected.label, pytest.approx(expected.confidence))
    assert answer.keys() == json.loads(re.search(r"```json\n(.*?)```", page, re.S)[1])["predictions"][0].keys()

    run(*offer[1:])
    offered = pd.read_excel("to_label.xlsx").message.tolist()
    by_fit = [row["message"] for row in read_csv("runs/week1/category_unlabelled.csv")]  # in fp32, so near ties differ
    assert sorted(offered) == sorted(by_fit) and offered[:3] == by_fit[:3] != list(new.message[:3])
    pd.concat([first, new]).to_excel("tickets.xlsx", index=False)
    run(*fit_again[1:], *small)
    outcome = run(*report[1:])

    old, now = ([x.label for x in Predictor.load(own).predict("category", kept_out)] for own in report[2:4])
    before, after = (100 * accuracy_score(kept_out.category, own) for own in (old, now))
    line = re.search(r"^ACC +(\S+) +(\S+) +(\S+) +(\S+) to (\S+) +better$", outcome.out, re.M)
    *scores, low, high = map(float, line.groups())
    assert scores == pytest.approx([before, after, after - before], abs=0.01) and 0 < low < after - before < high
    assert "on 30 rows" in outcome.out and "learnt them: 2" in outcome.err and "'spam'" in outcome.err
    changed = {(row["text"], row["old"], row["new"]) for row in read_csv("report/changed.csv")}
    assert changed == {row for row in zip(kept_out.message, old, now, strict=True) if row[1] != row[2]}
    assert all(text in Path("report/report.html").read_text() for text, *_ in changed)
    first.to_csv("old.csv", index=False)
    assert "have learnt its rows" in run("report", *["models/week1"] * 2, "--input", "old.csv", fails=True).err
