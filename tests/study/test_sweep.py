import json
import re
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

import experiments.run
from data_utils.task_loading import load_tasks
from experiments.run import RECIPES
from mt_dnn.adversarial.methods import resolve, unused_settings
from mt_dnn.cli.guard import guarded
from mt_dnn.study.results import JobOutcome, Results
from mt_dnn.study.settings import SweepConfig
from mt_dnn.study.sweep.executors import Local
from mt_dnn.study.sweep.recipe import read_plan
from mt_dnn.study.sweep.schedule import ready_jobs
from tests.support.helpers import ROOT, read_csv, read_json, write_bundled_tasks, write_tasks

SCORES = "runs/sweeps/scores.csv"


@pytest.fixture(autouse=True)
def hub_offline(monkeypatch):
    monkeypatch.setattr("data_utils.hub._resolve", lambda name: "0" * 40)


@pytest.fixture
def recipe(run, apt, tmp_path):
    write_tasks(tmp_path / "data", rows=(48, 16, 9))

    def write(methods, tasks="[lasts]", more="seeds: [1, 2]"):
        settings = f"{{init_checkpoint: {apt}, epochs: 2, batch_size: 8, bert_dropout_p: 0, learning_rate: 5e-3}}"
        text = f"task_def: data/tasks.yml\ntasks: {tasks}\nsettings: {settings}\nmethods: {methods}\n{more}\n"
        (tmp_path / "grid.yml").write_text(text)
        return "grid.yml"

    return write


def runs(split, **wanted):
    rows = [row for row in read_csv(SCORES) if row["split"] == split and row["metric"] == "ACC"]
    return [row for row in rows if wanted.items() <= row.items()]


@pytest.mark.slow
def test_settings_are_picked_on_dev_and_only_picks_see_test(recipe, run, apt):
    grid = recipe("{none: {learning_rate: [0, 5e-3], epochs: 12}, alice: {adv_method: alice, seeds: [2]}}")
    listed = run("sweep", grid, "--dry_run").out
    assert re.search(r"4 run\(s\) are left to train: about \d+:\d\d:\d\d on 1 worker", listed), listed
    assert not Path("runs").exists()

    run("sweep", grid)
    searched = {json.loads(row["settings"])["learning_rate"]: row for row in runs("dev", method="none", seed="1")}
    assert float(searched[0.005]["value"]) > float(searched[0]["value"])
    assert (searched[0]["picked"], searched[0.005]["picked"]) == ("False", "True")
    tested = [(row["method"], row["seed"], json.loads(row["settings"])["learning_rate"]) for row in runs("test")]
    assert sorted(tested) == [("alice", "2", 0.005), ("none", "1", 0.005), ("none", "2", 0.005)]
    assert not list(Path("runs/sweeps/grid", searched[0]["run"]).glob("*_test_*"))
    assert {path.parent.name for path in Path("runs").rglob("best")} == {row["run"] for row in runs("test")}
    assert not list(Path("runs").rglob("last"))

    flags = ["--epochs", 2, "--batch_size", 8, "--bert_dropout_p", 0, "--learning_rate", 5e-3, "--adv_method", "alice"]
    run("train", "--task_def", "data/tasks.yml", "--train_datasets", "lasts", "--model", apt, "--seed", 2, *flags)
    alone = read_json("checkpoint/results.json")["scores"]["lasts"]["test"]
    swept = {x["metric"]: float(x["value"]) for x in read_csv(SCORES) if (x["method"], x["split"]) == ("alice", "test")}
    assert swept == pytest.approx(alone, abs=1e-4)

    before = read_csv(SCORES)
    shutil.rmtree("runs/sweeps/grid")
    assert "Started" not in run("sweep", grid).out
    assert read_csv(SCORES) == before
    assert "0 run(s) are left" in run("sweep", grid, "--dry_run").out


def test_a_dry_run_times_each_method_once(recipe, run, monkeypatch):
    updates = []

    def update(train_step, *_, **__):
        updates.append(train_step.config.precision)
        return {"loss": torch.ones(())}

    def clock():
        return 10 * updates.count("fp32") + 5 * updates.count("bf16")

    monkeypatch.setattr("mt_dnn.training.step.TrainStep.update", update)
    monkeypatch.setattr("mt_dnn.training.trainer.time", SimpleNamespace(perf_counter=clock))
    methods = "{full: {precision: fp32, max_steps: [3, 99]}, half: {precision: bf16, folds: 3, refit: true}}"
    listed = run("sweep", recipe(methods, more="seeds: [1]"), "--dry_run").out
    # An epoch has 6 updates, or 8 with the rows of dev.
    assert re.findall(r"lasts-(\w+)-\S+ +(\S+)", listed) == [
        ("full", "0:00:30"),
        ("full", "0:02:00"),
        ("half", "0:04:00"),
    ]
    assert updates == ["fp32"] * 4 + ["bf16"] * 4


@pytest.mark.slow
def test_changed_settings_or_data_are_run_anew_and_displace_the_old(recipe, run):
    grid = recipe("{none: }", more="seeds: [1]\nkeep_weights: false")
    run("sweep", grid)
    assert not list(Path("runs").rglob("*.safetensors"))
    run("sweep", grid, "--set", "epochs=1")
    assert [(json.loads(row["settings"])["epochs"], row["picked"]) for row in runs("test")] == [
        (2, "False"),
        (1, "True"),
    ]
    assert "Started" not in run("sweep", grid).out
    assert [row["picked"] for row in runs("test")] == ["True", "False"]
    with Path("data/lasts_train.tsv").open("a") as file:
        file.write("new\tyes\tthe dog built\n")
    assert "Started" in run("sweep", grid).out


@pytest.mark.slow
def test_a_finished_run_prints_the_scores_of_splits_with_any_name(recipe, run):
    for role in ("dev", "test"):
        Path(f"data/lasts_{role}.tsv").rename(f"data/lasts_matched_{role}.tsv")
    tasks = Path("data/tasks.yml")
    tasks.write_text(tasks.read_text().replace("lasts: {", "lasts: {split_names: [train, matched_dev, matched_test], "))
    printed = run("sweep", recipe("{none: }", more="seeds: [1]")).out
    for split in ("matched_dev", "matched_test"):
        assert f"lasts {split} ACC {float(runs(split)[0]['value']):.2f}" in printed


@pytest.mark.slow
def test_a_failed_run_does_not_stop_the_others(recipe, run):
    grid = recipe("{deep: {adv_method: ml_alice, adv_max_layer: 9}, adjusted: {logit_adjustment: 1}}")
    failure = run("sweep", grid, fails=True).err
    assert "2 run(s) failed" in failure and "the encoder has 1 layer(s)" in failure
    assert [row["method"] for row in runs("test")] == ["adjusted"] * 2
    stored = read_json(f"runs/sweeps/grid/{runs('test')[0]['run']}/results.json")
    assert stored["tasks"]["lasts"]["definition"]["logit_adjustment"] == 1


STOPS_THE_SWEEP_ONCE = """
import os, signal, time
from pathlib import Path
import torch, mt_dnn

SWEEP = os.getpid()

def loss(outputs, labels):
    if not Path("stopped").exists():
        Path("stopped").touch()
        note, asked = signal.getsignal(signal.SIGTERM), []
        signal.signal(signal.SIGTERM, lambda *args: asked.append(note(*args)))
        for process in (SWEEP, os.getppid()):  # as Ctrl-C reaches them all
            os.kill(process, signal.SIGINT)
        while not asked:  # until the sweep has passed it on to this worker
            time.sleep(0.01)
    return torch.nn.functional.cross_entropy(outputs, labels, reduction="none")

mt_dnn.register_loss("stopping", loss)
"""


@pytest.mark.slow
def test_a_stopped_sweep_goes_on_within_its_run(recipe, run, capsys, usual_executor):
    tasks, command = Path("data/tasks.yml"), [recipe("{none: }", more="seeds: [1]"), "--plugin", "plugin.py"]
    tasks.write_text(tasks.read_text().replace("lasts: {", "lasts: {loss: stopping, "))
    Path("plugin.py").write_text(STOPS_THE_SWEEP_ONCE)
    assert guarded(lambda: experiments.run.run([*command, "--executor", usual_executor])) == 128 + signal.SIGINT
    assert "goes on from here" in capsys.readouterr().err
    assert "Resuming after update 1." in run("sweep", *command).out
    assert len(runs("test")) == 1


def test_workers_get_a_gpu_each(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,GPU-5")
    monkeypatch.setattr("submitit.LocalExecutor", executor := Mock())
    done = executor.return_value.submit.return_value.done
    done.return_value = False
    with Local(None) as by_default, Local(3) as three:
        for _ in range(3):
            three.submit(print, tmp_path)
        done.return_value = True
    gpus = [re.search(r"DEVICES=(\S+)", call.kwargs["python"])[1] for call in executor.call_args_list]
    assert by_default.capacity == 2 and gpus == ["3", "GPU-5", "3"]


def test_an_unforeseen_error_is_given_as_it_is(recipe, run, monkeypatch):
    monkeypatch.setattr("mt_dnn.study.sweep.job.train", Mock(side_effect=KeyError("lost")))
    monkeypatch.setattr("traceback.print_exc", Mock())
    assert "-seed1 failed: KeyError: 'lost'." in run("sweep", recipe("{none: }"), fails=True).err


@pytest.mark.parametrize(
    ("methods", "more", "flags", "causes"),
    [
        (
            "{a: {epochs: [1, many]}, b: {lr: 1}}",
            "",
            [],
            ["line 4: methods.a.epochs cannot be 'many'", "b.lr is not a"],
        ),
        ("{a: {seed: 1}}", "", [], ["is set by the sweep"]),
        ("{a: {adv_epsilon: 0.1}}", "", [], ["line 4: methods.a cannot be run: it sets `adv_epsilon`, but names no"]),
        ("{a: {folds: 2}}", "", [], ["leave no model to test"]),
        ("{a: {refit: true, epochs: [1, 2]}}", "", [], ["no dev split to score. Add `folds`"]),
        ("{../a: }", "", [], ["becomes a folder's name"]),
        ("{a: {epochs: []}}", "", [], ["gives 0 combinations"]),
        ("{a: {logit_adjustment: 1, class_weights: balanced}}", "", [], ["correct the imbalance twice"]),
        ("{a: }", "seeds: [one]\nsedes: 2", [], ["line 5: seeds.0 cannot be", "line 6: sedes is not a known"]),
        ("{a: }", "zero_shot: [order]", [], ["no `zero_shot` block"]),
        ("{a: }", "debias: true", [], ["debias needs a `zero_shot` task"]),
        ("{a: }", "format_version: 2", [], ["Upgrade"]),
        ("{a: }", "", ["--methods", "b"], ["which the recipe lacks"]),
        ("{a: }", "", ["--set", "epochs=0"], ["--set epochs cannot be"]),
        ("{a: }", "", ["--sbatch", "gpus=1"], ["Add --executor slurm"]),
        ("{a: }", "", ["--executor", "slurm", "--dry_run", "--sbatch", "nodes=2"], ["one process each"]),
        ("{a: }", "", ["--seeds", "x"], ["--seeds cannot be"]),
        ("{a: }", "", ["--root_dir", "elsewhere"], ["lasts_train.tsv: no such file", "--tasks"]),
    ],
)
def test_a_faulty_recipe_is_refused_before_any_run(recipe, run, methods, more, flags, causes):
    message = run("sweep", recipe(methods, more=more), *flags, fails=True).err
    assert all(cause in message for cause in causes), message
    assert not Path("runs").exists()


def test_the_papers_search_ranges():
    groups = read_plan(SweepConfig(recipe=str(RECIPES["ml_alice_table1"]), tasks="timeml")).groups
    sizes = {group.candidates[0].method: len(group.candidates) for group in groups}
    assert sizes == {"none": 6, "freelb": 6, "smart": 18, "alice": 18, "ml_alice_hidden": 36, "ml_alice": 36}


def write_enough_to_debias():
    for path in (Path("data/timeml_test.tsv"), Path("data/mctaco_test.tsv")):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(f"{n}{line}" for n in range(3) for line in lines))


def test_faulty_zero_shot_rows_are_refused_before_any_run(run, tmp_path):
    write_bundled_tasks(tmp_path / "data")
    Path("data/cosmosqa_subset_train.tsv").touch()
    message = run("sweep", RECIPES["zero_shot"], fails=True).err
    assert "timeml_test.tsv: debias needs 20 rows, and this has 8" in message
    write_enough_to_debias()
    with Path("data/timeml_test.tsv").open("a") as file:
        file.write("last\tperhaps\tShe <e1>left</e1>.\n")
    assert "timeml_test.tsv, line 25" in run("sweep", RECIPES["zero_shot"], fails=True).err
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_is_sound(run, tmp_path, name):
    write_bundled_tasks(tmp_path / "data")
    write_enough_to_debias()
    timeline = (f"{name}_{split}" for name, task in load_tasks("timeline").items() for split in task.split_names)
    snli = (f"snli_{split}" for split in ("train", "dev", "test", "revised_test"))
    for stem in (
        *(f"mctaco_units_{split}" for split in ("train", "dev", "test")),
        *timeline,
        *snli,
        "cosmosqa_subset_train",
        *(f"{task}_train" for task in ("goemotions", "wnut17", "squad2", "udst")),
    ):
        Path(f"data/{stem}.tsv").touch()
    plan = read_plan(SweepConfig(recipe=str(RECIPES[name])))
    assert plan.groups and not plan.missing.count
    for candidate in (candidate for group in plan.groups for candidate in group.candidates):
        config = candidate.config()
        assert not unused_settings(config, resolve(config)), candidate.key


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "method", "tasks"),
    [
        ("zero_shot", "ml_alice", "cosmosqa,timeml,mctaco"),
        ("timeml_roberta", "fast_alice", "timeml"),
        ("shared_context", "packs", "tbdense"),
        ("robustness", "symmetric", "timeml"),
    ],
)
def test_recipes_of_each_kind_run_on_a_tiny_model(run, tiny, tmp_path, name, method, tasks):
    write_bundled_tasks(tmp_path / "data")
    Path("data/cosmosqa_subset_train.tsv").write_bytes(Path("data/cosmosqa_test.tsv").read_bytes())
    if name == "zero_shot":
        write_enough_to_debias()
    small = [f"init_checkpoint={tiny()}", "epochs=1", "learning_rate=1e-3", "batch_size=8"]
    chosen = ["--methods", method, "--tasks", tasks, "--seeds", 1]
    run("sweep", RECIPES[name], *chosen, "--set", *small, "adv_alpha=1", "adv_max_layer=1")
    evaluation, rows = read_plan(SweepConfig(recipe=str(RECIPES[name]))).evaluation, read_csv(SCORES)
    assert {(row["task"], row["method"]) for row in rows} == {(x, method) for x in evaluation.zero_shot or [tasks]}
    assert {row["task"] for row in rows if row["split"] == "debiased_test"} == set(evaluation.zero_shot)
    assert any(row["split"] == "test" for row in rows) == evaluation.test
    assert any(":attack" in row["split"] for row in rows) == bool(evaluation.robustness and evaluation.robustness.sizes)
    assert any(":typos" in row["split"] for row in rows) == bool(evaluation.robustness and evaluation.robustness.typos)


@pytest.mark.slow
def test_a_lead_under_a_trial_has_an_interval(recipe, run):
    methods = "{none: {learning_rate: 0}, taught: {epochs: 12}}"
    run("sweep", recipe(methods, more="seeds: [1]\nrobustness: {sizes: [0.02], typos: []}"))
    none, taught = ([float(x["value"]) for x in runs("test:clean", method=name)] for name in ("none", "taught"))
    row = re.search(
        r"Improvement by taught \(95% interval\) +(\S+) \((\S+) to (\S+)\)", run("report", "runs/sweeps").out
    )
    lead, low, high = map(float, row.groups())
    assert lead == pytest.approx(taught[0] - none[0], abs=0.01) and low < lead < high


@pytest.mark.slow
def test_settings_are_picked_on_folds_and_the_pick_is_refitted(recipe, run):
    grid = recipe("{none: {learning_rate: [0, 5e-3], epochs: 1, folds: 2, refit: true}}", more="seeds: [1, 2]")
    run("sweep", grid)
    searched = runs("folds")
    assert [row["seed"] for row in searched] == ["1", "1"] and all(row["folds_error"] for row in searched)
    assert all(float(row["merit"]) == pytest.approx(float(row["value"])) for row in searched)
    best = max(searched, key=lambda row: float(row["value"]))
    assert [(row["seed"], row["settings"]) for row in runs("test")] == [(seed, best["settings"]) for seed in "12"]
    assert {path.parent.name for path in Path("runs").rglob("best")} == {row["run"] for row in runs("test")}
    assert Path("runs/sweeps/grid", best["run"], "train.log").read_text().count("Fold 1 of 2") == 1
    assert "lasts, folds (64 rows)" in run("report", "runs/sweeps").out

    Path(grid).write_text(Path(grid).read_text().replace("seeds: [1, 2]", "seeds: [2]"))  # it was only refitted
    jobs = ready_jobs(read_plan(SweepConfig(recipe=grid)), Results(Path("runs/sweeps")))
    assert [(job.seed, job.evaluation) for job in jobs] == [(2, None)] * 2
    run("sweep", grid)
    assert [row["seed"] for row in runs("folds")].count("2") == 2 and runs("test", seed="2", picked="True")


def test_the_recipe_in_the_docs(run, tmp_path):
    (tmp_path / "mine.yml").write_text(
        re.search(r"```yaml\n(.*?)```", (ROOT / "docs/experiments.md").read_text(), re.S)[1]
    )
    assert "no estimate of the time without the data" in run("sweep", "mine.yml", "--dry_run").out


@pytest.mark.slow
def test_narrowing_or_a_failure_loses_nothing(recipe, run):
    asked = "zero_shot: {candidates: {%s: good, %s: bad}}"
    yml = Path("data/tasks.yml")
    text = yml.read_text().replace("[yes, no]", f"[yes, no], {asked % ('yes', 'no')}")
    yml.write_text(text.replace("n_class: 2", f"n_class: 2, {asked % (1, 0)}"))
    grid = recipe(
        "{none: {warmup: [0, 0.5]}}", "[choice]", "seeds: [1]\nzero_shot: [lasts, agrees]\nkeep_weights: false"
    )
    run("sweep", grid, "--keep_weights")
    before = read_csv(SCORES)
    assert "Started" not in run("sweep", grid, "--tasks", "choice,lasts", "--set", "activation_checkpointing=true").out
    run("sweep", grid, "--set", "warmup=0.1", "adv_method=ml_alice", "adv_max_layer=9", fails=True)
    assert read_csv(SCORES) == before
    assert run("sweep", grid, "--seeds", 7).out.count("Started") == 1
    assert {(row["seed"], row["picked"]) for row in runs("test")} == {("1", "True"), ("7", "True")}

    yml.write_text(yml.read_text().replace("yes: good, no: bad", "yes: bad, no: good"))
    assert "scoring only" in run("sweep", grid, "--dry_run").out
    run("sweep", grid, "--tasks", "choice,lasts")
    old, new = (
        {x["task"]: float(x["value"]) for x in rows if (x["split"], x["metric"], x["seed"]) == ("test", "ACC", "1")}
        for rows in (before, read_csv(SCORES))
    )
    assert new == pytest.approx(old | {"lasts": 100 - old["lasts"]})
    assert len(list(Path("runs").rglob("best"))) == 1


def test_part_of_a_recipe_holds_the_same_runs():
    whole, part = (
        read_plan(SweepConfig(recipe=str(RECIPES["multi_task"]), tasks=x)).groups for x in (None, "timeml,mctaco")
    )
    assert part == [group for group in whole if group.candidates[0].trained_on in ("timeml", "mctaco")]


@pytest.mark.slow
def test_a_result_that_an_earlier_sweep_left_is_collected_without_its_pickle(recipe, run):
    grid = recipe("{none: }", more="seeds: [1]")
    run("sweep", grid, "--results", "earlier")
    ((name, finished),) = Results(Path("earlier")).read().items()
    finished.seconds, finished.details = 123, Results(Path("earlier")).details(name)
    jobs = Path("runs/sweeps/grid", name, "jobs")
    JobOutcome(jobs).write(finished)
    for file in ("7_submitted.pkl", "7_0_result.pkl"):
        (jobs / file).write_text("it cannot be loaded")
    assert f"Found {name}" in run("sweep", grid).out
    assert [float(row["seconds"]) for row in runs("test")] == [123]
    assert Results(Path("runs/sweeps")).details(name) == finished.details
    assert JobOutcome(jobs).read() is None and not list(jobs.glob("*.pkl"))
