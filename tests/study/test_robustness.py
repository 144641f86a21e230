import re
import shutil

import pytest
import torch

from data_utils.rows.examples import Example
from data_utils.rows.layouts import Parts
from data_utils.rows.typos import with_typos
from mt_dnn.adversarial.attack import attacked
from tests.support.helpers import TASKS, read_json, write_tasks
from tests.support.modelling import build, problem, records
from tests.support.plain import Plain


@pytest.mark.parametrize("task", ["order", "amount"])
def test_the_attack_is_projected_gradient_ascent(tiny, task):
    model = build(tiny()).eval()
    plain = Plain(model, task, records(model, task))
    clean, delta = plain.loss(plain.f()), torch.zeros_like(plain.x)
    sizes = {"rule": "relative", "p_norm": "inf", "epsilon": 0.05, "step_size": 0.05 * 2 / 3}
    for _ in range(3):
        delta = plain.step(delta, plain.gradient(plain.loss, delta), sizes)
    found = attacked(problem(model, task), 0.05, 3)
    torch.testing.assert_close(found, torch.stack(plain.f(delta)), atol=1e-4, rtol=0)
    assert plain.loss(found) > clean


def test_typos_are_seeded_and_spare_marks_and_short_words():
    text = "The <e1>meeting</e1> in 2024 <q>lasted until Monday</q> " * 200

    def words(share, seed=0):
        return with_typos(Example(Parts("0", "", text, ["three hours"])), share, seed).parts.premise.split()

    def changed(share):
        return {n for n, (a, b) in enumerate(zip(words(share), text.split(), strict=True)) if a != b}

    assert words(0.3) == words(0.3) != words(0.3, seed=1)
    assert changed(0.1) < changed(0.3) < changed(1)
    assert len(changed(1)) == 800 and 200 < len(changed(0.3)) < 280
    assert re.fullmatch(r"(The <e1>m\w+</e1> in 2024 <q>l\w+ u\w+ M\w+</q> ?)+", " ".join(words(1)))


def test_models_stand_side_by_side(train, run, apt, tmp_path):
    yml = write_tasks(tmp_path / "data", rows=(48, 16, 30))
    yml.write_text(yml.read_text().replace("labels: [yes, no]", "labels: [yes, no], group_by: uid_prefix"))
    shutil.copy("data/lasts_dev.tsv", "data/lasts_contrast_test.tsv")
    train("lasts", "--epochs", 12, "--bert_dropout_p", 0, "--learning_rate", 5e-3, model=apt, out="a")
    train("lasts", out="b")
    flags = ["--input", "data/lasts_test.tsv", "--sizes", 1e-6, 1, "--typos", 1, "--score", "s.json"]
    assert re.search(r"condition +rows +metric +a +b +constant", run("robustness", "--checkpoint", "a,b", *flags).out)
    found, scores = read_json("s.json")["a"], read_json("a/results.json")["scores"]["lasts"]
    assert found["clean"]["ACC"] == found["attack 1e-06"]["ACC"] == scores["test"]["ACC"] > 90
    assert found["attack 1"]["ACC"] < 20 and found["typos 1"]["ACC"] < 80
    assert found["contrast_test"] == {"ACC": scores["dev"]["ACC"], "Consistency": pytest.approx(scores["dev"]["ACC"])}
    assert (
        "typos need the text"
        in run("robustness", "--checkpoint", "a", "--input", "data/tiny-roberta/lasts_test.json", fails=True).err
    )


def test_every_task_type_can_be_tried(train, run):
    train(",".join(TASKS))
    for task in TASKS:
        run("robustness", "--checkpoint", "run", "--task", task, "--input", f"data/{task}_dev.tsv", "--score", "s.json")
        found = read_json("s.json")["run"]
        metric, score = next(iter(read_json("run/results.json")["scores"][task]["dev"].items()))
        assert found["clean"][metric] == pytest.approx(score, abs=1e-2)
        assert found["attack 0.1"][metric] <= found["clean"][metric]
