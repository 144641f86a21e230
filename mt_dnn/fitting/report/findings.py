"""What the held-out answers say about the model's confidence and about the labels."""

from typing import NamedTuple

import numpy as np
from scipy.stats import beta

from data_utils.metrics.answers import Array
from data_utils.tasks import task_type
from mt_dnn.inference.held_out import HeldOut

ACCURACIES = (0.9, 0.95)
ASSURANCE = 0.9  # that the true accuracy above a threshold reaches its aim
ODDS = 2  # a label is suspect when another is this many times as likely
STRAY = 2  # a value is suspect when it is this many typical errors from the prediction


class Threshold(NamedTuple):
    confidence: float
    answered: float  # the share of the rows
    accuracy: float


class Suspect(NamedTuple):
    row: int  # its place in the dataset
    prediction: object
    doubt: float  # the probability of the row's own label, or its distance from the prediction


def confidences(held_out: HeldOut) -> tuple[Array, Array]:
    """Each answer's probability, and whether it is right."""
    right = [answer.guess == gold for answer, gold in zip(held_out.answers, held_out.gold, strict=True)]
    return np.array([max(answer.scores) for answer in held_out.answers]), np.array(right)


def threshold(held_out: HeldOut, accuracy: float) -> Threshold | None:
    """The lowest confidence above which the Clopper-Pearson bound of the accuracy reaches the aim."""
    confidence, right = confidences(held_out)
    for least in np.arange(100) / 100:
        hits, count = int(right[confidence >= least].sum()), int((confidence >= least).sum())
        if hits and beta.ppf(1 - ASSURANCE, hits, count - hits + 1) >= accuracy:
            return Threshold(float(least), count / len(right), hits / count)
    return None


def suspect_labels(held_out: HeldOut) -> list[Suspect]:
    """Rows whose label a model that never saw them finds unlikely, the least likely first."""
    kind, suspects = task_type(held_out.task), []
    for row, gold, answer in zip(map(int, held_out.uids), held_out.gold, held_out.answers, strict=True):
        if kind.several_labels:  # the row is as doubtful as the least likely of its decisions
            own = min(share if n in gold else 1 - share for n, share in enumerate(answer.scores))
            rival = 1 - own
        else:
            own, rival = answer.scores[gold], max(answer.scores)
        if rival >= ODDS * own:
            suspects.append(Suspect(row, answer.prediction.label, own))
    return sorted(suspects, key=lambda suspect: suspect.doubt)


def suspect_values(held_out: HeldOut) -> list[Suspect]:
    """Rows whose value is far from the prediction, the farthest first."""
    guesses = np.array([answer.guess for answer in held_out.answers])
    errors = np.abs(guesses - held_out.gold)
    far = np.flatnonzero(errors > STRAY * np.sqrt(np.mean(errors**2)))
    suspects = [Suspect(int(held_out.uids[n]), float(f"{guesses[n]:.6g}"), float(errors[n])) for n in far]
    return sorted(suspects, key=lambda suspect: -suspect.doubt)
