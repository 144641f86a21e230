"""Entity-level scores of tag sequences, by the CoNLL rules."""

from collections.abc import Sequence

import numpy as np

from data_utils.text.schemes import entities

TagRows = Sequence[tuple[list[str], list[str]]]  # gold and predicted tags
Entity = tuple[str, int, int, int]  # type, first word, last word, row


def _both(rows: TagRows) -> tuple[set[Entity], set[Entity]]:
    gold, guess = ({(*x, n) for n, row in enumerate(rows) for x in entities(row[side])} for side in (0, 1))
    return gold, guess


def _scores(gold: set[Entity], guess: set[Entity]) -> list[float]:
    right = len(gold & guess)
    return [right / max(len(guess), 1), right / max(len(gold), 1), 2 * right / max(len(gold) + len(guess), 1)]


def f1(rows: TagRows, empty: float = 0.0) -> float:
    """Micro F1 over entities, or `empty` where there are none to find and none are found."""
    gold, guess = _both(rows)
    return _scores(gold, guess)[2] if gold or guess else empty


def f1_by_row(rows: TagRows) -> list[tuple[int, int]]:
    """Each row's part in the numerator and the denominator of the micro F1."""
    return [(2 * len(gold & guess), len(gold) + len(guess)) for gold, guess in (_both([row]) for row in rows)]


def report(rows: TagRows) -> str:
    """Scores by entity type, laid out as upstream's SeqEval metric stores them."""
    gold, guess = _both(rows)
    names = sorted({entity[0] for entity in gold | guess})
    by_type = [[{x for x in side if x[0] == name} for side in (gold, guess)] for name in names]
    scores = np.array([_scores(*sides) for sides in by_type] or [[0.0] * 3])
    counts = [len(sides[0]) for sides in by_type]
    width = max([len("weighted avg"), *map(len, names)])

    def line(name: str, values: Sequence[float], count: int) -> str:
        return f"{name:>{width}} " + "".join(f" {value:>9.4f}" for value in values) + f" {count:>9}\n"

    head = " " * (width + 1) + "".join(f" {name:>9}" for name in ("precision", "recall", "f1-score", "support"))
    weighted = np.average(scores, 0, counts) if gold else scores[0] * 0
    averages = {"micro avg": _scores(gold, guess), "macro avg": scores.mean(0), "weighted avg": weighted}
    body = "".join(map(line, names, scores, counts))
    return f"{head}\n\n{body}\n" + "".join(line(name, values, len(gold)) for name, values in averages.items())
