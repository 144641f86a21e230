import base64
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from data_utils.errors import InputError
from data_utils.metrics.accumulator import Accumulator
from data_utils.metrics.answers import StoredAnswers
from data_utils.task_loading import load_tasks
from experiments import results_page
from experiments.pages import claims, headline, papers
from experiments.pages.improvements import improvements_table
from experiments.pages.sections import RESULTS
from experiments.pages.vote import majority_vote
from mt_dnn.study.report.comparison import Difference
from mt_dnn.study.report.document import as_markdown
from mt_dnn.study.report.statistics import Bootstrap
from mt_dnn.study.results import Details, Results, Run, Score
from mt_dnn.study.run_reading import read_runs
from tests.support.helpers import ROOT, read_csv, read_json


def table_rows(path="report/report.md"):
    """The rows of a page's tables, by the heading above them and their first cell."""
    rows, heading = {}, None
    for line in Path(path).read_text().splitlines():
        if line.startswith("#"):
            heading, header = line.lstrip("# "), None
        elif line.startswith("| "):
            cells = [cell.strip() for cell in line[1:-1].split("|")]
            header = header or cells
            rows.setdefault(heading, {})[cells[0]] = dict(zip(header, cells, strict=True))
    return rows


def save(method, seed, accuracy, rows=1003, **fields):
    """A TimeML run that gets a known share of the rows right."""
    accumulator = Accumulator(load_tasks("timeml")["timeml"], ["ACC"])
    wrong = set(np.random.default_rng(seed).permutation(rows)[round(accuracy * rows) :].tolist())
    for n in range(rows):
        accumulator.add(int(n % 5 > 1), int(n % 5 > 1) ^ (n in wrong), n // 3)
    run = Run(run=f"{method}{seed}", recipe="r", trained_on="timeml", encoder="e", method=method, seed=seed, seconds=90)
    run = run.model_copy(update=fields)
    run.add_answers("timeml", "test", accumulator)
    Results(Path("swept")).save(run)


@pytest.mark.slow
def test_verdicts_need_both_tests(run):
    for seed, shift in enumerate((0, 0.01, -0.01)):
        for method, accuracy in (("good", 0.9), ("none", 0.8), ("twin", 0.8), ("bad", 0.7)):
            save(method, seed, accuracy + shift)
    save("lucky", 0, 0.95)
    run("report", "swept")
    rows, tested = (table_rows()[f"timeml, test{title}"] for title in (" (1,003 rows)", ", against none"))
    verdicts = {name: row["Verdict"] for name, row in tested.items() if name != "Method"}
    assert verdicts == {"good": "better", "twin": "not shown", "bad": "worse", "lucky": "untested"}
    assert (rows["none"]["ACC"], rows["none"]["Minutes"], rows["lucky"]["ACC"]) == ("79.96 ± 1.00", "1.5", "95.01 †")
    assert [tested["twin"][key] for key in ("95% interval", "p, rows", "p, seeds")] == ["0.00 to 0.00", "1", "1"]
    assert tested["good"]["p, rows"] == "0.004"  # the least that 2,000 resamples give, times four tests
    assert rows["Best constant guess"]["ACC"] == "59.92"
    assert rows["ML-ALICE, Table 1: ML-ALICE (attention)"]["ACC"] == "83.94"
    assert rows["PKG-ADV, Table 1: Multi-task ALBERT-xxlarge (Kimura et al., 2022)"]["ACC"] == "81.10"

    shutil.rmtree("swept/details")
    run("report", "swept/scores.csv", "--reference", "good")
    rows = table_rows()["timeml, test, against good"]
    assert (rows["none"]["Improvement in ACC"], rows["none"]["p, rows"]) == ("-10.07", "")


def test_published_figures_need_the_papers_test_set(run):
    save("none", 0, 0.8, rows=500)
    assert "ML-ALICE" not in run("report", "swept").out


@pytest.mark.slow
@pytest.mark.parametrize(("hardware", "plots"), [("a CPU, fp32", 1), ("a CPU, bf16", 0)])
def test_cost_is_plotted_only_on_like_hardware(run, hardware, plots):
    save("none", 0, 0.8, hardware="a CPU, fp32")
    save("alice", 0, 0.9, hardware=hardware)
    run("report", "swept")
    assert len(list(Path("report/plots").glob("*against_cost.svg"))) == plots


@pytest.mark.slow
def test_plain_run_folders_need_no_data_or_weights(train, run):
    for seed in (1, 2):
        train("order,amount", "--seed", seed, out=f"runs/plain{seed}")
    for alpha in (1, 2):
        train("order,amount", "--adv_method", "alice", "--adv_alpha", alpha, out=f"runs/deeper/alice{alpha}")
    for folder in ["data", *Path("runs").rglob("best"), *Path("runs").rglob("last")]:
        shutil.rmtree(folder)
    run("report", "runs")
    rows = table_rows()["order, test (5 rows)"]
    assert list(rows) == ["Method", "plain1, plain2", "deeper/alice1", "deeper/alice2", "Best constant guess"]
    scores = [read_json(f"runs/plain{seed}/results.json")["scores"]["order"]["test"]["ACC"] for seed in (1, 2)]
    assert rows["plain1, plain2"]["ACC"] == f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}"
    assert table_rows()["order, test, against plain1, plain2"]["deeper/alice1"]["95% interval"]

    page = Path("report/report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == len(list(Path("report/plots").iterdir())) == 5
    drawn = [ElementTree.fromstring(base64.b64decode(x.removeprefix("data:image/svg+xml;base64,"))) for x in sources]
    assert any({"label distribution", "while", "gold"} <= set(svg.itertext()) for svg in drawn)
    assert all(Path("report", x).is_file() for x in re.findall(r"\]\((.*)\)", Path("report/report.md").read_text()))


def test_names_stay_text(run):
    Path("scores.csv").write_text("task,encoder,method,seed,split,metric,value\nt,e,<b>$x|y$,1,test,ACC,50\n")
    run("report", "scores.csv")
    assert "<b>" not in Path("report/report.html").read_text()
    assert r"| \<b>\$x\|y\$ | 50.00 † |" in Path("report/report.md").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "holds no finished run"),
        ("task,encoder,method,seed,split,metric,value\nt,e,m,1,test,ACC,high\n", "line 2"),
    ],
)
def test_faulty_sources(run, content, cause):
    if content:
        Path("scores.csv").write_text(content)
    assert cause in run("report", ".", fails=True).err


@pytest.mark.slow
def test_the_results_page_is_that_of_the_committed_scores(tmp_path):
    results_page.write(["--output_dir", str(tmp_path)])
    for page in ("results.md", "papers.md", "performance.md"):
        assert (tmp_path / page).read_text() == (ROOT / "docs" / page).read_text()
    rows = headline.our_rows(read_runs([RESULTS]), headline.README_ROWS)
    assert as_markdown([headline.scores_table(rows)]) in (ROOT / "README.md").read_text()
    assert "their best adversary" in (tmp_path / "headline.svg").read_text()


def test_a_vote_takes_the_commonest_label_and_the_first_seed_in_a_tie():
    task = load_tasks("tbdense")["tbdense"]
    seeds = [[0, 1, 2, 5], [0, 3, 4, 1], [2, 3, 2, 0]]
    answers = [StoredAnswers(task=task, gold=[0, 0, 0, 0], guess=guess).loaded() for guess in seeds]
    assert majority_vote(answers).guess.tolist() == [0, 3, 2, 5]


def test_an_improvement_is_between_its_own_two_rows_and_marked_only_if_shown(run):
    for seed, shift in enumerate((0, 0.01, -0.01)):
        save("none", seed, 0.8 + shift, run=f"alone{seed}", recipe="multi_task")
        save("none", seed, 0.8 + shift, run=f"joint{seed}", recipe="multi_task", trained_on="mctaco+timeml")
        save("none", seed, 0.9 + shift, run=f"large{seed}", recipe="large")
    rows = headline.our_rows(read_runs([Path("swept")]), headline.ALL_ROWS)
    Path("page.md").write_text("# Changes\n\n" + as_markdown([improvements_table(rows)]))
    _, larger, joint = table_rows("page.md")["Changes"].values()
    assert re.fullmatch(r"\+10\.07 \([89]\.\d\d to 11\.\d\d\) §", larger["TimeML, accuracy"])
    assert (joint["TimeML, accuracy"], joint["MC-TACO, EM"]) == ("0.00 (0.00 to 0.00)", "not run")


def test_the_minutes_of_a_multi_task_model_count_once():
    scores = [Score(task=task, split="test", metric="ACC", value=1) for task in ("mctaco", "timeml")]
    joint = {"recipe": "multi_task", "trained_on": "mctaco+timeml", "encoder": "e", "method": "none", "scores": scores}
    runs = [Run(run=str(seed), seed=seed, seconds=seconds, **joint) for seed, seconds in enumerate((900, 600))]
    assert as_markdown([headline.scores_table(headline.our_rows(runs, headline.ALL_ROWS))]).rstrip().endswith("| 10 |")


@pytest.mark.parametrize(
    ("theirs", "interval", "over_seeds", "finding"),
    [
        (2, (1, 3), 0.01, "reproduced"),
        (2, (-3, -1), 0.01, "contradicted"),
        (2, (1, 3), 0.5, "not shown"),
        (2, (1, 3), None, "holds with one seed"),
        (2, (-3, -1), None, "fails with one seed"),
        (2, (-1, 3), None, "not shown"),
        (-2, (-3, -1), 0.01, "reproduced"),
        (-2, (-3, -1), None, "holds with one seed"),
        (-2, (1, 3), 0.01, "contradicted"),
        (0, (1, 3), None, "fails with one seed"),
    ],
)
def test_a_claim_is_reproduced_only_over_rows_and_seeds(theirs, interval, over_seeds, finding):
    over_rows = 0.01 if interval[0] * interval[1] > 0 else 0.3
    lead = Difference(sum(interval) / 2, Bootstrap(*interval, over_rows), over_rows, over_seeds, 1)
    assert claims.finding(lead, theirs) == finding


def test_a_recipe_that_contradicts_a_claim_is_listed_too(run):
    for recipe, accuracy in (("for", 0.9), ("against", 0.7)):
        for method, own in (("none", 0.8), ("ml_alice", accuracy)):
            save(method, 0, own, run=recipe + method, recipe=recipe, encoder="FacebookAI/roberta-base")
    found = papers.like_the_papers(read_runs([Path("swept")]))
    rows = claims.claims_table(found, "Standard").rows[1:]
    assert sorted(row[-1] for row in rows) == ["fails with one seed", "holds with one seed"]
    assert claims.claims_table(found, "ALICE").rows[1:] == []


def test_a_method_that_leads_standard_training_can_trail_alice(run):
    for method, accuracy in (("none", 0.6), ("smart", 0.7), ("ml_alice", 0.8), ("alice", 0.9)):
        save(method, 0, accuracy, encoder="FacebookAI/roberta-base")
    found = papers.like_the_papers(read_runs([Path("swept")]))
    scores = {row["method"]: float(row["value"]) for row in read_csv("swept/scores.csv") if row["metric"] == "ACC"}
    [(claim, _, theirs, ours, _, finding)] = claims.claims_table(found, "ALICE").rows[1:]
    assert (claim, theirs, finding) == ("ML-ALICE (attention) on timeml, ACC", "+1.59", "fails with one seed")
    assert float(ours) == pytest.approx(scores["ml_alice"] - scores["alice"], abs=0.005)
    assert {row[-1] for row in claims.claims_table(found, "Standard").rows[1:]} == {"holds with one seed"}


@pytest.mark.slow
def test_only_the_seed_may_differ_within_a_system(train, run):
    train("lasts", "--seed", 1, out="runs/a")
    train("lasts", "--seed", 2, out="runs/b")
    run("train", "--resume", "--output_dir", "runs/b")
    train("lasts", "--seed", 2, out="runs/d")
    with Path("data/lasts_train.tsv").open("a") as file:
        file.write("new\tyes\tthe dog built\n")
    train("lasts", "--seed", 3, out="runs/c")
    Path("runs/other").mkdir()
    Path("runs/other/results.json").write_text("{}")
    run("report")
    rows = table_rows()["lasts, test (5 rows)"]
    assert {name: rows[name]["Seeds"] for name in list(rows)[1:-1]} == {"a, b": "2", "c": "1", "d": "1"}


def test_the_results_page_does_not_mix_folds_of_two_splitters(run, monkeypatch):
    save("none", 0, 0.8, settings={"folds": 3})
    save("alice", 0, 0.8, settings={"folds": 3}, details=Details(overlaps={}))
    monkeypatch.setattr(results_page, "RESULTS", Path("swept"))
    with pytest.raises(InputError, match="none0 had other splits"):
        results_page.write(["--output_dir", "pages"])


def test_scores_may_be_saved_from_a_spreadsheet(tmp_path):
    text = "My scores\r\nTask;Encoder;Method;Seed;Split;Metric;Value\r\nt;e; café ;1;test;ACC;50.5\r\n;;;;;;\r\n"
    (tmp_path / "scores.csv").write_text(text, "utf-8-sig", newline="")
    assert [(run.method, run.scores[0].value) for run in Results(tmp_path).read().values()] == [("café", 50.5)]


def test_results_without_a_run_can_be_read(tmp_path):
    with Results(tmp_path).changing():
        pass
    assert Results(tmp_path).read() == {}


def test_added_columns_are_kept(tmp_path):
    (tmp_path / "scores.csv").write_text("task,encoder,method,seed,split,metric,value,why\nt,e,m,1,test,ACC,50,mine\n")
    with Results(tmp_path).changing():
        pass
    assert read_csv(tmp_path / "scores.csv")[0]["why"] == "mine"
