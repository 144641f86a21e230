"""MATRES: does the first marked event start before or after the second?"""

import re
from dataclasses import replace
from pathlib import Path

from data_utils.corpora import contrast_sets
from data_utils.corpora.corpus import Conversion, Corpus, Row, hold_out, linked
from data_utils.corpora.events import tempeval
from data_utils.corpora.reading import damaged, known_label, read_table, read_xml
from data_utils.corpora.sources import Pinned, Sources
from data_utils.errors import located

REVISION = "qiangning/MATRES/ccac302b546401a1e55f2bd6097913083b5cd8d6"
TRAIN = (
    Pinned(REVISION, "timebank.txt", "217c7a5b51c7fa5fe5feed36dd10c6feed5e3dfa4dd736d45ccb37bea21bcb09"),
    Pinned(REVISION, "aquaint.txt", "eb42b25d873809dfa0494ee0564da30f153942a2af663f5a74660928210a340b"),
)
PLATINUM = Pinned(
    REVISION, "platinum.txt", "346be061630c01e8ac2624e16ed46b24506bf152334b0dee275ada7943d70daa"
)  # by event ids
TEST = Pinned(
    "qiangning/NeuralTemporalRelation-EMNLP19/f3015d5588b74341d98668d5a04897bea467c2ea",
    "data/testset-temprel.xml",
    "ea7913233b893d69003bc00ec600eb59c4ec7990753f7a5ebb180f941aec49ca",
)
CONTRAST = (
    Pinned(
        contrast_sets.REVISION,
        "MATRES/Platinum_subset_original.xml",
        "d8d90d8a7d743c5c23237313c0dff2b66a68b8617e3265a76eaf475ecc3a9a0f",
    ),
    Pinned(
        contrast_sets.REVISION,
        "MATRES/Platinum_subset_perturbed.xml",
        "5e70a9c7592d95dbd06e58a1953fcb96a6b242082cf384553e07cfe1f0bfe467",
    ),
)
LABELS = ("BEFORE", "AFTER", "EQUAL", "VAGUE")
TOKEN = re.compile(r"(?P<word>.+?)///.+///(?P<position>B|E1|M|E2|A)")  # the word may itself be a slash
TOKENIZER_SPACE = re.compile(r" (?=(?:[,.;:?!%)]|n't|'(?:s|re|ve|ll|d|m))(?: |$))|(?<=[($]) ")
SPACED_QUOTATION = re.compile(r'(?<!\S)" ([^"]+) "(?!\w)')


def read_annotations(path: Path, documents: tempeval.Documents, unresolved: list[str]) -> list[Row]:
    rows = []
    for line, (name, *verbs, first, second, label) in read_table(path, 6):
        known_label(path, line, label, LABELS)
        try:
            document = documents[name]
            events = [document.event_of(f"ei{number}") for number in (first, second)]
            if (words := [document.word(event) for event in events]) != verbs:
                raise tempeval.UnresolvedError(f"has {' and '.join(words)} there, not {' and '.join(verbs)}")
            rows.append(Row(f"{name}#{path.stem}-{line}", label, (document.passage(*events),), name))
        except tempeval.UnresolvedError as error:
            unresolved.append(located(path.name, line, f"{name} {error}"))
    return rows


def read_pairs(path: Path, group_by: str, kind: str) -> list[Row]:
    """The rows of a tokenised XML file, with punctuation rejoined so that they read like the training text."""
    rows = []
    for number, pair in enumerate(read_xml(path).iter("SENTENCE"), 1):
        words = []
        for token in (pair.text or "").split():
            if not (parts := TOKEN.fullmatch(token)):
                raise damaged(path, None, f"{token!r} in <SENTENCE> {number} is not word///lemma///POS///position")
            word, mark = parts["word"], parts["position"].lower()
            words.append(f"<{mark}>{word}</{mark}>" if mark in ("e1", "e2") else word)
        text = SPACED_QUOTATION.sub(r'"\1"', TOKENIZER_SPACE.sub("", " ".join(words)))
        group, label = pair.get(group_by), pair.get("LABEL")
        if not group or label not in LABELS or text.count("<e1>") != 1 or text.count("<e2>") != 1:
            needs = f"{group_by}, a LABEL among {', '.join(LABELS)}, one E1 token and one E2 token"
            raise damaged(path, None, f"<SENTENCE> {number} needs {needs}")
        rows.append(Row(f"{group}#{kind}-{number}", label, (text,), group))
    if not rows:
        raise damaged(path, None, "there is no <SENTENCE> element")
    return rows


def contrast_splits(originals: list[Row], edits: list[Row]) -> dict[str, list[Row]]:
    """`contrast_test` holds each original that has edits, followed by them."""
    complete = {row.group for row in originals} & {row.group for row in edits}
    together = sorted((row for row in originals + edits if row.group in complete), key=lambda row: row.group)
    return {"original_test": originals, "perturbed_test": edits, "contrast_test": together}


def convert(sources: Sources, labels: tuple[str, ...] = LABELS) -> Conversion:
    def kept(rows: list[Row]) -> list[Row]:
        return [row for row in rows if row.label in labels]

    unresolved: list[str] = []
    documents = tempeval.Documents(sources)
    rows = [row for file in TRAIN for row in read_annotations(sources.get(file), documents, unresolved)]
    train, dev = hold_out(linked(rows))
    splits = {"train": kept(train), "dev": kept(dev), "test": kept(read_pairs(sources.get(TEST), "DOCID", "test"))}
    notes = [
        "Dev is a fifth of the training documents; documents that share a passage stay together.",
        "The papers' training labels do not follow from the published annotation files. Their test labels do.",
    ]
    if paths := contrast_sets.find(sources, CONTRAST, notes):
        originals, edits = read_pairs(paths[0], "UNITID", "original"), read_pairs(paths[1], "UNITID", "edit")
        splits |= contrast_splits(kept(originals), kept(edits))
    return Conversion(splits, notes, unresolved)


CORPUS = Corpus(
    title="MATRES: order of events, four classes",
    credit="Qiang Ning, Hao Wu and Dan Roth (ACL 2018); test XML by Qiang Ning, Sanjay Subramanian and Dan Roth "
    f"(EMNLP 2019). {tempeval.CREDIT}",
    terms=f"No licence is stated for the annotations. {tempeval.TERMS}",
    published={
        "train + dev": "12,740 rows (AFTER: 4,481, BEFORE: 6,425, EQUAL: 418, VAGUE: 1,416), label names corrected",
        "test": "837 rows (AFTER: 271, BEFORE: 427, EQUAL: 30, VAGUE: 109), label names corrected",
    },
    convert=convert,
)
TWO_CLASS_CORPUS = replace(
    CORPUS,
    title="MATRES: order of events, BEFORE and AFTER only",
    published={"train + dev": "10,906 rows", "test": "698 rows"},
    convert=lambda sources: convert(sources, ("BEFORE", "AFTER")),
)
