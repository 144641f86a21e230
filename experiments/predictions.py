"""`python -m experiments.predictions`: how well a fitted classifier flags foreign texts, and explains its answers."""

import random
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np

import mt_dnn
from data_utils.settings import Settings
from experiments.general_data import found
from experiments.small_files.draws import drawn, pairs
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.console.logs import silenced
from mt_dnn.fitting.settings import SMALL_MODEL
from mt_dnn.study.report.document import Table

TASK = "intent"
EXPLAINED_ROWS, FEWEST_WORDS, TAKEN_OUT, RANDOM_TRIES = 200, 6, 3, 5


class PredictionsConfig(Settings):
    """Fit 20 of Banking77's intents. Try `out_of_scope` on other texts, and take out the words that `explain` names."""

    source: Path
    """A folder with banking77/, goemotions/ and SQuAD's dev-v2.0.json, at any depth."""
    model: str = SMALL_MODEL
    """The encoder."""
    rows: int = 500
    """To learn from, up to 1,000."""
    draws: int = 3
    """Of the intents and the rows."""
    split: Literal["dev", "test"] = "test"
    """dev is for choosing settings."""


def _flagged(predictor: mt_dnn.Predictor, texts: dict[str, list[str]]) -> Iterator[tuple[str, float]]:
    """The first texts are of the learnt intents. Confidence gets the threshold that flags as many of those."""
    answers = {name: predictor.predict(TASK, own) for name, own in texts.items()}
    flags = {name: np.array([x.out_of_scope for x in own]) for name, own in answers.items()}
    confidences = {name: np.array([x.confidence for x in own]) for name, own in answers.items()}
    known = next(iter(texts))
    threshold = np.quantile(confidences[known], flags[known].mean())
    for name in texts:
        yield f"{name}: `out_of_scope`", 100 * flags[name].mean()
        yield f"{name}: confidence alone", 100 * (confidences[name] < threshold).mean()


def _without(text: str, words: Sequence[mt_dnn.Word]) -> str:
    for word in sorted(words, key=lambda word: -word.start):
        text = text[: word.start] + text[word.end :]
    return " ".join(text.split())


def _falls(predictor: mt_dnn.Predictor, texts: list[str], rng: random.Random) -> Iterator[tuple[str, float]]:
    texts = [text for text in texts if len(text.split()) >= FEWEST_WORDS][:EXPLAINED_ROWS]
    first, others = [], []
    for text, (answer, words) in zip(texts, predictor.explain(TASK, texts, words=1000), strict=True):
        taken = [words[:TAKEN_OUT], *(rng.sample(words, TAKEN_OUT) for _ in range(RANDOM_TRIES))]
        changed: list[Any] = predictor.predict(TASK, [_without(text, own) for own in taken])
        falls = [100 * (answer.confidence - own.probabilities[answer.label]) for own in changed]
        first.append(falls[0])
        others += falls[1:]
    yield "fall in probability without the first three words", fmean(first)
    yield "fall in probability without three random words", fmean(others)


def _figures(config: PredictionsConfig, seed: int) -> dict[str, float]:
    train, scored = drawn(config.source, "banking77", config.rows, seed, config.split)
    rng, learnt = random.Random(seed), {label for _, label in train}
    bank = pairs(found(config.source, "banking77/test.csv" if config.split == "test" else "banking77/train.csv"))
    others = [row for row in bank if row[1] not in learnt]
    rows = {
        "the 20 intents": scored,
        "the other 57 intents": rng.sample(others, min(len(others), 1000)),
        "Reddit comments": drawn(config.source, "goemotions", 500, seed, config.split).scored,
        "SQuAD's questions": drawn(config.source, "squad_topics", 500, seed, config.split).scored,
    }
    texts = {name: [text for text, _ in own] for name, own in rows.items()}
    table = [{"text": text, TASK: label} for text, label in train]
    with silenced():
        predictor = mt_dnn.fit(table, TASK, model=config.model, adv_method="none").predictor
    return dict([*_flagged(predictor, texts), *_falls(predictor, texts["the 20 intents"], rng)])


def measure(argv: list[str]) -> None:
    config = parse(PredictionsConfig, "python -m experiments.predictions", argv)
    draws = [_figures(config, seed) for seed in range(1, config.draws + 1)]
    rows = [["%", "Mean", "Each draw"]]
    for name in draws[0]:
        values = [own[name] for own in draws]
        rows.append([name, f"{fmean(values):.1f}", ", ".join(f"{value:.1f}" for value in values)])
    print(Table(rows).markdown())


if __name__ == "__main__":
    sys.exit(guarded(partial(measure, sys.argv[1:])))
