"""MC-TACO: is this answer to a question about time plausible?"""

import re
from dataclasses import replace
from pathlib import Path

from data_utils.corpora import contrast_sets
from data_utils.corpora.commonsense import durations
from data_utils.corpora.corpus import Conversion, Corpus, Row, hold_out, with_question
from data_utils.corpora.reading import known_label, read_table
from data_utils.corpora.sources import Pinned, Sources

REVISION = "CogComp/MCTACO/0ba9b790ad5a87ab3eef0f0cb7819408192f9729"
DEV = Pinned(REVISION, "dataset/dev_3783.tsv", "8de54f6d3e0a6466e4ba2c5179c7f9ac3442eeba8683c46fd712f5f54751d6dd")
TEST = Pinned(REVISION, "dataset/test_9442.tsv", "47e12f88559eb0735eeca2af2d0a3ed48efb3bb2742ff31de9fcfc9a76094354")
CONTRAST = (
    Pinned(
        contrast_sets.REVISION,
        "MCTACO/original.tsv",
        "29da15abf6e18c45e90864a29ce22437adf871e10ba6dce530c6c4eec942a6f7",
    ),
    Pinned(
        contrast_sets.REVISION, "MCTACO/changed.tsv", "c84121b5dfdbefcd58380c83f3286da5a75345bf719a054e1b9ca8dbc11eff9f"
    ),
)
LABELS = ("no", "yes")
# The contrast sets join sentence and question, at times without a full stop between them.
SENTENCE_AND_QUESTION = re.compile(
    r"(.+) ((?:How|What|When|Why|Where|Who|Which|For|At|After|Is|Are|Was|Were|Do|Does|Did|Will|Would|Has|Have|Can) .+)"
)


def read(path: Path) -> list[Row]:
    return [
        Row(
            f"{path.stem}-{line}",
            known_label(path, line, label, LABELS),
            (with_question(sentence, question), answer),
            group=sentence,
        )
        for line, (sentence, question, answer, label, _category) in read_table(path, 5)
    ]


def read_contrast(path: Path) -> list[Row]:
    rows = []
    for line, (_, text, answer, label) in read_table(path, 4, header="index"):
        parts = SENTENCE_AND_QUESTION.fullmatch(text)
        premise = with_question(*parts.groups()) if parts else with_question("", text)
        rows.append(Row(f"{path.stem}-{line}", known_label(path, line, label, LABELS), (premise, answer), text))
    return rows


def convert(sources: Sources) -> Conversion:
    train, dev = hold_out(read(sources.get(DEV)))
    notes = ["MC-TACO has no training set: train and dev divide its dev file, with a fifth of the sentences as dev."]
    splits = {"train": train, "dev": dev, "test": read(sources.get(TEST))}
    if paths := contrast_sets.find(sources, CONTRAST, notes):
        splits["original_test"], splits["perturbed_test"] = map(read_contrast, paths)
    return Conversion(splits, notes)


def with_normalized_durations(conversion: Conversion) -> Conversion:
    splits = {
        split: [replace(row, texts=(row.texts[0], durations.normalize(row.texts[1]))) for row in rows]
        for split, rows in conversion.splits.items()
    }
    changed = sum(
        old != new for split in splits for old, new in zip(conversion.splits[split], splits[split], strict=True)
    )
    return replace(
        conversion, splits=splits, notes=[*conversion.notes, f"Durations were normalised in {changed:,} answers."]
    )


CORPUS = Corpus(
    title="MC-TACO: temporal common sense",
    credit="Ben Zhou, Daniel Khashabi, Qiang Ning and Dan Roth (EMNLP 2019).",
    terms="No licence is stated. Use it for research, and do not redistribute it.",
    published={"train + dev": "3,783 rows (no: 2,554, yes: 1,229)", "test": "9,442 rows (no: 6,244, yes: 3,198)"},
    convert=convert,
)
