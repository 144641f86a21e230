import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from data_utils.metrics import entities
from data_utils.metrics.accumulator import Accumulator
from data_utils.metrics.functions import METRICS
from data_utils.tasks.definition import TaskDef
from tests.support.helpers import read_json, write_rows

LABELS = "data_format: PremiseOnly, task_type: Classification"


@pytest.fixture
def score(run, tmp_path):
    def metrics(definition, gold, predicted, uids=None, fails=False):
        rows = [
            [uid, label, "text"] if isinstance(label, str) else [uid, *label]
            for uid, label in zip(uids or map(str, range(99)), gold, strict=False)
        ]
        write_rows(tmp_path / "gold.tsv", rows)
        (tmp_path / "labels.txt").write_text("\n".join(predicted) + "\n")
        (tmp_path / "t.yml").write_text(f"t: {{{definition}}}")
        outcome = run(
            "score",
            "--task_def",
            "t.yml",
            "--gold",
            "gold.tsv",
            "--predictions",
            "labels.txt",
            "--score",
            "s.json",
            fails=fails,
        )
        return outcome.err if fails else read_json("s.json")

    return metrics


def test_the_four_meanings_of_a_relation_score(score):
    found = score(
        LABELS + ", labels: [B, A, V], no_relation: V, metric_meta: [ACC, F1REL, ACCREL, F1MAC, F1MIC, MCC, Report]",
        "BBBAVV",
        "BBVABA",
    )
    report = found["metrics"].pop("Report")
    expected = {"ACC": 50.0, "F1REL": 66.7, "ACCREL": 75.0, "F1MAC": 44.4, "F1MIC": 50.0, "MCC": 22.7}
    assert found["metrics"] == pytest.approx(expected, abs=0.05)
    assert found["baselines"] == pytest.approx(
        {"ACC": 50, "F1REL": 60, "ACCREL": 75, "F1MAC": 22.2, "F1MIC": 50, "MCC": 0}, abs=0.05
    )
    assert report.splitlines()[2].split() == ["A", "50.0", "100.0", "66.7", "1", "0", "1", "0"]


@pytest.mark.parametrize("digits", [0, 1, 9], ids=["two values", "ties", "no ties"])
def test_auc_equals_scikit_learns(digits):
    rng = np.random.default_rng(0)
    gold = (rng.random(60) < 0.3).astype(int)
    shares = (0.3 * gold + 0.7 * rng.random(60)).round(digits)
    accumulator = Accumulator(TaskDef(data_format="PremiseOnly", task_type="Classification", n_class=2), ["AUC"])
    for n, (label, share) in enumerate(zip(gold.tolist(), shares, strict=True)):
        accumulator.add(label, int(share > 0.5), n, [share])
    assert METRICS["AUC"].compute(accumulator.answers()) == pytest.approx(100 * roc_auc_score(gold, shares))


def test_scores_by_group(score):
    definition = LABELS + ", labels: [n, y], group_by: uid_prefix, metric_meta: [GroupEM, GroupF1, Consistency, F1]"
    uids = [f"{group}#{n}" for n, group in enumerate("abacdbb")]
    found = score(definition, "yynnnyn", "yynnynn", uids)["metrics"]  # F1 by group: 1, 2/3, 1 and 0
    assert found == pytest.approx({"GroupEM": 50, "GroupF1": 100 * (8 / 3) / 4, "Consistency": 50, "F1": 200 / 3})


def test_regression_ranking_and_tagging(score):
    found = score(
        "data_format: PremiseOnly, task_type: Regression, metric_meta: [Pearson, Spearman, MSE]", "123", "149"
    )
    assert found["metrics"] == pytest.approx({"Pearson": 98.974, "Spearman": 100, "MSE": 40 / 3}, abs=1e-3)
    assert found["baselines"]["MSE"] == pytest.approx(2 / 3)
    rows = [["a,b", "0,1", "p", "x", "y"], ["a,b,c", "1,0,1", "p", "x", "y", "z"], ["a,b", "1,0", "p", "x", "y"]]
    assert score("data_format: PremiseAndMultiHypothesis, task_type: Ranking", rows, "b21")["metrics"] == pytest.approx(
        {"ACC": 200 / 3}
    )
    tagged = score(
        "data_format: Sequence, task_type: SequenceLabeling", [["B-T I-T O B-T", "a b c d"]], ["B-T O O B-T"]
    )
    assert tagged["metrics"] == {"EntityF1": 50}


@pytest.mark.parametrize(
    ("guess", "f1"),
    [
        ("B-A I-A O B-B", 1),
        ("I-A I-A O I-B", 1),
        ("B-A E-A O S-B", 1),
        ("B-A B-A O B-B", 0.4),
        ("B-A I-B O B-B", 0.4),
        ("O O O O", 0),
    ],
)
def test_entities_follow_the_conll_rules(guess, f1):
    assert entities.f1([(["B-A", "I-A", "O", "B-B"], guess.split())]) == pytest.approx(f1)


def test_faulty_predictions_are_named(score):
    assert "holds 2 predictions for the 3 rows" in score(LABELS + ", labels: [a, b]", "aba", "ab", fails=True)
    assert "labels.txt, line 2: unknown label 'c'" in score(LABELS + ", labels: [a, b]", "aba", "aca", fails=True)


@pytest.mark.slow
def test_the_published_mctaco_predictions(run, shared, tmp_path):
    run("corpus", "mctaco", "--source", shared / "data/mctaco")
    for label in ("no", "yes"):
        (tmp_path / f"{label}.txt").write_text(f"{label}\n" * 9442)
    published = {
        "esim.glove": (20.87, 50.38),
        "esim.elmo": (26.35, 54.86),
        "bert.norm": (42.72, 69.93),
        "roberta": (43.62, 72.34),
    }
    expected = {"no.txt": (17.42, 17.42), "yes.txt": (12.16, 49.84)}
    expected |= {shared / f"data/mctaco/{name}.output.txt": scores for name, scores in published.items()}
    for path, scores in expected.items():
        flags = ["--task", "mctaco", "--gold", "data/mctaco_test.tsv", "--predictions", path, "--score", "s.json"]
        run("score", "--task_def", "mctaco", *flags, "--metric", "GroupEM,GroupF1,F1,F1MAC")
        found = [round(value, 2) for value in read_json("s.json")["metrics"].values()]
        assert tuple(found[:2]) == scores
    assert found[2:] == [75.73, 80.94]
    assert [round(value, 2) for value in read_json("s.json")["baselines"].values()][:2] == [17.42, 49.84]


@pytest.mark.parametrize("seed", range(8))
def test_f1_scores_equal_scikit_learns(seed):
    task = TaskDef(data_format="PremiseOnly", task_type="Classification", n_class=6, no_relation="2")
    gold, guess = np.random.default_rng(seed).integers(5, size=(2, 1 + 3 * seed))
    accumulator = Accumulator(task, ["F1", "F1MAC", "F1MIC", "F1REL"])
    for row in zip(gold, guess, strict=True):
        accumulator.add(*row, None)
    ways = [("micro", [1]), ("macro", None), ("micro", None), ("micro", [0, 1, 3, 4, 5])]
    expected = [100 * f1_score(gold, guess, average=way, labels=labels, zero_division=0) for way, labels in ways]
    assert list(accumulator.scores().metrics.values()) == pytest.approx(expected)
