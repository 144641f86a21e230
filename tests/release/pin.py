"""`python -m tests.release.pin FOLDER`: store what a release writes and answers, for later releases to be held to.

Run it once, in a checkout of the release. The files that it wrote are never changed afterwards.
"""

import json
import os
import random
import runpy
import shutil
import signal
import sys
import tempfile
from contextlib import chdir
from itertools import count
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook

from mt_dnn.cli import main
from tests.support.helpers import FILLER, write_rows, write_tasks, write_tiny_model
from tests.support.timelines import write_timeline_data

MORE_TASKS = """\
topics: {data_format: PremiseOnly, task_type: MultiLabel, columns: {premise: text, label: topics}}
asks: {data_format: CLUE_SPAN, task_type: SpanYN}
"""
RECIPE = """\
task_def: data/tasks.yml
tasks: [lasts]
seeds: [1]
robustness: {sizes: [0.05], typos: [0.3]}
settings: {init_checkpoint: tiny, epochs: 1, learning_rate: 3e-3}
methods: {none: {}, alice: {adv_method: alice}}
"""
STORY = "The man studied and a dog blinked. The cat sneezed.\n"
LEFT_OUT = ("runs", ".lock", "*.log", "*.html", "README.md", "*.onnx*", "timeline_data")


def command(line):
    assert main(line.split()) == 0, line


def stop_after(updates, line):
    done = count(1)

    def stop(*_):
        if next(done) == updates:
            signal.raise_signal(signal.SIGTERM)

    with register_optimizer_step_post_hook(stop):
        assert main(line.split()) == 128 + signal.SIGTERM, line


def write_data(rng):
    def words():
        return " ".join(rng.choices(FILLER[:2] + FILLER[8:], k=rng.randint(3, 6)))

    tasks = write_tasks(Path("data"), rows=(16, 6, 5), repeating=True)
    tasks.write_text(tasks.read_text() + MORE_TASKS)
    for split, rows in {"train": 16, "dev": 6, "test": 5}.items():
        named = [rng.sample(["dog", "cat", "house"], rng.randint(1, 2)) for _ in range(rows)]
        topics = [[f"{words()} {' '.join(own)}", ", ".join(own)] for own in named]
        write_rows(Path(f"data/topics_{split}.tsv"), [["text", "topics"], *topics])
        asks = [[f"{words()} {answer}", "what ?", answer] for answer in (["monday", "today", ""] * 6)[:rows]]
        write_rows(Path(f"data/asks_{split}.tsv"), [["context", "question", "answer"], *asks])
    topics = ["dog", "dog", "house"] * 8
    tickets = [f"{words()} {topic},{topic}\n" for topic in topics]
    Path("tickets.csv").write_text("".join(["text,topic\n", *tickets, "a dog went,\n"]))


def write_release():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "max_position_embeddings": 66}
    write_tiny_model(Path("tiny"), **sizes)
    write_data(random.Random(0))
    train = "train --task_def data/tasks.yml --model tiny --batch_size 8 --learning_rate 2e-2"
    command(f"{train} --output_dir finished --shared_context --epochs 30 --eval_per_epochs 30 --bert_dropout_p 0")
    shutil.rmtree("finished/last")
    Path("finished/metrics.jsonl").unlink()  # for its size
    shutil.rmtree("data/tiny")
    command("export --checkpoint finished --task lasts --format onnx --output_dir runs/exported")
    shutil.copy("runs/exported/task.json", ".")

    Path("undivided").mkdir()
    write_tasks(Path("runs/more"), ["order", "times"], rows=(40, 0, 0))
    for name in ("order_train.tsv", "times_train.tsv"):
        shutil.copy(f"runs/more/{name}", "undivided")
    train += " --log_per_updates 1"
    stop_after(14, f"{train} --output_dir cached --root_dir undivided --train_datasets order,times --epochs 2")
    stop_after(6, f"{train} --output_dir folds --train_datasets amount --folds 2 --refit --epochs 2")

    tasks = write_tasks(Path("soft"), ["lasts"], rows=(16, 6, 5))
    command(f"prepro --task_def {tasks} --root_dir soft --model tiny")
    rows = "soft/tiny/lasts_train.json"
    command(f"predict --checkpoint finished --task lasts --input {rows} --soft_labels {rows}")
    student = "--train_datasets lasts --data_dir soft/tiny --mkd_opt 1 --adv_method alice --epochs 3"
    stop_after(3, f"{train} --output_dir distilled {student}")

    fit = "fit tickets.csv --label topic --model tiny --folds 2 --output_dir"
    command(f"{fit} fitted")
    stop_after(36, f"{fit} fit_stopped")  # each fold has 12 updates, and the last model 24

    Path("recipe.yml").write_text(RECIPE)
    command("sweep recipe.yml --results sweep")

    write_timeline_data(Path("timeline_data"), random.Random(0))
    write_tiny_model(Path("runs/apt"), **sizes | {"hidden_size": 16}, initializer_range=0.05)
    settings = "--model runs/apt --epochs 8 --learning_rate 1e-2 --bert_dropout_p 0"
    command(f"train --task_def timeline --root_dir timeline_data --output_dir runs/timeline {settings}")
    shutil.copytree("runs/timeline/last", "timeline", ignore=shutil.ignore_patterns("optimizer.*", "progress.*"))
    Path("story.txt").write_text(STORY)
    command("timeline --checkpoint timeline --input story.txt --output story.json")


def pin(target):
    write_release()
    for path in [*Path().glob("finished/*_scores_epoch_*"), *Path().glob("finished/tensorboard_logdir/*")]:
        path.unlink()
    shutil.copytree(".", target, ignore=shutil.ignore_patterns(*LEFT_OUT), dirs_exist_ok=True)
    for path in [*target.rglob("*.json"), *target.rglob("*.yml")]:  # as if the folders had been moved since
        path.write_text(path.read_text().replace(str(Path.cwd()), "/moved"))
    expected = {}
    for case in runpy.run_path(str(target / "program.py"))["CASES"]:
        with chdir(shutil.copytree(target, f"runs/copies/{case.__name__}")):
            expected[case.__name__] = case()
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        pin(folder)
