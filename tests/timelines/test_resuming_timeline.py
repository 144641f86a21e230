import random
import signal
from pathlib import Path

import pytest
import yaml

from tests.support.helpers import ROOT, read_json, weights, write_rows
from tests.support.interfering import at_update
from tests.support.modelling import assert_same
from tests.support.timelines import timeline_rows


def write_former_timeline():
    """The definition and the files of release 324ee38: three tasks, no tags for times, and no rows made by rule."""
    bundled, rng = yaml.safe_load((ROOT / "task_defs/timeline.yml").read_text()), random.Random(0)
    former = {
        "matres": {"split_names": ["timeline_train", "timeline_dev"], "optional_splits": [], "inverse_labels": {}},
        "events": {"split_names": ["train", "dev"], "labels": ["O", "B-EVENT", "I-EVENT"]},
        "timeml": {"split_names": ["timeline_train", "timeline_dev"], "labels": ["no", "yes"]},
    }
    Path("former.yml").write_text(yaml.safe_dump({x: bundled[x] | former[x] for x in former}, sort_keys=False))
    Path("data").mkdir()
    for name, task in former.items():
        for split in task["split_names"]:
            rows = [[cell.replace("B-TIME", "O") for cell in timeline_rows(f"{n}", rng)[name]] for n in range(8)]
            write_rows(Path(f"data/{name}_{split}.tsv"), [[split + uid, *cells] for uid, *cells in rows])


@pytest.mark.slow
def test_a_run_that_began_with_the_former_three_tasks_resumes_with_them(run, tiny, monkeypatch):
    write_former_timeline()
    flags = ["train", "--task_def", "former.yml", "--model", tiny(), "--epochs", 1, "--batch_size", 8, "--output_dir"]
    run(*flags, "whole")
    with monkeypatch.context() as patch:
        at_update(patch, 0, lambda: signal.raise_signal(signal.SIGINT))
        run(*flags, "run", fails=True)
    config = Path("run/config.yml")
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"task_def": "timeline"}))
    assert "Resuming after update 1" in run("train", "--resume", "--output_dir", "run").out
    assert_same(weights("run/last"), weights("whole/last"), tolerance=0)
    assert read_json("run/results.json")["scores"] == read_json("whole/results.json")["scores"]
