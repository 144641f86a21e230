import pytest

from tests.support.helpers import read_json, read_lines, weights
from tests.support.modelling import assert_same


@pytest.mark.slow
def test_a_run_ends_after_so_many_updates_with_its_schedule_and_scores_complete(train, tmp_path):
    printed = train("lasts", "--epochs", 9, "--max_steps", 5, "--log_per_updates", 1, "--warmup", 0).out
    lines = read_lines("run/metrics.jsonl")
    assert [(x["step"], x["epoch"]) for x in lines] == [(1, 0), (2, 0), (3, 0), (4, 1), (5, 1)]
    assert [x["learning_rate"] for x in lines] == pytest.approx([3e-3 * n / 5 for n in (5, 4, 3, 2, 1)])
    evaluations = read_json("run/results.json")["evaluations"]
    assert [x["step"] for x in evaluations if x["split"] == "dev"] == [3, 5] and "5 updates on" in printed
    assert not list(tmp_path.glob("run/*_updates_*"))

    train("lasts", "--max_steps", 99, out="limited")
    train("lasts", out="whole")
    assert_same(weights("limited/last"), weights("whole/last"), tolerance=0)
