import random
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn import metrics

import mt_dnn
from data_utils.metrics.accumulator import Accumulator
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef
from data_utils.text.label_cells import look_like_lists
from mt_dnn.adversarial.divergences import DIVERGENCES, divergence
from mt_dnn.modeling.checkpoint import load_model
from tests.support.helpers import FILLER, read_json, read_lines

NAMES = ["bad", "good", "today"]
TASK = TaskDef(data_format="PremiseOnly", task_type="MultiLabel", labels=NAMES)
KEYS = "data_format: PremiseOnly, task_type: MultiLabel"


def write_topics(path, count, seed=0):
    rng = random.Random(seed)
    rows = [
        [name for name, share in zip(NAMES, (0.5, 0.3, 0.15), strict=True) if rng.random() < share]
        for _ in range(count)
    ]
    lines = (f"{' '.join([*rng.choices(FILLER, k=3), *own * 2])},{';'.join(own) or '[]'}\n" for own in rows)
    Path(path).write_text("text,labels\n" + "".join(lines))


@pytest.mark.parametrize("seed", range(3))
def test_the_metrics_equal_scikit_learns(seed):
    rng, kind = np.random.default_rng(seed), task_type(TASK)
    gold = rng.random((40, 3)) < [0.5, 0.3, 0.2]
    logits, accumulator = 2 * gold + rng.normal(-1, 1.5, gold.shape), Accumulator(TASK, list(kind.metrics))
    for marks, own in zip(gold, logits, strict=True):
        accumulator.add_decoded(np.flatnonzero(marks).tolist(), kind.decode({"uid": ""}, own), None)
    expected = {
        "F1MAC": metrics.f1_score(gold, logits > 0, average="macro"),
        "F1MIC": metrics.f1_score(gold, logits > 0, average="micro"),
        "EM": metrics.accuracy_score(gold, logits > 0),
        "MAP": metrics.average_precision_score(gold, logits),
    }
    assert accumulator.scores().metrics == pytest.approx({name: 100 * x for name, x in expected.items()})

    records = [{"label": np.flatnonzero(marks).tolist()} for marks in np.tile(gold, (9, 1))]
    for n, found in enumerate(kind.thresholds(records, list(np.tile(logits, (9, 1))))):
        best = max(metrics.f1_score(gold[:, n], logits[:, n] >= x) for x in logits[:, n])
        assert 9 * gold[:, n].sum() < 20 or metrics.f1_score(gold[:, n], logits[:, n] > found) == pytest.approx(best)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ('text,labels\na,"good, bad"\nb,\nc,Today\nd,today\n', ""),
        ("text\tlabel\na\tbad|good\nb\t\nc\ttoday;\nd\ttoday\n", ""),
        ("text,label\na,\"['bad', 'good']\"\nb,[]\nc,['today']\nd,['today']\n", ""),
        ("text\tlabel\na\t[bad, good]\nb\t()\nc\t('today',)\nd\t[today]\n", ""),
        ("text\tlabel\na\t[1, 1, 0]\nb\t[0, 0, 0]\nc\t[0 0 1]\nd\t0,0,1\n", ", labels: [bad, good, today]"),
        ("text,bad,good,today\na,1,TRUE,0\nb,0,0,0\nc,,,x\nd,0.0,0,1.0\n", ", columns: {label: [bad, good, today]}"),
    ],
)
def test_labels_come_as_a_cell_a_list_or_columns(run, tiny, table, columns):
    Path("t.csv").write_text(table)
    Path("t.yml").write_text(f"t: {{{KEYS}, files: {{train: t.csv}}, dev_share: 0{columns}}}")
    run("prepro", "--task_def", "t.yml", "--model", tiny())
    assert [x["label"] for x in read_lines("data/tiny-roberta/t_train.json")] == [[0, 1], [], [2], [2]]
    if "labels" in columns:
        Path("t.yml").write_text(f"t: {{{KEYS}, files: {{train: t.csv}}}}")
        assert (
            "a 0 or 1 for each of 3 labels" in run("prepro", "--task_def", "t.yml", "--model", tiny(), fails=True).err
        )
    elif columns:
        Path("t.csv").write_text(table.replace("TRUE", "2"))
        assert (
            "line 2: the column 'good' holds '2'"
            in run("prepro", "--task_def", "t.yml", "--model", tiny(), fails=True).err
        )


def test_classes_that_look_like_lists_point_here(run, tiny):
    write_topics("t.csv", 40)
    Path("t.yml").write_text(
        "t: {data_format: PremiseOnly, task_type: Classification, files: {train: t.csv}, columns: {label: labels}}"
    )
    assert "use `task_type: MultiLabel`" in run("prepro", "--task_def", "t.yml", "--model", tiny(), fails=True).err
    assert not look_like_lists(["Yes", "Yes, often", "No", "No, never"]) and not look_like_lists(["a", "b"])


def test_training_stores_thresholds_and_its_terms_are_those_of_each_label(run, tiny):
    write_topics("t.csv", 32)
    write_topics("dev.csv", 50, 1)
    Path("t.yml").write_text(f"t: {{{KEYS}, files: {{train: t.csv, dev: dev.csv}}, class_weights: {{today: 4}}}}")
    run(
        "train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1, "--head_init", "fitted", "--output_dir", "run"
    )
    run("prepro", "--task_def", "t.yml", "--model", tiny())
    model, records = load_model("run"), read_lines("data/tiny-roberta/t_dev.json")
    head = model.heads["t"]
    batch = head.collate(records, torch.device("cpu"))
    outputs, target = model("t", batch).detach(), head.target(batch, head.units(records), False)
    logits, marks = outputs[:, 1].view(50, 3), target.labels.view(50, 3)
    assert marks.nonzero().tolist() == [[n, label] for n, x in enumerate(records) for label in x["label"]]
    plain = F.binary_cross_entropy_with_logits(logits, marks.float(), pos_weight=torch.tensor([1.0, 1, 4]))
    assert float(target.loss(outputs)) == pytest.approx(float(plain))
    clean, moved = (torch.distributions.Bernoulli(logits=x) for x in (logits, 2 * logits))
    found = divergence(DIVERGENCES["kl"], 2 * outputs, outputs, target)
    assert float(found) == pytest.approx(float(torch.distributions.kl_divergence(clean, moved).mean()), rel=1e-4)

    torch.manual_seed(0)
    drawn = torch.stack([target.wrong_labels(2).view(50, 3) for _ in range(300)])
    assert not (drawn * marks).any() and (drawn.sum(-1) == (marks.sum(-1) < 3)).all()
    counts = np.array(head.metadata.label_counts)
    assert drawn[:, marks.sum(-1) == 0].float().mean((0, 1)).tolist() == pytest.approx(counts / counts.sum(), abs=0.03)

    chosen = (logits > torch.tensor(head.metadata.thresholds)).tolist()
    answers = mt_dnn.Predictor.load("run").predict(
        "t", [x.split(",")[0] for x in Path("dev.csv").read_text().splitlines()[1:]]
    )
    assert [x.label for x in answers] == [[name for name, on in zip(NAMES, row, strict=True) if on] for row in chosen]
    assert any(head.metadata.thresholds)
    assert "outputs within" in run("export", "--checkpoint", "run", "--task", "t", "--output_dir", "hf").out


@pytest.mark.slow
def test_fit_recognises_such_a_file(run, tiny, monkeypatch):
    monkeypatch.setattr("mt_dnn.fitting.recipe.epochs_for", lambda rows: 1)
    write_topics("t.csv", 80)
    assert (
        "MultiLabel with 3 labels"
        in run("fit", "t.csv", "--label", "labels", "--model", tiny(), "--adv_method", "none").out
    )
    scores = read_json("checkpoint/fit.json")["estimates"]["labels"]
    assert scores["model"]["F1MAC"] > 70 > scores["constant guess"]["F1MAC"]
    assert len(read_json("checkpoint/best/mt_dnn.json")["tasks"]["labels"]["thresholds"]) == 3
    marks = (f"the old dog {n},{'x' * (n % 2)},{int(n % 3 == 0)}\n" for n in range(20))
    Path("marks.csv").write_text("text,odd,third\n" + "".join(marks))
    flags = ["--label", "odd", "--label", "third", "--task_type", "MultiLabel", "--model", tiny(), "--overwrite"]
    assert "Task labels: MultiLabel with 2 labels" in run("fit", "marks.csv", *flags).out
