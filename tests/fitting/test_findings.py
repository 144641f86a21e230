from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest

from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef
from mt_dnn.fitting.report.findings import threshold

TASK = TaskDef(data_format="PremiseOnly", task_type="Classification", labels=["no", "yes"])


def calibrated(count, seed):
    rng = np.random.default_rng(seed)
    shares = rng.beta(0.4, 0.4, count).clip(1e-6, 1 - 1e-6)
    answers = [task_type(TASK).decode({"uid": ""}, np.log([1 - share, share])) for share in shares]
    gold = (rng.random(count) < shares).astype(int)
    return SimpleNamespace(gold=gold.tolist(), answers=answers), shares, gold


@pytest.mark.parametrize("accuracy", [0.9, 0.95])
def test_a_threshold_is_the_lowest_that_the_rows_support_and_holds_on_new_rows(accuracy):
    held_out, shares, gold = calibrated(600, 0)
    found = threshold(held_out, accuracy)

    def right(shares, gold, least):
        return ((shares > 0.5) == gold)[np.maximum(shares, 1 - shares) >= least]

    for least, supported in ((found.confidence, True), (found.confidence - 0.01, False)):
        own = right(shares, gold, least)
        assert (binomtest(own.sum(), len(own), accuracy, alternative="greater").pvalue <= 0.1) == supported
    assert right(*calibrated(5000, 1)[1:], found.confidence).mean() >= accuracy
    assert threshold(calibrated(20, 0)[0], accuracy) is None
