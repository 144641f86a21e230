"""Prediction where two features meet, and the places that its errors and explanations name."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from data_utils.tasks import task_type
from data_utils.tasks.definition import Columns, TaskDef
from mt_dnn import InputError, Predictor
from mt_dnn.hardware import PredictionHardware
from mt_dnn.inference.loading import load_backend
from tests.support.helpers import ROOT

RELEASE = ROOT / "tests/release/324ee38"
MODEL = RELEASE / "finished"  # it has a task of each type


@pytest.fixture
def backend():
    return load_backend(str(MODEL), PredictionHardware())


def test_a_printed_explanation_is_json(run):
    Path("in.csv").write_text("text\nthe dog blinked\n")
    printed = run("predict", "--checkpoint", MODEL, "--task", "lasts", "--input", "in.csv", "--explain").out
    (row,) = csv.DictReader(printed.splitlines(), delimiter="\t")
    assert {word["text"] for word in json.loads(row["explanation"])} == {"the", "dog", "blinked"}


def test_offsets_count_the_spaces_of_a_candidates_cell(backend):
    head = backend.metadata.tasks["choice"]
    head.definition = head.definition.model_copy(update={"columns": Columns(hypothesis=["a", "b", "c"])})
    row = {"text": "road", "a": "  bad cat", "b": " ", "c": " good"}
    (found,) = Predictor(backend).explain("choice", [row])
    assert sorted(row[word.column][word.start : word.end] for word in found.words) == ["bad", "cat", "good", "road"]


def test_a_bad_text_for_entities_is_named_by_its_own_position(backend):
    with pytest.raises(InputError, match=r"texts\[2\]: .* surrogate") as caught:
        Predictor(backend).entities("times", ["", "We left.", "on \ud83d monday"])
    assert list(caught.value.causes) == [2]


def test_a_task_that_only_helps_in_training_does_not_count_as_a_choice(backend):
    helper = task_type(TaskDef(data_format="MLM", task_type="MaskLM"))
    backend.kinds = {"lasts": backend.kinds["lasts"], "words": helper}
    assert Predictor(backend).pipeline(None).head == "lasts"


def test_rows_to_label_do_not_replace_their_input(run):
    rows = shutil.copy(next((RELEASE / "soft").rglob("lasts_*.json")), "rows.json")
    flags = ["--checkpoint", MODEL, "--task", "lasts", "--input", rows, "--soft_labels", rows, "--to_label", 1]
    assert "would lose its content" in run("predict", *flags, fails=True).err


def test_sruns_tasks_do_not_each_run_an_export(run, monkeypatch):
    slurm = {"STEP_NUM_TASKS": 2, "PROCID": 0, "LOCALID": 0, "JOB_ID": 7, "STEP_ID": 0, "STEP_NODELIST": "localhost"}
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    flags = ["--checkpoint", RELEASE / "onnx/agrees", "--input", RELEASE / "data/agrees_dev.tsv"]
    assert "an ONNX export runs in one process" in run("predict", *flags, fails=True).err
