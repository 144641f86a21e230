"""CosmosQA: which of four answers follows from the story by common sense?"""

from pathlib import Path

from data_utils.corpora.corpus import Conversion, Corpus, Row, digest, hold_out, with_question
from data_utils.corpora.reading import known_label, read_csv, read_json_lines
from data_utils.corpora.sources import Pinned, Sources
from data_utils.errors import located

REVISION = "wilburOne/cosmosqa/b6eb99cca4e2a51dd28a9a6f562534872d851639"
TRAIN = Pinned(REVISION, "data/train.csv", "d8d5ca1f9f6534b6530550718591af89372d976a8fc419360fab4158dee4d0b2")
VALID = Pinned(REVISION, "data/valid.csv", "a6a94fc1463ca82bb10f98ef68ed535405e6f5c36e044ff8e136b5c19dea63f3")
TEST = Pinned(REVISION, "data/test.jsonl", "70005196dc2588b95de34f1657b25e2c1a4810cfe55b5bb0c0e15580c37b3ed0")
TEXTS = ("context", "question", "answer0", "answer1", "answer2", "answer3")
LABELS = ("0", "1", "2", "3")


def read(path: Path, unresolved: list[str]) -> list[Row]:
    labelled = path.suffix == ".csv"
    rows = []
    for line, record in read_csv(path, [*TEXTS, "label"]) if labelled else read_json_lines(path, TEXTS):
        label = known_label(path, line, record["label"].strip(), LABELS) if labelled else ""
        if empty := [key for key in TEXTS if not isinstance(record[key], str) or not record[key].strip()]:
            unresolved.append(located(path.name, line, f"{empty[0]} holds no text"))
            continue
        context, question, *answers = (record[key] for key in TEXTS)
        group = digest(" ".join(context.split()))
        texts = (with_question(context, question), *answers)
        rows.append(Row(f"{group}#{line}", label, texts, group, multiple_choice=True))
    return rows


def convert(sources: Sources) -> Conversion:
    unresolved: list[str] = []
    valid = read(sources.get(VALID), unresolved)
    if train_path := sources.find(TRAIN):
        train, dev = read(train_path, unresolved), valid
        notes = ["Train and dev are the official training and validation sets."]
    else:
        train, dev = hold_out(valid)
        notes = [
            "There is no train.csv here, so train and dev divide valid.csv, with a fifth of the contexts as dev. "
            f"Scores are not comparable with published ones. The training set is at {TRAIN.url()}."
        ]
    splits = {"train": train, "dev": dev}
    if test_path := sources.find(TEST):
        splits["test"] = read(test_path, unresolved)
    notes.append(
        "The official test set has no public labels, so report scores on dev."
        + ("" if test_path else " There is no test.jsonl here, and no test split was written.")
    )
    return Conversion(splits, notes, unresolved)


CORPUS = Corpus(
    title="CosmosQA: reading comprehension with common sense",
    credit="Lifu Huang, Ronan Le Bras, Chandra Bhagavatula and Yejin Choi (EMNLP 2019).",
    terms="CC BY 4.0, by its Hugging Face dataset card. The authors warn that the blog text may be offensive.",
    published={"train + dev": "35,888 rows with test; the published files have 25,262 + 2,985, and 6,963 in test"},
    convert=convert,
)
