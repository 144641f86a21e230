"""What the model's held-out score is set beside: its interval, and the scores of the frozen encoder and of TF-IDF."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

from data_utils.metrics.answers import Array
from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.split import Split
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import silenced
from mt_dnn.fitting.tag_baselines import linear_taggers
from mt_dnn.fitting.typos import mistyped
from mt_dnn.inference.held_out import HeldOut
from mt_dnn.modeling.heads.base import RowHead
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime
from mt_dnn.study.report.statistics import LEVEL, resampled_scores
from mt_dnn.training.cross_validation import Folds
from mt_dnn.training.data.loading import TrainData
from mt_dnn.training.head_init import MOST_FITTED_ROWS, features
from mt_dnn.training.setup import unfitted_model

FINE_TUNED, ROBUST, FROZEN, TFIDF = "fine-tuned model", "model trained against typos", "frozen encoder", "TF-IDF"
MOST_TERMS = 20_000  # of words and of letters, for TF-IDF

_Parts = Sequence[tuple[Array, Array]]
_Answers = Iterator[tuple[str, list[Outputs], list[Outputs]]]  # a system, and a fold's outputs without and with typos


def resampled(held_out: HeldOut, metric: str) -> Array:
    """The score on each resample of the rows. Related rows are drawn together."""
    answers = replace(held_out.accumulator.answers(), groups=np.unique(held_out.units, return_inverse=True)[1])
    return resampled_scores([answers], metric)


def interval(held_out: HeldOut, metric: str) -> tuple[float, float]:
    low, high = np.nanquantile(resampled(held_out, metric), [LEVEL / 2, 1 - LEVEL / 2])
    if not held_out.rows.kind.continuous:  # resampling rows without an error never shows one
        low = min(low, 100 * (LEVEL / 2) ** (1 / len(np.unique(held_out.units))))
    return float(low), float(high)


def _tfidf(learnt: Sequence[Record], *scored: Sequence[Record]) -> list[Any]:
    common = {"sublinear_tf": True, "max_features": MOST_TERMS}
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", **common)
    both = make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **common))
    first, *others = ([" ".join(record["text"]) for record in records] for records in (learnt, *scored))
    return [both.fit_transform(first), *map(both.transform, others)]


def _answer_rows(model: MultiTaskModel, pool: Split, parts: _Parts, runtime: Runtime) -> _Answers:
    name, head = pool.task, model.heads[pool.task]
    assert isinstance(head, RowHead)
    needed = np.unique(np.concatenate([rows for part in parts for rows in part]))
    vectors = features(model, name, list(pool.subset(needed)), runtime)
    for part in parts:
        learnt, scored = (list(pool.subset(rows)) for rows in part)
        typos = mistyped(pool.subset(part[1]))
        frozen = [*(vectors[np.searchsorted(needed, rows)] for rows in part), features(model, name, typos, runtime)]
        for system, (first, second, third) in {FROZEN: frozen, TFIDF: _tfidf(learnt, scored, typos)}.items():
            fitted = head.linear_fit(first, learnt)
            yield system, list(head.in_label_units(fitted(second))), list(head.in_label_units(fitted(third)))


def _tag_words(model: MultiTaskModel, pool: Split, parts: _Parts, runtime: Runtime) -> _Answers:
    for learnt, scored in parts:
        taggers = linear_taggers(model, pool.task, list(pool.subset(learnt)), runtime, MOST_TERMS)
        rows, typos = list(pool.subset(scored)), mistyped(pool.subset(scored))
        for system, tag in zip((FROZEN, TFIDF), taggers, strict=True):
            yield system, tag(rows), tag(typos)


def linear_baselines(
    data: TrainData, folds: Folds, config: TrainConfig, runtime: Runtime
) -> dict[str, dict[str, HeldOut]]:
    """By system and task. Each is the head's own linear fit, on the frozen encoder's features or on TF-IDF's."""
    with silenced():
        model = unfitted_model(data, config)
    found: dict[str, dict[str, HeldOut]] = {FROZEN: {}, TFIDF: {}}
    for name, head in model.heads.items():
        pool, parts = data.pool(name), []  # for each fold, the rows to learn from and those to score
        for number in range(folds.count):
            kept = np.random.default_rng(0).permutation(np.flatnonzero(folds.of_rows[name] != number))
            parts.append((np.sort(kept[:MOST_FITTED_ROWS]), np.flatnonzero(folds.of_rows[name] == number)))
        answer = _tag_words if head.kind.per_token else _answer_rows
        outputs, changed = ({system: list[list[Outputs]]() for system in found} for _ in range(2))
        for system, clean, typos in answer(model, pool, parts, runtime):
            outputs[system].append(clean)
            changed[system].append(typos)
        for system, own in outputs.items():
            found[system][name] = folds.held_out(pool, own, changed[system], calibrate=True)
    return found
