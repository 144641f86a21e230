"""What a user does with the files of this release. Each case runs in a copy of this folder."""

import json
from pathlib import Path

from mt_dnn import InputError, Prediction, Predictor
from mt_dnn.cli import main

ROWS = {
    "lasts": ["the dog blinked", {"text": "a man reigned", "uid": "x"}],
    "agrees": [("the dog left", "good dog")],
    "order": ["the man <e1>left</e1> before the cat <e2>came</e2>"],
    "amount": ["built the house"],
    "choice": [("the old road", ["bad cat", "good dog", "bad man"])],
    "times": [["the", "man", "monday", "today"]],
}


def command(line):
    assert main(line.split()) == 0, line


def read(path):
    return json.loads(Path(path).read_text())


def losses(run):
    return [json.loads(line)["loss"] for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def answers(folder):
    predictor = Predictor.load(folder, device="cpu", precision="fp32")
    found = {task: predictor.predict(task, rows) for task, rows in ROWS.items()}
    assert all(isinstance(answer, Prediction) for own in found.values() for answer in own)
    try:
        predictor.predict("order", ["no marks"])
    except InputError:
        refused = True
    return {
        "tasks": predictor.tasks,
        "answers": {task: [[x.uid, x.label, x.probabilities] for x in own] for task, own in found.items()},
        "vector": predictor.embed(["the dog"])[0].tolist(),
        "refused": refused,
    }


def model():
    command("export --checkpoint finished --task lasts --output_dir exported")
    return answers("finished/best")


def resumed():
    command("train --resume --output_dir stopped --task_def data/tasks.yml --data_dir data/tiny --device cpu")
    return answers("stopped/last") | {"losses": losses("stopped")}


def predicted():
    command("predict --checkpoint finished --task order --input data/tiny/order_test.json --score s.json --device cpu")
    return {key: read("s.json")[key] for key in ("metrics", "predictions", "uids", "scores", "labels")}


def scored():
    command(
        "score --task_def data/tasks.yml --task order --gold data/order_test.tsv --predictions order_scores.json "
        "--score m.json"
    )
    return read("m.json")["metrics"]


def swept():
    """The runs that are trained again."""
    command("sweep recipe.yml --results sweep --output_dir again")
    command("report sweep finished --output_dir report")
    return [path.name for path in Path("again").glob("recipe/*")]


CASES = [model, resumed, predicted, scored, swept]
