from functools import partial
from pathlib import Path

import pytest

from experiments import headline
from mt_dnn.cli.guard import guarded
from mt_dnn.study.results import Results, Run, Score
from tests.support.helpers import read_csv, write_bundled_tasks

REPORTED = {("large", "timeml", "none", 3), ("multi_task", "tbdense", "none", 2)}


@pytest.fixture
def repeat(tmp_path, monkeypatch, tiny):
    """The command, on a tiny model. The committed scores hold `REPORTED`, and three runs that the table leaves out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(headline, "RESULTS", tmp_path / "committed")
    write_bundled_tasks(tmp_path / "data")
    others = {
        ("other_benchmarks", "tea", "none", 1): "FacebookAI/roberta-base",
        ("multi_task", "mctaco+tbdense+timeml", "none", 1): "FacebookAI/roberta-base",
        ("robustness", "timeml", "none", 1): "e",
    }
    for (recipe, task, method, seed), encoder in (dict.fromkeys(REPORTED, "FacebookAI/roberta-base") | others).items():
        run = Run(run=recipe + task, recipe=recipe, trained_on=task, encoder=encoder, method=method, seed=seed)
        run.seconds, run.scores = 5400, [Score(task=task, split="test", metric="ACC", value=1)]
        Results(headline.RESULTS).save(run)
    return partial(guarded, partial(headline.repeat, ["--set", f"init_checkpoint={tiny()}", "epochs=1"]))


@pytest.mark.slow
def test_it_trains_the_runs_of_the_table_and_prints_their_scores(repeat, capsys):
    assert repeat() == 0
    rows, printed = read_csv("runs/headline/scores.csv"), capsys.readouterr().out
    assert {(row["recipe"], row["task"], row["method"], int(row["seed"])) for row in rows} == REPORTED
    scores = {(row["task"], row["metric"]): float(row["value"]) for row in rows if row["split"] == "test"}
    assert "The table's 2 runs took 3 hours" in printed
    assert f"| Ours: RoBERTa-large with adapters |  |  | {scores['timeml', 'ACC']:.2f} † |  |" in printed
    assert f"| Ours: RoBERTa-base with adapters |  |  |  | {scores['tbdense', 'F1MIC']:.2f} † |" in printed


def test_missing_data_of_a_later_run_is_named_before_any_training(repeat, capsys):
    Path("data/timeml_train.tsv").unlink()
    assert repeat() == 1
    assert "timeml_train.tsv: no such file" in capsys.readouterr().err
    assert not Path("runs").exists()
