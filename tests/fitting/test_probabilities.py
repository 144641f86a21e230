"""A balanced decision, with probabilities under the true class shares."""

import random
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import mt_dnn
from mt_dnn.fitting import recipe
from mt_dnn.inference.calibration import fit_scaling
from tests.support.helpers import FILLER, read_csv, read_json, read_lines, write_rows

CUES = ["good good good", "bad bad bad"]


def noisy_rows(count, seed=0):
    """A tenth are fraud. A quarter have the bad cue, and 36% of those are fraud."""
    rng, rows = random.Random(seed), []
    for n in range(count):
        fraud = n % 10 == 0
        bad = n % 100 != 0 if fraud else n % 100 > 82
        rows.append({"text": " ".join([CUES[bad], *rng.sample(FILLER, 4)]), "label": "fraud" if fraud else "ok"})
    return rows


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(recipe, "epochs_for", lambda rows: 1)
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 20)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["Classification", "MultiLabel"])
def test_fit_answers_for_the_rare_class_and_gives_its_true_probability(deep, quick, tmp_path, kind):
    fitted = mt_dnn.fit(
        noisy_rows(300), "label", model=deep(), task_type=kind, folds=2, adv_method="none", output_dir=tmp_path / "run"
    )
    texts = [row["text"] for row in noisy_rows(300, 1)]
    answers = fitted.predictor.predict("label", texts)
    fraud = np.array([answer.probabilities["fraud"] for answer in answers])
    chosen = np.array(["fraud" in answer.label for answer in answers])
    assert fraud.mean() == pytest.approx(0.1, abs=0.03)
    assert chosen.mean() > 0.15 and 0.2 < fraud[chosen].mean() < 0.45
    assert len(read_csv(tmp_path / "run/label_suspects.csv")) < 30
    if kind == "Classification":
        sure = fitted.predictor.predict("label", texts, min_confidence=0.55)
        assert [x.label for x in sure] == [x.label if x.probabilities[x.label] >= 0.55 else None for x in answers]
        assert any(x.label is None and x.probabilities["ok"] > 0.55 for x in sure)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "keys", "shift"),
    [
        ("Classification", "logit_adjustment: 1", np.log([0.1, 0.9])),
        ("Classification", "class_weights: balanced", np.log([0.1, 0.9])),
        ("Classification", "class_weights: {fraud: 4}", np.log([0.25, 1])),
        ("MultiLabel", "class_weights: balanced", np.log([1 / 9, 9])),
    ],
)
def test_predict_and_an_export_undo_the_balance_in_the_probabilities_alone(run, tiny, kind, keys, shift):
    rows = noisy_rows(30)
    write_rows(Path("rows.tsv"), [["text", "label"], *(row.values() for row in rows)])
    keys += ", data_format: PremiseOnly, columns: {premise: text}, files: {train: rows.tsv}, dev_share: 0"
    Path("t.yml").write_text(f"t: {{task_type: {kind}, labels: [fraud, ok], {keys}}}")
    run("train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1, "--output_dir", "run")
    run("predict", "--checkpoint", "run", "--input", "rows.tsv", "--score", "a.json", "--soft_labels", "soft.json")
    run("predict", "--checkpoint", "run,run/last", "--input", "rows.tsv", "--score", "ensemble.json")
    run("export", "--checkpoint", "run", "--task", "t", "--output_dir", "out")

    model, tokenizer = (x.from_pretrained("out") for x in (AutoModelForSequenceClassification, AutoTokenizer))
    logits = model(**tokenizer([row["text"] for row in rows], return_tensors="pt")).logits.detach().numpy()
    offsets = model.config.task_specific_params["mt_dnn"]["decision_offsets"]
    shares = expit if kind == "MultiLabel" else lambda x: softmax(x, 1)
    assert offsets == pytest.approx(shift, abs=1e-3)
    for found in map(read_json, ("a.json", "ensemble.json")):
        assert found["scores"] == pytest.approx(shares(logits).ravel(), abs=1e-5)
        picked = [np.flatnonzero(x > 0).tolist() if kind == "MultiLabel" else x.argmax() for x in logits - offsets]
        assert found["predictions"] == picked
    soft = [line["softlabel"] for line in read_lines("soft.json")]
    np.testing.assert_allclose(soft, shares(logits - offsets), atol=1e-5)
    assert "decision_offsets" in Path("out/README.md").read_text()


def test_scaling_finds_the_temperature_and_how_much_of_the_prior_is_missing():
    rng, prior = np.random.default_rng(0), np.log([0.8, 0.15, 0.05])
    evidence = rng.normal(scale=2, size=(4000, 3))
    labels = (evidence + prior + rng.gumbel(size=evidence.shape)).argmax(1)
    found = fit_scaling(list(0.5 * (evidence + 0.4 * prior)), labels.tolist(), prior)
    assert found == pytest.approx((0.5, 0.6), abs=0.05)
