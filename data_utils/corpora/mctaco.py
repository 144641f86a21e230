"""MC-TACO: is this answer to a question about time plausible?"""

from pathlib import Path

from data_utils.corpora.corpus import Conversion, Corpus, Row, hold_out, with_question
from data_utils.corpora.reading import known_label, read_table
from data_utils.corpora.sources import Pinned, Sources

REVISION = "CogComp/MCTACO/0ba9b790ad5a87ab3eef0f0cb7819408192f9729"
DEV = Pinned(REVISION, "dataset/dev_3783.tsv", "8de54f6d3e0a6466e4ba2c5179c7f9ac3442eeba8683c46fd712f5f54751d6dd")
TEST = Pinned(REVISION, "dataset/test_9442.tsv", "47e12f88559eb0735eeca2af2d0a3ed48efb3bb2742ff31de9fcfc9a76094354")
LABELS = ("no", "yes")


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


def convert(sources: Sources) -> Conversion:
    train, dev = hold_out(read(sources.get(DEV)))
    notes = ["MC-TACO has no training set: train and dev divide its dev file, with a fifth of the sentences as dev."]
    return Conversion({"train": train, "dev": dev, "test": read(sources.get(TEST))}, notes)


CORPUS = Corpus(
    title="MC-TACO: temporal common sense",
    credit="Ben Zhou, Daniel Khashabi, Qiang Ning and Dan Roth (EMNLP 2019).",
    terms="No licence is stated. Use it for research, and do not redistribute it.",
    published={"train + dev": "3,783 rows (no: 2,554, yes: 1,229)", "test": "9,442 rows (no: 6,244, yes: 3,198)"},
    convert=convert,
)
