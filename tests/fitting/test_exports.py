"""`mt-dnn fit` on the files of annotation tools."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import mt_dnn
from data_utils.errors import Errors, InputError
from data_utils.tables import read_table
from mt_dnn.fitting.report.tags import likelier_tags
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.fitting.tagged import TaggedDataset, is_column_file, read_dataset
from tests.support.exports import LABEL_LAYOUTS, TAG_LAYOUTS, json_lines, sentences, table
from tests.support.helpers import read_json, read_lines


@pytest.fixture(autouse=True)
def one_epoch_in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mt_dnn.fitting.recipe.epochs_for", lambda rows: 1)


def dataset(name, content, **settings):
    if content is not None:
        Path(name).write_text(content, encoding="utf-8")
    config = FitConfig(file=Path(name), **settings)
    if is_column_file(config):
        return TaggedDataset(config.file, config, Errors(), None)
    return read_dataset(read_table(config.file, config.label, Errors()), config, Errors(), (), config.file)


def label_names(found):
    (column,) = found.tasks.values()
    return [[column.kind.names[n] for n in column.kind.classes(column.labels[row])] for row in column.labelled]


@pytest.mark.parametrize(
    ("layout", "label"),
    [
        *((name, []) for name in ("conll", "tag_first", "conllu", "studio_conll")),
        *((name, ["label"]) for name in ("doccano", "studio", "studio_min", "studio_csv")),
        *(("spacy_docs", ["ents"]), ("hub", ["ner_tags"])),
        *(("tab_comments", ["3"]), ("words", ["labels"]), ("prodigy", ["spans"]), ("spacy_pairs", ["entities"])),
    ],
)
def test_a_tagging_file_is_known(layout, label):
    (suffix, write, _), rows = TAG_LAYOUTS[layout], sentences(0, 15)
    found = dataset(f"a{suffix}", write(rows, f"a{suffix}"), label=label)
    assert label_names(found) == [x.tags for x in rows]
    assert [found.inputs(row) for row in found.labelled] == [x.words for x in rows]


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("layout", LABEL_LAYOUTS)
def test_labels_in_a_cell_give_the_task_type(layout, several):
    chosen = [["cold"], ["rain"], ["wind"], *[["cold", "rain"], ["rain", "cold"]] * several] * 4
    suffix, write, keys = LABEL_LAYOUTS[layout]
    rows = [(x.text, labels) for x, labels in zip(sentences(0, len(chosen)), chosen, strict=True)]
    found = dataset(f"a{suffix}", write(rows, None), label=keys.get("columns", {}).get("label", "label"))
    (column,) = found.tasks.values()
    assert column.task.task_type == ("MultiLabel" if several else "Classification")
    names = {"label_0": "cold", "label_1": "rain", "label_2": "wind"}
    assert [[names.get(name, name) for name in own] for own in label_names(found)] == list(map(sorted, chosen))


def test_two_marks_are_read_by_position_and_rejected_rows_are_set_aside():
    rows = [{"text": x.text, "y": [n % 2, 1 - n % 2], "answer": "accept"} for n, x in enumerate(sentences(0, 12))]
    rows[0]["answer"] = "reject"
    assert label_names(dataset("a.jsonl", json_lines(rows), label="y")) == [[f"y_{n % 2}"] for n in range(11)]


@pytest.mark.parametrize("cells", [["[]", '["a"]', '["b"]'], ["good", "bad", "good/bad"]])
def test_an_unsure_cell_is_asked_about(cells):
    rows = [[x.text, cell] for x, cell in zip(sentences(0, 18), cells * 6, strict=True)]
    with pytest.raises(InputError, match="--task_type y=MultiLabel or --task_type y=Classification"):
        dataset("a.csv", table(["text", "y"], rows), label="y")


def test_a_tag_that_the_model_seldom_finds_is_not_doubted():
    gold = np.repeat([0, 1, 2], 20)
    guess = gold.copy()
    guess[0], guess[20], guess[40:52] = 1, 0, 0
    shares = np.eye(3)[guess] * 0.97 + 0.01
    assert np.flatnonzero(likelier_tags(shares, gold) != gold).tolist() == [0, 20]


def test_a_class_for_a_word_in_its_sentence_is_no_tag():
    rows = [[x.text, word, "ab"[n % 2]] for x in sentences(0, 5) for n, word in enumerate(x.words)]
    assert not dataset("a.csv", table(["sentence", "word", "y"], rows), label="y", text=["sentence", "word"]).is_tagged


def test_class_ids_are_refused():
    with pytest.raises(InputError, match="its tags are numbers"):
        dataset("a.jsonl", TAG_LAYOUTS["ids"][1](sentences(0, 15), None), label="ner_tags")


@pytest.mark.slow
def test_an_export_becomes_a_tagger(run, tiny):
    rows = [{"text": x.text, "label": x.ranges} for x in sentences(0, 60)]
    rows[0] = {"text": "Ana left Rome.", "label": None}
    rows[2]["text"] += " the old road" * 200
    Path("a.jsonl").write_text(json_lines(rows), encoding="utf-8")
    said = run("fit", "a.jsonl", "--label", "label", "--model", tiny(), "--folds", 2).out
    assert "SequenceLabeling with 5 labels" in said and "entity F1" in said
    scores = read_json("checkpoint/fit.json")["estimates"]["label"]
    assert scores["TF-IDF"]["EntityF1"] > 90
    assert scores["model"]["EntityF1"] >= scores["frozen encoder"]["EntityF1"] > scores["constant guess"]["EntityF1"]
    assert "Each label" in Path("checkpoint/report.html").read_text(encoding="utf-8")
    suspects, (unlabelled,) = (
        list(csv.DictReader(Path(f"checkpoint/label_{x}.csv").read_text(encoding="utf-8-sig").splitlines()))
        for x in ("suspects", "unlabelled")
    )
    doubts = [float(x["probability of the label"]) for x in suspects]
    assert doubts == sorted(doubts)
    assert all(x["prediction"].rpartition(": ")[0] in rows[int(x["line"]) - 1]["text"] for x in suspects)
    run("predict", "--input", "a.jsonl", "--output", "b.jsonl")
    assert read_lines("b.jsonl")[0]["prediction"] == json.loads(unlabelled["prediction"])


@pytest.mark.slow
def test_columns_are_joined_in_training_and_in_prediction(tiny):
    rows = [
        {"subject": ["man", "dog", ""][n % 3], "body": x.text, "y": "abc"[n % 3]}
        for n, x in enumerate(sentences(0, 12))
    ]
    predictor = mt_dnn.fit(rows, "y", text="subject+body", model=tiny(), folds=2).predictor
    by_columns, joined, body = predictor.predict("y", [rows[0], f"man\n{rows[0]['body']}", rows[0]["body"]])
    assert by_columns.probabilities == pytest.approx(joined.probabilities, abs=1e-6)
    assert by_columns.probabilities != pytest.approx(body.probabilities, abs=1e-6)
