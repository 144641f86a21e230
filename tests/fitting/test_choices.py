"""What fit works out from a table and an encoder, and what it asks."""

import json
import random
import shutil
from pathlib import Path

import pytest
import yaml
from openpyxl import Workbook
from transformers import AutoTokenizer

import mt_dnn
from data_utils.errors import InputError
from mt_dnn.fitting import recipe
from mt_dnn.fitting.columns import label_type, text_column
from mt_dnn.fitting.encoder import is_english
from tests.support.helpers import FILLER, read_csv, read_json, read_lines, write_rows

ENGLISH = ["Where is my parcel?", "The lamp arrived broken.", "Please cancel the order I made on Monday."]
GERMAN = ["Wo bleibt mein Paket?", "Die Lampe kam zerbrochen an.", "Bitte stornieren Sie meine Bestellung vom Montag."]


def texts(count=20, words=5):
    rng = random.Random(0)
    return [" ".join(rng.choices(FILLER, k=words)) for _ in range(count)]


@pytest.fixture
def fit(run, tiny, monkeypatch):
    monkeypatch.setattr(recipe, "epochs_for", lambda rows: 1)
    monkeypatch.setattr("mt_dnn.study.report.statistics.RESAMPLES", 20)
    monkeypatch.setattr("mt_dnn.fitting.report.page.confidence_plot", lambda held_out: "<svg/>")

    def command(columns, *flags, model=None, fails=False):
        write_rows(Path("rows.tsv"), [list(columns), *zip(*columns.values(), strict=True)])
        flags += tuple(flag for name in list(columns)[1:] for flag in ("--label", name))
        flags += () if model is False else ("--model", model or tiny())
        return run("fit", "rows.tsv", "--output_dir", "run", "--folds", 2, *flags, fails=fails)

    return command


def test_the_text_column_is_taken_only_if_it_has_no_rival():
    assert text_column({"message": texts(words=9), "customer": texts(words=2)}, []) == "message"
    assert text_column({"Text": texts(words=1), "id": list(map(str, range(20)))}, []) == "Text"
    assert text_column({"sentence": list(map(str, range(20))), "body": texts()}, []) == "body"
    for columns in ({"text": texts(words=1), "note": texts()}, {"query": texts(words=2), "editor": texts(words=3)}):
        with pytest.raises(InputError, match="several columns hold text"):
            text_column(columns, [])


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["red", "blue", "red, blue", "blue; green", "green"], "MultiLabel"),
        (['["red", "dark"]', '["blue"]'], "MultiLabel"),
        (["Agree", "Agree, mostly", "Disagree", "Disagree, mostly"], "Classification"),
        (["Washington, DC", "Boston"], "Classification"),
        ([f"{n}%" for n in range(5, 80, 5)], "Regression"),
        ([f"{n},5" for n in range(15)], "Regression"),
    ],
)
def test_a_sure_task_type(labels, kind):
    assert label_type("x", labels) == kind


@pytest.mark.parametrize(
    "labels",
    [
        ["fruit", "fruit, fresh", "bread, rye", "bread, white", "milk"],
        ["agree", "agree, mostly", "disagree", "disagree, mostly"],
        [f"{n} kg" for n in range(15)],
        [f"${n},200.50" for n in range(1, 15)],
    ],
)
def test_an_unsure_task_type_is_asked_for(labels):
    with pytest.raises(InputError, match="--task_type x=Classification"):
        label_type("x", labels)


@pytest.mark.slow
def test_each_column_can_be_given_its_type(fit):
    columns = {"text": texts(), "tags": ["a, b", "a, c"] * 10, "size": ["a, b", "a, c"] * 10}
    assert "not a --label" in fit(columns, "--task_type", "tag=MultiLabel", fails=True).err
    assert "MultiLabel" in fit(columns, "--task_type", "tags=Multi", fails=True).err
    out = fit(columns, "--task_type", "Tags=MultiLabel", "--task_type", "Classification").out
    assert "tags: MultiLabel with 3" in out and "size: Classification with 2" in out


@pytest.mark.parametrize("mark", ["?", "N/A", "todo", "-"])
def test_a_placeholder_is_not_taken_for_a_class(fit, mark):
    error = fit({"text": texts(), "label": ["a", "b", "a", mark] * 5}, fails=True).err
    assert f"line 5: {mark!r} is the label of 5 row(s)" in error


def test_a_stray_full_stop_makes_no_class(fit):
    assert "'a.' and 'a' would be two" in fit({"text": texts(), "label": ["a", "b", "a", "a."] * 5}, fails=True).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "flags", "labelled"),
    [
        (["1", "0", "0", ""], ["0", "1", "0", ""], [], 15),
        (["x", "", "x", ""], ["", "x", "x", ""], ["--blank", "no"], 20),
        (["x", "", "x", ""], ["", "x", "x", ""], ["--blank", "unlabelled"], 15),
        (["1", "0", "1", "1"], ["0", "1", "1", ""], ["--blank", "unlabelled"], 15),
    ],
)
def test_a_blank_row_of_marks_is_set_aside_or_asked_about(fit, first, second, flags, labelled):
    columns = {"text": texts(), "late": first * 5, "broken": second * 5}
    if flags:
        assert "line 5: an empty cell here could mean no" in fit(columns, "--task_type", "MultiLabel", fails=True).err
    fit(columns, "--task_type", "MultiLabel", *flags)
    assert len(read_lines("run/data/train.jsonl")) == labelled
    if labelled < 20:
        assert len(read_csv("run/labels_unlabelled.csv")) == 5


@pytest.mark.slow
def test_blank_cells_that_fit_set_aside_are_not_scored_by_predict(fit, run):
    fit({"text": texts(), "label": ["a", "b", "a, b", ""] * 5})
    assert (
        "15 labelled rows" in run("predict", "--checkpoint", "run", "--input", "rows.tsv", "--output", "out.csv").text
    )


def test_a_workbook_is_read_from_the_named_sheet(run):
    book = Workbook()
    for name, count in (("old", 3), ("new", 4)):
        sheet = book.create_sheet(name)
        for row in [("text", "label"), *[("the old dog", "a")] * count]:
            sheet.append(row)
    book.save("rows.xlsx")
    assert "has 4 row(s)" in run("fit", "rows.xlsx", "--label", "label", "--sheet", "new", fails=True).err


@pytest.mark.slow
@pytest.mark.parametrize(("longest", "fate"), [(8192, "are cut into windows"), (150, "are cut to their start")])
def test_long_texts_are_read_whole_or_their_loss_is_said(fit, monkeypatch, longest, fate):
    monkeypatch.setattr("mt_dnn.fitting.long_texts.LONGEST_WINDOWED", longest)
    long = [f"{text} {['good', 'bad'][n % 2]} {text}" for n, text in enumerate(texts(10, 80))]
    said = f"10 of the 10 labelled rows have over 128 tokens. They {fate}"
    assert said in fit({"text": long, "label": ["a", "b"] * 5}).out and said in Path("run/report.html").read_text()
    first, second = mt_dnn.Predictor.load("run").predict("label", [long[0], long[0].replace("good", "bad")])
    assert (first.probabilities != pytest.approx(second.probabilities, abs=1e-7)) == ("windows" in fate)


@pytest.mark.slow
def test_the_language_is_judged_by_all_the_texts():
    assert is_english(ENGLISH) and is_english(["ok", "thanks", "top up", "my card", "lost pin", "4711"])
    assert not is_english(GERMAN) and not is_english(["荷物が届きません"])
    assert not is_english([*(f"{text} Thank you, {n}." for text in ENGLISH for n in range(3)), *GERMAN])


@pytest.mark.slow
def test_text_that_is_not_english_gets_the_multilingual_encoder(fit, tiny, monkeypatch):
    monkeypatch.setattr("mt_dnn.fitting.encoder.MULTILINGUAL_MODEL", str(tiny("bert")))
    rng = random.Random(0)
    german = [" ".join(rng.sample(" ".join(GERMAN).split(), 4)) for _ in range(12)]
    assert "not English" in fit({"text": german, "label": ["a", "b"] * 6}, model=False).out
    assert read_json("run/best/config.json")["model_type"] == "bert"


@pytest.mark.slow
def test_a_sentence_encoders_pooling_prompt_and_length_are_followed(fit, run, tiny):
    folder = Path(shutil.copytree(tiny(), "encoder"))
    (folder / "pool").mkdir()
    for name, content in {
        "modules.json": [{"path": "pool", "type": "sentence_transformers.models.Pooling"}],
        "pool/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "sentence_bert_config.json": {"max_seq_length": 24},
        "config_sentence_transformers.json": {"prompts": {"ask": "what: "}, "default_prompt_name": "ask"},
    }.items():
        (folder / name).write_text(json.dumps(content))
    columns = {"text": texts(), "label": ["a", "b"] * 10}
    assert "read by its first token, with the prompt 'what: '" in fit(columns, model=folder).out
    assert yaml.safe_load(Path("run/tasks.yml").read_text())["label"]["pooling"] == "first"
    assert read_json("run/best/mt_dnn.json")["max_seq_len"] == 24

    run("predict", "--checkpoint", "run", "--input", "rows.tsv", "--soft_labels", "rows.json")
    run("export", "--checkpoint", "run", "--task", "label", "--output_dir", "out")
    expected = AutoTokenizer.from_pretrained(tiny())(f"what: {texts()[0]}").input_ids
    assert (
        read_lines("rows.json")[0]["token_id"] == expected == AutoTokenizer.from_pretrained("out")(texts()[0]).input_ids
    )

    (folder / "modules.json").write_text("[3]")
    assert "damaged" in fit(columns, "--overwrite", model=folder, fails=True).err


@pytest.mark.slow
def test_a_model_far_behind_tfidf_is_said_first(fit, tiny):
    rows = [f"{text} {'éè'[n % 2]}" for n, text in enumerate(texts(40))]  # the tokenizer drops accents
    rows = [text + text[-1] * 5 for text in rows]
    assert "TF-IDF beats the model by far" in fit({"text": rows, "label": ["a", "b"] * 20}).err
    page = Path("run/report.html").read_text()
    assert page.index("TF-IDF beats") < page.index("<table")
