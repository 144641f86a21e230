"""Sweeps and srun on a real Slurm. `tests/slurm/with_slurm.sh pytest tests/slurm` starts one."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, read_csv, weights, write_tasks
from tests.support.modelling import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.skipif("MT_DNN_TEST_SLURM" not in os.environ, reason="needs with_slurm.sh")]

WAITS_IN_THE_SECOND_UPDATE = """
import itertools, os, signal, time
from pathlib import Path
import torch, mt_dnn

CALLS = itertools.count(1)  # two an update

def loss(outputs, labels):
    if next(CALLS) == 3 and Path("hold").exists():
        note, asked = signal.getsignal(signal.SIGTERM), []
        signal.signal(signal.SIGTERM, lambda *args: asked.append(note(*args)))
        Path(f"waiting-{os.environ['SLURM_JOB_ID']}-{os.environ['SLURM_PROCID']}").touch()
        while not asked:
            time.sleep(0.1)
        time.sleep(3)  # a real update and its save take a while
    return torch.nn.functional.cross_entropy(outputs, labels, reduction="none")

mt_dnn.register_loss("waiting", loss)
"""


@pytest.fixture(autouse=True)
def files(run, tmp_path):
    tasks = write_tasks(tmp_path / "data", ["lasts"], rows=(48, 16, 9))
    tasks.write_text(tasks.read_text().replace("lasts: {", "lasts: {loss: waiting, "))
    Path("plugin.py").write_text(WAITS_IN_THE_SECOND_UPDATE)
    Path("hold").touch()


def shell(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def waiting_jobs(processes):
    wait_until(lambda: len(list(Path().glob("waiting-*"))) == processes)
    Path("hold").unlink()
    return sorted(path.name.split("-")[1] for path in Path().glob("waiting-*"))


def test_a_sweep_outlasts_a_killed_driver_a_cancel_a_requeue_and_the_time_limit(run, apt):
    settings = f"{{init_checkpoint: {apt}, epochs: 6, batch_size: 8, learning_rate: 5e-3, precision: fp32}}"
    Path("grid.yml").write_text(f"task_def: data/tasks.yml\ntasks: [lasts]\nsettings: {settings}\nmethods: {{none: }}")
    local = ["sweep", "grid.yml", "--plugin", "plugin.py"]
    on_slurm = [*local, "--executor", "slurm", "--output_dir", "slurm", "--sbatch", "time=30", "partition=main"]
    assert "Slurm refused" in run(*on_slurm, "gpus=1", fails=True).err
    with subprocess.Popen(["mt-dnn", *on_slurm]) as first:
        try:
            cancelled, requeued, warned = waiting_jobs(3)
        finally:
            first.kill()
    with subprocess.Popen(["mt-dnn", *on_slurm], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as second:
        assert all(second.stdout.readline().startswith("Found") for _ in range(3))
        assert len(shell("squeue", "--noheader", "--name", "mt-dnn-grid").splitlines()) == 3
        shell("scancel", cancelled)
        shell("scontrol", "requeue", requeued)
        shell("scancel", "--signal", "USR2", warned)  # as Slurm does before the time limit
        out, err = second.communicate(timeout=600)
    assert "Started" not in out and out.count("Finished") == 2
    assert "1 run(s) failed" in err and "cancelled or killed" in err and "Traceback" not in err
    assert run(*on_slurm).out.count("Started") == 1
    logs = "".join(path.read_text() for path in Path("slurm").rglob("*_log.out"))
    assert logs.count("Resuming after update 2.") == 3 and "Traceback" not in logs

    run(*local, "--executor", "local", "--output_dir", "local")
    found, expected = (
        {(x["run"], x["split"], x["metric"]): x["value"] for x in read_csv(f"{name}/scores.csv")}
        for name in ("slurm", "local")
    )
    assert found == expected and len(found) == 18
    for name, _, _ in found:
        assert_same(weights(f"slurm/grid/{name}/best"), weights(f"local/grid/{name}/best"), tolerance=0)


def test_the_sbatch_example_trains_on_two_tasks_and_goes_on_after_its_time_limit(run, apt):
    Path("train.sbatch").write_text(re.search(r"```bash\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)[1])
    flags = ["--task_def", "data/tasks.yml", "--plugin", "plugin.py", "--model", apt, "--epochs", 1, "--batch_size", 8]
    flags += ["--bert_dropout_p", 0, "--dropout_p", 0, "--optimizer", "sgd", "--learning_rate", 0.3]
    shell("sbatch", "--ntasks", 2, "--output", "job.log", "train.sbatch", *flags, "--output_dir", "two")
    shell("scancel", "--signal", "TERM", waiting_jobs(2)[0])  # as Slurm does before the time limit
    wait_until(lambda: not shell("squeue", "--noheader"))
    log = Path("job.log").read_text()
    assert log.count("updates on 2 × ") == 2 and log.count("Resuming after update 2.") == 1, log
    run("train", *flags, "--output_dir", "one")
    assert_same(weights("two/last"), weights("one/last"), tolerance=2e-5)
