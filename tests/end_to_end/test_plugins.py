import re
from pathlib import Path

import pytest
import torch.nn.functional as F
from sklearn.metrics import cohen_kappa_score

import mt_dnn
from tests.support.helpers import TASKS, read_csv, read_json, weights, write_tasks
from tests.support.modelling import assert_same
from tests.support.plugins import forget, write_how_to


@pytest.mark.slow
def test_the_how_to_runs_and_no_stored_file_loads_code(run, tiny):
    for command in write_how_to(Path(), tiny()):
        forget()
        run(*command)
    scores = read_json("scores.json")
    gold = [int(row["label"] == "yes") for row in read_csv("tickets.csv")]
    assert scores["metrics"]["Kappa"] == pytest.approx(cohen_kappa_score(gold, scores["predictions"]))
    assert not any("mine.py" in path.read_text(errors="ignore") for path in Path("runs").rglob("*.*") if path.is_file())

    forget()
    error = run("train", "--resume", "--output_dir", "runs/mine", fails=True).err
    assert re.search(
        r"config.yml, line \d+: adv_divergence 'brier' is neither built in nor registered.*--plugin", error
    )
    assert "line 4: tickets.metric_meta has 'Kappa'" in run("train", "--task_def", "tickets.yml", fails=True).err
    plain = run("predict", "--checkpoint", "runs/mine", "--input", "tickets.csv", "--score", "plain.json")
    assert "Not scored: Kappa" in plain.err
    assert read_json("plain.json") == scores | {"metrics": {"ACC": scores["metrics"]["ACC"]}}
    assert "divergence brier, metric Kappa" in run("info", "runs/mine/best").out
    assert "Kappa" in run("report", "runs").out
    Path("settings.yml").write_text("plugin: mine.py")
    assert "plugin is not a known setting" in run("train", "--config", "settings.yml", fails=True).err


def test_a_metric_need_not_be_defined_for_a_constant_guess(run, tmp_path):
    mt_dnn.register_metric("spread", lambda gold, predicted: predicted.std() or float("nan"))
    write_tasks(tmp_path, ["lasts"])
    Path("guesses.txt").write_text("yes\nno\nyes\nno\n")
    Path("gold.csv").write_text("text,label\na,yes\nb,no\nc,no\nd,no\n")
    flags = ["--gold", "gold.csv", "--predictions", "guesses.txt", "--metric", "spread"]
    assert run("score", "--task_def", "tasks.yml", *flags).out.split()[-2:] == ["spread", "0.50"]


@pytest.mark.slow
def test_registered_copies_of_the_built_in_parts_train_the_same(train, run, tmp_path):
    mt_dnn.register_loss("entropy", lambda z, y: F.cross_entropy(z, y, reduction="none"))
    mt_dnn.register_loss("square", lambda z, y: (z - y) ** 2, ["Regression"])
    mt_dnn.register_divergence("forward", lambda q, p: (p.exp() * (p - q)).sum(-1))
    mt_dnn.register_rule("sign", lambda delta, g, step, bound: (delta + step * g.sign()).clamp(-bound, bound))
    mt_dnn.register_metric("errors", lambda gold, predicted: (gold != predicted).sum(), higher_is_better=False)
    yml = write_tasks(tmp_path / "data")
    text = f"order: {{{TASKS['order']}, class_weights: balanced, KEYS}}\namount: {{{TASKS['amount']}, MORE}}"
    yml.write_text(text.replace("KEYS", "dropout_p: 0").replace("MORE", "dropout_p: 0"))
    common = ["order,amount", "--adv_method", "alice", "--optimizer", "sgd", "--learning_rate", 0.3, "--dropout_p", 0]
    train(*common, "--adv_rule", "steepest", "--adv_divergence", "kl", out="built_in")
    yml.write_text(text.replace("KEYS", "loss: entropy, metric_meta: errors").replace("MORE", "loss: square"))
    train(*common, "--adv_rule", "sign", "--adv_divergence", "forward")
    assert_same(weights("run/last"), weights("built_in/last"), tolerance=1e-4)
    results = read_json("run/results.json")
    assert results["plugins"] == ["divergence forward", "loss entropy", "loss square", "metric errors", "rule sign"]
    dev = {task: next(iter(splits["dev"].values())) for task, splits in results["scores"].items()}
    constant = results["evaluations"][0]["scores"]["baselines"]["errors"][0]
    assert results["best_score"] == pytest.approx((dev["amount"] + 100 * (1 - dev["order"] / constant)) / 2)
    forget()
    run("robustness", "--checkpoint", "run", "--task", "amount", "--input", "data/amount_dev.tsv", "--sizes", 0.1)
    assert "line 2: amount.loss 'square' is neither built in" in train("amount", out="b", fails=True).err


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def f(:", "p.py, line 2: the plug-in failed (SyntaxError"),
        ("import nothing_here", "p.py, line 2: the plug-in failed (ModuleNotFoundError"),
        ("m.register_metric('acc', len)", "p.py, line 2: the metric 'acc' is built in"),
        ("m.register_metric('a,b', len)", "cannot name a metric"),
        ("m.register_metric('x', len, ['Regresion'])", "Did you mean 'Regression'?"),
        ("m.register_rule(len, 'x')", "Give its name, and then a function"),
        ("m.register_divergence('x', lambda q, p: (q - p).sum(-1, keepdim=True))", "the shape [8, 1]. It should be"),
        ("m.register_divergence('x', lambda q, p: q.nothing)", "p.py, line 2: the divergence 'x' failed"),
        ("m.register_divergence('y', len)", "--adv_divergence 'x' is neither built in nor registered"),
    ],
)
def test_a_faulty_plugin_gets_one_message(train, code, cause):
    Path("p.py").write_text(f"import mt_dnn as m\n{code}\n")
    assert cause in train("lasts", "--plugin", "p.py", "--adv_method", "smart", "--adv_divergence", "x", fails=True).err


def test_a_misspelt_method_is_refused_wherever_it_is_named(train, tmp_path):
    assert "Did you mean 'alice'?" in train("lasts", "--adv_method", "alise", fails=True).err
    (tmp_path / "data/tasks.yml").write_text(f"lasts: {{{TASKS['lasts']},\n adv_method: pdg}}")
    assert "line 2: lasts.adv_method cannot be 'pdg'" in train("lasts", fails=True).err
    with pytest.raises(ValueError, match="steepest"):
        mt_dnn.TrainConfig(adv_rule="stepest")
