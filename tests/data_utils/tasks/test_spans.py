import json
import random
import unicodedata
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import mt_dnn
from data_utils.metrics.accumulator import Accumulator
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef
from tests.support.helpers import FILLER, read_csv, read_json, read_lines

TASK = TaskDef(data_format="CLUE_SPAN", task_type="SpanYN")
UPSTREAM = """
squad-v2:
  data_format: CLUE_SPAN
  task_type: SpanClassificationYN
  n_class: 2
  loss: SpanYNCeCriterion
  metric_meta: [EmF12]
  split_names: [train, dev]
"""


def plain_scores(answers, guess):
    def words(text):
        kept = "".join(sign for sign in text.lower() if sign not in ".,!-")
        return [word for word in kept.split() if word not in ("a", "an", "the")]

    def f1(gold, found):
        shared = sum(min(gold.count(word), found.count(word)) for word in set(gold))
        return float(gold == found) if not shared else 2 / (len(gold) / shared + len(found) / shared)

    golds = [words(answer) for answer in answers if words(answer)] or [[]]
    return max(f1(gold, words(guess)) for gold in golds), words(guess) in golds


def test_the_metrics_follow_squads_rules():
    rng, words = random.Random(0), ["The", "a", "dog", "Dog.", "cat", "x-ray", "!", "dog"]
    texts = iter(lambda: " ".join(rng.choices(words, k=rng.randint(0, 3))), None)
    rows = [([next(texts) for _ in range(rng.randint(0, 2))], next(texts)) for _ in range(300)]
    accumulator = Accumulator(TASK, ["SpanF1", "EM"])
    for row in rows:
        accumulator.add(*row, None)
    scores = accumulator.scores()
    assert list(scores.metrics.values()) == pytest.approx(100 * np.mean([plain_scores(*row) for row in rows], 0))
    assert scores.baselines["EM"] == (
        pytest.approx(100 * np.mean([plain_scores(x, "")[1] for x, _ in rows])),
        "no answer",
    )


def test_the_best_span_and_the_best_threshold_are_found():
    rng, kind, context = np.random.default_rng(0), task_type(TASK), " ".join(f"w{n:02}" for n in range(50))
    record = {"uid": "", "body": [3, 53], "context": context, "offsets": [(4 * n, 4 * n + 3) for n in range(50)]}
    outputs, records, odds = list(rng.normal(-1.5, 1, (30, 54, 2))), [], []
    for own in outputs:
        spans = [(a, b) for a, b in product(range(50), repeat=2) if a <= b < a + 30]
        best, first, last = max((own[3 + a, 0] + own[3 + b, 1], a, b) for a, b in spans)
        text = context[4 * first : 4 * last + 3]
        assert kind.decode(record, own).prediction.label == text * int(best > 0)
        records.append(record | {"answers": [text] * int(best + rng.normal(0, 0.5) > 1.5)})
        odds.append(best)

    def right(threshold):
        return sum((x > threshold) == bool(own["answers"]) for x, own in zip(odds, records, strict=True))

    assert right(sum(kind.thresholds(records, outputs))) == max(map(right, odds)) > right(0)


def squad(count, seed):
    rng, paragraphs = random.Random(seed), []
    for n in range(count):
        before, after = (" ".join(rng.choices(FILLER, k=rng.randint(1, 14))) for _ in range(2))
        answers = [{"text": "monday", "answer_start": len(before) + 2}] * bool(n % 3)
        asked = {"id": f"q{n}", "question": "what", "answers": answers, "is_impossible": not answers}
        paragraphs.append({"context": f" {before} {'monday' * bool(answers)} {after}", "qas": [asked]})
    return json.dumps({"version": "v2.0", "data": [{"title": "Days", "paragraphs": paragraphs}]})


@pytest.mark.slow
def test_upstreams_task_learns_from_squad_json_in_windows(run, apt):
    Path("data").mkdir()
    Path("t.yml").write_text(UPSTREAM)
    Path("data/squad-v2_train.json").write_text(squad(60, 0))
    Path("data/squad-v2_dev.json").write_text(squad(30, 1))
    flags = ["--max_seq_len", 16, "--epochs", 4, "--learning_rate", 5e-3, "--bert_dropout_p", 0, "--output_dir", "run"]
    assert "read in windows" in run("train", "--task_def", "t.yml", "--model", apt, *flags).out
    assert read_json("run/results.json")["scores"]["squad-v2"]["dev"] == {"SpanF1": 100, "EM": 100}
    assert len(read_json("run/best/mt_dnn.json")["tasks"]["squad-v2"]["thresholds"]) == 2

    run("predict", "--checkpoint", "run", "--input", "data/squad-v2_dev.json", "--output", "p.csv")
    rows = read_csv("p.csv")
    assert all(x["prediction"] == x["context"][int(x["start"] or 0) : int(x["end"] or 0)] for x in rows)
    Path("official.json").write_text(json.dumps({x["uid"]: x["prediction"] for x in reversed(rows)}))
    for path in ("p.csv", "official.json"):
        scored = run("score", "--task_def", "t.yml", "--gold", "data/squad-v2_dev.json", "--predictions", path).out
        assert "100.00     33.33  always no answer" in scored

    context = unicodedata.normalize("NFD", "  thé old mán " * 40 + "MONDAY came")
    found, none = mt_dnn.Predictor.load("run").predict(
        "squad-v2", [(context, "what"), {"context": "a dog", "question": "what"}]
    )
    assert found.label == context[found.start : found.end] == "MONDAY" and (none.label, none.start) == ("", None)
    run("export", "--checkpoint", "run", "--task", "squad-v2", "--output_dir", "hf")
    assert "no_answer_threshold" in read_json("hf/config.json")["task_specific_params"]["mt_dnn"]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("a cats cat,what,cat", [7, 7]),
        ('a cat a cat,what,"{""text"": [""cat""], ""answer_start"": [8]}"', [7, 7]),
        ("a dog,what,\"['dog', 'a dog']\"", [5, 5]),
        ('a cat a cat,what,"[{""text"": ""cat"", ""answer_start"": 8}]"', [7, 7]),
        ("a cat a cat,what,cat,8", [7, 7]),
        ("a dog,what,cat", "line 2: for the question 'what', the answer 'cat' is not in its context"),
        ("a dog,what,", "line 2: the row has no label"),
        ("a dog,what,[]", "use `task_type: SpanYN`"),
        (f"a dog,{'what ' * 130},dog", "over three quarters"),
    ],
)
def test_a_table_of_contexts_questions_and_answers(run, tiny, row, expected):
    Path("t.csv").write_text(f"story,ask,answers{',answer_start' * row.endswith(',8')}\n{row}\n")
    keys = "data_format: CLUE_SPAN, task_type: Span, files: {train: t.csv}, columns: {premise: story, question: ask}"
    Path("t.yml").write_text(f"t: {{{keys}}}")
    outcome = run("prepro", "--task_def", "t.yml", "--model", tiny(), fails=isinstance(expected, str))
    if outcome.status:
        assert expected in outcome.err
    else:
        assert read_lines("data/tiny-roberta/t_train.json")[0]["label"] == expected
