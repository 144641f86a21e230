"""Seeded training files from public data, each with rows to score on."""

import csv
import json
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from data_utils.rows.examples import Example
from data_utils.rows.parts import Parts
from data_utils.rows.substitutions import read_substitutions
from data_utils.rows.swaps import with_swaps
from data_utils.tasks.definition import TaskDef
from experiments.general_data import emotions, found

Rows = list[tuple[str, str]]  # text and label

SETS = ("banking77", "goemotions", "squad_topics")
MOST_SCORED = 1000
SKEW = 0.7  # a class's share falls with its rank to this power

_word_list = cache(read_substitutions)


class Draw(NamedTuple):
    train: Rows
    scored: Rows


def pairs(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as file:
        return [(text.strip(), label) for text, label in list(csv.reader(file))[1:]]


def _emotions(source: Path, split: str) -> Rows:
    """The rows that have one label."""
    return [(text, labels[0]) for text, labels in emotions(source, split) if len(labels) == 1]


def _topics(source: Path, split: str) -> Rows:
    """SQuAD's questions, labelled with their article. Of four paragraphs, two are for training."""
    places = {"train": (0, 1), "dev": (2,), "test": (3,)}[split]
    return [
        (asked["question"].strip(), article["title"])
        for article in json.loads(found(source, "dev-v2.0.json").read_bytes())["data"]
        for n, paragraph in enumerate(article["paragraphs"])
        for asked in paragraph["qas"]
        if n % 4 in places
    ]


def _skewed(pool: Rows, classes: int, size: int, rng: random.Random) -> Rows:
    by_label = defaultdict(list)
    for row in pool:
        by_label[row[1]].append(row)
    labels = rng.sample(sorted(by_label), min(classes, len(by_label)))
    shares = [rank**-SKEW for rank in range(1, len(labels) + 1)]
    counts = (max(round(size * share / sum(shares)), 2) for share in shares)
    pools = (by_label[label] for label in labels)
    rows = [row for own, count in zip(pools, counts, strict=True) for row in rng.sample(own, min(count, len(own)))]
    return rng.sample(rows, len(rows))


def drawn(source: Path, name: str, size: int, seed: int, split: str) -> Draw:
    """About `size` training rows, and rows of `split` with their classes. Banking77's dev rows are undrawn ones."""
    rng = random.Random(f"{name} {size} {seed}")
    if name == "banking77":
        pool = pairs(found(source, "banking77/train.csv"))
        train = _skewed(pool, 77 if size > 1000 else 20, size, rng)
        others = pairs(found(source, "banking77/test.csv")) if split == "test" else sorted(set(pool) - set(train))
    elif name == "goemotions":
        pool = _emotions(source, "train")
        commonest = dict(Counter(label for _, label in pool).most_common(10))
        train, others = rng.sample([row for row in pool if row[1] in commonest], size), _emotions(source, split)
    else:
        train, others = _skewed(_topics(source, "train"), 16, size, rng), _topics(source, split)
    labels = {label for _, label in train}
    others = [row for row in others if row[1] in labels]
    return Draw(train, rng.sample(others, min(len(others), MOST_SCORED)))


def misspelt(texts: Sequence[str], dictionary: Path) -> list[str]:
    """Half of the words that the dictionary has are swapped, as in `mt-dnn robustness`."""
    task, listed = TaskDef(data_format="PremiseOnly", task_type="Classification"), _word_list(dictionary)
    return [with_swaps(Example(Parts("", "", text)), task, listed, 0.5, seed=0).texts[0] for text in texts]
