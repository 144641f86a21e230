"""`Predictor` and `predict.py` on an ONNX export. The other tests of exports hold more task types to their models."""

import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from mt_dnn import InputError, Predictor
from tests.support.backends import assert_same_answers, near
from tests.support.helpers import ROOT, read_csv

RELEASE = ROOT / "tests/release/324ee38"
LONG = "the old man came and a dog left " * 20
ROWS = {
    "agrees": [("the dog left", "good dog"), (LONG, "bad"), ("the dog left", "bad old cat")],
    "asks": [("the old man left monday", "what ?"), (f"{LONG} today", "how long ?")],
    "choice": [("the old road", ["bad cat", "good dog", "bad man"]), (LONG, ["a", "the dog"])],
}


@pytest.fixture
def exported(tmp_path):
    pytest.importorskip("onnxruntime")
    return shutil.copytree(RELEASE / "onnx/agrees", tmp_path / "exported")


@pytest.mark.slow
@pytest.mark.parametrize("task", ["asks", "choice"])
def test_spans_and_candidates_are_answered_as_by_the_model(run, task):
    pytest.importorskip("onnxscript")
    run("export", "--checkpoint", RELEASE / "finished", "--task", task, "--format", "onnx", "--output_dir", "out")
    Predictor.load("out").save("copy")
    assert_same_answers(RELEASE / "finished", "copy", task, ROWS[task])
    assert f"task          {task}" in run("info", "copy").out
    for folder, lost in (("out", "predictor.onnx"), ("copy", "model.onnx.data")):
        Path(folder, lost).unlink()
        with pytest.raises(InputError, match=f"{lost} is missing"):
            Predictor.load(folder)


@pytest.mark.parametrize("task", ["agrees", "asks"])
def test_an_earlier_releases_export_answers_as_its_model(task):
    pytest.importorskip("onnxruntime")
    folders = RELEASE / "finished", RELEASE / "onnx" / task
    expected, found = ([asdict(x) for x in Predictor.load(folder).predict(task, ROWS[task])] for folder in folders)
    assert found == near(expected)


@pytest.mark.slow
def test_the_command_needs_no_torch_for_an_export(run, exported, tmp_path):
    flags = ["predict", "--task", "agrees", "--input", str(RELEASE / "data/agrees_dev.tsv")]
    program = "import sys, mt_dnn.cli; sys.exit(mt_dnn.cli.main() or bool({'torch', 'transformers'} & {*sys.modules}))"
    more = ["--checkpoint", exported, "--output", tmp_path / "onnx.csv"]
    subprocess.run([sys.executable, "-c", program, *flags, *more], check=True, cwd=ROOT)
    run(*flags, "--checkpoint", f"{RELEASE / 'finished'},{exported}", "--output", "both.csv")
    alone, both = ([float(row["confidence"]) for row in read_csv(name)] for name in ("onnx.csv", "both.csv"))
    assert len(alone) == 6 and alone == near(both)


def test_what_an_export_cannot_do_is_refused(run, exported):
    for settings, cause in (({"device": "cuda"}, "runs on the CPU"), ({"precision": "int8"}, "exported in fp32")):
        with pytest.raises(InputError, match=cause):
            Predictor.load(exported, **settings)
    with pytest.raises(InputError, match="is named by its folder"):
        Predictor.load(exported / "model.onnx")
    with pytest.raises(InputError, match="export without --task"):
        Predictor.load(exported).embed(["a dog"])
    assert "only predicts" in run("export", "--checkpoint", exported, "--output_dir", "again", fails=True).err
    for name, cause in (("model.onnx", "cannot be loaded"), ("tokenizer.json", "missing or damaged")):
        (exported / name).write_text("{")
        with pytest.raises(InputError, match=cause):
            Predictor.load(exported)
