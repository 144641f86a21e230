import datetime
import random
import re
from itertools import combinations, product
from pathlib import Path

import pytest

import mt_dnn
from mt_dnn.cli import main
from mt_dnn.timelines.order import Relation, consistent, consistent_with, sequence, steps
from mt_dnn.timelines.periods import Period
from tests.support.helpers import ROOT, read_csv, read_json
from tests.support.timelines import VERBS, write_timeline_data

TEXT = "The man studied, and a <e1> dog blinked.\r\nThe cat sneezed. A house <b>\x1b\n\nThe old road.\n\nA cat studied."
DATED = "The man blinked 2019. The old road. The dog studied 1990. A cat knocked. The old road. A man sneezed monday."


@pytest.fixture(scope="module")
def model(deep, tmp_path_factory):
    root = tmp_path_factory.mktemp("timeline")
    write_timeline_data(root, random.Random(0))
    start = deep(initializer_range=0.05)
    flags = ["--model", start, "--epochs", 5, "--learning_rate", 5e-3, "--bert_dropout_p", 0, "--eval_per_epochs", 5]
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
    line, unplaced = page.split("Without a date or a link")
    assert re.findall(r'<b id="e(\d)"', line) == ["1", "2", "0"] and 'id="e3"' in unplaced
    assert set(re.findall(r'href="#(\w+)"', page)) <= set(re.findall(r'id="(\w+)"', page))


def test_dates_outrank_the_model_and_what_is_denied_stays_off_the_line(run, model):
    Path("story.txt").write_text(DATED)
    flags = ["timeline", "--checkpoint", model, "--input", "story.txt", "--output"]
    assert "'monday'. A relative one needs --date" in run(*flags, "t.csv").out
    assert [(row["date"], row["status"], row["clause"]) for row in read_csv("t.csv")] == [
        ("2019", "fact", "The man blinked 2019."),
        ("1990", "fact", "The dog studied 1990."),
        ("", "denied", "A cat knocked."),
        ("", "fact", "A man sneezed monday."),
    ]
    run(*flags, "t.html", "--date", "2001-03-07")
    line, apart = Path("t.html").read_text().split("Denied, planned or possible")
    assert re.findall(r'<b id="e\d">(\w+)', line) == ["studied", "sneezed"] and "2001-03-05" in line
    assert ">knocked</b>" in apart and ">blinked</b>" in apart
    found = mt_dnn.timeline(mt_dnn.Predictor.load(model), DATED, datetime.date(2001, 3, 7))
    assert found.events[1].step < found.events[3].step < found.events[0].step
    assert found.events[0].status == "planned"  # it is after the day of writing


def test_a_model_without_dates_and_statuses_gets_a_page(run):
    release = ROOT / "tests/release/324ee38"
    said = run("timeline", "--checkpoint", release / "timeline", "--input", release / "story.txt", "--output", "t.html")
    assert "no date" in said.out + said.err and "In order of time" in Path("t.html").read_text()


@pytest.mark.parametrize(
    ("text", "answer"), [("", "it holds no text"), (" \n", "it holds no text"), ("The old dog.", "no event")]
)
def test_a_text_without_events_gets_a_plain_answer(run, model, text, answer):
    Path("story.txt").write_text(text)
    for name in ("t.html", "t.json"):
        assert answer in run("timeline", "--checkpoint", model, "--input", "story.txt", "--output", name).out
    assert read_json("t.json")["events"] == []


def test_without_a_fitting_model_the_lines_that_train_one_are_printed(run, train):
    train("order")
    Path("story.txt").write_text(TEXT)
    for flags, cause in ((["--checkpoint", "run"], "no task that can find events"), ([], "checkpoint")):
        said = run("timeline", "--input", "story.txt", *flags, fails=True).err
        assert cause in said and "mt-dnn corpus events" in said and "research use only" in said


def test_the_questions_grow_with_the_text_also_without_full_stops(model, monkeypatch):
    asked, predict = [], mt_dnn.Predictor.predict
    monkeypatch.setattr(mt_dnn.Predictor, "predict", lambda *args: asked.extend(args[2]) or predict(*args))
    monkeypatch.setattr("data_utils.text.words.LONGEST_SENTENCE", 10)
    found = mt_dnn.timeline(mt_dnn.Predictor.load(model), "the old man blinked " * 100)
    assert len(found.events) == 100 and len(asked) < 700 and max(map(len, asked)) < 150


def holds(relations, at):
    return all(at[x.first] < at[x.second] if x.label == "BEFORE" else at[x.first] == at[x.second] for x in relations)


def can_hold(relations, events):
    """Whether some times for the events satisfy every relation."""
    return any(holds(relations, at) for at in product(range(events), repeat=events))


def test_the_most_confident_relations_that_can_hold_together_are_kept():
    rng = random.Random(0)
    for _ in range(60):
        pairs = (rng.sample(pair, 2) for pair in combinations(range(4), 2))
        relations = [Relation(*pair, rng.choice(["BEFORE", "BEFORE", "EQUAL"]), rng.random()) for pair in pairs]
        expected = []
        for relation in sorted(relations, key=lambda x: -x.probability):
            expected += [relation] * can_hold([*expected, relation], 4)
        kept = consistent(relations)
        assert kept == sorted(expected) and holds(kept, steps(kept, {}))


def test_no_relation_puts_dated_events_out_of_order():
    rng = random.Random(0)
    for _ in range(60):
        dates = {
            event: Period.around(datetime.datetime(rng.choice([2000, 2001]), rng.choice([1, 2]), 1), unit, has_year)
            for event in rng.sample(range(7), 4)
            for unit, has_year in [rng.choice([("year", True), ("month", True), ("month", False)])]
        }
        pairs = (rng.sample(range(7), 2) for _ in range(8))
        relations = [Relation(*pair, rng.choice(["BEFORE", "BEFORE", "EQUAL"]), rng.random()) for pair in pairs]
        kept = consistent_with(relations, dates)
        at, listed = steps(kept, dates), sequence(kept, dates)
        stated = [
            Relation(a, b, "BEFORE", 1)
            for a, b in product(dates, dates)
            if dates[a].has_year == dates[b].has_year and dates[a].end <= dates[b].start
        ]
        assert kept and holds(kept + stated, at) and sorted(listed) == sorted(at)
        assert holds([x for x in kept + stated if x.label == "BEFORE"], {x: listed.index(x) for x in listed})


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
    stems = ("events_timeline", "matres_timeline", "matres_timeline_rules", "dating_timeline", "status_timeline")
    trained = letters(" ".join({letters(row[2]) for stem in stems for row in rows(f"{stem}_train")}))
    tested = {letters(row[2]) for row in rows("timeml_timeline_test")}
    assert len(tested) > 100 and not [sentence for sentence in tested if len(sentence) > 40 and sentence in trained]
