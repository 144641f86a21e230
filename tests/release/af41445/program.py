"""A user's program, written against the public names and flags of this release. Run it in a copy of its folder."""

import json
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from mt_dnn import AdversarialTeacher, InputError, Prediction, Predictor, TrainConfig, TrainResult, train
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


def trained(method):
    config = TrainConfig(
        task_def="data/tasks.yml",
        train_datasets="order,choice,times",
        init_checkpoint="tiny",
        adv_method=method,
        learning_rate=1e-3,
        epochs=1,
        log_per_updates=1,
        device="cpu",
        output_dir=method,
    )
    result = train(config)
    assert isinstance(result, TrainResult) and result.best.is_dir() and result.seconds > 0
    return {"losses": losses(method), "best_epoch": result.best_epoch, "splits": list(result.scores["order"])}


def own_loop():
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained("tiny", num_labels=3).eval()
    for weight in model.classifier.parameters():
        weight.data = torch.linspace(-3, 7, weight.numel()).sin().view(weight.shape) / 4
    batch = AutoTokenizer.from_pretrained("tiny")(["the dog blinked", "a man"], padding=True, return_tensors="pt")
    teacher = AdversarialTeacher(model, "alice", label_counts=[3, 2, 1], adv_epsilon=0.05, adv_noise_var=0)
    loss = teacher.backward({**batch, "labels": torch.tensor([0, 2])}, scale=0.5)
    return [float(loss), float(model.classifier.dense.weight.grad.norm())]


def use():
    found = {"model": answers("finished/best"), "own loop": own_loop()}
    command("train --resume --output_dir stopped --task_def data/tasks.yml --data_dir data/tiny --device cpu")
    found["resumed"] = answers("stopped/last") | {"losses": losses("stopped")}
    command("predict --checkpoint finished --task order --input data/tiny/order_test.json --score s.json --device cpu")
    found["predicted"] = {key: read("s.json")[key] for key in ("metrics", "predictions", "uids", "scores", "labels")}
    command(
        "score --task_def data/tasks.yml --task order --gold data/order_test.tsv --predictions order_scores.json "
        "--score m.json"
    )
    found["scored"] = read("m.json")["metrics"]
    command("sweep recipe.yml --results sweep --output_dir again")
    found["trained again"] = [path.name for path in Path("again").glob("recipe/*")]
    command("report sweep finished --output_dir report")
    command("export --checkpoint finished --task lasts --output_dir exported")
    methods = ("none", "alice", "ml_alice", "pkg_adv", "smart", "freelb", "fast_alice", "rdrop", "random")
    return found | {method: trained(method) for method in methods}
