import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from mt_dnn.fitting.report.findings import likelier_labels, threshold


def calibrated(count, seed):
    rng = np.random.default_rng(seed)
    shares = rng.beta(0.4, 0.4, count)
    confidence = np.maximum(shares, 1 - shares)
    return confidence, rng.random(count) < confidence


@pytest.mark.parametrize("accuracy", [0.9, 0.95])
def test_a_threshold_is_the_last_that_the_rows_support_and_holds_on_new_rows(accuracy):
    confidence, right = calibrated(600, 0)
    found = threshold(confidence, right, accuracy)
    for least, supported in ((found.confidence, True), (found.confidence - 0.01, False)):
        own = right[confidence >= least]
        assert (binomtest(own.sum(), len(own), accuracy, alternative="greater").pvalue <= 0.1) == supported
    confidence, right = calibrated(5000, 1)
    assert right[confidence >= found.confidence].mean() >= accuracy
    assert threshold(*calibrated(20, 0), accuracy) is None


def test_a_model_just_short_of_the_aim_gets_a_threshold_in_under_a_tenth_of_the_draws():
    rng = np.random.default_rng(0)
    draws = [(rng.uniform(0.5, 1, 400), rng.random(400) < 0.899) for _ in range(300)]
    assert 0 < np.mean([threshold(*draw, 0.9) is not None for draw in draws]) <= 0.1


def ideal_model(shares, separation, rng):
    labels = rng.choice(len(shares), 2000, p=shares)
    features = rng.normal(size=(2000, len(shares))) + separation * np.eye(len(shares))[labels]
    return softmax(separation * features + np.log(shares), 1), labels


def test_a_rare_class_does_not_make_clean_labels_suspect():
    probabilities, labels = ideal_model([0.9, 0.1], 1.4, np.random.default_rng(0))
    assert (likelier_labels(probabilities, labels) != labels).mean() < 0.04


def test_flipped_labels_are_found_with_their_true_class():
    rng = np.random.default_rng(0)
    probabilities, labels = ideal_model([0.6, 0.25, 0.1, 0.05], 3.5, rng)
    flipped = rng.random(2000) < 0.1
    given = np.where(flipped, (labels + rng.integers(1, 4, 2000)) % 4, labels)
    found = likelier_labels(0.9 * probabilities + 0.1 * (1 - probabilities) / 3, given)
    assert (found == labels)[flipped].mean() > 0.85 and (found != given)[~flipped].mean() < 0.02
