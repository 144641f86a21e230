"""An export's card says what the export is, and its example reads any text as `Predictor` does."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import yaml
from transformers import AutoTokenizer

import mt_dnn
from tests.support.backends import assert_same_answers
from tests.support.helpers import write_tasks
from tests.support.hub import serving

LONG, SECOND = "old dog " * 9 + "cafe\u0301 good cat " * 3 + "studied", "the new road " * 7 + "bad"
TASKS = """
start: {data_format: PremiseOnly, task_type: Classification, files: {train: lasts_train.tsv, test: lasts_test.tsv}}
ends: {data_format: PremiseOnly, task_type: Classification, files: {train: lasts_train.tsv}, truncate: ends}
mean: {data_format: PremiseOnly, task_type: Classification, files: {train: lasts_train.tsv}, pooling: mean}
pair: {data_format: PremiseAndOneHypothesis, task_type: Classification, files: {train: agrees_train.tsv},
       truncate: longest_first}
premise: {data_format: PremiseAndOneHypothesis, task_type: Classification, files: {train: agrees_train.tsv},
          truncate: premise}
times: {data_format: Sequence, task_type: SequenceLabeling, files: {train: times_train.tsv}}
"""


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    """A finished run on an encoder of the hub, whose tokenizer knows é and does not compose it."""
    root = tmp_path_factory.mktemp("cutting")
    start = shutil.copytree(tiny("bert", num_hidden_layers=1), root / "start")
    stored = (start / "tokenizer.json").read_text(encoding="utf-8").replace('"today"', '"café"')
    backend = tokenizers.Tokenizer.from_str(stored)
    backend.normalizer = None
    backend.save(str(start / "tokenizer.json"))
    write_tasks(root, ["lasts", "agrees", "times"], rows=(12, 4, 4)).write_text(TASKS)
    with serving(root / "cache") as served:
        served.folders["ada/start"] = start
        settings = {"init_checkpoint": "ada/start", "epochs": 1, "learning_rate": 3e-2, "max_seq_len": 28}
        mt_dnn.train(
            mt_dnn.TrainConfig(task_def=root / "tasks.yml", root_dir=root, output_dir=root / "run", **settings)
        )
    return root / "run"


@pytest.fixture
def card(run, trained):
    def export(*flags):
        shutil.rmtree("out", ignore_errors=True)
        run("export", "--checkpoint", trained, "--output_dir", "out", *flags)
        return Path("out/README.md").read_text(encoding="utf-8")

    return export


def answer(card, monkeypatch, first, second=""):
    """What the card's example prints for these texts."""
    example, printed = re.search(r"```python\n(.*)\n```", card, re.S)[1], []
    example = example.replace("She signed and then left.", first).replace("It took a minute.", second)
    with monkeypatch.context() as patch:
        patch.chdir("out")
        exec(example, {"print": printed.append})
    return torch.as_tensor(printed[0][0]).softmax(-1)[0].tolist()


@pytest.mark.parametrize(
    ("task", "form"),
    [
        *((task, "hf") for task in ("start", "ends", "pair", "premise")),
        pytest.param("ends", "onnx", marks=pytest.mark.slow),
    ],
)
def test_the_example_cuts_and_composes_text_as_predictor_does(card, trained, monkeypatch, task, form):
    text, predictor = card("--task", task, "--format", form), mt_dnn.Predictor.load(trained)
    for first, second in ((LONG, SECOND), (LONG, LONG if task == "pair" else "good"), ("cafe\u0301 dog", "bad")):
        (expected,) = predictor.predict(task, [(first, second) if task in ("pair", "premise") else first])
        found = answer(text, monkeypatch, first, second)
        assert found == pytest.approx(list(expected.probabilities.values()), abs=1e-5)
    if task in ("pair", "premise"):  # the file cuts by itself, as an ONNX export needs
        strategy = re.search(r'truncation="(\w+)"', text)[1]
        expected = AutoTokenizer.from_pretrained("out")(LONG, SECOND, truncation=strategy)["input_ids"]
        assert tokenizers.Tokenizer.from_file("out/tokenizer.json").encode(LONG, SECOND).ids == expected
    if form == "onnx":
        import onnxruntime

        texts = [LONG, "a dog", "old man " * 300]
        batch = AutoTokenizer.from_pretrained("out")(texts, padding=True, return_tensors="np")
        (logits,) = onnxruntime.InferenceSession("out/model.onnx").run(None, dict(batch))
        expected = [list(row.probabilities.values()) for row in predictor.predict(task, texts)]
        np.testing.assert_allclose(torch.tensor(logits).softmax(-1), expected, atol=1e-5)
        assert_same_answers(trained, "out", task, texts)


def test_the_example_refuses_a_text_that_only_predictor_reads_whole(card, monkeypatch):
    with pytest.raises(ValueError, match="over 28 tokens"):
        answer(card("--task", "times"), monkeypatch, LONG)


def header(card):
    return yaml.safe_load(card.split("---")[1])


def test_a_card_says_what_its_export_is_and_has_the_scores(card, trained):
    encoder, task = card(), card("--task", "start")
    assert "# An encoder" in encoder and "without a head" in encoder and "labels" not in encoder
    assert "# A model for `start`" in task and re.search(r"labels .*\n +dev +\w+ .*\n +test +\w+ ", task, re.S)
    assert header(task) == {"library_name": "transformers", "base_model": "ada/start", "tags": ["mt-dnn"]}
    assert header(card("--task", "mean"))["library_name"] == "sentence-transformers"
    assert header((trained / "best/README.md").read_text(encoding="utf-8"))["library_name"] == "mt-dnn"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's mapped files")
@pytest.mark.parametrize("flags", [[], ["--task", "start"], ["--task", "mean"]])
def test_no_file_is_still_mapped_when_the_folder_is_renamed(card, monkeypatch, flags):
    rename, mapped = Path.rename, []

    def watched(folder, target):
        mapped.append(f"{folder.resolve()}/" in Path("/proc/self/maps").read_text())
        return rename(folder, target)

    monkeypatch.setattr(Path, "rename", watched)
    card(*flags)
    assert mapped == [False]
