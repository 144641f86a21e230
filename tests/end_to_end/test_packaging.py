import doctest
import logging
import re
import shutil
import tomllib
import zipfile
from pathlib import Path

import pytest

import mt_dnn
from tests.support.forking import run_on
from tests.support.helpers import ROOT, python, read_csv, read_json
from tests.support.plugins import write_how_to


@pytest.mark.slow
@pytest.mark.forks
def test_the_wheel_runs_the_demo_and_a_plugin_from_another_folder(tiny, tmp_path, monkeypatch):
    source = tmp_path / "source"
    for name in ("mt_dnn", "data_utils", "task_defs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    shipped = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    built = python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source, cwd=tmp_path)
    assert built.status == 0, built.text
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == shipped
        wheel.extractall(tmp_path / "site")

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    settings = f"{{init_checkpoint: {tiny()}, epochs: 1, adv_method: alice, adv_divergence: brier}}"
    recipe = f"task_def: tickets.yml\ntasks: [tickets]\ntest: false\nseeds: [1]\nmethods: {{mine: {settings}}}"
    (elsewhere / "grid.yml").write_text(recipe)
    demo = ["demo", "--model", str(tiny()), "--epochs", "1"]
    sweep = ["sweep", "grid.yml", "--plugin", "mine.py", "--executor", "inline"]
    commands = [["--version"], demo, *write_how_to(elsewhere, tiny()), sweep]
    script = f"""
import sys
from importlib.metadata import entry_points
import mt_dnn
assert mt_dnn.__file__.startswith({str(tmp_path / "site")!r})
main = entry_points(group="console_scripts")["mt-dnn"].load()
sys.exit(max(map(main, {commands!r})))
"""
    monkeypatch.chdir(elsewhere)
    outcome = run_on(tmp_path / "site", script)
    assert outcome.status == 0, outcome.text
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert outcome.out.startswith(f"mt-dnn {version}\n") and outcome.out.count("<e2>") == 6
    assert [row["metric"] for row in read_csv(elsewhere / "runs/sweeps/scores.csv")] == ["Kappa", "ACC"]


@pytest.mark.slow
def test_the_examples_in_the_docstrings_run(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = dict.fromkeys(["train", "Predictor", "fit", *mt_dnn.__all__])
    runner, known = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), {}
    monkeypatch.setattr(logging.getLogger("mt_dnn"), "handlers", [logging.NullHandler()])
    for public in [getattr(mt_dnn, name) for name in names]:
        text = public.__doc__.replace("sentence-transformers/all-MiniLM-L6-v2", str(tiny()))
        example = doctest.DocTestParser().get_doctest(text, known, public.__name__, None, 0)
        assert runner.run(example, clear_globs=False) == (0, len(example.examples)) and example.examples, public
        known = example.globs


@pytest.mark.slow
def test_info_describes_a_run_and_a_model(train, run):
    train("order,amount", "--adv_method", "pgd", "--shared_context")
    score = read_json("run/results.json")["scores"]["order"]["dev"]["ACC"]
    for path in ("run", "run/best"):
        out = run("info", path).out
        assert re.search(r"labels +before \(\d+\), after \(\d+\), while \(\d+\)", out) and "tiny-roberta" in out
        assert re.search(rf"2 event\(s\), shared context.*method +pgd.*dev +ACC {score:.4g}\n.*Regression", out, re.S)
    assert re.search(r"learning_rate 0.003.*test +Pearson", run("info", "run").out, re.S)
    Path("run/results.json").unlink()
    assert "not finished; saved after update 6" in run("info", "run").out
    assert "not recorded" in run("info", ROOT / "tests/release/af41445/finished/best").out
    assert "no such run or model" in run("info", "nothing", fails=True).err
