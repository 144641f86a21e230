"""`--report_to`, read back from a local MLflow store and an offline Weights & Biases folder."""

import json
import os
import socket
import struct
from pathlib import Path

import pytest

from tests.support.helpers import read_csv, read_json, read_lines, write_tasks

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def local_stores(tmp_path, monkeypatch):
    variables = {"MLFLOW_TRACKING_URI": (tmp_path / "mlruns").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    variables |= {"MLFLOW_DISABLE_TELEMETRY": "true", "WANDB_ERROR_REPORTING": "false", "WANDB_MODE": "offline"}
    variables |= {f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CONFIG", "CACHE", "DATA")}
    before = dict(os.environ)
    os.environ |= variables
    yield
    os.environ.clear()
    os.environ |= before


def mlflow_runs():
    from mlflow import MlflowClient

    client = MlflowClient()
    return client, client.search_runs([client.get_experiment_by_name("mt-dnn").experiment_id])


def wandb_records(path):
    """Those of a LevelDB log that fits its first block. The file and each record have a header of seven bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at = path.read_bytes(), 7
    assert len(data) < 32768
    while at < len(data):
        (size,) = struct.unpack_from("<H", data, at + 4)
        yield Record.FromString(data[at + 7 : at + 7 + size])
        at += 7 + size


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_a_stopped_run_goes_on_in_the_same_tracker_runs_and_sends_nothing_private(train, run, tmp_path, monkeypatch):
    import wandb

    from tests.support.interfering import at_update

    with monkeypatch.context() as patch:
        at_update(patch, 2, lambda: os.kill(os.getpid(), 15))
        train("lasts", "--report_to", "mlflow,wandb", "--log_per_updates", 1, "--epochs", 2, fails=True)
    assert mlflow_runs()[1][0].info.status == "KILLED"
    assert "tracker" not in run("train", "--resume", "--output_dir", "run").err
    wandb.teardown()
    losses = {line["step"]: line["loss"] for line in read_lines("run/metrics.jsonl")}
    score = read_json("run/results.json")["scores"]["lasts"]["test"]["AUC"]

    client, (sent,) = mlflow_runs()
    assert {x.step: x.value for x in client.get_metric_history(sent.info.run_id, "lasts/loss")} == losses
    assert sent.data.metrics["final/lasts/test/AUC"] == score and "lasts/dev/ACC" in sent.data.metrics
    assert (sent.data.params["epochs"], sent.data.params["encoder"]) == ("2", "tiny-roberta")
    assert (sent.info.status, sent.data.tags) == ("FINISHED", {"mlflow.runName": "run"})

    files = sorted(Path("run/wandb").glob("offline-run-*/*.wandb"))
    records = [record for path in files for record in wandb_records(path)]
    assert {x.run.run_id for x in records if x.HasField("run")} == {read_json("run/trackers.json")["wandb"]}
    history = [values(x.history.item) for x in records if x.HasField("history")]
    assert {x["update"]: x["lasts/loss"] for x in history if "lasts/loss" in x} == losses
    assert history[-1]["final/lasts/test/AUC"] == score
    assert values(item for x in records for item in x.config.update)["learning_rate"] == 3e-3
    kinds = {x.WhichOneof("record_type") for x in records}
    assert not kinds & {"output", "output_raw", "files", "stats", "artifact", "environment"}
    assert not list(Path("run/wandb").glob("offline-run-*/files/*"))
    everything = f"{records} {sent.data}"
    for private in (tmp_path.parent.name, "blinked", "--report_to", f'"{socket.gethostname()}"'):
        assert private not in everything


def test_a_sweeps_runs_are_a_group_with_their_folds_and_test_scores(run, tiny, tmp_path):
    write_tasks(tmp_path / "data", ["lasts"])
    settings = f"{{init_checkpoint: {tiny()}, max_steps: 1, folds: 2, refit: true, warmup: [0, 0.5]}}"
    recipe = f"task_def: data/tasks.yml\ntasks: [lasts]\nseeds: [1]\nmethods: {{none: {settings}}}"
    Path("grid.yml").write_text(recipe)
    run("sweep", "grid.yml", "--report_to", "mlflow")
    sent = {x.info.run_name: x.data for x in mlflow_runs()[1]}
    assert len(mlflow_runs()[1]) == 2 and all(x.tags["group"] == "grid" for x in sent.values())
    assert all("fold_1/lasts/loss" in x.metrics for x in sent.values())
    rows = read_csv("runs/sweeps/scores.csv")
    assert {row["split"] for row in rows} == {"folds", "test"}
    assert all(sent[x["run"]].metrics[f"final/lasts/{x['split']}/{x['metric']}"] == float(x["value"]) for x in rows)
    assert "Started" not in run("sweep", "grid.yml", "--set", "report_to=wandb").out


def test_a_failing_tracker_costs_only_a_warning(train, monkeypatch):
    from mlflow import MlflowClient

    log_batch, calls = MlflowClient.log_batch, []

    def failing_once(*args, **keywords):
        calls.append(args)
        if len(calls) == 2:
            raise ConnectionError("the server is down")
        return log_batch(*args, **keywords)

    monkeypatch.setattr(MlflowClient, "log_batch", failing_once)
    assert "the server is down" in train("lasts", "--report_to", "mlflow", "--log_per_updates", 1).err
    assert len(calls) == 3 and "final/lasts/test/ACC" in mlflow_runs()[1][0].data.metrics

    os.environ["MLFLOW_TRACKING_URI"] = "nonsense://store"
    assert "The tracker mlflow failed" in train("lasts", "--report_to", "mlflow", "--overwrite").err
    assert Path("run/results.json").is_file() and not Path("run/trackers.json").exists()


def test_unknown_and_missing_trackers_are_refused(train, monkeypatch):
    assert (
        "--report_to cannot be 'mlfow'. Did you mean 'mlflow'" in train("lasts", "--report_to", "mlfow", fails=True).err
    )
    monkeypatch.setattr("mt_dnn.config.find_spec", lambda _: None)
    assert 'pip install ".[wandb]"' in train("lasts", "--report_to", "wandb", fails=True).err
