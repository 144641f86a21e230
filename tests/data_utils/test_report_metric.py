from functools import partial

from sklearn import metrics

from data_utils.metrics.accumulator import Accumulator
from data_utils.tasks.definition import TaskDef


def test_the_report_is_by_class_whatever_scikit_learn_averages_by_default(monkeypatch):
    later = partial(metrics.precision_recall_fscore_support, average="binary")
    monkeypatch.setattr(metrics, "precision_recall_fscore_support", later)
    task = TaskDef(data_format="PremiseOnly", task_type="Classification", labels=list("abc"))
    accumulator = Accumulator(task, ["Report"])
    for gold, guess in [(0, 0), (1, 0), (2, 2)]:
        accumulator.add(gold, guess, None)
    assert accumulator.scores().metrics["Report"].splitlines()[1].split()[:4] == ["a", "50.0", "100.0", "66.7"]
