from itertools import product
from pathlib import Path

import pytest

import mt_dnn
from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.rows.swaps import with_swaps, with_typos
from data_utils.tasks.definition import TaskDef
from tests.support.helpers import FILLER, LONG, SHORT, TASKS, read_csv, read_json, write_tasks
from tests.support.modelling import definition


@pytest.mark.slow
def test_random_swaps_keep_marks_case_and_spared_words():
    listed = {"q": ["x"], "left": ["lfet"], "not": ["nto"], "dog": ["dgo"]}
    row = Example(Parts("0", "", "<q>Dog</q> not <e1>left</e1> " * 1000))
    assert with_swaps(row, definition("lasts"), listed, 1, 0).texts == ["<q>Dgo</q> not <e1>lfet</e1> " * 1000]
    assert 450 < with_swaps(row, definition("lasts"), listed, 0.5, 0).texts[0].count("lfet") < 550


def test_no_trial_touches_a_spans_answer():
    task = TaskDef(data_format="CLUE_SPAN", task_type="Span")
    row = Example(Parts("0", "old house", "some old house stood", ["which house"]), ["old house"])
    context, question = with_typos(row, task, 1, 0).texts
    assert " old house " in context and "stood" not in context and "house" not in question
    listed = {"house": ["home"], "stood": ["lay"]}
    assert with_swaps(row, task, listed, 1, 0).texts == ["some old house lay", "which home"]


@pytest.mark.slow
def test_the_search_finds_every_single_swap_that_fools_the_model(train, run, apt, tmp_path):
    write_tasks(tmp_path / "data", rows=(48, 16, 30))
    train("lasts", "--epochs", 12, "--bert_dropout_p", 0, "--learning_rate", 5e-3, model=apt)
    listed = {SHORT[0]: ["cat", LONG[0]], LONG[1]: [SHORT[1]], **{word: ["road"] for word in FILLER[:6]}}
    Path("mine.txt").write_text("".join(f"{word} {other}\n" for word in listed for other in listed[word]))
    trials = ["--substitutions", "mine.txt", "--most_swaps", 1, "--sizes", "--typos"]
    run(
        "robustness",
        "--checkpoint",
        "run",
        "--input",
        "data/lasts_test.tsv",
        *trials,
        "--fooled",
        "f.csv",
        "--score",
        "s.json",
    )

    predictor, expected, right = mt_dnn.Predictor.load("run"), set(), 0
    for uid, label, text in (line.split("\t") for line in Path("data/lasts_test.tsv").read_text().splitlines()):
        words = text.split()
        texts = [
            " ".join([*words[:n], x, *words[n + 1 :]]) for n, word in enumerate(words) for x in listed.get(word, ())
        ]
        clean, *others = (answer.label == label for answer in predictor.predict("lasts", [text, *texts]))
        right += clean and all(others)
        if clean and not all(others):
            expected.add(uid)
    fooled = read_csv("f.csv")
    assert {row["uid"] for row in fooled} == expected and expected
    assert read_json("s.json")["run"]["search mine"]["ACC"] == pytest.approx(100 * right / 30, abs=0.01)
    for row in fooled:
        assert predictor.predict("lasts", row["changed_text"])[0].label == row["changed_answer"] != row["answer"]


@pytest.mark.slow
def test_every_task_type_can_be_searched(train, run):
    train(",".join(TASKS))
    Path("mine.txt").write_text("".join(f"{a} {b}\n" for a, b in product(FILLER, ["good", "zzz"])))
    for task in TASKS:
        flags = ["--task", task, "--input", f"data/{task}_dev.tsv", "--substitutions", "mine.txt", "--sizes"]
        run("robustness", "--checkpoint", "run", *flags, "--score", "s.json", "--fooled", "f.jsonl")
        found = read_json("s.json")["run"]
        if "ACC" in found["clean"]:
            assert found["search mine"]["ACC"] <= found["clean"]["ACC"]
        assert found["swaps mine"].keys() == found["clean"].keys()
