"""Related rows are never on two sides of a split, whatever the task, and the split follows from the content alone."""

import json
import random
import string
from collections import Counter, defaultdict

import numpy as np
import pytest

from data_utils.rows.frame import Frame
from data_utils.tables import Line
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef
from mt_dnn import TrainConfig
from mt_dnn.training.cross_validation import assign_folds
from mt_dnn.training.data.loading import load_data

COPIES = [
    lambda text, rng: text,
    lambda text, rng: text.upper(),
    lambda text, rng: f"Re: Fwd: {text}",
    lambda text, rng: f"[#{rng.randrange(9999)}] {text}",
    lambda text, rng: f"{text} (ticket {rng.randrange(99)})",
    lambda text, rng: f"Dear {name(rng)},\n{text}\n\nKind regards,\n{name(rng)}",
    lambda text, rng: f"{text} - {name(rng)}",
]
FORMATS = {"Ranking": "PremiseAndMultiHypothesis", "SequenceLabeling": "Sequence", "MaskLM": "MLM"}


def sentence(rng, words=6):
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=4)) for _ in range(words))


def name(rng):
    return sentence(rng, 2).title()


def row_of(task_type, text, label, rng):
    """The row of a task that is about `text`. Where a row has a second text, each has its own."""
    if task_type == "Ranking":
        return {"text": text, "hypotheses": json.dumps([sentence(rng, 1), sentence(rng, 1)]), "label": str(label % 2)}
    if task_type.startswith("Span"):
        return {"context": text, "question": sentence(rng, 2), "answer": text.split()[0]}
    if task_type == "SequenceLabeling":
        return {"text": json.dumps(text.split()), "label": json.dumps(["abc"[label]] * len(text.split()))}
    return {"text": text, "label": str(label / 4) if task_type == "Regression" else "abc"[label]}


def definition(task_type, **keys):
    data_format = "CLUE_SPAN" if task_type.startswith("Span") else FORMATS.get(task_type, "PremiseOnly")
    given = {"task_type": task_type, "data_format": data_format} | keys
    return TaskDef.model_validate(TASK_TYPES[task_type].completed(given))


@pytest.fixture
def load(tiny, tmp_path):
    def data(tasks, rows, model=None, **settings):
        frames = {}
        for task, own in rows.items():
            lines = [
                Line(n, [str(row.get("uid", n)), *(row[key] for key in own[0] if key != "uid")])
                for n, row in enumerate(own)
            ]
            frames[task] = {"train": Frame(task, ["uid", *(key for key in own[0] if key != "uid")], lines)}
        config = TrainConfig(init_checkpoint=model or tiny(), root_dir=tmp_path, **settings)
        return load_data(config, tasks, given=frames)

    return data


def sides(load, tasks, rows, **settings):
    """For the dev split and for three folds, the side of each task's uids."""
    dev = {(split.task, x["uid"]): split.role for split in load(tasks, rows, **settings).splits for x in split}
    data = load(tasks, rows, folds=3, **settings)
    folds = assign_folds(data, 3).of_rows
    return dev, {(task, x["uid"]): fold for task in tasks for x, fold in zip(data.pool(task), folds[task], strict=True)}


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_no_related_rows_lie_on_two_sides(task_type, load, tiny):
    """Families of rows are related by a text, a context or a customer. A second task shares some of the texts."""
    rng, rows = random.Random(task_type), {"own": [], "other": []}
    has_context = task_type == "Ranking" or task_type.startswith("Span")
    for family in range(40):
        label, customers = rng.randrange(3), [f"c{family}-{n}" for n in range(3)]
        for text in (
            sentence(rng, rng.randint(1, 9)) for _ in range(rng.randint(1, 2))
        ):  # linked by the first customer
            texts = [text, *(text if has_context else rng.choice(COPIES)(text, rng) for _ in range(rng.randrange(3)))]
            if task_type == "SequenceLabeling":  # words keep no line breaks
                texts = [x for x in texts if "\n" not in x]
            for copy, customer in zip(texts, customers, strict=False):
                uid = f"{family}/{len(rows['own'])}"
                rows["own"].append({"uid": uid, "customer": customer} | row_of(task_type, copy, label, rng))
        rows["other"].append({"uid": f"{family}/other"} | row_of("Classification", text.title(), label, rng))
    tasks = {"own": definition(task_type, columns={"group": "customer"}), "other": definition("Classification")}
    found = sides(load, tasks, rows)
    for placed, count in zip(found, (2, 3), strict=True):
        by_family = defaultdict(set)
        for (task, uid), side in placed.items():
            if (task_type, task, count) != ("MaskLM", "own", 2):  # it has no dev split
                by_family[uid.split("/")[0]].add(side)
        assert all(len(own) == 1 for own in by_family.values())
        assert len(set(placed.values())) == count
    shuffled = {task: rng.sample(own, len(own)) for task, own in rows.items()}
    assert sides(load, tasks, shuffled, seed=5, model=tiny("bert")) == found


def units(load, rows):
    data = load({"t": definition("Classification")}, {"t": [{"text": a, "label": b} for a, b in rows]}, folds=3)
    return assign_folds(data, 3).units["t"]


def test_long_texts_are_copies_under_any_ending_or_a_changed_word(load):
    rng, rows = random.Random(0), []
    for text in (sentence(rng, 30) for _ in range(20)):
        words, label = text.split(), rng.choice("ab")
        edited = " ".join([*words[:15], "other", *words[16:]])
        rows += [(x, label) for x in (text, f"{text} {sentence(rng, 6)}", f"{sentence(rng, 3)} {text}", edited)]
    found = units(load, rows).reshape(20, 4)
    assert (found == found[:, :1]).all() and len(set(found[:, 0])) == 20


def test_templates_and_a_common_footer_make_no_copies(load):
    rng = random.Random(0)
    footer, template = sentence(rng, 40), sentence(rng, 25)
    rows = [(f"{sentence(rng, 5)}. {footer}", rng.choice("ab")) for _ in range(30)]
    rows += [(f"{template} {sentence(rng, 1)}", "ab"[n % 2]) for n in range(30)]
    rows += [(f"{text} {stars}", label) for text in [sentence(rng)] for stars, label in ((1, "a"), (5, "b"))]
    assert len(set(units(load, rows))) == len(rows)


def test_a_file_of_two_templates_is_still_divided_with_a_warning(load, caplog):
    rows = [(f"order {n} {'is late' if n % 2 else 'was billed twice'}", "ab"[n % 2]) for n in range(1000, 1030)]
    assert len(set(units(load, rows))) == 30 and "very few templates" in caplog.text


def test_events_in_one_sentence_and_questions_on_one_text_share_a_context(load):
    rng = random.Random(0)
    texts = [sentence(rng).split() for _ in range(12)]
    marked = [
        " ".join(f"<e1>{x}</e1>" if n == at else x for n, x in enumerate(own)) for own in texts for at in range(3)
    ]
    asked = [f"{' '.join(own)} <q>{sentence(rng, 3)}</q>" for own in texts for _ in range(3)]
    for keys, own in (({"events": 1}, marked), ({"question": True}, asked)):
        rows = [{"text": text, "label": rng.choice("ab")} for text in own]
        found = assign_folds(load({"t": definition("Classification", **keys)}, {"t": rows}, folds=3), 3).units["t"]
        assert (found.reshape(12, 3) == found[::3, None]).all() and len(set(found)) == 12


def test_an_instruction_that_all_rows_have_relates_none(load):
    rng = random.Random(0)
    rows = [row_of("Ranking", "Which is right?", n, rng) for n in range(20)]
    assert [len(split) for split in load({"t": definition("Ranking")}, {"t": rows}).splits] == [17, 3]


@pytest.mark.parametrize("large", ["group", "text"])
def test_a_large_group_or_a_class_of_one_text_is_trained_on_and_the_others_keep_their_shares(large, load):
    rng = random.Random(0)
    rows = [{"text": sentence(rng, 3), "label": "aaab"[n % 4], "customer": f"c{n}"} for n in range(400)]
    if large == "group":
        rows = [row | {"customer": "guest"} for row in rows[:280]] + rows[280:]
    else:
        rows = [{"text": "STOP", "label": "stop", "customer": f"s{n}"} for n in range(40)] + rows[40:]
    tasks = {"t": definition("Classification", columns={"group": "customer"}, dev_share=0.1)}
    for placed, training in zip(sides(load, tasks, {"t": rows}), ("train", -1), strict=True):
        assert {placed["t", str(n)] for n in range(40)} == {training}
    dev = Counter(record["label"] for record in load(tasks, {"t": rows}).held_out[0])
    assert dev == {0: 30, 1: 10}


def test_folds_share_out_each_class(load):
    rng = random.Random(0)
    labels = rng.choices("abcd", [20, 8, 3, 1], k=200)
    data = load(
        {"t": definition("Classification")}, {"t": [{"text": sentence(rng), "label": x} for x in labels]}, folds=3
    )
    folds = assign_folds(data, 3).of_rows["t"]
    assert all(np.ptp(np.bincount(folds[np.array(labels) == label])) <= 1 for label in "abcd")
