"""What `predict.py` makes of a label column that does not suit the model."""

from pathlib import Path

import openpyxl
import pytest

from tests.support.helpers import read_csv, read_json

PREDICT = ["predict", "--checkpoint", "run", "--input", "in.csv", "--output", "out.csv", "--score", "s.json"]


@pytest.mark.parametrize("flags", [[], ["--with_label"]])
def test_a_label_that_the_model_lacks_does_not_stop_prediction(train, run, flags):
    train("lasts")
    Path("in.csv").write_text("text,label\ndog built,yes\ncat left,perhaps\nman knocked,no\nroad,perhaps\n")
    outcome = run(*PREDICT, *flags)
    assert len(read_csv("out.csv")) == 4 and "only the 2 labelled rows of 4 are scored" in outcome.text
    assert outcome.err.count("2 of 4 rows have a label that the model lacks, such as 'perhaps'") == 1


def test_one_label_throughout_is_a_placeholder_only_in_upstreams_tsv(train, run):
    train("lasts")
    Path("in.csv").write_text("text,label\ndog built,yes\ncat studied,yes\n")
    run(*PREDICT)
    assert "ACC" in read_json("s.json")["metrics"]
    Path("in.tsv").write_text("0\tyes\tdog built\n1\tyes\tcat studied\n")
    assert "placeholder" in run(*PREDICT, "--input", "in.tsv").text and not read_json("s.json")["metrics"]


def test_a_sheet_is_named_by_a_flag(train, run):
    train("lasts")
    book = openpyxl.Workbook()
    for title in ("May", "June"):
        sheet = book.create_sheet(title)
        sheet.append(["text"])
        sheet.append([f"dog in {title}"])
    book.save("in.xlsx")
    assert "--sheet" in run(*PREDICT, "--input", "in.xlsx", fails=True).err
    run(*PREDICT, "--input", "in.xlsx", "--sheet", "June")
    assert [row["text"] for row in read_csv("out.csv")] == ["dog in June"]


@pytest.mark.parametrize(
    ("keys", "rows", "blank"),
    [
        ("data_format: PremiseOnly, task_type: MultiLabel", "text,label\nold dog,a\nnew cat,b\n", "a man,\n"),
        (
            "data_format: CLUE_SPAN, task_type: SpanYN",
            "context,question,answer\nold dog,what,dog\ncat,how,[]\n",
            "a,b,\n",
        ),
    ],
)
@pytest.mark.parametrize("skips", [False, True])
def test_an_empty_cell_is_scored_as_training_read_it(run, tiny, keys, rows, blank, skips):
    Path("in.csv").write_text(rows + blank)
    Path("t.yml").write_text(f"t: {{{keys}, dev_share: 0, skip_unlabelled: {skips}, files: {{train: in.csv}}}}")
    run("train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1, "--output_dir", "run")
    said = run(*PREDICT).text
    assert ("only the 2 labelled rows of 3" in said, "1 rows have an empty label cell" in said) == (skips, not skips)
    Path("in.csv").write_text(rows.splitlines()[0] + "\n" + blank * 2)
    run(*PREDICT)
    assert not read_json("s.json")["metrics"]


def test_one_zero_shot_answer_for_all_rows_points_to_debias(train, run):
    train("choice")
    Path("t.yml").write_text(
        "t: {data_format: PremiseOnly, task_type: Classification, zero_shot: {candidates: {a: good, b: good}}}"
    )
    Path("in.csv").write_text("text,label\ndog,a\ncat,b\n")
    said = run(*PREDICT, "--task_def", "t.yml", "--task", "t").err
    assert "--debias" in said and "Train longer" not in said
