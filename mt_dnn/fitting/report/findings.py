"""What the held-out answers say about the model's confidence and about the labels."""

from typing import NamedTuple

import numpy as np
from scipy.stats import beta

from data_utils.metrics.answers import Array
from data_utils.tasks import task_type
from mt_dnn.inference.held_out import HeldOut

ACCURACIES = (0.9, 0.95)
ASSURANCE = 0.9  # that the true accuracy above a threshold reaches its aim
ODDS = 2  # a label is never suspect unless another is this many times as likely
FAR_BELOW = 0.1  # of its class's threshold. A label with a lower probability is suspect
STRAY = 2  # a value is suspect when it is this many typical errors from the prediction


class Threshold(NamedTuple):
    confidence: float
    answered: float  # the share of the rows
    accuracy: float


class Suspect(NamedTuple):
    row: int  # its place in the dataset
    prediction: object  # what the label seems to be
    doubt: float  # the probability of the row's own label, or its distance from the prediction


def confidences(held_out: HeldOut) -> tuple[Array, Array]:
    """Each answer's probability, and whether it is right."""
    right = [answer.guess == gold for answer, gold in zip(held_out.answers, held_out.gold, strict=True)]
    return np.array(list(map(held_out.rows.kind.confidence, held_out.answers))), np.array(right)


def _least_accuracy(hits: Array, counts: Array) -> Array:
    """Clopper and Pearson's lower bound."""
    return np.asarray(np.nan_to_num(beta.ppf(1 - ASSURANCE, hits, counts - hits + 1)))


def threshold(confidence: Array, right: Array, accuracy: float) -> Threshold | None:
    """Test thresholds from high to low, and keep the last before one fails to show the accuracy.

    Such a fixed sequence errs no more often than a single test. The highest thresholds have too few rows to pass, so
    it starts where the confidences alone promise the best bound.
    """
    thresholds = np.arange(100) / 100
    answered = confidence >= thresholds[:, None]
    counts, hits = answered.sum(1), (answered & right).sum(1)
    start = int(_least_accuracy(answered @ confidence, counts).argmax())
    bounds, found = _least_accuracy(hits, counts), None
    for n in range(start, -1, -1):
        if bounds[n] < accuracy:
            break
        found = Threshold(float(thresholds[n]), counts[n] / len(right), hits[n] / counts[n])
    return found


def likelier_labels(probabilities: Array, labels: Array) -> Array:
    """Each row's label, or the class that it seems to have, by confident learning (Northcutt et al., 2021).

    A class's threshold is its mean probability in the rows that have it. The rows that reach a threshold show which
    share of each label belongs to each other class. That many of its rows are taken, by the other class's lead.
    A lone wrong label would be missed half the time, so rows far below their own class's threshold are taken too.
    """
    classes, own = np.unique(labels), probabilities[np.arange(len(labels)), labels]
    thresholds = np.full(probabilities.shape[1], np.inf)
    thresholds[classes] = [own[labels == n].mean() for n in classes]
    reached = probabilities >= thresholds - 1e-9
    seeming = np.where(reached, probabilities, -1).argmax(1)
    taken = own < FAR_BELOW * thresholds[labels]
    for label in classes:
        rows = np.flatnonzero(labels == label)
        others, counts = np.unique(seeming[rows[reached[rows].any(1)]], return_counts=True)
        for other, count in zip(others[others != label], counts[others != label], strict=True):
            by_lead = rows[np.argsort(own[rows] - probabilities[rows, other], kind="stable")]
            taken[by_lead[: round(len(rows) * count / counts.sum())]] = True
    return np.where(taken & (probabilities.max(1) >= ODDS * own), probabilities.argmax(1), labels)


def suspect_labels(held_out: HeldOut) -> list[Suspect]:
    """Rows whose label a model that never saw them finds unlikely, the least likely first."""
    kind, probabilities = task_type(held_out.task), np.array([answer.scores for answer in held_out.answers])
    seeming: list[object]
    if kind.several_labels:  # each label is a choice of two, and the row is as doubtful as the least likely of them
        gold = np.array([[int(n in own) for n in kind.answers] for own in held_out.gold])
        columns = [likelier_labels(np.stack([1 - p, p], 1), x) for p, x in zip(probabilities.T, gold.T, strict=True)]
        marks = np.stack(columns, 1)
        seeming = [[kind.names[n] for n in np.flatnonzero(own)] for own in marks]
        doubted, doubts = (marks != gold).any(1), np.where(gold, probabilities, 1 - probabilities).min(1)
    else:
        gold = np.array(held_out.gold)
        labels = likelier_labels(probabilities, gold)
        seeming = [kind.names[n] for n in labels]
        doubted, doubts = labels != gold, probabilities[np.arange(len(gold)), gold]
    suspects = [Suspect(int(held_out.uids[n]), seeming[n], float(doubts[n])) for n in np.flatnonzero(doubted)]
    return sorted(suspects, key=lambda suspect: suspect.doubt)


def suspect_values(held_out: HeldOut) -> list[Suspect]:
    """Rows whose value is far from the prediction, the farthest first."""
    guesses = np.array([answer.guess for answer in held_out.answers])
    errors = np.abs(guesses - held_out.gold)
    far = np.flatnonzero(errors > STRAY * np.sqrt(np.mean(errors**2)))
    suspects = [Suspect(int(held_out.uids[n]), float(f"{guesses[n]:.6g}"), float(errors[n])) for n in far]
    return sorted(suspects, key=lambda suspect: -suspect.doubt)
