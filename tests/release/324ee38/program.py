"""What a user does with the files of this release. Each case runs in a copy of this folder."""

import csv
import json
from pathlib import Path

from mt_dnn import Predictor
from mt_dnn.cli import main

ROWS = {
    "lasts": ["the dog blinked", {"text": "a man reigned", "uid": "x"}],
    "agrees": [("the dog left", "good dog"), ("the dog left", "bad cat")],
    "order": ["the man <e1>left</e1> before the cat <e2>came</e2>"],
    "amount": ["built the house"],
    "choice": [("the old road", ["bad cat", "good dog", "bad man"])],
    "times": [["the", "man", "monday", "today"]],
    "topics": ["the dog saw a house", "a cat"],
    "asks": [("the old man left monday", "what ?"), ("a dog came", "how long ?")],
    "topic": ["the dog came", "a new house"],
}


def command(line):
    assert main(line.split()) == 0, line


def put_in_place():
    """The files name the folder that they were written in as /moved."""
    for path in [*Path().rglob("*.json"), *Path().rglob("*.yml")]:
        path.write_bytes(path.read_bytes().replace(b"/moved", Path.cwd().as_posix().encode()))


def read(path):
    return json.loads(Path(path).read_text())


def losses(run):
    return [json.loads(line)["loss"] for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def answers(folder):
    predictor = Predictor.load(folder, device="cpu", precision="fp32")
    found = {task: predictor.predict(task, ROWS[task]) for task in predictor.tasks}
    return {task: [[x.uid, x.label, x.probabilities] for x in own] for task, own in found.items()}


def model():
    """Every task type, with shared contexts."""
    command("info finished")
    return answers("finished")


def cached():
    """A stopped run without --data_dir, whose dev split was held out of its training file."""
    put_in_place()
    command("train --resume --output_dir cached")
    return {"losses": losses("cached"), "answers": answers("cached/last")}


def distilled():
    """A stopped run on JSON lines with soft labels."""
    put_in_place()
    command("train --resume --output_dir distilled")
    return {"losses": losses("distilled"), "answers": answers("distilled/last")}


def soft_labels():
    """A new run reads them too, and leaves them as they are."""
    put_in_place()
    before = Path("soft/tiny/lasts_train.json").read_bytes()
    command("train --task_def data/tasks.yml --train_datasets lasts --data_dir soft/tiny --mkd_opt 1 --epochs 1")
    return Path("soft/tiny/lasts_train.json").read_bytes() == before


def folds():
    """Stopped in its second fold. In the end every row has been held out once."""
    put_in_place()
    command("train --resume --output_dir folds")
    return {"gold": sorted(read("folds/amount_folds_answers.json")["gold"]), "tasks": list(answers("folds"))}


def fitted():
    put_in_place()
    command("info fitted")
    command("report fitted")
    return answers("fitted")


def fit_stopped():
    """Stopped after its folds, while it trained on all the rows."""
    put_in_place()
    command("fit tickets.csv --label topic --model tiny --folds 2 --output_dir fit_stopped --resume")
    return {"losses": losses("fit_stopped"), "labels": [x[1] for x in answers("fit_stopped")["topic"]]}


def swept():
    with Path("sweep/scores.csv").open() as file:
        before = [(x["run"], x["split"], x["metric"], x["value"]) for x in csv.DictReader(file)]
    command("sweep recipe.yml --results sweep --output_dir again")
    command("report sweep")
    with Path("sweep/scores.csv").open() as file:
        after = [(x["run"], x["split"], x["metric"], x["value"]) for x in csv.DictReader(file) if x["picked"] == "True"]
    return {
        "trained again": [path.name for path in Path("again").glob("recipe/*")],
        "kept": after == before,
        "attack reported": "attack 0.05" in Path("report/report.md").read_text(),
    }


def exported():
    """A program that reads the stored task.json finds the same in a new export."""
    command("export --checkpoint finished --task lasts --format onnx --output_dir exported")
    return {key: read("exported/task.json")[key] for key in read("task.json")}


def timeline():
    """The same for a timeline's JSON."""
    command("timeline --checkpoint timeline --input story.txt --output again.json --precision fp32")
    stored, found = read("story.json"), read("again.json")
    return {part: [{key: x[key] for key in stored[part][0]} for x in found[part]] for part in ("events", "relations")}


CASES = [model, cached, distilled, soft_labels, folds, fitted, fit_stopped, swept, exported, timeline]
