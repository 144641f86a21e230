"""`Predictor.explain` and `--explain`, against leaving each word out by hand."""

import json
import math

import pytest

from mt_dnn import InputError, Predictor
from tests.support.helpers import ROOT, read_csv, write_rows

RELEASE = ROOT / "tests/release/324ee38"


@pytest.fixture(scope="module")
def predictor():
    return Predictor.load(RELEASE / "finished")


def measure(answer, label):
    if isinstance(label, float):
        return answer.label
    return math.prod(answer.probabilities[name] for name in ([label] if isinstance(label, str) else label))


@pytest.mark.parametrize(
    ("task", "row", "count"),
    [
        ("lasts", {"text": "  the 😀 dog's cat\nblinked, today "}, 5),
        ("agrees", {"text": " the dog left", "hypothesis": "\tgood dog"}, 5),
        ("order", {"text": "the man <e1>left home</e1> before a cat <e2>came</e2>"}, 5),
        ("amount", {"text": "built the old house"}, 4),
        ("topics", {"text": "the old dog came"}, 4),
    ],
)
def test_a_words_weight_is_what_the_answer_loses_without_it(predictor, task, row, count):
    ((answer, words),) = predictor.explain(task, [row], words=99)
    assert len(words) == count and [answer] == predictor.predict(task, [row])
    for text, start, end, weight, column in words:
        assert row[column][start:end] == text
        (other,) = predictor.predict(task, row | {column: row[column][:start] + row[column][end:]})
        assert weight == pytest.approx(measure(answer, answer.label) - measure(other, answer.label), abs=1e-5)
    weights = [abs(word.weight) if task == "amount" else word.weight for word in words]
    assert weights == sorted(weights, reverse=True)
    plain = row["text"] if len(row) == 1 else tuple(row.values())
    assert predictor.explain(task, [plain], words=2)[0].words == words[:2]


def test_candidates_and_lone_words_are_explained(predictor):
    (found,) = predictor.explain("choice", [("road", ["bad cat", " good"])])
    places = {word.text: (word.column, word.start) for word in found.words}
    assert places == {"road": ("text", 0), "bad": ("0", 0), "cat": ("0", 4), "good": ("1", 1)}
    assert [len(own.words) for own in predictor.explain("lasts", ["blinked", "?!"])] == [1, 0]


def test_a_long_text_is_narrowed_down_to_the_same_word(predictor, monkeypatch):
    text = "the man saw a cat " * 4 + "blinked " + "the old road " * 4
    expected = predictor.explain("lasts", text, words=1)[0].words[0]
    for name, value in {"MOST_TRIED": 8, "PASSAGES": 8, "PASSAGES_KEPT": 2}.items():
        monkeypatch.setattr(f"mt_dnn.inference.explanation.{name}", value)
    words = predictor.explain("lasts", text, words=99)[0].words
    assert len(words) <= 8 and words[0][:3] == expected[:3]


def test_the_command_explains_from_an_export_as_the_model_does(run, predictor, tmp_path):
    pytest.importorskip("onnxruntime")
    row = {"Premise": " the dog left", "hypothesis": "good old dog", "confidence": "high"}
    write_rows(tmp_path / "in.tsv", [list(row), list(row.values())])
    flags = ["predict", "--checkpoint", RELEASE / "onnx/agrees", "--input", "in.tsv", "--explain"]
    run(*flags, "--output", "out.csv")
    (written,), ((answer, words),) = read_csv("out.csv"), predictor.explain("agrees", [row])
    assert written["confidence"] == "high"
    assert float(written["new_confidence"]) == pytest.approx(answer.confidence, abs=1e-4)
    found = [tuple(word.values()) for word in json.loads(written["explanation"])]
    assert found == [word._replace(weight=pytest.approx(word.weight, abs=1e-4)) for word in words]
    assert "Pass --output too" in run(*flags, "--score", "s.json", fails=True).err


def test_what_cannot_be_explained_is_refused(predictor):
    with pytest.raises(InputError, match="are words already"):
        predictor.explain("times", ["the dog"])
    with pytest.raises(InputError, match="words cannot be 0"):
        predictor.explain("lasts", ["the dog"], words=0)


def test_confidence_is_that_of_the_least_sure_part_of_an_answer(predictor):
    rows = {"times": "the man monday", "topics": "a dog", "amount": "a dog", "asks": ("a dog came monday", "what ?")}
    tags, labels, value, span = (predictor.predict(task, [row])[0] for task, row in rows.items())
    assert tags.confidence == min(shares[tag] for tag, shares in zip(tags.label, tags.probabilities, strict=True))
    assert labels.confidence == min(x if name in labels.label else 1 - x for name, x in labels.probabilities.items())
    assert span.confidence == span.probabilities[span.label]
    assert value.confidence is None and labels.out_of_scope is None
