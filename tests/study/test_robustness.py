import re
import shutil

import pytest
import torch

from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.rows.swaps import with_typos
from mt_dnn.adversarial.attack import attacked
from mt_dnn.adversarial.problem import problem_at
from mt_dnn.modeling.encoder import Site
from mt_dnn.study.results import Results
from tests.support.helpers import TASKS, read_json, write_tasks
from tests.support.modelling import CPU, build, definition, records
from tests.support.plain import Plain, PlainPacks


def plain_pgd(plain, size, steps):
    """The outputs at each point of sign PGD, as Madry et al. give it."""
    path, delta = [plain.f()], torch.zeros_like(plain.x)
    bound = size * plain.rms()
    for _ in range(steps):
        delta = (
            delta + bound * {3: 2 / 3, 4: 1 / 2, 10: 1 / 4}[steps] * plain.gradient(plain.loss, delta).sign()
        ).clamp(-bound, bound)
        path.append(plain.f(delta))
    return path


def attack(model, task, rows, size, steps):
    head = model.heads[task]
    batch = head.collate(rows, CPU, alone=True)
    posed = problem_at(Site(0), model, task, batch, head.target(batch, head.units(rows), False))
    return attacked(posed, head.row_of_units(batch), size, steps)


@pytest.mark.parametrize(("size", "steps"), [(0.05, 3), (1, 4), (0.02, 10)])
@pytest.mark.parametrize(("task", "shared"), [("order", False), ("amount", False), ("agrees", True), ("choice", True)])
def test_each_row_gets_the_worst_point_of_plain_pgd_on_that_row_alone(tiny, task, shared, size, steps):
    model = build(tiny(), shared=shared).eval()
    rows = records(model, task)
    for row, found in zip(rows, attack(model, task, rows, size, steps), strict=True):
        plain = (PlainPacks if shared else Plain)(model, task, [row])

        def harm(outputs, plain=plain, label=row["label"]):
            return task != "amount" and int(outputs[0].argmax()) != label, plain.loss(outputs).item()

        (worst,) = max(plain_pgd(plain, size, steps), key=harm)
        torch.testing.assert_close(found[: len(worst)], worst, atol=2e-3, rtol=0)


def test_a_tagged_row_keeps_one_point_for_all_its_words(tiny):
    model = build(tiny()).eval()
    (row,) = records(model, "times", 1)
    found = attack(model, "times", [row], 1, 4)[torch.tensor(row["label"]) >= 0]
    path = [torch.stack(outputs) for outputs in plain_pgd(Plain(model, "times", [row]), 1, 4)]
    labels = torch.tensor([tag for tag in row["label"] if tag >= 0])
    assert any(torch.allclose(found, outputs, atol=2e-3) for outputs in path)
    assert (found.argmax(-1) != labels).sum() == max((outputs.argmax(-1) != labels).sum() for outputs in path)


def test_the_weak_attack_of_an_older_sweep_keeps_a_name_of_its_own(tmp_path):
    header = "task,encoder,method,seed,split,metric,value,format_version\n"
    (tmp_path / "scores.csv").write_text(
        header + "t,e,old,1,test:attack 0.1,ACC,70,1\nt,e,new,1,test:attack 0.1,ACC,47,\n"
    )
    for _ in range(2):
        with Results(tmp_path).changing() as runs:
            found = {run.method: run.scores[0].split for run in runs.values()}
            assert found == {"old": "test:weak attack 0.1", "new": "test:attack 0.1"}


def test_typos_are_seeded_and_spare_marks_and_short_words():
    text = "The <e1>meeting</e1> in 2024 <q>lasted until Monday</q> " * 200
    task = definition("agrees")

    def words(share, seed=0):
        return with_typos(Example(Parts("0", "", text, ["three hours"])), task, share, seed).parts.premise.split()

    def changed(share):
        return {n for n, (a, b) in enumerate(zip(words(share), text.split(), strict=True)) if a != b}

    assert words(0.3) == words(0.3) != words(0.3, seed=1)
    assert changed(0.1) < changed(0.3) < changed(1)
    assert len(changed(1)) == 800 and 200 < len(changed(0.3)) < 280
    assert re.fullmatch(r"(The <e1>m\w+</e1> in 2024 <q>l\w+ u\w+ M\w+</q> ?)+", " ".join(words(1)))


@pytest.mark.slow
def test_models_stand_side_by_side(train, preprocess, run, apt, tmp_path):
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
    preprocess()
    assert (
        "typos need the text"
        in run("robustness", "--checkpoint", "a", "--input", "data/tiny-roberta/lasts_test.json", fails=True).err
    )


@pytest.mark.slow
def test_every_task_type_can_be_tried(train, run):
    train(",".join(TASKS))
    for task in TASKS:
        run("robustness", "--checkpoint", "run", "--task", task, "--input", f"data/{task}_dev.tsv", "--score", "s.json")
        found = read_json("s.json")["run"]
        metric, score = next(iter(read_json("run/results.json")["scores"][task]["dev"].items()))
        assert found["clean"][metric] == pytest.approx(score, abs=1e-2)
        assert found["attack 0.1"][metric] <= found["clean"][metric]
