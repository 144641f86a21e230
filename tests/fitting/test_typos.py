from pathlib import Path

import pytest
import yaml
from sklearn.metrics import f1_score

import mt_dnn
from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.rows.swaps import with_typos
from mt_dnn.fitting import recipe, typos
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
@pytest.mark.parametrize(("cost", "gain", "method"), [(0.4, 3, "text"), (0.6, 3, None), (0, 0, None)])
def test_by_default_the_adversary_is_kept_only_where_it_is_free(fit, monkeypatch, cost, gain, method):
    figures = iter([80 - cost, 80, 70 + gain, 70])
    monkeypatch.setattr(typos, "mean_score", lambda tasks, typos: next(figures))
    monkeypatch.setattr("mt_dnn.fitting.run.mean_score", lambda tasks: 0)
    assert {FINE_TUNED, ROBUST} <= fit().keys()
    assert yaml.safe_load(Path("run/config.yml").read_text())["adv_method"] == method
    for folder in ("run", "run/fold_0"):
        assert ("text_loss" in read_lines(f"{folder}/metrics.jsonl")[0]) == bool(method)
    assert f"so it is {'kept' if method else 'left out'}" in Path("run/report.html").read_text()
