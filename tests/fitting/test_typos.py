from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from sklearn.metrics import f1_score

import mt_dnn
from data_utils.metrics.accumulator import Accumulator
from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.rows.swaps import with_typos
from mt_dnn.fitting import choice, recipe
from mt_dnn.fitting.estimate import FINE_TUNED, ROBUST
from mt_dnn.training import cross_validation
from tests.support.helpers import FILLER, read_json, read_lines
from tests.support.modelling import definition

ROWS = [
    {"text": f"{FILLER[n % 14]} {FILLER[n % 5]} {cue} {cue}", "topic": cue}
    for n in range(15)
    for cue in ("blinked", "studied")
]


@pytest.fixture
def fit(tiny, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recipe, "epochs_for", lambda rows: 1)
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 20)
    return lambda **flags: mt_dnn.fit(ROWS, "topic", model=tiny(), folds=2, output_dir="run", **flags).scores["topic"]


@pytest.mark.slow
def test_a_named_method_is_kept_and_each_folds_model_answers_its_rows_with_typos(fit, monkeypatch):
    answers = []

    class Watched(cross_validation.Trainer):
        def outputs(self, split):
            for record in split:
                (text,) = with_typos(Example(Parts("", "", *record["text"])), definition("lasts"), 0.3, 0).texts
                ids = self.model.tokenizer.backend.encode(text).ids
                row = {"uid": "", "token_id": ids, "type_id": [0] * len(ids)}
                (own,) = cross_validation.raw_outputs(self.model, "topic", [row], self.runtime)
                answers.append((record["label"], own.argmax()))
            return super().outputs(split)

    monkeypatch.setattr(cross_validation, "Trainer", Watched)
    scores = fit(adv_method="text")
    assert scores["with typos"]["F1MAC"] == pytest.approx(
        100 * f1_score(*zip(*answers, strict=True), average="macro"), abs=0.01
    )
    assert read_json("run/fit.json")["kept"] == FINE_TUNED and "text_loss" in read_lines("run/metrics.jsonl")[0]
    assert "with typos" in Path("run/report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("error", "gain", "method"), [(0.5, 3, "text"), (0.7, 3, None), (0, 0, None)])
def test_by_default_the_adversary_is_kept_only_where_it_is_free(fit, monkeypatch, error, gain, method):
    figures = iter([79.6, 80, 70 + gain, 70, 0, 80, 80])
    monkeypatch.setattr(choice, "_mean", lambda scores: next(figures))
    monkeypatch.setattr(choice, "FEWEST_ROWS", len(ROWS))
    monkeypatch.setattr(choice, "standard_error", lambda *systems: error)
    assert {FINE_TUNED, ROBUST} <= fit().keys()
    assert yaml.safe_load(Path("run/config.yml").read_text())["adv_method"] == method
    for folder in ("run", "run/fold_0"):
        assert ("text_loss" in read_lines(f"{folder}/metrics.jsonl")[0]) == bool(method)
    assert f"so it is {'kept' if method else 'left out'}" in Path("run/report.html").read_text()


@pytest.mark.slow
def test_few_rows_get_no_adversary_and_are_told_why(fit):
    assert ROBUST not in fit()
    assert yaml.safe_load(Path("run/config.yml").read_text())["adv_method"] is None
    assert "it takes 300 labelled rows" in Path("run/report.html").read_text()


def test_the_standard_error_is_that_of_the_rows_paired_differences():
    def system(right):
        accumulator = Accumulator(definition("lasts"), ["ACC"])
        for n, own in enumerate(right):
            accumulator.add(n % 2, n % 2 if own else 1 - n % 2, None)
        return {"task": SimpleNamespace(accumulator=accumulator, scores=accumulator.scores(), units=np.arange(200))}

    first = np.random.default_rng(0).random(200) < 0.7
    second = first ^ (np.arange(200) % 10 == 0)
    plain = 100 * np.std(first.astype(int) - second) / np.sqrt(200)
    assert choice.standard_error(system(first), system(second)) == pytest.approx(plain, rel=0.05)
