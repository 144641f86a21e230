"""What a run's name follows, and what it does not."""

import shutil
from pathlib import Path

import pytest
from pydantic import create_model

from mt_dnn import InputError, TrainConfig
from mt_dnn.plugins import load_plugin
from mt_dnn.study.settings import SweepConfig
from mt_dnn.study.sweep.recipe import read_plan
from tests.support.helpers import ROOT, read_csv, write_tasks

PLUGIN = """
import mt_dnn
POWER = {}
mt_dnn.register_divergence("mine", lambda a, b: ((a - b).abs() ** POWER).sum(-1))
"""


@pytest.fixture
def keys(run, tmp_path, monkeypatch):
    write_tasks(tmp_path / "data", ["lasts"])
    monkeypatch.setattr("data_utils.hub._resolve", lambda name: "0" * 40)

    def read(*methods):
        found = []
        for method in methods:
            Path("grid.yml").write_text(f"task_def: data/tasks.yml\ntasks: [lasts]\nmethods: {{m: {{{method}}}}}\n")
            found.append(read_plan(SweepConfig(recipe="grid.yml")).groups[0].candidates[0].key)
        return found

    return read


def later_release(monkeypatch, **fields):
    monkeypatch.setattr("mt_dnn.study.sweep.plan.TrainConfig", create_model("Later", __base__=TrainConfig, **fields))


@pytest.mark.parametrize(
    "spellings",
    [
        ("", "weight_decay: 0.01", "refit: false", "adv_method: none", "log_per_updates: 3"),
        ("adv_method: smart", "adv_train: true", "adv_method: smart, adv_divergence: sym_kl"),
        ("adv_method: ml_alice", "adv_method: alice, adv_max_layer: 2"),
    ],
)
def test_one_run_has_one_name(keys, spellings):
    assert len(set(keys(*spellings))) == 1


def test_runs_that_differ_have_different_names(keys):
    methods = ("", "bert_dropout_p: 0", "warmup: 0", "logit_adjustment: 1", "init_checkpoint: some/model")
    methods += ("adv_method: alice", "adv_method: alice, adv_epsilon: 0", "adv_method: alice, adv_alpha: 0")
    assert len(set(keys(*methods))) == len(methods)


def test_a_tasks_own_method_counts(keys):
    tasks, (standard, alice) = Path("data/tasks.yml"), keys("", "adv_method: alice")
    text = tasks.read_text()
    tasks.write_text(text.replace("{", "{adv_method: alice, "))
    assert keys("") == [alice]
    tasks.write_text(text.replace("{", "{enable_adv: false, "))
    assert keys("adv_method: alice") == [standard]


def test_a_word_list_counts_by_its_content(keys):
    for name, text in {"a": "dog dgo", "b": "dog dgo", "c": "cat cta"}.items():
        Path(f"{name}.txt").write_text(text)
    first, same, other = keys(*(f"adv_method: text, substitutions: {name}.txt" for name in "abc"))
    assert first == same != other


def test_null_unsets_a_key_of_the_task(keys):
    tasks, before = Path("data/tasks.yml"), keys("", "logit_adjustment: 1")
    tasks.write_text(tasks.read_text().replace("{", "{logit_adjustment: 1, "))
    assert keys("logit_adjustment: null", "") == before


def test_a_changed_default_renames_only_the_runs_that_rely_on_it(keys, monkeypatch):
    def renamed():
        return [now != then for now, then in zip(keys(*methods), before, strict=True)]

    methods = ("", "adv_method: alice", "weight_decay: 0.01")
    before = keys(*methods)
    with monkeypatch.context() as patch:
        patch.setattr("mt_dnn.adversarial.methods.RELATIVE_EPSILON", 0.05)
        assert renamed() == [False, True, False]
    later_release(monkeypatch, weight_decay=(float, 0.1))
    assert renamed() == [True, True, False]
    later_release(monkeypatch, rank=(int | None, None), share=(float, 0.0), both_ways=(bool, False))
    assert renamed() == [False, False, False]


def test_a_new_commit_of_the_encoder_renames_its_runs(keys, monkeypatch):
    before = keys("")
    monkeypatch.setattr("data_utils.hub._resolve", lambda name: "1" * 40)
    assert keys("") != before


def test_a_changed_plugin_renames_the_runs_that_use_it(keys):
    found = []
    for power in ("2", "1.5", "2"):
        Path("plugin.py").write_text(PLUGIN.format(power))
        load_plugin(Path("plugin.py"))
        found.append(keys("adv_method: alice", "adv_method: alice, adv_divergence: mine"))
    assert found[0] == found[2] and found[0][0] == found[1][0] and found[0][1] != found[1][1]


def test_a_method_that_cannot_be_resolved_is_refused_at_its_line(keys):
    with pytest.raises(InputError, match=r"line 3: methods\.m cannot be run: adv_search reuse takes one step"):
        keys("adv_method: alice, adv_search: reuse, adv_k: 2")


def test_a_releases_runs_are_found_while_they_are_the_same_runs(run, monkeypatch):
    def found(**flags):
        groups = read_plan(SweepConfig(recipe="recipe.yml", results=Path("sweep"), **flags)).groups
        return [group.candidates[0].run_name(1) in names for group in groups]

    shutil.copytree(ROOT / "tests/release/324ee38", ".", dirs_exist_ok=True)
    names = {line["run"] for line in read_csv("sweep/scores.csv")}
    assert found() == found(set=("weight_decay=0.01",)) == [True, True]
    plans = (read_plan(SweepConfig(recipe="recipe.yml", results=Path(folder))) for folder in ("sweep", "new"))
    assert [plan.evaluation.robustness.steps for plan in plans] == [3, 10]
    tasks = Path("data/tasks.yml")
    tasks.write_text(tasks.read_text().replace("lasts: {", "lasts: {fixed_split: true, "))
    assert found() == [True, True]
    assert found(set=("adv_method=alice", "adv_alpha=2")) == [False, False]
    with monkeypatch.context() as patch:
        patch.setattr("mt_dnn.study.sweep.keys.FORMER_DEFAULTS", {"warmup": 0.5})
        assert found() == [False, False]
    with Path("data/lasts_train.tsv").open("a") as file:
        file.write("new\tyes\tthe dog built\n")
    assert found() == [False, False]
