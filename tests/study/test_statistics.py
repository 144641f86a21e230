from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from data_utils.metrics.accumulator import Accumulator
from data_utils.metrics.answers import Answers, StoredAnswers
from data_utils.metrics.functions import METRICS
from data_utils.tasks.definition import TaskDef
from mt_dnn.study.report.statistics import holm, paired_bootstrap, resampled_scores, t_test

TASK = TaskDef(data_format="PremiseOnly", task_type="Classification", n_class=2, group_by="uid_prefix")


def answers(gold, guess, groups, task=TASK):
    accumulator = Accumulator(task, [])
    for row in zip(gold, guess, groups, strict=True):
        accumulator.add(*row)
    return accumulator.answers()


def accuracies(right, groups):
    return resampled_scores([answers([1] * len(right), list(map(int, right)), groups)], "ACC")


def two_systems(rows=400):
    rng = np.random.default_rng(1)
    first = rng.random(rows) < 0.8
    return first, np.where(rng.random(rows) < 0.3, rng.random(rows) < 0.68, first)


@pytest.mark.slow
def test_the_bootstrap_agrees_with_scipy():
    first, second = two_systems()
    found = paired_bootstrap(accuracies(first, range(400)), accuracies(second, range(400)))
    expected = stats.bootstrap(
        (100.0 * first, 100.0 * second), lambda a, b, axis: (a - b).mean(axis), paired=True, method="percentile", rng=0
    )
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval), abs=0.3)
    assert found.p == pytest.approx(2 * (expected.bootstrap_distribution <= 0).mean(), abs=0.02)
    assert 0.01 < found.p < 0.5
    assert found.p == pytest.approx(stats.ttest_rel(1.0 * first, 1.0 * second).pvalue, abs=0.04)


def test_copies_of_a_row_in_its_group_add_no_certainty():
    first, second = two_systems(100)
    once = paired_bootstrap(accuracies(first, range(100)), accuracies(second, range(100)))
    grouped, apart = (
        paired_bootstrap(*(accuracies(np.tile(side, 9), groups) for side in (first, second)))
        for groups in (np.tile(np.arange(100), 9), range(900))
    )
    assert (grouped.low, grouped.high, grouped.p) == pytest.approx((once.low, once.high, once.p))
    assert (apart.high - apart.low) == pytest.approx((once.high - once.low) / 3, rel=0.2)


def test_entities_counted_once_give_the_scores_of_counting_each_resample(monkeypatch):
    task = TaskDef(data_format="Sequence", task_type="SequenceLabeling", labels=["O", "B-X", "I-X"])
    gold, *guesses = np.random.default_rng(2).choice(3, (3, 24), p=[0.6, 0.3, 0.1])
    seeds = [Answers(task, gold, guess, None, np.array([0, 1, 0, 2]), np.array([5, 12, 13, 24])) for guess in guesses]
    quick = resampled_scores(seeds, "EntityF1")
    plain = replace(METRICS["EntityF1"], by_row=None)
    monkeypatch.setattr("mt_dnn.study.report.statistics.METRICS", {"EntityF1": plain})
    assert quick == pytest.approx(resampled_scores(seeds, "EntityF1")) and quick.std() > 0


@pytest.mark.parametrize(("metric", "labels"), [("F1", "ab"), ("F1REL", "abcd"), ("F1MAC", "abcdef")])
def test_f1_counted_once_gives_the_scores_of_counting_each_resample(metric, labels, monkeypatch):
    """So few rows leave labels out of some resamples, and the last of six labels is never used."""
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 200)
    keys = {"labels": list(labels), "no_relation": "b", "group_by": "uid_prefix"}
    task = TaskDef(data_format="PremiseOnly", task_type="Classification", **keys)
    gold, *guesses = np.random.default_rng(3).integers(min(len(labels), 5), size=(3, 9)).tolist()
    seeds = [answers(gold, guess, "pqprsstpt", task) for guess in guesses]
    quick = resampled_scores(seeds, metric)
    monkeypatch.setattr("mt_dnn.study.report.statistics._ratio_by_group", lambda *_: None)
    assert quick == pytest.approx(resampled_scores(seeds, metric)) and quick.std() > 0


def test_identical_systems_are_not_different():
    seeds = [
        answers([1] * 400, list(map(int, right)), range(400)) for right in (*two_systems(), two_systems()[0][::-1])
    ]
    found = paired_bootstrap(resampled_scores(seeds, "ACC"), resampled_scores(seeds[::-1], "ACC"))
    assert (found.low, found.high, found.p) == (0, 0, 1)
    assert t_test([80, 81, 83], [83, 80, 81]) == t_test([80, 80], [80, 80]) == 1


def test_the_t_test_is_welchs():
    first, second = np.array([80.1, 82.3, 81.0]), np.array([83.0, 83.4, 82.9, 83.8])
    a, b = first.var(ddof=1) / 3, second.var(ddof=1) / 4
    freedom = (a + b) ** 2 / (a**2 / 2 + b**2 / 3)
    expected = 2 * stats.t.sf(abs(first.mean() - second.mean()) / (a + b) ** 0.5, freedom)
    assert t_test(first, second) == pytest.approx(expected)
    assert t_test([80], second) is None
    assert t_test([80, 80], [81, 81]) is None


def test_holm_on_a_known_case():
    assert holm([0.01, None, 0.04, 0.03, 0.005]) == pytest.approx([0.03, None, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


def test_a_resample_is_scored_as_those_rows_would_be():
    task = TaskDef(data_format="Sequence", task_type="SequenceLabeling", labels=["O", "B-T"], group_by="uid_prefix")
    rows = [([0, 1], [0, 1], "a"), ([1], [0], "b"), ([1, 0, 1], [1, 1, 1], "a"), ([0, 0], [1, 0], "c")]
    whole = answers(*zip(*rows, strict=True), task)
    a, b = whole.groups[:2]
    expected = answers(*zip(*(rows[n] for n in (0, 2, 1, 0, 2)), strict=True), task)
    stored = StoredAnswers.model_validate_json(StoredAnswers.of(whole).model_dump_json()).loaded()
    for source in (whole, stored):
        drawn = source.of_groups(np.array([a, b, a]))
        assert drawn.tag_rows() == expected.tag_rows()
        assert drawn.groups.tolist() == [0, 0, 1, 2, 2]
        assert METRICS["EntityF1"].compute(drawn) == pytest.approx(80)
