"""What `predict.py` writes is safe to show, and it and `mt-dnn score` read it again."""

import csv
import io
import sys
from pathlib import Path

import pytest

from mt_dnn.cli import main
from tests.support.helpers import TASKS, read_json, write_tasks

LABELS = ["=SUM(1)", "\x1b[2Jgone", "退款"]
UIDS = ["'=a", "b\tc", "d\ne", '"f"', "-g", "\x07h"]
TEXTS = ["@dog built", "'+cat", "old, new; road", 'the "man"\nleft', "-a", "good"]


def write_csv(path, rows, delimiter=",", encoding="utf-8"):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    """A run on `odd`, from a file in UTF-16 with awkward uids, texts and labels, and on `choice` and `times`."""
    root = tmp_path_factory.mktemp("odd")
    yml = write_tasks(root, ["choice", "times"], rows=(4, 4, 2))
    rows = [["uid", "+body", "label"], *zip(UIDS, TEXTS, LABELS * 2, strict=True)]
    write_csv(root / "odd16.csv", rows, encoding="utf-16-be")
    write_csv(root / "odd.csv", rows)
    odd = "odd: {data_format: PremiseOnly, task_type: Classification, columns: {premise: +body}, dev_share: 0"
    (root / "odd.yml").write_text(odd + "}")
    yml.write_text(yml.read_text() + odd + ", files: {train: odd16.csv}, encoding: utf-16-be}")
    flags = ["--task_def", yml, "--root_dir", root, "--model", tiny(), "--epochs", 1, "--output_dir", root / "run"]
    assert main(["train", *map(str, flags)]) == 0
    return root


@pytest.fixture
def predict(run, folder):
    def scores(task, path, *flags):
        run("predict", "--checkpoint", folder / "run", "--task", task, "--input", path, "--score", "s.json", *flags)
        return read_json("s.json")

    return scores


@pytest.mark.parametrize(
    ("task", "suffix"),
    [*(("odd", x) for x in ("csv", "tsv", "json", "ndjson", "xlsx", "parquet")), ("choice", "tsv"), ("times", "csv")],
)
def test_an_output_table_is_predicted_and_scored_as_its_input(predict, run, folder, task, suffix):
    source, yml = (folder / x for x in ((f"{task}_dev.tsv", "tasks.yml") if task in TASKS else ("odd.csv", "odd.yml")))
    expected = predict(task, source, "--output", f"out.{suffix}")
    assert predict(task, f"out.{suffix}") == expected
    for gold in (source, f"out.{suffix}"):
        run(
            "score",
            "--task_def",
            yml,
            "--task",
            task,
            "--gold",
            gold,
            "--predictions",
            f"out.{suffix}",
            "--score",
            "x.json",
        )
        assert read_json("x.json")["metrics"] == expected["metrics"]


def test_the_output_for_a_canonical_file_is_read_by_a_task_that_names_its_columns(predict):
    write_csv("in.tsv", [["0", "old dog"], ["1", "new cat"]], "\t")
    assert predict("odd", "in.tsv", "--output", "out.csv") == predict("odd", "out.csv")


def test_the_latest_predictions_in_a_table_are_scored(predict, run, folder):
    write_csv(
        "in.csv", [["+body", "label", "prediction"], *([text, x, x] for text, x in zip(TEXTS, LABELS * 2, strict=True))]
    )
    expected = predict("odd", "in.csv", "--output", "out.csv")["metrics"]
    run("score", "--task_def", folder / "odd.yml", "--gold", "in.csv", "--predictions", "out.csv", "--score", "x.json")
    assert read_json("x.json")["metrics"] == expected != {"ACC": 100}


def test_printed_predictions_are_a_tsv_without_control_characters(predict, run, folder):
    outcome = run("predict", "--checkpoint", folder / "run", "--task", "odd", "--input", folder / "odd.csv")
    header, *rows = csv.reader(io.StringIO(outcome.out), delimiter="\t")
    assert [row[0] for row in rows] == [*UIDS[:-1], r"\x07h"]
    assert r"probability_\x1b[2Jgone" in header and "\x1b" not in outcome.text + (folder / "run/train.log").read_text(
        "utf-8"
    )


def test_printed_predictions_can_be_scored(predict, run, folder):
    write_csv("in.csv", [["uid", "+body", "label"], *zip(UIDS[1:], TEXTS, LABELS * 2, strict=False)])
    printed = run("predict", "--checkpoint", folder / "run", "--task", "odd", "--input", "in.csv").out
    Path("p.txt").write_text(printed, "utf-8")
    run("score", "--task_def", folder / "odd.yml", "--gold", "in.csv", "--predictions", "p.txt", "--score", "x.json")
    assert read_json("x.json")["metrics"] == predict("odd", "in.csv")["metrics"]


def test_a_console_that_lacks_a_script_shows_escapes(run, tiny, folder, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    run("prepro", "--task_def", folder / "tasks.yml", "--root_dir", folder, "--model", tiny())
    assert rb"\x1b[2Jgone 2 (33%), \u9000\u6b3e 2 (33%)" in console.buffer.getvalue()


@pytest.mark.parametrize("header", [["words", "channel"], ["id", "text"], ["text", "source", "seen"]])
def test_a_tsv_with_a_header_is_predicted_as_that_csv(predict, header):
    rows = [header, *([f"{word} today {n}" for n in range(len(header))] for word in ("dog", "cat"))]
    write_csv("in.csv", rows)
    write_csv("in.tsv", rows, "\t")
    assert predict("times", "in.tsv") == predict("times", "in.csv")
