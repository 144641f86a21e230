"""What a task takes from its training rows, and what stored models keep."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import mt_dnn
from data_utils.errors import Errors, InputError
from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.row_encoder import RowEncoder
from data_utils.tokens.tokenizer import Tokenizer
from data_utils.tokens.truncation import Tokens, truncate
from tests.support.helpers import FILLER, read_json, tiny_tokenizer, write_rows

ONE = "data_format: PremiseOnly, task_type: Classification"


def table(labels):
    return "text,label\n" + "".join(f'dog {n} left,"{label}"\n' for n, label in enumerate(labels))


@pytest.fixture
def trained(run, tiny):
    """Train the task `t` for one update without learning, and give the log and the stored definition."""

    def command(keys, name, content, *flags, model=None):
        Path(name).write_text(content, encoding="utf-8")
        Path("t.yml").write_text(f"t: {{{keys}, dev_share: 0, files: {{train: {name}}}}}")
        settings = ["--epochs", 1, "--learning_rate", 0, "--batch_size", 64, "--output_dir", "run", "--overwrite"]
        outcome = run("train", "--task_def", "t.yml", "--model", model or tiny(), *settings, *flags)
        return outcome.out, read_json("run/best/mt_dnn.json")["tasks"]["t"]["definition"]

    return command


def test_a_pair_is_cut_as_the_tokenizers_library_cuts_it():
    backend, rng = tiny_tokenizer(roberta_like=False)[0], random.Random(0)
    for _ in range(200):
        texts, room = [" ".join(rng.choices(FILLER, k=rng.randint(1, 14))) for _ in "ab"], rng.randint(2, 16)
        backend.no_truncation()
        whole = [Tokens(backend.encode(text, add_special_tokens=False).ids) for text in texts]
        backend.enable_truncation(room)
        first, second = truncate(whole, room, "longest_first")
        assert first.ids + second.ids == backend.encode(*texts, add_special_tokens=False).ids


@pytest.mark.parametrize("how", ["longest_first", "ends"])
def test_a_long_hypothesis_leaves_the_context_its_half_beside_the_question(how):
    premise, hypothesis = Tokens(list(range(40)), {"q": (30, 40)}), Tokens(list(range(100, 119)))
    first, second = truncate([premise, hypothesis], 30, how)
    assert (len(first.ids), first.ids[-10:], len(second.ids)) == (20, list(range(30, 40)), 10)
    with pytest.raises(InputError, match="never cut"):
        truncate([premise, hypothesis], 10, how)


@pytest.mark.parametrize("keys", ["", ", truncate: ends"])
def test_a_stored_model_goes_on_cutting_only_its_premise(trained, keys):
    task = "data_format: PremiseAndOneHypothesis, task_type: Classification" + keys
    trained(task, "t.csv", "text,hypothesis,label\nold dog,good,a\nnew cat,bad,b\n", "--max_seq_len", 16)

    def shares(premise, hypothesis):
        return mt_dnn.Predictor.load("run").predict("t", [(premise, hypothesis)])[0].probabilities

    long = ("dog " + "cat " * 19, "man " * 11)
    assert shares(*long) == shares("dog " + "cat " * 5, "man " * 6) != shares("dog", "man " * 11)
    stored = Path("run/best/mt_dnn.json")
    stored.write_text(json.dumps(read_json(stored) | {"format_version": 2}))
    assert shares(*long) == shares("dog", "man " * 11)


def questions(answer_words, context_words):
    context = " ".join(["dog"] * context_words + ["old"] * answer_words)
    return "context,question,answer\n" + "".join(f"{context},what {n},{'old ' * answer_words}\n" for n in range(3))


@pytest.mark.parametrize(
    ("answer", "context", "keys", "expected"),
    [
        (2, 20, "", (30, 384)),
        (40, 20, "", (60, 384)),
        (2, 400, "", (30, 408)),
        (40, 20, ", max_answer_len: 5, window: 64", (5, 64)),
    ],
)
def test_the_longest_answer_and_the_window_follow_the_rows(trained, tiny, answer, context, keys, expected):
    model = tiny(max_position_embeddings=514, num_hidden_layers=1)
    _, stored = trained(
        "data_format: CLUE_SPAN, task_type: Span" + keys, "t.csv", questions(answer, context), model=model
    )
    assert (stored["max_answer_len"], stored["window"]) == expected

    def encoded(definition):
        encoder = RowEncoder(TaskDef(**definition), Tokenizer.load(str(model)), 512)
        return next(encoder.encode([Example(Parts("0", "", "cat " * 450, ["what"]))], "", Errors()))[1]

    record, kind = encoded(stored), task_type(TaskDef(**stored))
    assert {len(x["token_id"]) for x in kind.in_windows(record)} == {expected[1]}
    assert "window" not in encoded({"data_format": "CLUE_SPAN", "task_type": "Span"})  # as earlier models have it
    outputs = np.zeros((len(record["token_id"]), 2))
    outputs[10, 0], outputs[10:110, 1] = 100, np.arange(100) / 100
    assert len(kind.decode(record, outputs).prediction.label.split()) == expected[0]


def conll(rows):
    return "\n".join("".join(f"{word} {'B-X' if word == 'Dog' else 'O'}\n" for word in row.split()) for row in rows)


def test_a_tagger_that_learnt_from_sentences_reads_a_long_text_by_sentences(trained, run):
    task = "data_format: Sequence, task_type: SequenceLabeling, scheme: none"
    rows = ["Dog saw the cat .", "The old man left today !", "Dog came ."]
    log, stored = trained(task, "t.conll", conll(rows))
    assert stored["sentence_words"] == 6 and "read by sentences" in log
    predictor, text = mt_dnn.Predictor.load("run"), " ".join(rows * 2)
    apart = [word for row in predictor.predict("t", [x.split() for x in rows * 2]) for word in row.probabilities]
    assert predictor.predict("t", [text.split()])[0].probabilities == [pytest.approx(x, abs=1e-5) for x in apart]
    each = [x.text for own in predictor.entities("t", rows * 2) for x in own]
    assert each == [text[x.start : x.end] for x in predictor.entities("t", text)[0]] != []

    _, stored = trained(task, "t.conll", conll([" ".join(rows[:2]), " ".join(rows[1:])]))
    assert "sentence_words" not in stored


@pytest.mark.slow
def test_macro_f1_comes_first_for_imbalanced_classes(trained):
    assert trained(ONE, "t.csv", table("a" * 10 + "bb"))[1]["metric_meta"] == ["F1MAC", "ACC"]
    assert trained(ONE + ", metric_meta: ACC", "t.csv", table("a" * 10 + "bb"))[1]["metric_meta"] == ["ACC"]
    assert "metric_meta" not in trained(ONE, "t.csv", table("a" * 9 + "bb"))[1]


@pytest.mark.parametrize(
    ("keys", "rare", "common", "f1"),
    [
        ("", "fraud", "ok", 200 / 3),
        (", labels: [fraud, ok]", "fraud", "ok", 600 / 7),
        (", positive_label: ok", "fraud", "ok", 600 / 7),
        ("", "no", "yes", 600 / 7),
    ],
)
def test_f1_is_that_of_the_rarer_inferred_class(trained, run, keys, rare, common, f1):
    log, stored = trained(ONE + ", metric_meta: F1" + keys, "t.csv", table([rare] * 2 + [common] * 3))
    assert ("F1 is that of 'fraud'" in log) == (stored.get("positive_label") == "fraud") == (f1 < 70)
    write_rows(Path("p.txt"), [[rare], *[[common]] * 4])
    run("score", "--task_def", "t.yml", "--gold", "t.csv", "--predictions", "p.txt", "--score", "s.json")
    assert read_json("s.json")["metrics"]["F1"] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["late", "late", "late.", "lost"], "'late.' and 'late' would be two labels"),
        (["late", "lost", "late; lost", "lost"], "look like lists"),
        ([f"case-{n}" for n in range(6)], "6 rows have 6 different labels"),
        (["1.25", "3.40", "7.00", "9.99", "12.80"] * 4, "look like amounts"),
        (["5%", "10%", "15%", "20%", "25%"] * 4, "look like amounts"),
    ],
)
def test_values_that_are_no_classes_are_refused_unless_listed(prepro, labels, cause):
    assert cause in prepro(ONE, table(labels), name="t.csv", fails=True)
    assert len(prepro(f"{ONE}, labels: {json.dumps(sorted(set(labels)))}", table(labels), name="t.csv")) == len(labels)


def test_a_scale_is_classes(prepro):
    assert len(prepro(ONE, table(["1", "1.5", "2", "2.5", "3"] * 3), name="t.csv")) == 15


def test_rows_of_unknown_tokens_are_not_trained_on(prepro):
    content = "text,label\nდიდი ძაღლი,a\nold dog,b\nკატა,b\n"
    assert "2 of the 3 rows of train are mostly unknown tokens" in prepro(ONE, content, name="t.csv", fails=True)
