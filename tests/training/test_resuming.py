"""Runs that are stopped, killed or starved, and resumed."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from experiments.processes import process_context
from mt_dnn.cli import main
from mt_dnn.modeling import checkpoint
from tests.support.helpers import read_json, read_lines, weights, write_rows, write_tasks
from tests.support.interfering import at_update
from tests.support.modelling import assert_same

RUN = ["lasts,order,choice", "--adv_method", "ml_alice", "--epochs", 2, "--log_per_updates", 1]


def assert_same_run(first, second):
    for folder in ("last", "best"):
        assert_same(weights(f"{first}/{folder}"), weights(f"{second}/{folder}"), tolerance=0)
    logs = [[(line["step"], line["loss"]) for line in read_lines(f"{run}/metrics.jsonl")] for run in (first, second)]
    assert logs[0] == logs[1]
    assert read_json(f"{first}/results.json")["scores"] == read_json(f"{second}/results.json")["scores"]
    assert sorted(path.name for path in Path(first).iterdir()) == sorted(path.name for path in Path(second).iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "step", "flags"),
    [
        (signal.SIGINT, 3, []),
        (signal.SIGTERM, 8, ["--optimizer", "adamax"]),
        (signal.SIGTERM, 12, ["--fp16"]),
        (signal.SIGINT, 17, []),
        (signal.SIGINT, 7, ["--train_datasets", "order,choice", "--shared_context", "--weight_average", 0.9]),
    ],
)
def test_a_signal_saves_and_the_resumed_run_is_the_unbroken_one(train, run, monkeypatch, number, step, flags):
    write_tasks(Path("data"), repeating="--shared_context" in flags)
    train(*RUN, *flags, out="whole")
    at_update(monkeypatch, step, lambda: signal.raise_signal(number))
    stopped = train(*RUN, *flags, fails=True)
    assert stopped.status == 128 + number and f"saved after update {step + 1}" in stopped.err
    assert f"Resuming after update {step + 1}" in run("train", "--resume", "--output_dir", "run").out
    assert_same_run("run", "whole")
    train(*RUN, *flags, "--resume")  # a finished run only reports again
    assert_same_run("run", "whole")


def killed(moment, *flags):
    """Train in a process of its own, which dies between the two renames that replace last/, or after 11 updates."""
    process = process_context().Process(target=train_and_die, args=(moment, flags))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def train_and_die(moment, flags):
    rename, patch = Path.rename, pytest.MonkeyPatch()

    def rename_and_die(self, target):
        rename(self, target)
        if self.name == "last":
            signal.raise_signal(signal.SIGKILL)

    if moment == "saving":
        patch.setattr(Path, "rename", rename_and_die)
    else:
        at_update(patch, 11, lambda: signal.raise_signal(signal.SIGKILL))
    main(["train", *flags])


@pytest.mark.slow
@pytest.mark.forks
def test_hard_kills_in_training_and_within_a_save(train, run, tmp_path):
    train(*RUN, "--save_per_updates", 2, out="whole")
    flags = ["--config", "whole/config.yml", "--output_dir", "run", "--resume"]
    killed("saving", *flags)
    assert not (tmp_path / "run/last").exists()
    rows = ["--task", "lasts", "--input", "data/lasts_dev.tsv"]
    assert "has no best/" in run("predict", "--checkpoint", "run", *rows, fails=True).err
    predicted = run("predict", "--checkpoint", "run/last", *rows)
    assert len(predicted.out.splitlines()) == 8
    killed("training", *flags)
    assert len(read_lines("run/metrics.jsonl")) == 11
    assert "Resuming after update 10" in run("train", *flags).out
    assert_same_run("run", "whole")


def fail_with(error):
    def failing(*_):
        raise error

    return failing


@pytest.mark.slow
@pytest.mark.parametrize("error", ["disk", "memory"])
def test_a_full_disk_or_memory_leaves_the_last_checkpoint_whole(train, monkeypatch, error):
    train(*RUN, out="whole")
    with monkeypatch.context() as patch:
        if error == "disk":
            full = fail_with(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
            at_update(patch, 12, lambda: patch.setattr(checkpoint, "save_file", full))
        else:
            at_update(patch, 12, lambda: torch.empty(2**60, dtype=torch.uint8))
        assert {"disk": "the disk is full", "memory": "out of memory"}[error] in train(*RUN, fails=True).err
    assert "Resuming after update 9" in train(*RUN, "--resume").out
    assert_same_run("run", "whole")


def test_a_loss_that_is_not_a_number_stops_the_run_before_a_save(train, monkeypatch):
    from mt_dnn.modeling.targets import Target

    at_update(monkeypatch, 4, lambda: monkeypatch.setattr(Target, "total", lambda _, losses: losses.sum() * torch.nan))
    assert "the loss of lasts was not a number" in train("lasts", "--epochs", 2, fails=True).err
    assert read_json("run/last/progress.json")["step"] == 3
    assert all(tensor.isfinite().all() for tensor in weights("run/last").values())


@pytest.mark.slow
def test_a_used_or_running_folder_is_not_overwritten_silently(train, tmp_path):
    train("lasts", "--epochs", 2)
    (tmp_path / "run/notes.txt").write_text("mine")
    before = weights("run/best")
    assert "already holds a run" in train("order", fails=True).err
    assert "would delete the model" in train("lasts", "--overwrite", model="run", fails=True).err
    assert "cannot load the model" in train("order", "--overwrite", model="./no/such/model", fails=True).err
    with FileLock(tmp_path / "run/.lock"):
        assert "another run is training" in train("order", "--overwrite", fails=True).err
    assert_same(weights("run/best"), before, tolerance=0)
    train("order", "--overwrite")
    assert not list(tmp_path.glob("run/lasts*")) and (tmp_path / "run/notes.txt").exists()
    assert {line["task"] for line in read_lines("run/metrics.jsonl")} == {"order"}


@pytest.mark.slow
def test_resuming_names_what_changed(train, tmp_path):
    train("lasts")
    assert (
        "--learning_rate was 0.003 and is now 0.1" in train("lasts", "--resume", "--learning_rate", 0.1, fails=True).err
    )
    assert "--log_per_updates 5 in place of 20" in train("lasts", "--resume", "--log_per_updates", 5).out
    yml = tmp_path / "data/tasks.yml"
    original = yml.read_text()
    yml.write_text(original.replace("[yes, no]", "[yes, no], dropout_p: 0.5"))
    assert "lasts.dropout_p was None and is now 0.5" in train("lasts", "--resume", fails=True).err
    yml.write_text(original)
    write_rows(tmp_path / "data/lasts_train.tsv", [["0", "yes", "dog"], ["1", "no", "cat"]])
    assert "the content of lasts_train.json" in train("lasts", "--resume", fails=True).err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["progress.json", "optimizer.safetensors", "model.safetensors"])
def test_a_damaged_checkpoint_is_named_and_the_best_model_stays(train, tmp_path, name):
    train("lasts")
    path = tmp_path / "run/last" / name
    path.write_bytes(path.read_bytes()[:-20])
    assert f"{name}: missing or damaged" in train("lasts", "--resume", fails=True).err
    assert weights("run/best")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--data_dir", "data/encoder"]])
def test_resuming_needs_no_starting_model_and_takes_no_other(train, preprocess, run, tiny, flags):
    shutil.copytree(tiny(), "encoder")
    preprocess(model="encoder")
    train("lasts", *flags, model="encoder")
    assert "--init_checkpoint was" in train("lasts", *flags, "--resume", fails=True).err
    shutil.rmtree("encoder")
    assert "Resuming after update 3" in run("train", "--resume", "--output_dir", "run").out


@pytest.mark.slow
def test_no_command_replaces_a_model_unasked(train, run, tiny, tmp_path):
    train("lasts", "--epochs", 2)
    shutil.rmtree("run/last")
    rows = ["--input", "data/lasts_dev.tsv"]
    run("predict", "--checkpoint", f"run/model_{read_json('run/results.json')['best_epoch']}.pt", *rows)
    assert "no longer has last/" in run("train", "--resume", "--output_dir", "run", fails=True).err
    (tmp_path / "run/results.json").unlink()
    assert "no longer has last/" in run("train", "--resume", "--output_dir", "run", fails=True).err
    assert "not a demo" in run("demo", "--model", tiny(), "--output_dir", "run", fails=True).err
    assert "no run to resume" in run("train", "--resume", "--output_dir", "typo", fails=True).err
    assert weights("run/best") and not (tmp_path / "typo").exists()


@pytest.mark.slow
@pytest.mark.parametrize("failing", ["last", "best"])
def test_best_is_the_reported_model_though_a_save_failed_and_the_run_went_on_otherwise(
    train, run, monkeypatch, failing
):
    merits, save = iter([1, 2, 0, 0] if failing == "last" else [1, 2, 0]), checkpoint.save_file
    monkeypatch.setattr("mt_dnn.training.trainer.selection_score", lambda *_: next(merits))

    def refuse(tensors, path, *more):
        return fail_with(OSError(errno.ENOSPC, "full"))() if failing in path.parent.name else save(tensors, path, *more)

    with monkeypatch.context() as patch:
        at_update(patch, 4, lambda: patch.setattr(checkpoint, "save_file", refuse))
        assert "the disk is full" in train("lasts", "--epochs", 3, fails=True).err
    train("lasts", "--epochs", 3, "--resume")
    epoch = read_json("run/results.json")["best_epoch"]
    assert epoch == (failing == "best")
    run("predict", "--checkpoint", "run", "--input", "data/lasts_dev.tsv", "--score", "s.json")
    reported = read_json(f"run/lasts_dev_scores_epoch_{epoch}.json")
    assert read_json("s.json") == reported
    assert read_json("run/lasts_dev_answers.json")["positive"] == reported["scores"][1::2]
