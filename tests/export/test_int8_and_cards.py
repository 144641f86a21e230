import re
from pathlib import Path

import numpy as np
import pytest
import torch

import mt_dnn
from mt_dnn.modeling.encoder.int8 import Int8Linear
from tests.support.helpers import read_json, write_tasks


def run_example(folder, monkeypatch, capsys):
    card = Path(folder, "README.md").read_text(encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.chdir(folder)
        exec(re.search(r"```python\n(.*)\n```", card, re.S)[1], {})
    return card, capsys.readouterr().out


def test_an_int8_layer_is_near_the_exact_one_whatever_the_other_tokens_hold():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(64, 24), torch.randn(2, 150, 64)
    x[0, 0] *= 1000
    x[0, 1] = 0
    found = Int8Linear(layer)(x)
    assert ((found - layer(x)).norm(dim=-1) / layer(x).norm(dim=-1)).max() < 0.03
    assert found[1, 7].equal(Int8Linear(layer)(x[1, 7]))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["roberta", "distilbert"])
def test_prediction_in_int8_is_near_fp32(train, run, tiny, family):
    train("order", *["--shared_context"] * (family == "roberta"), model=tiny(family))
    flags = ["--checkpoint", "run", "--input", "data/order_train.tsv"]
    run("predict", *flags, "--score", "exact.json")
    run("predict", *flags, "--score", "int8.json", "--precision", "int8")
    exact, fast = (np.array(read_json(f"{x}.json")["scores"]) for x in ("exact", "int8"))
    assert 0 < np.abs(exact - fast).max() < 0.01
    text = Path("data/order_train.tsv").read_text().splitlines()[0].split("\t")[2]
    (answer,) = mt_dnn.Predictor.load("run", precision="int8").predict("order", text)
    assert list(answer.probabilities.values()) == pytest.approx(fast[:3], abs=1e-3)


def test_a_missing_extra_gets_its_command(train, run, monkeypatch):
    train("lasts")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    flags = ["--checkpoint", "run", "--task", "lasts"]
    assert (
        "Run: pip install onnx onnxruntime"
        in run("predict", *flags, "--input", "data/lasts_dev.tsv", "--precision", "int8", fails=True).err
    )
    assert "Run: pip install onnx onnxruntime" in run("export", *flags, "--int8", "--output_dir", "out", fails=True).err


@pytest.mark.slow
def test_an_int8_export_counts_its_changed_answers_and_its_card_runs(train, run, monkeypatch, capsys):
    import onnx

    train("order")
    monkeypatch.setattr("mt_dnn.export.int8.MOST_CHANGED", -1)
    flags = ["--checkpoint", "run", "--task", "order", "--output_dir", "out", "--sample", "data/order_train.tsv"]
    assert "no effect without --int8" in run("export", *flags, fails=True).err
    assert re.search(r"[0-3] of 24 answers changed .* score it before", run("export", *flags, "--int8").err)
    graph = onnx.load("out/model.onnx").graph
    multiplied = {node.input[1] for node in graph.node if node.op_type == "MatMulIntegerToFloat"}
    weights = [onnx.numpy_helper.to_array(x) for x in graph.initializer if x.name in multiplied]
    assert len(weights) == 2 * 6 and all(np.abs(x).max() == 63 for x in weights)  # no CPU's sums overflow
    card, printed = run_example("out", monkeypatch, capsys)
    assert "array([[" in printed and re.search(r"library_name: onnx.*weights are int8.* answers changed", card, re.S)
    texts = [line.split("\t")[2] for line in Path("data/order_train.tsv").read_text().splitlines()]
    exact = [row.confidence for row in mt_dnn.Predictor.load("run").predict("order", texts)]
    for predictor in (mt_dnn.Predictor.load("out"), mt_dnn.Predictor.load("run", precision="int8")):
        alone = [predictor.predict("order", text)[0].confidence for text in texts]
        assert [row.confidence for row in predictor.predict("order", texts)] == pytest.approx(alone, abs=1e-6)
        assert alone == pytest.approx(exact, abs=0.01)


@pytest.mark.slow
def test_each_model_has_a_card_whose_example_runs(train, run, monkeypatch, capsys):
    write_tasks(Path("data")).write_text(
        Path("data/tasks.yml").read_text().replace("[yes, no]", "[yes, no, '<b>```']").replace(", F1, AUC", "")
    )
    train("lasts,order,choice,times", "--adv_method", "pgd")
    card, printed = run_example("run/best", monkeypatch, capsys)
    assert re.search(
        r"\n    encoder +tiny-roberta\n.*\n      labels +yes \(\d+\), no \(\d+\), <b>``` \(0\)\n", card, re.S
    )
    assert re.search(r"trained on +24 rows\n +method +pgd.*\n +dev +ACC.*\n +test +ACC", card)
    assert printed.count("Prediction(") == 4 and Path("run/last/README.md").is_file()
    for name in ("lasts", "choice"):
        run("export", "--checkpoint", "run", "--task", name, "--output_dir", name)
        card, printed = run_example(name, monkeypatch, capsys)
        assert "logits=tensor" in printed and "order" not in card
