"""The speed benchmark and the GPU check run. What they measure is not asserted here."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from data_utils.errors import InputError
from experiments.gpu_check import __main__ as gpu_check
from experiments.gpu_check import steps
from experiments.pages import gpu as gpu_page
from experiments.speed import __main__ as speed
from experiments.speed import interfaces
from experiments.speed.inputs import Corpus, by_context, generated_rows, write_random_model, write_rows
from experiments.speed.meters import Figure, table
from mt_dnn.export import onnx_graph
from tests.support.helpers import ROOT, python, read_json

pytestmark = pytest.mark.usefixtures("run")  # which works in a scratch folder


@pytest.fixture
def model():
    for split in ("train", "test"):
        write_rows(Path(f"data/mctaco_{split}.tsv"), generated_rows(40))
    return str(write_random_model(Path("model"), layers=1, width=16))


def test_a_sample_costs_what_the_corpus_does(model):
    corpus = Corpus.read(Path("data"), "mctaco", "train", model)

    def tokens_a_row(rows):
        premises = [sum(len(group[0][2].split()) for group in by_context(rows)), sum(len(x[2].split()) for x in rows)]
        return [(own + sum(len(row[3].split()) for row in rows)) / len(rows) for own in premises]

    sample = corpus.contexts(128)
    assert len(sample) == 128 and tokens_a_row(sample) == pytest.approx(tokens_a_row(corpus.rows), rel=0.07)


def test_each_speed_up_is_against_the_same_work_and_threads():
    figures = [
        Figure("A", "stock", "stock", 1, 2, 1.0),
        Figure("A", "stock", "stock", 2, 4, 1.2),
        Figure("A", "ours", "stock", 1, 50, 0.5),
        Figure("A", "ours", "stock", 2, 120, 0.5),
        Figure("B", "ours", "stock", 1, 7, 0.5),
    ]
    assert table(figures).splitlines()[2:] == [
        "| A | stock | 2.00 |  | 4.00 |  | 1.2 |",
        "| A | ours | 50.0 | 25.0× | 120 | 30.0× | 0.5 |",
        "| B | ours | 7.00 |  |  |  | 0.5 |",
    ]


@pytest.mark.slow
@pytest.mark.forks
def test_a_chosen_case_is_timed_with_the_one_that_it_is_set_against(model, capsys):
    flags = ["--base", model, "--large", model, "--part", "updates", "--scale", "0.1", "--output", "s.json"]
    speed.benchmark([*flags, "--only", "ALICE base, packs, adapters, fp32"])
    figures = read_json("s.json")["figures"]
    assert list(dict.fromkeys(x["name"] for x in figures)) == ["stock, fp32", "base, packs, adapters, fp32"]
    assert all(x["rows_per_second"] > 0 and x["peak_gb"] > 0 for x in figures)
    assert table([Figure(**x) for x in figures]) in capsys.readouterr().out
    with pytest.raises(InputError, match="no case holds 'BOB'"):
        speed.benchmark([*flags, "--only", "BOB"])


@pytest.mark.slow
def test_every_interface_runs(model, monkeypatch, run):
    pytest.importorskip("onnxruntime")
    assert interfaces.time_command("prepro", 1, model=model, task_def="mctaco").peak_gb > 0
    with pytest.raises(InputError, match="mt-dnn prepro failed"):
        interfaces.time_command("prepro", 1, task_def="nothing")

    def in_this_process(name, count, **flags):  # a new Python for each would take a minute
        run(name, *interfaces.as_arguments(flags))
        return interfaces.Timing(count, 1)

    def once_a_layout(part, trace=onnx_graph._trace):  # the int8 export has the same graph as that in fp32
        if (packed := bool(part.packs)) not in graphs:
            graphs[packed] = trace(part)
        return graphs[packed]

    graphs = {}
    monkeypatch.setattr(interfaces, "time_command", in_this_process)
    monkeypatch.setattr(onnx_graph, "_trace", once_a_layout)
    corpus = Corpus.read(Path("data"), "mctaco", "train", model)
    cases = [
        *interfaces.training_cases(corpus, model, 0.001),
        *interfaces.prediction_cases(corpus, model, 0.01, Path()),
    ]
    assert all(case.run().rows_per_second > 0 for case in cases)
    assert {(case.work, case.against) for case in cases} <= {(case.work, case.name) for case in cases}


@pytest.mark.slow
@pytest.mark.forks
def test_the_gpu_check_runs_on_the_cpu_and_the_docs_can_show_it(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "METHODS", ["none", "ml_alice"])
    assert gpu_check.main(["--device", "cpu", "--output", "out/check.json"]) == 0
    found = read_json("out/check.json")
    assert Counter(x["step"] for x in found["figures"]) == {"comparison": 6, "resuming": 2, "speed": 6, "tests": 1}
    compared = [x for x in found["figures"] if x["step"] == "comparison"]
    assert {x["layout"] for x in compared} == {"rows", "packs", "packs, adapters"}
    assert all(0 < x["gradient"] < 0.1 for x in compared)
    gpu_page.write_page(tmp_path, Path("out/check.json"))
    page = (tmp_path / "performance.md").read_text()
    assert found["hardware"] in page and "has not been run on a GPU" not in page


def test_the_gpu_check_keeps_each_figure_and_goes_on_after_a_failed_step(monkeypatch, capsys):
    def fail(error):
        raise error

    def fake_steps(*_):
        yield {"step": "first"}, partial(fail, RuntimeError("no kernel"))
        yield {"step": "second"}, lambda: {"ok": True, "seen": len(read_json("c.json")["figures"])}
        yield {"step": "third"}, partial(fail, last)

    monkeypatch.setattr("experiments.gpu_check.check.Steps", fake_steps)
    last = KeyboardInterrupt()
    assert gpu_check.main(["--device", "cpu", "--output", "c.json"]) == 130
    found = read_json("c.json")
    first, second = found["figures"]
    assert "no kernel" in first["error"] and second["seen"] == 1 and not found["finished"]
    last = ValueError()
    assert gpu_check.main(["--device", "cpu", "--output", "c.json"]) == 1
    assert "2 step(s) failed" in capsys.readouterr().err


def test_the_gpu_check_names_all_missing_packages_at_once(monkeypatch):
    bare = python("-S", "-m", "experiments.gpu_check", "--output", Path("c.json").resolve(), cwd=ROOT)
    assert bare.status == 1 and bare.err.count("\n") == 1
    assert {"torch", "pydantic", "scikit-learn", "PyYAML", "pytest"} <= set(bare.err.split())
    monkeypatch.setitem(sys.modules, "tyro", None)
    assert gpu_check.missing_packages() == ["tyro"]
