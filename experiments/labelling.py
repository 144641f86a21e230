"""`python -m experiments.labelling`: are the rows that `fit` offers first worth more than random ones?"""

import csv
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

from sklearn.metrics import f1_score

import mt_dnn
from data_utils.settings import Settings
from experiments.small_files.draws import SETS, Draw, Rows, drawn
from experiments.small_files.systems import SYSTEMS
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.console.logs import silenced
from mt_dnn.runtime import keep_freed_memory

DRAWN, LABELLED, ADDED = 1000, 100, 200  # rows
SEEDS = (1, 2, 3)


class LabellingConfig(Settings):
    """Fit 100 labelled rows, label 200 more in the offered order or at random, train again, and score on test rows."""

    source: Path
    """A folder with banking77/, goemotions/ and SQuAD's dev-v2.0.json, at any depth."""
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The encoder."""


def _offered(rows: Rows, model: str) -> Rows:
    table = [{"text": text, "label": label if n < LABELLED else ""} for n, (text, label) in enumerate(rows)]
    with tempfile.TemporaryDirectory() as folder:
        mt_dnn.fit(table, "label", model=model, output_dir=folder, folds=2, adv_method="none")
        with Path(folder, "label_unlabelled.csv").open(encoding="utf-8-sig", newline="") as file:
            return [rows[int(row["index"])] for row in csv.DictReader(file)][:ADDED]


def _score(draw: Draw, added: Rows, model: str) -> float:
    """Macro F1 after the last step of `fit`, without its estimate or an adversary."""
    texts, gold = zip(*draw.scored, strict=True)
    classify = SYSTEMS["none"](draw.train[:LABELLED] + added, model)
    return float(100 * f1_score(gold, classify(list(texts)), average="macro"))


def compare(argv: list[str]) -> None:
    config = parse(LabellingConfig, "python -m experiments.labelling", argv)
    keep_freed_memory()
    leads = []
    for name, seed in product(SETS, SEEDS):
        draw = drawn(config.source, name, DRAWN, seed, "test")  # its rows are in a random order
        with silenced():
            at_random = _score(draw, draw.train[LABELLED : LABELLED + ADDED], config.model)
            offered = _score(draw, _offered(draw.train, config.model), config.model)
        leads.append(offered - at_random)
        print(f"{name}, draw {seed}: random {at_random:.1f}, offered {offered:.1f}", flush=True)
    wins = sum(lead > 0 for lead in leads)
    print(f"The offered rows lead on {wins} of {len(leads)} draws, and by {fmean(leads):.1f} on average.")


if __name__ == "__main__":
    sys.exit(guarded(partial(compare, sys.argv[1:])))
