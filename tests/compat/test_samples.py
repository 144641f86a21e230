"""Against what upstream itself wrote, in `$MT_DNN_TEST_DATA/mtdnn-samples`."""

import re
import shutil
from functools import cache

import pytest
import torch
from transformers import AutoModel

from data_utils.errors import InputError
from data_utils.metrics.accumulator import Accumulator
from data_utils.task_loading import load_tasks
from data_utils.tasks import task_type
from data_utils.tokens.tokenizer import Tokenizer
from tests.support.helpers import read_json, read_lines, tiny_config

BERT, ROBERTA = "google-bert/bert-base-uncased", "FacebookAI/roberta-base"
DATASETS = ["duration", "order_matched", "similar", "timex"]


@pytest.fixture
def samples(shared):
    if not (shared / "mtdnn-samples").is_dir():
        pytest.skip("upstream's samples are not there")
    return shared / "mtdnn-samples"


@cache
def tokenizer(name):
    try:
        return Tokenizer.load(name)
    except InputError:
        pytest.skip(f"the tokenizer of {name} cannot be loaded")


def definitions(samples):
    return f"{samples / 'task_def.yml'},{samples / 'ranking_task_def.yml'}"


def real_positions(stored):
    """Upstream's tagging scores, which are padded to the longest row, without the padding."""
    rows = stored["predictions"]
    scores = torch.tensor(stored["scores"]).view(len(rows), max(map(len, rows)), -1)
    return [x for row, padded in zip(rows, scores, strict=True) for x in padded[: len(row)].flatten().tolist()]


@pytest.mark.parametrize("by", ["--task", "--task_id"])
@pytest.mark.parametrize("dataset", DATASETS)
def test_the_checkpoint_gives_upstreams_dev_scores(run, samples, tmp_path, dataset, by):
    tokenizer(BERT)
    task = dataset.split("_")[0] if by == "--task" else DATASETS.index(dataset)
    rows, checkpoint = samples / f"canonical/{BERT}/{dataset}_dev.json", samples / "checkpoint_bert/model_0.pt"
    run("predict", "--checkpoint", checkpoint, by, task, "--prep_input", rows, "--with_label", "--score", "s.json")
    ours, stored = read_json(tmp_path / "s.json"), read_json(checkpoint.with_name(f"{dataset}_dev_scores_epoch_0.json"))
    assert ours["scores"] == pytest.approx(real_positions(stored) if dataset == "timex" else stored["scores"], abs=1e-5)
    assert ours["uids"] == stored["uids"]
    assert dataset == "similar" or ours["predictions"] == stored["predictions"]
    assert {name: ours["metrics"][name] for name in stored["metrics"]} == pytest.approx(stored["metrics"], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("model", [BERT, ROBERTA])
def test_our_json_lines_equal_upstreams(run, samples, tmp_path, model):
    backend = tokenizer(model).backend
    for path in samples.glob("canonical/*.tsv"):
        shutil.copyfile(path, tmp_path / path.name)
    with_cloze = f"{definitions(samples)},{samples / 'cloze_task_def.yml'}"
    assert "skipping task 'cloze'" in run("prepro", "--task_def", with_cloze, "--root_dir", ".", "--model", model).err
    stored = [path for path in (samples / "canonical" / model).iterdir() if not path.name.startswith("cloze")]
    assert len(stored) == 12
    for theirs in stored:
        ours = tmp_path / model / theirs.name
        if model == ROBERTA and theirs.name.startswith("timex"):  # our words keep their leading spaces
            for a, b in zip(read_lines(ours), read_lines(theirs), strict=True):
                assert backend.decode(a["token_id"]).replace(" ", "") == backend.decode(b["token_id"])
                assert [tag for tag in a["label"] if tag != 3] == [tag for tag in b["label"] if tag != 3]
        else:
            without_text = re.sub(rb', "text": \[.*\]}\n', b"}\n", ours.read_bytes())
            assert without_text == theirs.read_bytes(), theirs.name


@pytest.mark.parametrize(
    ("folder", "dataset"),
    [*((folder, x) for folder in ("train_output", "checkpoint_bert") for x in DATASETS), ("ranking_output", "ending")],
)
def test_our_metrics_on_the_stored_predictions_equal_the_stored_values(samples, folder, dataset):
    task = load_tasks(definitions(samples))[dataset.split("_")[0]]
    stored = read_json(samples / folder / f"{dataset}_dev_scores_epoch_0.json")
    kind, accumulator = task_type(task), Accumulator(task, list(stored["metrics"]))
    for n, record in enumerate(read_lines(samples / f"canonical/{BERT}/{dataset}_dev.json")):
        guess = stored["scores" if dataset == "similar" else "predictions"][n]
        if dataset == "timex":
            guess = [guess[start] for start in kind.word_starts(record)]
        elif dataset == "ending":
            guess = stored["predictions"][2 * n : 2 * n + 2].index(1)
        accumulator.add(kind.gold(record), guess, None, [stored["scores"][2 * n + 1]] if dataset == "duration" else [])
    assert accumulator.scores().metrics == pytest.approx(stored["metrics"], abs=1e-9)


@pytest.mark.slow
def test_the_command_of_upstreams_readme_runs(run, samples, tmp_path):
    tokenizer(BERT)
    paths = ["--data_dir", samples / "canonical" / BERT, "--task_def", samples / "task_def.yml"]
    flags = (
        "--encoder_type 1 --train_dataset order --test_dataset order_matched --adv_train --adv_opt 1 --answer_opt 0 "
        "--optimizer adamax --grad_clipping 0 --global_grad_clipping 1 --multi_gpu_on --log_file log.txt"
    )
    outcome = run("train", *paths, "--init_checkpoint", samples / "checkpoint_bert/model_0.pt", *flags.split())
    assert "order: smart" in outcome.out
    assert "Task order_matched -- epoch 4 -- Dev ACC: " in (tmp_path / "log.txt").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("model", "family"), [(BERT, "bert"), (ROBERTA, "roberta")])
def test_upstreams_json_lines_train_from_a_released_model(run, samples, tmp_path, model, family):
    encoder = AutoModel.from_config(tiny_config(family, tokenizer(model).vocab_size, pad=int(model == ROBERTA)))
    state = {f"bert.{name}": weight for name, weight in encoder.state_dict().items()}
    torch.save({"state": state, "config": encoder.config.to_dict()}, tmp_path / "start.pt")
    paths = ["--data_dir", samples / "canonical" / model, "--task_def", definitions(samples)]
    outcome = run("train", *paths, "--init_checkpoint", "start.pt", "--epochs", 1, "--adv_train", "--glue_format_on")
    assert f"that of {model} is used" in outcome.out
    stored = [*samples.glob("*_output/*_scores_*"), *samples.glob("glue_format/*_epoch*")]
    assert {path.name for path in stored} <= {path.name for path in (tmp_path / "checkpoint").iterdir()}
