"""Entity-level scores of tag sequences, by the CoNLL rules (BIO and BIOES)."""

from collections.abc import Sequence

import numpy as np

TagRows = Sequence[tuple[list[str], list[str]]]  # gold and predicted tags
Entity = tuple[str, int, int, int]  # type, row, first word, last word


def _parts(tag: str) -> tuple[str, str]:
    """A tag's place in its entity, and the entity's type."""
    if tag in ("CLS", "SEP"):  # upstream's models predict these for words, and its scores read SEP as S-EP
        return tag[0], tag[1:]
    return (tag[0], tag[2:] or "_") if tag[0] in "BIES" and tag[1:2] in ("-", "") else ("I", tag)


def _entities(tags: list[str], row: int) -> set[Entity]:
    found: set[Entity] = set()
    start, current = 0, None
    for n, tag in enumerate([*tags, "O"]):
        prefix, name = _parts(tag)
        if current is not None and (tag == "O" or prefix in "BS" or name != current):
            found.add((current, row, start, n - 1))
            current = None
        if current is None and tag != "O":
            start, current = n, name
        if current is not None and prefix in "ES":
            found.add((current, row, start, n))
            current = None
    return found


def _both(rows: TagRows) -> tuple[set[Entity], set[Entity]]:
    gold, guess = ({x for n, row in enumerate(rows) for x in _entities(row[side], n)} for side in (0, 1))
    return gold, guess


def _scores(gold: set[Entity], guess: set[Entity]) -> list[float]:
    right = len(gold & guess)
    return [right / max(len(guess), 1), right / max(len(gold), 1), 2 * right / max(len(gold) + len(guess), 1)]


def f1(rows: TagRows, empty: float = 0.0) -> float:
    """Micro F1 over entities, or `empty` where there are none to find and none are found."""
    gold, guess = _both(rows)
    return _scores(gold, guess)[2] if gold or guess else empty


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
