"""Which system a fit keeps, by the held-out rows: the fine-tuned model, that with the adversary, or the frozen one."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean

import numpy as np

from data_utils.metrics.accumulator import Scores
from data_utils.metrics.answers import Array
from mt_dnn.fitting.estimate import resampled
from mt_dnn.fitting.typos import typo_scores
from mt_dnn.inference.held_out import HeldOut

MOST_COST = 1  # points on clean text
FEWEST_ROWS = 300  # to try the adversary. With 100 it did harm on dev rows, and the held-out rows could not tell
FROZEN_LEAD = 25  # points, over the root of the scored rows: about a standard error of the difference

System = Mapping[str, HeldOut]  # by task


def _mean(scores: Iterable[Scores]) -> float:
    """Of the tasks' first metrics, which in the recipe are better when higher."""
    return fmean(float(next(iter(own.metrics.values()))) for own in scores)


def clean_score(system: System) -> float:
    return _mean(own.scores for own in system.values())


def typo_score(system: System) -> float:
    return _mean(map(typo_scores, system.values()))


def _resampled(system: System) -> Array:
    return np.asarray(np.mean([resampled(own, next(iter(own.scores.metrics))) for own in system.values()], 0))


def standard_error(first: System, second: System) -> float:
    """Of the difference between their clean scores, by a paired bootstrap."""
    return float(np.nanstd(_resampled(first) - _resampled(second)))


def too_few_for_adversary(rows: int) -> str | None:
    if rows >= FEWEST_ROWS:
        return None
    return (
        f"Training against typos is left out, as it takes {FEWEST_ROWS} labelled rows to show what it costs on clean "
        "text. --adv_method text overrules this."
    )


def weigh_adversary(standard: System, robust: System) -> tuple[bool, str]:
    """Whether to keep the text adversary, and why. Where few rows leave its cost unsure, it is left out."""
    clean, error = clean_score(robust) - clean_score(standard), standard_error(robust, standard)
    typos = typo_score(robust) - typo_score(standard)
    if typos <= 0:
        keep, verdict = False, "It gains nothing, so it is left out."
    elif clean - error < -MOST_COST:
        keep, verdict = False, "It may cost over a point on clean text, so it is left out."
    else:
        keep, verdict = True, "It costs little or nothing, so it is kept."
    return keep, (
        f"On the held-out rows, training against typos changed the score by {clean:+.1f} ± {error:.1f} on clean text "
        f"and by {typos:+.1f} with typos. {verdict} --adv_method overrules this."
    )


def weigh_frozen(frozen: System, tuned: Iterable[System]) -> tuple[bool, str | None]:
    """Whether to keep the frozen encoder, and why if it leads."""
    lead = clean_score(frozen) - max(map(clean_score, tuned))
    if lead > FROZEN_LEAD / math.sqrt(min(len(own.rows) for own in frozen.values())):
        return True, "Fine-tuning did worse than the frozen encoder on the held-out rows, so that is kept instead."
    if lead > 0:
        return False, "The frozen encoder leads by less than chance could, so the fine-tuned model is kept."
    return False, None
