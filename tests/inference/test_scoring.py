"""How `mt-dnn score` pairs predictions with gold rows, and reads their labels."""

import json
from pathlib import Path

import pytest

from tests.support.helpers import read_json

TASK = "data_format: PremiseOnly, task_type: Classification, metric_meta: [ACC]"
COLOURS = TASK + ", labels: [red, green, blue]"
GOLD = "uid,text,label\nk,one,red\n=m,two,green\nn,three,blue\np,four,blue\n"


@pytest.fixture
def score(run):
    def accuracy(content, name="p.csv", task=COLOURS, gold=GOLD, gold_name="gold.csv", fails=False):
        for path, text in ((name, content), (gold_name, gold), ("t.yml", f"t: {{{task}}}")):
            Path(path).write_text(text)
        files = ["--gold", gold_name, "--predictions", name, "--score", "s.json"]
        outcome = run("score", "--task_def", "t.yml", *files, fails=fails)
        return outcome.err if fails else read_json("s.json")["metrics"]["ACC"]

    return accuracy


def test_rows_are_joined_on_uid(score):
    table = "Prediction,UID\nblue,n\nred,p\ngreen,'=m\nred,k\n"
    assert score(table) == 75
    assert score(table, gold="k\tred\tone\n=m\tgreen\ttwo\nn\tblue\tthree\np\tblue\tfour\n", gold_name="gold.tsv") == 75
    named = COLOURS + ", columns: {uid: key}"
    assert score(table.replace("UID", "key"), task=named, gold=GOLD.replace("uid", "key")) == 75
    stored = {"metrics": {}, "uids": ["n", "p", "=m", "k"], "labels": ["blue", "red", "green", "red"]}
    assert score(json.dumps(stored), "p.json") == 75


def test_without_uids_on_both_sides_rows_go_in_order(score):
    assert score("prediction\nred\ngreen\nblue\nred\n") == 75
    assert "no texts to show" in score("uid,prediction\n0,red\n1,green\n2,blue\n3,red\n", fails=True)
    numbered = "uid,text,prediction\n0,One.,red\n1,two,green\n2,{},blue\n3,{},red\n"
    assert score(numbered.format("three", "four")) == 75
    assert "line 4: the text is not that of line 4" in score(numbered.format("four", "three"), fails=True)
    assert "line 2: the text is not" in score("text,prediction\nfour,red\none,red\nthree,red\ntwo,red\n", fails=True)
    assert score("uid,prediction\n1,red\n0,green\n", gold="text,label\none,red\ntwo,green\n") == 100
    assert score("uid,prediction\n0,green\n1,red\n", gold="uid,text,label\n1,one,red\n0,two,green\n") == 100


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("k,red\n=m,red\nn,red\nq,red\n", "line 5: the uid 'q' is not in gold.csv"),
        ("k,red\nk,red\nn,red\np,red\n", "line 3: the uid 'k' has a prediction already"),
        ("k,red\n=m,red\np,red\n", "no prediction for 1 row(s) of gold.csv, such as 'n'"),
    ],
)
def test_uids_that_do_not_pair_up_are_refused(score, rows, cause):
    assert cause in score("uid,prediction\n" + rows, fails=True)


def test_class_ids(score):
    assert score("0\n1\n2.0\n1\n", "p.txt") == 75
    assert score("uid,prediction\np,2\nn,2\n=m,1\nk,0\n") == 100
    tagger = "data_format: Sequence, task_type: SequenceLabeling, labels: [O, B-X], metric_meta: [ACC]"
    assert score("0 1\n[1, 1]\n", "p.txt", tagger, "words,label\na b,O B-X\nc d,B-X O\n") == 75
    assert "line 4: unknown label '3'" in score("1\n2\n2\n3\n", "p.txt", fails=True)
    assert "line 2: unknown label '1'" in score("red\n1\nblue\nblue\n", "p.txt", fails=True)
    assert "List its `labels`" in score("0\n1\n2\n2\n", "p.txt", TASK, fails=True)


def test_labels_that_are_numbers_are_never_taken_for_ids(score):
    stars = {"task": TASK + ", labels: [1, 2, 3]", "gold": "text,label\none,1\ntwo,2\n"}
    assert score("1\n2\n", "p.txt", **stars) == 100
    assert "unknown label '0'" in score("0\n1\n", "p.txt", fails=True, **stars)


def test_the_encoding_flag_is_for_the_gold_file(run):
    Path("t.yml").write_text(f"t: {{{TASK}}}")
    Path("gold.csv").write_bytes("text,label\none,юля\ntwo,нет\n".encode("koi8_r"))
    Path("p.txt").write_bytes("юля\nюля\n".encode())
    run(
        "score",
        "--task_def",
        "t.yml",
        "--gold",
        "gold.csv",
        "--predictions",
        "p.txt",
        "--encoding",
        "koi8_r",
        "--score",
        "s.json",
    )
    assert read_json("s.json")["metrics"]["ACC"] == 50


def test_predicted_numbers_with_thousands_marks_are_refused(score):
    value = {"task": "data_format: PremiseOnly, task_type: Regression", "gold": "text,label\none,900\ntwo,1300\n"}
    assert "line 2: '1.300' could have" in score("870\n1.300\n", "p.txt", fails=True, **value)
