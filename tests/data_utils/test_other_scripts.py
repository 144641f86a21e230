"""Words and answers in text that is not plain English."""

import pytest

from data_utils.metrics.accumulator import Accumulator
from data_utils.tasks.definition import TaskDef
from data_utils.text.words import sentence_starts, word_spans


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The U.K. hired O'Hara, i.e. Bo's aunt.", "The U.K. hired O'Hara , i.e. Bo 's aunt ."),
        ("Jean-Luc didn't pay 1,250.50 at 9:15 (@bo)", "Jean-Luc didn 't pay 1,250.50 at 9:15 ( @bo )"),
        ("the 1980's, l'Italie", "the 1980 's , l' Italie"),
        ("کتاب\u200cها را خَرِید.", "کتاب\u200cها را خَرِید ."),  # noqa: RUF001
        ("דָּוִד, \u200f מֶלֶךְ", "דָּוִד , מֶלֶךְ"),
        ("ที่ดี", "ที่ ดี"),
        ("广州-深圳。", "广 州 - 深 圳 。"),
    ],
)
def test_words_follow_unicode_and_tagged_corpora(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words.split(" ")


def test_sentences_are_found_in_a_list_of_words():
    assert sentence_starts(["Mr", ".", "Lee", "left", ".", "Why", "?", "他", "走", "。", "好"]) == [0, 5, 7, 10]


@pytest.mark.parametrize(
    ("gold", "guess", "f1", "exact"),
    [
        ("广东省深圳市", "深圳", 50, 0),
        ("「春天」", "春天", 100, 100),
        ("1998", "1998年", 200 / 3, 0),
        ("« Été indien »", "été indien", 100, 100),
        ("1914–18", "191418", 0, 0),  # as SQuAD's own script has it
    ],
)
def test_answers_are_compared_by_mlqas_rules_outside_english(gold, guess, f1, exact):
    accumulator = Accumulator(TaskDef(data_format="CLUE_SPAN", task_type="Span"), ["SpanF1", "EM"])
    accumulator.add([gold], guess, None)
    assert accumulator.scores().metrics == pytest.approx({"SpanF1": f1, "EM": exact})
