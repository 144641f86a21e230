"""`python -m experiments.general_data`: the files that recipes need beside the corpora, from their published forms."""

import csv
import json
import random
import shutil
import sys
from functools import partial
from pathlib import Path

from data_utils.corpora.commonsense import cosmosqa
from data_utils.corpora.corpus import Row, digest
from data_utils.errors import InputError
from data_utils.files import write_text
from data_utils.settings import Settings
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded

EMOTION_ROWS = {"train": 8000, "dev": 2000, "test": None}  # drawn at random; None for all
WNUT = {"train": "wnut17train.conll", "dev": "emerging.dev.conll", "test": "emerging.test.annotated"}
ARTICLES = {"train": slice(0, 6), "dev": slice(6, 7), "test": slice(7, 9)}  # of SQuAD 2.0's dev file
SNLI = {
    **{split: f"original/{split}.tsv" for split in ("train", "dev", "test")},
    "revised_test": "revised_combined/test.tsv",
}


class GeneralDataConfig(Settings):
    """Write GoEmotions, WNUT-17, a split of SQuAD 2.0, counterfactual SNLI and more of CosmosQA."""

    source: Path
    """A folder with goemotions/, WNUT-17's files, SQuAD's dev-v2.0.json, counterfactual SNLI's original/ and
    revised_combined/, and CosmosQA's train_temporal.csv, at any depth."""
    root_dir: Path = Path("data")
    """Gets the files."""


def found(source: Path, pattern: str) -> Path:
    if path := next(iter(sorted(source.rglob(pattern))), None):
        return path
    raise InputError(f"{source} holds no {pattern}. Give --source the folder with the published files.")


def emotions(source: Path, split: str) -> list[tuple[str, list[str]]]:
    """GoEmotions' texts, each with the names of its labels."""
    names = found(source, "goemotions/labels.txt").read_text(encoding="utf-8").split()
    lines = found(source, f"goemotions/{split}.tsv").read_text(encoding="utf-8").strip().split("\n")
    return [(text, [names[int(n)] for n in ids.split(",")]) for text, ids, _ in (line.split("\t") for line in lines)]


def _snli(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        pairs = list(csv.reader(file, delimiter="\t"))[1:]
    return [Row(str(n), label, (first, second), digest(first)) for n, (first, second, label) in enumerate(pairs)]


def write(argv: list[str]) -> None:
    config = parse(GeneralDataConfig, "python -m experiments.general_data", argv)
    articles = json.loads(found(config.source, "dev-v2.0.json").read_bytes())["data"]
    for split, count in EMOTION_ROWS.items():
        rows = emotions(config.source, split)
        rows = random.Random(0).sample(rows, count) if count else rows
        lines = (f"{n}\t{','.join(labels)}\t{text}\n" for n, (text, labels) in enumerate(rows))
        write_text(config.root_dir / f"goemotions_{split}.tsv", "".join(lines))
        shutil.copyfile(found(config.source, WNUT[split]), config.root_dir / f"wnut17_{split}.tsv")
        write_text(config.root_dir / f"squad2_{split}.json", json.dumps({"data": articles[ARTICLES[split]]}))
    tables = {f"snli_{split}": _snli(found(config.source, name)) for split, name in SNLI.items()}
    tables["cosmosqa_subset_train"] = cosmosqa.read(found(config.source, "train_temporal.csv"), [])
    for stem, table in tables.items():
        write_text(config.root_dir / f"{stem}.tsv", "".join(row.line() for row in table))
    print(f"Wrote goemotions, wnut17, squad2, snli and cosmosqa_subset_train to {config.root_dir}")


if __name__ == "__main__":
    sys.exit(guarded(partial(write, sys.argv[1:])))
