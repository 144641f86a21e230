"""`python -m tests.release.pin FOLDER`: store what a release writes and answers, for later releases to be held to.

Run it once, in a checkout of the release. The files that it wrote are never changed afterwards.
"""

import json
import logging
import os
import runpy
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from mt_dnn import TrainConfig, train
from mt_dnn.cli import main
from tests.support.helpers import write_tasks, write_tiny_model

RECIPE = """\
task_def: data/tasks.yml
tasks: [lasts]
seeds: [1]
settings: {init_checkpoint: tiny, epochs: 1, learning_rate: 3e-3}
methods: {none: {}, alice: {adv_method: alice}}
"""


class StopAtEvaluation(logging.Handler):
    def emit(self, record):
        if "updates 16" in record.getMessage():
            signal.raise_signal(signal.SIGTERM)


def command(line):
    assert main(line.split()) == 0


def pin(target):
    write_tiny_model(Path("tiny"))
    write_tasks(Path("data"), rows=(16, 6, 5))
    command("prepro --task_def data/tasks.yml --model tiny")
    settings = {"task_def": "data/tasks.yml", "data_dir": "data/tiny", "epochs": 2, "batch_size": 8}
    settings |= {"adv_method": "ml_alice", "learning_rate": 3e-3, "save_per_updates": 16, "save_per_updates_on": True}
    train(TrainConfig(output_dir="finished", **settings))
    shutil.rmtree("finished/last")
    logging.basicConfig(level=logging.INFO, handlers=[StopAtEvaluation()])
    with suppress(KeyboardInterrupt):
        train(TrainConfig(output_dir="stopped", **settings))
    command("predict --checkpoint finished --task order --input data/order_test.tsv --score order_scores.json")
    Path("recipe.yml").write_text(RECIPE)
    command("sweep recipe.yml --results sweep")
    left_out = shutil.ignore_patterns("runs", ".lock", "*.log", "*_scores_epoch_*", "*_scores_updates_*")
    shutil.copytree(".", target, ignore=left_out, dirs_exist_ok=True)
    found = runpy.run_path(str(target / "program.py"))["use"]()
    for path in [*target.rglob("*.json"), *target.rglob("*.yml")]:  # as if the folders had been moved since
        path.write_text(path.read_text().replace(str(Path.cwd()), "/moved"))
    (target / "expected.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        pin(folder)
