import random
import re
from itertools import combinations, product
from pathlib import Path

import pytest

import mt_dnn
from mt_dnn.cli import main
from mt_dnn.timelines.order import Relation, consistent, cycles, steps
from tests.support.helpers import FILLER, read_csv, read_json, write_rows

VERBS = {"blinked": "no", "sneezed": "no", "studied": "yes"}  # in the order in which they happen
TEXT = "The man studied, and a <e1> dog blinked.\r\nThe cat sneezed. A house <b>\x1b\n\nThe old road.\n\nA cat studied."


@pytest.fixture(scope="module")
def model(apt, tmp_path_factory):
    """It has learnt that `VERBS` are events, their order, and which last long."""
    root, rng = tmp_path_factory.mktemp("timeline"), random.Random(0)

    def words():
        return rng.choices([*FILLER, ".", ",", "<", "e1", ">", "and", "b"], k=rng.randint(0, 5))

    rows = {"events": [], "matres_timeline": [], "timeml_timeline": []}
    for uid in map(str, range(160)):
        first, second = rng.sample(list(VERBS), 2)
        before, between, after = words(), words(), words()
        listed = [*before, first, *between, second, *after]
        rows["events"].append([uid, repr(["B-EVENT" if x in VERBS else "O" for x in listed]), repr(listed)])
        one, two = (
            " ".join([*before, f"<e1>{first}</e1>", *between, x, *after]) for x in (second, f"<e2>{second}</e2>")
        )
        rows["timeml_timeline"].append([uid, VERBS[first], one])
        rows["matres_timeline"].append([uid, "BEFORE" if first < second else "AFTER", two])
    for (name, own), (split, count) in product(rows.items(), {"train": 160, "dev": 8, "test": 8}.items()):
        write_rows(root / f"{name}_{split}.tsv", own[:count])
    flags = ["--model", apt, "--epochs", 5, "--learning_rate", 5e-3, "--bert_dropout_p", 0, "--eval_per_epochs", 5]
    assert not main(
        list(map(str, ["train", "--task_def", "timeline", "--root_dir", root, "--output_dir", root / "run", *flags]))
    )
    return root / "run"


@pytest.mark.slow
def test_a_text_becomes_json_a_table_and_a_page(run, model):
    Path("story.txt").write_bytes(TEXT.encode())
    flags, text = ["--checkpoint", model, "--input", "story.txt"], Path("story.txt").read_text()
    assert "4 events and 3 relations" in run("timeline", *flags, "--output", "t.json").out
    found = read_json("t.json")
    events = [(text[x["start"] : x["end"]], x["text"], x["over_a_day"] > 0.5, x["step"]) for x in found["events"]]
    expected = [("studied", 2), ("blinked", 0), ("sneezed", 1), ("studied", None)]
    assert events == [(verb, verb, VERBS[verb] == "yes", step) for verb, step in expected]
    assert [(x["first"], x["second"], x["label"]) for x in found["relations"]] == [
        (1, 0, "BEFORE"),
        (1, 2, "BEFORE"),
        (2, 0, "BEFORE"),
    ]
    assert mt_dnn.timeline(mt_dnn.Predictor.load(model), text).as_json() == found

    run("timeline", *flags, "--output", "t.csv")
    assert [row["before"] for row in read_csv("t.csv")] == ["", "0 2", "0", ""]
    assert run("timeline", *flags).out.splitlines()[2].split("\t")[:2] == ["1", "blinked"]
    run("timeline", *flags, "--output", "t.html")
    page = Path("t.html").read_text()
    assert r"&lt;b&gt;\x1b" in page and not re.search("<b>|<e1>|\x1b|https?:|<script", page)
    assert page.count('<path class="before"') == 2 and page.count(">not ordered<") == 1


@pytest.mark.parametrize(
    ("text", "answer"), [("", "it holds no text"), (" \n", "it holds no text"), ("The old dog.", "no event")]
)
def test_a_text_without_events_gets_a_plain_answer(run, model, text, answer):
    Path("story.txt").write_text(text)
    for name in ("t.html", "t.json"):
        assert answer in run("timeline", "--checkpoint", model, "--input", "story.txt", "--output", name).out
    assert read_json("t.json")["events"] == []


def test_a_model_without_the_heads_is_refused(run, train):
    train("order")
    Path("story.txt").write_text(TEXT)
    assert (
        "no task that can find events" in run("timeline", "--checkpoint", "run", "--input", "story.txt", fails=True).err
    )


def test_the_questions_grow_with_the_text_also_without_full_stops(model, monkeypatch):
    asked, predict = [], mt_dnn.Predictor.predict
    monkeypatch.setattr(mt_dnn.Predictor, "predict", lambda *args: asked.extend(args[2]) or predict(*args))
    monkeypatch.setattr("data_utils.text.words.LONGEST_SENTENCE", 10)
    found = mt_dnn.timeline(mt_dnn.Predictor.load(model), "the old man blinked " * 100)
    assert len(found.events) == 100 and len(asked) < 600 and max(map(len, asked)) < 150


def can_hold(relations, events):
    """Whether some times for the events satisfy every relation."""
    return any(
        all(at[x.first] < at[x.second] if x.label == "BEFORE" else at[x.first] == at[x.second] for x in relations)
        for at in product(range(events), repeat=events)
    )


def test_the_most_confident_relations_that_can_hold_together_are_kept():
    rng = random.Random(0)
    for _ in range(60):
        pairs = (rng.sample(pair, 2) for pair in combinations(range(4), 2))
        relations = [Relation(*pair, rng.choice(["BEFORE", "BEFORE", "EQUAL"]), rng.random()) for pair in pairs]
        expected = []
        for relation in sorted(relations, key=lambda x: -x.probability):
            expected += [relation] * can_hold([*expected, relation], 4)
        kept = consistent(relations)
        assert kept == sorted(expected) and cycles(kept) == 0 and bool(cycles(relations)) == (len(kept) < 6)
        at = steps(kept)
        assert all(at[x.first] < at[x.second] if x.label == "BEFORE" else at[x.first] == at[x.second] for x in kept)


@pytest.mark.slow
def test_no_task_of_the_timeline_trains_on_anothers_test_document(run, shared):
    out = run("corpus", "events", "--source", shared / "data").out
    assert "matres: 1,647 of 12,736" in out and "test      271 rows (B-EVENT: 746" in out

    def rows(name):
        return [line.split("\t") for line in Path(f"data/{name}.tsv").read_text().splitlines()]

    def letters(text):
        return re.sub(r"</?e\d>|[^a-z]", "", text.lower())

    names = {
        x: {row[0].split("#")[0] for row in rows(x)} for x in ("events_train", "events_test", "matres_timeline_test")
    }
    assert names["events_test"] == names["matres_timeline_test"] and not names["events_test"] & names["events_train"]
    trained = letters(" ".join(row[2] for x in ("events_train", "matres_timeline_train") for row in rows(x)))
    tested = {letters(row[2]) for row in rows("timeml_timeline_test")}
    assert len(tested) > 100 and not [sentence for sentence in tested if len(sentence) > 40 and sentence in trained]
