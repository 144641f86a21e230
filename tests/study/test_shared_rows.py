"""Runs are compared only on the rows that they share."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import mt_dnn
from data_utils.metrics.accumulator import Accumulator
from data_utils.metrics.answers import StoredAnswers, on_shared_rows
from data_utils.metrics.functions import METRICS
from data_utils.tasks.definition import TaskDef
from mt_dnn.study.report.comparison import comparisons, differences
from mt_dnn.study.report.statistics import resampled_scores
from mt_dnn.study.results import Results, Run
from tests.support.helpers import FILLER, read_json, write_rows, write_tasks

LARGE = 2**63  # fingerprints use all 64 bits


def accumulate(rows, labels=("a", "b"), task_type="Classification", metric="ACC", fingerprints=True):
    """Each row is a number for its text, its label and the prediction."""
    task = TaskDef(data_format="PremiseOnly", task_type=task_type, labels=list(labels))
    accumulator = Accumulator(task, [metric])
    for text, *both in rows:
        ids = [sorted(map(labels.index, x)) if task_type == "MultiLabel" else labels.index(x) for x in both]
        accumulator.add(*ids, None, fingerprint=LARGE + text if fingerprints else None)
    return accumulator


def compare(metric="ACC", **systems):
    runs = [Run(run=name, trained_on="t", encoder="e", method=name, seed=1) for name in systems]
    for run, accumulator in zip(runs, systems.values(), strict=True):
        run.add_answers("t", "test", accumulator)
    (comparison,) = comparisons(runs, None)
    tables = [[system.name for system in part.systems] for part in comparison.by_rows("test")]
    return tables, differences(comparison, "test", metric)


def test_a_difference_is_that_on_the_rows_with_the_same_text_and_label():
    base = [(1, "a", "a"), (2, "b", "a"), (3, "a", "b"), (3, "a", "b"), (4, "b", "b"), (5, "a", "a"), (6, "b", "b")]
    later = [(9, "c", "a"), (4, "b", "b"), (3, "a", "a"), (2, "b", "b"), (1, "a", "c"), (5, "b", "a"), (8, "c", "b")]
    tables, found = compare(none=accumulate(base), later=accumulate(later, ("c", "b", "a")))
    assert tables == [["none"], ["later"]]
    assert (found["later"].shared_rows, found["later"].size) == (4, 75 - 50)
    assert found["later"].bootstrap.low < 25 < found["later"].bootstrap.high


def test_the_same_rows_in_another_order_are_paired():
    rows = [(n, "ab"[n % 2], "ab"[n % 3 > 0]) for n in range(12)]
    tables, found = compare(none=accumulate(rows), turned=accumulate(rows[::-1], ("b", "a")))
    assert tables == [["none", "turned"]] and found["turned"].shared_rows is None
    assert (found["turned"].bootstrap.low, found["turned"].bootstrap.high) == (0, 0)


@pytest.mark.parametrize(("fingerprints", "label"), [(True, "a"), (False, "b")])
def test_runs_with_no_row_in_common_are_not_compared(fingerprints, label):
    base = accumulate([(1, "a", "a"), (2, "b", "a")], fingerprints=fingerprints)
    other = accumulate([(3, label, "a"), (4, "b", "b")], fingerprints=fingerprints)
    assert compare(none=base, other=other) == ([["none"], ["other"]], {})


def test_rows_with_several_labels_are_matched_by_their_names():
    base = accumulate([(1, "ab", "a"), (2, "b", "b"), (3, "a", "a")], "ab", "MultiLabel", "EM")
    other = accumulate([(3, "ac", "a"), (2, "b", "b"), (1, "ab", "ab")], "cba", "MultiLabel", "EM")
    shared = on_shared_rows([base.answers(), other.answers()])
    assert [METRICS["EM"].compute(own) for own in shared] == [50, 100]


@pytest.mark.slow
def test_scores_without_answers_are_compared_only_at_the_same_number_of_rows(run):
    lines = [f"t,e,{method},1,test,ACC,50,{rows}" for method, rows in {"none": 18, "same": 18, "other": 25}.items()]
    Path("scores.csv").write_text("\n".join(["task,encoder,method,seed,split,metric,value,rows", *lines]))
    scores, against = run("report", "scores.csv").out.split("against none")
    assert "(18 rows)" in scores and "(25 rows)" in scores and "same" in against and "other" not in against


def test_a_system_without_the_first_metric_is_listed(run):
    lines = ["t,e,none,1,test,F1MAC,40", "t,e,none,1,test,ACC,50", "t,e,other,1,test,ACC,60"]
    Path("scores.csv").write_text("\n".join(["task,encoder,method,seed,split,metric,value", *lines]))
    assert re.search(r"other +60.00 † +1", run("report", "scores.csv").out)


def test_fingerprints_are_stored_with_a_run_but_not_in_a_sweeps_details(tmp_path):
    accumulator = accumulate([(1, "a", "a"), (2, "b", "a")])
    stored = StoredAnswers.model_validate_json(StoredAnswers.of(accumulator.answers()).model_dump_json())
    assert stored.loaded().fingerprints.tolist() == [LARGE + 1, LARGE + 2]
    run = Run(run="r", trained_on="t", encoder="e", method="m", seed=1)
    run.add_answers("t", "test", accumulator)
    Results(tmp_path).save(run)
    assert "fingerprints" not in read_json(tmp_path / "details/r.json")["answers"]["t"]["test"]


@pytest.mark.parametrize("metric", ["ACC", "F1MIC", "GroupEM", "GroupF1", "F1MAC"])
def test_scoring_each_group_once_equals_scoring_each_resample(metric, monkeypatch):
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 20)
    kind = "MultiLabel" if metric == "F1MAC" else "Classification"
    task = TaskDef(data_format="PremiseOnly", task_type=kind, n_class=2, group_by="premise")
    accumulator = Accumulator(task, [metric])
    for gold, guess, group in np.random.default_rng(1).integers([2, 2, 12], size=(40, 3)).tolist():
        accumulator.add(*(([gold], [0, 1][guess:]) if kind == "MultiLabel" else (gold, guess)), group)
    answers, rng = accumulator.answers(), np.random.default_rng(0)
    draws = [rng.integers(len(answers.group_sizes), size=len(answers.group_sizes)) for _ in range(20)]
    assert resampled_scores([answers], metric) == pytest.approx(
        [METRICS[metric].compute(answers.of_groups(x)) for x in draws]
    )


@pytest.mark.slow
def test_fits_of_two_weeks_keep_their_scores_and_meet_on_their_shared_rows(run, tiny):
    rng = random.Random(0)
    rows = [f"{' '.join(rng.choices(FILLER, k=7))},{'abc'[n % 2 if n < 14 else 2]}" for n in range(20)]
    scores = {}
    for name, own in {"week1": rows[:14], "week2": rows[:1:-1]}.items():
        Path(f"{name}.csv").write_text("\n".join(["text,topic", *own]))
        fitted = mt_dnn.fit(f"{name}.csv", "topic", model=tiny(), folds=2, adv_method="none", output_dir=f"runs/{name}")
        scores[name] = fitted.scores["topic"]["model"]["F1MAC"]
    first, second, against = re.split(r"^topic, folds.*", run("report", "runs").out, flags=re.M)[1:]
    for table, (name, score) in zip((first, second), scores.items(), strict=True):
        assert re.findall(r"^(week\S*) +(\S+)", table, re.M) == [(name, f"{score:.2f}")]
    assert re.search(r"Shared rows\nweek2 .* 12\n", against)
    assert "against week2" in run("report", "runs", "--reference", "week2").out


@pytest.mark.parametrize("header", [True, False])
def test_one_label_on_every_test_row_is_a_placeholder_only_in_canonical_tsv(train, header):
    write_tasks(Path("data"), ["lasts"])
    rows = [[str(n), "yes", f"{word} today reigned"] for n, word in enumerate(FILLER[:4])]
    write_rows(Path("data/lasts_test.tsv"), [["uid", "label", "premise"], *rows] if header else rows)
    train("lasts")
    assert bool(read_json("run/results.json")["scores"]["lasts"]["test"]) == header
