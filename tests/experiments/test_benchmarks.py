"""The benchmarks and the GPU check run. What they measure is not asserted here."""

from pathlib import Path

import pytest

from experiments import bench, durations, epochs, general_data, gpu_check, int8
from experiments.pages import gpu as gpu_page
from experiments.small_files import __main__ as small_files
from mt_dnn.training.step import TrainStep
from tests.support.helpers import METHODS, ROOT, read_json, write_bundled_tasks


@pytest.fixture(autouse=True)
def quick(run, monkeypatch):
    monkeypatch.setattr(bench, "matmul_rate", lambda _: 1e11)  # twenty large products


def test_the_benchmark_runs_offline(capsys):
    small = ["--layers", "3", "--width", "64", "--rounds", "1", "--batch_size", "1", "--rows", "long"]
    bench.bench([*small, "--work", "standard,alice_reuse", "--output", "b.json"])
    results = read_json("b.json")["results"]
    assert [x["work"] for x in results] == ["standard", "alice_reuse"]
    assert all(x["speedup"] == pytest.approx(x["baseline_seconds"] / x["seconds"]) for x in results)
    assert "| long | standard |" in capsys.readouterr().out


def test_each_side_of_an_epoch_gets_the_same_rows(tiny, monkeypatch):
    seen, update = {False: [], True: []}, TrainStep.update

    def noting(self, task, records, *args):
        seen[self.config.shared_context] += [record["uid"] for record in records]
        return update(self, task, records, *args)

    monkeypatch.setattr(TrainStep, "update", noting)
    write_bundled_tasks(Path("data"))
    epochs.epochs(["--model", str(tiny()), "--tasks", "tbdense", "--rows", "6", "--output", "e.json"])
    results = read_json("e.json")["results"]
    assert [x["work"] for x in results] == list(epochs.WORKS) and all(x["fewer_tokens"] > 1.5 for x in results)
    assert sorted(seen[False]) == sorted(seen[True]) and len(set(seen[True])) == results[0]["rows"] <= 6


def test_the_gpu_check_runs_on_the_cpu_and_the_docs_can_show_it(tmp_path):
    gpu_check.check(["--device", "cpu", "--output", "check.json"])
    found = read_json("check.json")
    assert found["tests"]["passed"] == 3 and found["resuming"] == {"ok": True, "difference": 0}
    assert [x["method"] for x in found["comparisons"]] == METHODS * 2
    assert all(0 < x["gradient"] < 0.1 for x in found["comparisons"])
    assert [x["work"] for x in found["benchmark"]] == list(bench.WORKS)
    gpu_page.write_page(tmp_path, Path("check.json"))
    page = (tmp_path / "performance.md").read_text()
    assert found["hardware"] in page and "has not been run on a GPU" not in page


def test_the_docs_show_the_committed_small_file_results():
    assert small_files.table(small_files.RESULTS, "test") in (ROOT / "docs/small-files.md").read_text(encoding="utf-8")


def test_the_small_file_benchmark_runs_only_what_its_results_lack(shared, capsys):
    flags = [
        "--source",
        shared / "general-data",
        "--split",
        "dev",
        "--sizes",
        100,
        "--systems",
        "tfidf",
        "--results",
        "r.csv",
    ]
    for runs in (3, 0):
        small_files.compare(list(map(str, flags)))
        assert capsys.readouterr().out.count("100 100 tfidf") == runs
    assert len(Path("r.csv").read_text().splitlines()) == 1 + 3


def test_the_general_data_is_read_whole(shared, run, tiny):
    general_data.write(["--source", str(shared / "general-data")])
    Path("t.yml").write_text("wnut17: {data_format: Sequence, task_type: SequenceLabeling}")
    out = run("prepro", "--task_def", "t.yml", "--model", tiny()).out
    assert all(
        f"{split}: {rows} rows, 0 cut" in out
        for split, rows in (("train", "3,394"), ("dev", "1,009"), ("test", "1,287"))
    )
    counts = {"snli_train": 1666, "snli_test": 400, "snli_revised_test": 1600, "cosmosqa_subset_train": 3146}
    assert {stem: Path(f"data/{stem}.tsv").read_bytes().count(b"\n") for stem in counts} == counts


def test_durations_are_restated_in_answers_alone(run):
    Path("source/udst_durationqa").mkdir(parents=True)
    Path("data").mkdir()
    for split in ("train", "dev", "test"):
        Path(f"data/mctaco_{split}.tsv").write_text("a\tyes\tIt took 60 seconds. <q>And then?</q>\t120 minutes\n")
        Path(f"source/udst_durationqa/{split}.tsv").write_text("She slept.\tFor how long?\t48 hours\tno\n")
    durations.write(["--source", "source"])
    assert Path("data/mctaco_units_test.tsv").read_text() == "a\tyes\tIt took 60 seconds. <q>And then?</q>\t2 hours\n"
    assert Path("data/udst_train.tsv").read_text() == "dev-1\tno\tShe slept. <q>For how long?</q>\t2 days\n"


def test_the_int8_benchmark_runs(tiny, tmp_path, capsys):
    write_bundled_tasks(tmp_path / "data")
    int8.compare(["--model", str(tiny()), "--rounds", "1"])
    assert capsys.readouterr().out.count("×") == 6
