"""The rules between the model's answers and the timeline. The answers are given here."""

import re
from datetime import date

import pytest

import mt_dnn
from mt_dnn.inference.entities import Entity
from mt_dnn.timelines.heads import DATE, LAST, STATUS

TIMES = r"Tuesday|2019|3 May 2020"


@pytest.fixture
def read(monkeypatch):
    """Each event's status and date. `statuses` names the events, and every time is linked to each."""

    def read(text, statuses):
        class Heads:
            def __init__(self, *_):
                pass

            def tag(self, sentences):
                for words in sentences:
                    found = re.compile("|".join([*statuses, TIMES])).finditer(text, words[0][0], words[-1][1])
                    yield [Entity(x[0], "EVENT" if x[0] in statuses else "TIME", *x.span(), 1.0) for x in found]

            def ask(self, job, questions, _):
                for _, (event, *_) in questions:
                    answers = {LAST: "yes", DATE: "within", STATUS: statuses[text[slice(*event)]]}
                    yield {answers.get(job, "vague"): 1.0}

        monkeypatch.setattr("mt_dnn.timelines.reading.Heads", Heads)
        found = mt_dnn.timeline(object.__new__(mt_dnn.Predictor), text, date(2024, 6, 12))
        return [(event.status, event.date) for event in found.events]

    return read


@pytest.mark.parametrize(
    ("words", "status", "day"),
    [
        ("did not leave", "denied", "2024-06-11"),
        ("will not leave", "denied", "2024-06-18"),
        ("may leave", "possible", "2024-06-18"),
        ("may have left", "possible", "2024-06-11"),
    ],
)
def test_the_tense_of_what_is_no_fact_chooses_its_day(read, words, status, day):
    assert read(f"He {words} on Tuesday.", {words.split()[-1]: status}) == [(status, day)]


@pytest.mark.parametrize(
    ("text", "status"),
    [("He called before the return.", "fact"), ("He called before noon and will return.", "planned")],
)
def test_only_what_before_governs_becomes_a_fact(read, text, status):
    assert read(text, {"called": "fact", "return": "planned"})[1] == (status, None)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("It shut prior to 2019.", None),
        ("It shut (before 2019).", None),
        ("OSLO, 3 May 2020 - It shut.", None),
        ("Plant Shut, 3 May 2020", "2020-05-03"),
    ],
)
def test_a_limit_dates_no_event_and_a_dateline_none_after_it(read, text, day):
    assert read(text, {"shut": "fact", "Shut": "fact"}) == [("fact", day)]
