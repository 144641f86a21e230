"""Upstream's task definitions, JSON lines and outputs, on files that are written here."""

import json
import re

import pytest

from tests.support.helpers import read_json, read_lines, write_tasks

OLD_YAML = """
lasts:
  data_format: PremiseOnly
  task_type: Classification
  encoder_type: BERT
  enable_san: false
  n_class: 2
  labels: [yes, no]
  metric_meta: [ACC, F1]
  loss: CeCriterion
  kd_loss: MseCriterion
  adv_loss: SymKlCriterion
squad: {data_format: CLUE_GEN, task_type: SeqenceGeneration, n_class: 2, metric_meta: [EmF1], enable_san: false}
"""


@pytest.fixture
def old_files(run, tiny, tmp_path):
    """JSON lines as in 2019, with no manifest: boolean labels, a null mask, and no labels in the test file."""
    run("prepro", "--task_def", write_tasks(tmp_path / "data", ["lasts"]), "--model", tiny())
    (tmp_path / "old").mkdir()
    (tmp_path / "old.yml").write_text(OLD_YAML)
    for split, name in (("train", "train"), ("dev", "matched_dev"), ("test", "matched_test")):
        rows = [
            {"uid": str(11 - n), "label": None if split == "test" else bool(row["label"]), "mask": None}
            | {key: row[key] for key in ("token_id", "type_id")}
            for n, row in enumerate(read_lines(tmp_path / f"data/tiny-roberta/lasts_{split}.json"))
        ]
        (tmp_path / f"old/lasts_{name}.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return ["train", "--task_def", "old.yml", "--data_dir", "old", "--init_checkpoint", tiny(), "--epochs", 1]


def test_old_files_train_and_give_upstreams_outputs(run, old_files, tmp_path):
    names = ["--train_dataset", "lasts", "--test_dataset", "lasts_matched"]
    saves = ["--save_per_updates_on", "--save_per_updates", 1, "--score_test", "each"]
    outcome = run(*old_files, *names, *saves, "--glue_format_on", "--adv_train", "--log_file", "log.txt")
    assert "skipping task 'squad'" in outcome.err
    assert re.search(r"Task lasts_matched -- epoch 0 -- Dev F1: \d+\.\d{3}\n", (tmp_path / "log.txt").read_text())
    folder = tmp_path / "checkpoint"
    for role in ("dev", "test"):
        for ending in ("epoch_0.json", "updates_2.json", "epoch.tsv", "updates.tsv"):
            assert (folder / f"lasts_matched_{role}_scores_{ending}").is_file()
    test = read_json(folder / "lasts_matched_test_scores_epoch_0.json")
    assert list(test) == ["metrics", "predictions", "uids", "scores", "labels"]
    assert (test["metrics"], test["uids"], len(test["scores"])) == ({}, ["11", "10", "9", "8", "7"], 10)
    rows = [f"{uid}\t{['yes', 'no'][n]}" for uid, n in zip(test["uids"], test["predictions"], strict=True)]
    table = (folder / "lasts_matched_test_scores_epoch.tsv").read_text()
    assert table.splitlines() == ["index\tprediction", *reversed(rows)]

    rows = ["--prep_input", "old/lasts_matched_dev.json", "--with_label", "--metric", "ACC", "--score", "s.json"]
    run("predict", "--task_def", "old.yml", "--task", "lasts", "--task_id", 0, *rows)
    assert list(read_json(tmp_path / "s.json")["metrics"]) == ["ACC"]


def test_a_task_that_we_lack_stops_only_when_it_is_asked_for(run, old_files):
    assert "has the task_type SeqenceGeneration" in run(*old_files, "--train_datasets", "lasts,squad", fails=True).err
