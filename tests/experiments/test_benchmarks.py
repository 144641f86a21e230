"""The benchmarks of accuracy run. What they measure is not asserted here."""

from pathlib import Path

import pytest

from experiments import durations, general_data, reference
from experiments.small_files import __main__ as small_files
from mt_dnn.study.settings import SweepConfig
from tests.support.helpers import ROOT

pytestmark = pytest.mark.usefixtures("run")  # which works in a scratch folder


def test_the_docs_show_the_committed_small_file_results():
    assert small_files.table(small_files.RESULTS, "test") in (ROOT / "docs/small-files.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_small_file_benchmark_runs_only_what_its_results_lack(shared, capsys):
    Path("words.txt").write_text("crad->card\n")
    flags = ["--source", shared / "general-data", "--split", "dev", "--sizes", 100, "--systems", "tfidf"]
    flags += ["--results", "r.csv", "--misspellings", "words.txt"]
    for runs in (3, 0):
        small_files.compare(list(map(str, flags)))
        assert capsys.readouterr().out.count("100 100 tfidf") == runs
    assert len(Path("r.csv").read_text().splitlines()) == 1 + 3


@pytest.mark.slow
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


def test_the_reference_is_that_of_the_code(monkeypatch):
    monkeypatch.setattr(SweepConfig.model_fields["executor"], "default", "local")  # conftest.py has changed it
    assert reference.PAGE.read_text(encoding="utf-8") == reference.reference(), "run python -m experiments.reference"
