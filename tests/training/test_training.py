import runpy
from collections import Counter

import numpy as np
import pytest
import torch

from mt_dnn import TrainConfig
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.sampler import Sampler
from mt_dnn.training.optim import Optimizer, learning_rate
from mt_dnn.training.step import TrainStep
from tests.support.helpers import ROOT, TASKS, python, read_json, read_lines, weights, write_rows, write_tasks
from tests.support.modelling import assert_same, build, method, records

QUIET = ["--bert_dropout_p", 0, "--dropout_p", 0, "--optimizer", "sgd", "--learning_rate", 0.5]


@pytest.mark.slow
def test_all_task_types_learn_together(train):
    out = train(
        ",".join(TASKS),
        "--epochs",
        6,
        "--bert_dropout_p",
        0,
        "--adv_method",
        "fast_alice",
        "--learning_rate",
        5e-3,
        rows=(80, 30, 5),
    ).out
    scores = {task: splits["dev"] for task, splits in read_json("run/results.json")["scores"].items()}
    first = {task: next(iter(metrics.values())) for task, metrics in scores.items()}
    assert min(first.values()) > 80, first
    assert "always before" in out
    assert "Task order -- epoch 5 -- Dev ACC: " in out


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [[], ["--adv_method", "ml_alice", "--adv_noise_var", 0]], ids=["standard", "ml_alice"]
)
def test_accumulated_batches_equal_one_large_batch(train, flags):
    for size, steps in ((8, 1), (4, 2)):  # 21 rows end in a window of 4 + 1
        sizes = ["--batch_size", size, "--grad_accumulation_step", steps]
        train("lasts,times,choice", *QUIET, *flags, *sizes, out=f"r{size}")
    assert_same(weights("r8/last"), weights("r4/last"), tolerance=2e-5)
    losses = [[line["loss"] for line in read_lines(f"{run}/metrics.jsonl")] for run in ("r8", "r4")]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


@pytest.mark.slow
def test_a_seed_decides_the_run(train):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        train("lasts,order", "--adv_method", "pkg_adv", "--seed", seed, out=out)
    assert_same(weights("a/last"), weights("b/last"), tolerance=0)
    assert not torch.equal(weights("a/last")["head:order.output.weight"], weights("c/last")["head:order.output.weight"])


def sampler(sizes, **settings):
    return Sampler({f"t{n}": np.arange(size) for n, size in enumerate(sizes)}, TrainConfig(batch_size=10, **settings))


def test_an_epoch_has_every_row_once_in_a_new_order():
    chosen = sampler([95, 30])
    epochs = [list(chosen.epoch(n)) for n in (0, 1, 0)]
    for epoch in epochs:
        assert sorted(np.concatenate([rows for task, rows in epoch if task == "t0"])) == list(range(95))
    batches = [{(task, *sorted(rows)) for task, rows in epoch} for epoch in epochs]
    assert batches[0] == batches[2] and not batches[0] & batches[1]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [10, 90]),
        ({"task_sampling": "uniform"}, [50, 50]),
        ({"task_sampling": "temperature", "sampling_temperature": 2}, [25, 75]),
        ({"ratio": 0.5}, [10, 5]),
        ({"ratio": 100}, [10, 90]),
    ],
)
def test_task_shares(settings, expected):
    chosen = sampler([100, 900], **settings)
    assert Counter(task for task, _ in chosen.epoch(0)) == dict(zip(("t0", "t1"), expected, strict=True))
    assert len(chosen) == sum(expected)


def test_mix_opt_puts_the_main_task_last_and_bins_group_lengths():
    assert [task == "t0" for task, _ in sampler([30, 20, 20], mix_opt=1).epoch(0)] == [False] * 4 + [True] * 3
    assert all(len(set(rows // 20)) == 1 for _, rows in sampler([100], bin_on=True, bin_size=20).epoch(0))


@pytest.mark.parametrize(("kind", "late"), [("linear", 0.25), ("cosine", 0.1464466), ("constant", 1)])
def test_schedules(kind, late):
    config = TrainConfig(learning_rate=1, warmup=0.2, scheduler_type=kind)
    assert [learning_rate(config, step, 100) for step in (0, 9, 19, 20, 80)] == pytest.approx([0.05, 0.5, 1, 1, late])


@pytest.mark.parametrize("name", ["adam", "adamax", "sgd"])
def test_optimisers_equal_their_formulas_and_skip_infinite_gradients(name):
    torch.manual_seed(0)
    layer = torch.nn.Linear(3, 2)
    optimizer = Optimizer(layer, TrainConfig(optimizer=name, weight_decay=0.1, global_grad_clipping=2))
    expected = [weight.detach().clone() for weight in layer.parameters()]
    first, second = ([torch.zeros_like(weight) for weight in expected] for _ in range(2))
    for t, size in enumerate((5.0, 0.1, 3.0), 1):
        raw = [torch.randn_like(weight) * size for weight in expected]
        layer.weight.grad, layer.bias.grad = (gradient.clone() for gradient in raw)
        optimizer.step(0.1)
        clip = min(1, 2 / sum(gradient.square().sum() for gradient in raw).sqrt())
        for n, decay in enumerate((0.1, 0)):
            g = raw[n] * clip
            first[n] = 0.9 * first[n] + 0.1 * g
            second[n] = (
                0.999 * second[n] + 0.001 * g * g if name == "adam" else torch.maximum(0.999 * second[n], g.abs())
            )
            spread = (second[n] / (1 - 0.999**t)).sqrt() if name == "adam" else second[n]
            expected[n] = expected[n] * (1 - 0.1 * decay) - 0.1 * (
                g if name == "sgd" else first[n] / (1 - 0.9**t) / spread
            )
    torch.testing.assert_close(list(layer.parameters()), expected, atol=1e-5, rtol=0)
    layer.weight.grad, layer.bias.grad = torch.full((2, 3), torch.inf), torch.ones(2)
    assert not optimizer.step(0.1).isfinite()
    torch.testing.assert_close(list(layer.parameters()), expected, atol=1e-5, rtol=0)


def test_an_infinite_gradient_in_the_clean_pass_leaves_the_weights_as_they_were(tiny):
    model = build(tiny())
    train_step = TrainStep(model, {"lasts": method("alice")}, TrainConfig(), Runtime(torch.device("cpu")))
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    with model.heads["lasts"].output.register_full_backward_hook(lambda _, into, __: (into[0] * torch.inf,)):
        figures = train_step.update("lasts", records(model, "lasts"), 0, 0.1)
    assert (figures["skipped_updates"], figures["dead_gradients"]) == (1, 12)
    assert_same(model.state_dict(), before, tolerance=0)
    assert train_step.update("lasts", records(model, "lasts"), 1, 0.1)["skipped_updates"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("clipping", [0, 0.05])
def test_a_loss_weight_scales_its_task_clipped_or_not(train, tmp_path, clipping):
    flags = [*QUIET, "--global_grad_clipping", clipping, "--weight_decay", 0]
    train("lasts", *flags, "--learning_rate", 0.1, out="plain")
    (tmp_path / "data/tasks.yml").write_text(f"lasts: {{{TASKS['lasts']}, loss_weight: 0.25}}")
    train("lasts", *flags, "--learning_rate", 0.4, out="weighted")
    assert_same(weights("weighted/last"), weights("plain/last"), tolerance=1e-5)
    assert read_lines("plain/metrics.jsonl")[0]["grad_norm"] > 2 * clipping


def test_a_loss_weight_that_adam_ignores_is_called_out(train, tmp_path):
    write_tasks(tmp_path / "data").write_text(f"lasts: {{{TASKS['lasts']}, loss_weight: 0.25}}")
    assert "`loss_weight` has no effect" in train("lasts").err


@pytest.mark.slow
def test_every_training_split_is_trained_on(train, tmp_path):
    yml = write_tasks(tmp_path / "data", ["lasts"])
    yml.write_text(
        "lasts: {data_format: PremiseOnly, task_type: Classification, split_names: [train, more_train, dev]}"
    )
    write_rows(tmp_path / "data/lasts_more_train.tsv", [["0", "maybe", "the dog"], ["1", "yes", "a cat built"]])
    assert "lasts (26 rows)" in train("lasts").out
    head = read_json("run/best/mt_dnn.json")["tasks"]["lasts"]
    assert head["definition"]["labels"] == ["maybe", "no", "yes"] and sum(head["label_counts"]) == 26
    assert "lasts (2 rows)" in train("lasts_more", out="part").out


@pytest.mark.slow
def test_regression_learns_alike_in_any_units_and_answers_in_them(train, run, deep, tmp_path):
    def predicted(folder):
        run("predict", "--checkpoint", folder, "--input", "data/amount_test.tsv", "--score", "s.json")
        return np.array(read_json("s.json")["scores"])

    flags = ["amount", "--adv_method", "alice", "--refit", "--epochs", 2]
    train(*flags, model=deep(), out="small")
    for path in tmp_path.glob("data/amount_*.tsv"):
        rows = [line.split("\t") for line in path.read_text().splitlines()]
        write_rows(path, [[uid, str(float(value) * 4e5 + 1e5), text] for uid, value, text in rows])
    train(*flags, model=deep(), out="large")
    assert predicted("large") == pytest.approx(predicted("small") * 4e5 + 1e5, rel=1e-3)
    assert np.ptp(predicted("large")) > 1e3
    train("amount", "--learning_rate", 0, model="small", out="continued")
    assert predicted("continued") == pytest.approx(predicted("small"), abs=0.05)


@pytest.mark.slow
def test_a_task_overrides_the_method_or_opts_out(train, tmp_path):
    extras = {
        "lasts": "enable_adv: false",
        "order": "adv_method: smart, adv_epsilon: 1e-1",
        "agrees": "loss_weight: 1",
        "amount": "loss_weight: 1",
    }
    write_tasks(tmp_path / "data").write_text(
        "".join(f"{name}: {{{TASKS[name]}, {x}}}\n" for name, x in extras.items())
    )
    out = train(",".join(extras), "--adv_method", "pkg_adv").out
    sizes = {line["task"]: line.get("delta_size") for line in read_lines("run/metrics.jsonl")}
    assert sizes["lasts"] is None and sizes["order"] > 3 * sizes["agrees"] > 0
    assert "order: smart" in out
    assert out.count("the prior of pkg_adv does nothing") == out.count("falls back to alice") == 1


@pytest.mark.slow
def test_unused_flags_and_a_perturbation_without_effect_are_called_out(train):
    error = train("lasts", "--adv_method", "freelb", "--adv_alpha", 2, "--ratio", 1, out="b").err
    assert "--adv_alpha" in error and "--ratio has no effect without a second task" in error
    assert "perturbation has no effect" in train("lasts", "--adv_method", "alice", "--adv_rule", "paper", out="c").err
    assert "no effect" not in train("lasts", "--adv_train", "--epochs", 3, "--adv_epsilon", 0.1, out="d").err.lower()
    assert (
        "takes one step"
        in train("lasts", "--adv_train", "--adv_search", "reuse", "--adv_k", 2, out="e", fails=True).err
    )


@pytest.mark.slow
def test_the_best_model_is_chosen_on_dev_and_patience_stops_the_run(train, run, tmp_path):
    write_tasks(tmp_path / "data", rows=(40, 20, 20))
    dev = tmp_path / "data/amount_dev.tsv"  # the opposite of what training teaches, so dev only gets worse
    write_rows(dev, [[a, f"-{b}", c] for a, b, c in (line.split("\t") for line in dev.read_text().splitlines())])
    (tmp_path / "data/tasks.yml").write_text(
        "amount: {data_format: PremiseOnly, task_type: Regression, metric_meta: MSE}"
    )
    assert "Stopping early" in train("amount", "--epochs", 30, "--patience", 2, "--learning_rate", 1e-3).out
    results = read_json("run/results.json")
    history = [x["scores"]["metrics"]["MSE"] for x in results["evaluations"] if x["split"] == "dev"]
    assert results["best_epoch"] == np.argmin(history) == len(history) - 3
    for split in ("dev", "test"):
        run("predict", "--checkpoint", "run", "--input", f"data/amount_{split}.tsv", "--score", "s.json")
        assert read_json("s.json") == read_json(f"run/amount_{split}_scores_epoch_{results['best_epoch']}.json")
    assert len(list(tmp_path.glob("run/*test_scores*"))) == 1


def test_tensorboard_reads_the_events(train):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train("lasts", "--adv_method", "alice", "--log_per_updates", 1)
    events = EventAccumulator("run/tensorboard_logdir").Reload()
    assert [x.value for x in events.Scalars("lasts/loss")] == pytest.approx(
        [x["loss"] for x in read_lines("run/metrics.jsonl")]
    )
    assert {"lasts/flip_rate", "lasts/delta_size", "lasts/dev/ACC"} <= set(events.Tags()["scalars"])


@pytest.mark.slow
def test_a_saved_config_repeats_the_run_and_flags_override_it(train, run, tmp_path):
    train("lasts", "--adv_method", "smart", "--no_calibrate")
    run("train", "--config", "run/config.yml", "--output_dir", "again")
    assert_same(weights("again/last"), weights("run/last"), tolerance=0)
    run("train", "--config", "run/config.yml", "--output_dir", "longer", "--epochs=2")
    assert read_lines("longer/metrics.jsonl")[-1]["step"] == 6
    (tmp_path / "bad.yml").write_text("learning_rate: 1e-5\nepochs: 0\nepocs: 3\n")
    error = run("train", "--config", "bad.yml", fails=True).err
    assert "bad.yml, line 2: epochs" in error and "bad.yml, line 3: epocs" in error
    error = run("train", "--epochs", 0, "--warmup", 2, fails=True).err
    assert "--epochs cannot be 0" in error and "--warmup cannot be 2" in error


@pytest.mark.slow
def test_help_errors_in_settings_and_preprocessing_do_not_import_torch(tiny, tmp_path):
    calls = [[x, "--help"] for x in ("train", "predict", "prepro")] + [
        ["train", "--task_def", "nothing"],
        ["prepro", "--model", str(tiny())],
    ]
    script = f"""
import sys
from mt_dnn.cli import main
for call in {calls!r}:
    try:
        main(call)
    except SystemExit:
        pass
print("torch" in sys.modules)
"""
    outcome = python("-c", script, cwd=tmp_path)
    assert outcome.out.endswith("False\n"), outcome.text
    assert "--adv_method" in outcome.out and "Wrote JSON lines" in outcome.out


@pytest.mark.slow
def test_the_three_scripts_run_on_the_demo_data(run, tiny, capsys, monkeypatch):
    def script(name, *flags):
        monkeypatch.setattr("sys.argv", [name, *map(str, flags)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(ROOT / name), run_name="__main__")
        assert stop.value.code == 0
        return capsys.readouterr().out

    script("prepro_std.py", "--model", tiny())
    trained = script("train.py", "--data_dir", "data/tiny-roberta", "--epochs", 1, "--batch_size", 128)
    assert "7/7 updates, 0:00:00 left" in trained
    rows = ROOT / "data_utils/demo_data/order_test.tsv"
    predicted = script("predict.py", "--task", "order", "--input", rows).splitlines()[1:]
    assert [line.split("\t")[0] for line in predicted] == [x.split("\t")[0] for x in rows.read_text().splitlines()]
