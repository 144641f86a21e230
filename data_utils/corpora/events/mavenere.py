"""MAVEN-ERE: which of six temporal relations holds between two events of one sentence?"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from data_utils.corpora.corpus import Conversion, Corpus, Row, hold_out, mark_tokens, overlap, three_splits
from data_utils.corpora.reading import damaged, known_label, read_json_lines
from data_utils.corpora.sources import Sources
from data_utils.errors import InputError, located

RELEASE = "https://cloud.tsinghua.edu.cn/f/a7d1db6c44ea458bb6f0/?dl=1"
EXAMPLES = "example_few_shot.jsonl"
KEYS = ("id", "tokens", "events", "TIMEX", "temporal_relations")
LABELS = ("BEFORE", "CONTAINS", "SIMULTANEOUS", "OVERLAP", "BEGINS-ON", "ENDS-ON")


def pairs(path: Path, line: int, document: dict[str, Any], unresolved: list[str]) -> Iterator[tuple[str, str]]:
    """Labels and marked sentences. The head of a relation is e1 wherever it stands, as there is no AFTER."""
    mentions = {event["id"]: event["mention"] for event in document["events"]}
    mentions |= {time["id"]: [] for time in document["TIMEX"]}
    for label, relations in document["temporal_relations"].items():
        known_label(path, line, label, LABELS)
        for head, tail in relations:
            if head not in mentions or tail not in mentions:
                unresolved.append(located(path.name, line, f"{head} {label} {tail} names an unknown event"))
                continue
            for first, second in product(mentions[head], mentions[tail]):
                if first["sent_id"] != second["sent_id"]:
                    continue
                tokens, spans = document["tokens"][first["sent_id"]], (first["offset"], second["offset"])
                if overlap(*spans) or not all(0 <= start < end <= len(tokens) for start, end in spans):
                    cause = f"the mentions of {head} and {tail} overlap or lie outside their sentence"
                    unresolved.append(located(path.name, line, cause))
                else:
                    yield label, mark_tokens(tokens, *spans)


def read(path: Path, unresolved: list[str]) -> list[Row]:
    rows: list[Row] = []
    for line, document in read_json_lines(path, KEYS):
        try:
            found = list(pairs(path, line, document, unresolved))
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise damaged(path, line, f"this is not a document in MAVEN-ERE's schema ({error!r})") from error
        name = str(document["id"])
        rows += [Row(f"{name}#{line}-{number}", label, (text,), name) for number, (label, text) in enumerate(found, 1)]
    return rows


def convert(sources: Sources) -> Conversion:
    unresolved: list[str] = []
    train_path, valid_path = (sources.only(sources.by_name.get(name, [])) for name in ("train.jsonl", "valid.jsonl"))
    if train_path and valid_path:
        train, dev = hold_out(read(train_path, unresolved))
        splits = {"train": train, "dev": dev, "test": read(valid_path, unresolved)}
        note = "Dev is a fifth of the documents of train.jsonl. Test is valid.jsonl, as the test labels are not public."
    elif examples := sources.only(sources.by_name.get(EXAMPLES, [])):
        splits = three_splits(read(examples, unresolved))
        note = (
            f"The release (train.jsonl and valid.jsonl) is not here, so the splits divide the few documents of "
            f"{EXAMPLES}, published by Kangda Wei, Aayush Gautam and Ruihong Huang. They serve to try the task out; "
            f"their scores mean nothing. The release is at {RELEASE}."
        )
    else:
        problem = (
            f"{sources.folder}: train.jsonl and valid.jsonl are not both here"
            if sources.folder
            else "MAVEN-ERE needs a manual download"
        )
        raise InputError(f"{problem}. Get the release from {RELEASE}, unpack it and name its folder with --source.")
    return Conversion(
        splits, [note, "The paper does not say how it chose its pairs, so its counts may differ."], unresolved
    )


CORPUS = Corpus(
    title="MAVEN-ERE: temporal relations between events of one sentence",
    credit="Xiaozhi Wang, Yulin Chen, Ning Ding and colleagues (EMNLP 2022).",
    terms="The text is from Wikipedia (CC BY-SA). The repository is under GPL-3.0 and states no separate data licence.",
    published={
        "train + dev": "44,586 rows (BEFORE: 35,273, BEGINS-ON: 58, CONTAINS: 5,204, ENDS-ON: 54, OVERLAP: 1,605, "
        "SIMULTANEOUS: 2,392)",
        "test": "10,488 rows (BEFORE: 8,092, BEGINS-ON: 6, CONTAINS: 1,426, ENDS-ON: 9, OVERLAP: 346, "
        "SIMULTANEOUS: 609)",
    },
    convert=convert,
)
