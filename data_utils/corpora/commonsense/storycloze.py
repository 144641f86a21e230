"""Story Cloze: which of two sentences ends the story?"""

import re
from pathlib import Path

from data_utils.corpora.corpus import Conversion, Corpus, Row, hold_out
from data_utils.corpora.reading import damaged, known_label, read_csv
from data_utils.corpora.sources import Sources
from data_utils.errors import InputError

FORM = "https://cs.rochester.edu/nlp/rocstories/"
SENTENCES = [f"InputSentence{number}" for number in (1, 2, 3, 4)]
ENDINGS = [f"RandomFifthSentenceQuiz{number}" for number in (1, 2)]
COLUMNS = ["InputStoryid", *SENTENCES, *ENDINGS]
ANSWER = "AnswerRightEnding"
LABELS = {"1": "0", "2": "1"}


def find(sources: Sources, part: str, years: tuple[str, ...]) -> Path | None:
    """The `val` or `test` file of the first of `years` that has one. Every such file has "test" in its usual name."""
    for year in years:
        paths = [
            path
            for name, copies in sources.by_name.items()
            if name.lower().endswith(".csv") and not name.startswith(".") and year in name
            if part == next((word for word in ("val", "test") if word in name.lower()), None)
            for path in copies
        ]
        if paths:
            return sources.only(paths)
    return None


def read(path: Path, *, labelled: bool) -> list[Row]:
    rows: dict[str, Row] = {}
    for line, record in read_csv(path, [*COLUMNS, ANSWER] if labelled else COLUMNS):
        if empty := [column for column in COLUMNS if not record[column].strip()]:
            raise damaged(path, line, f"{empty[0]} is empty")
        uid, answer = record["InputStoryid"].strip(), record.get(ANSWER, "").strip()
        if uid in rows:
            raise damaged(path, line, f"the story id {uid} is used twice")
        label = LABELS[known_label(path, line, answer, LABELS)] if labelled or answer else ""
        story = " ".join(record[column] for column in SENTENCES)
        group = re.sub(r"\W", "", story).casefold()
        rows[uid] = Row(uid, label, (story, *(record[column] for column in ENDINGS)), group, multiple_choice=True)
    return list(rows.values())


def convert(sources: Sources) -> Conversion:
    train_path, test_path = find(sources, "val", ("2018", "2016")), find(sources, "test", ("2016", "2018"))
    if train_path is None or test_path is None:
        problem = (
            f"{sources.folder}: the Story Cloze files are not both here"
            if sources.folder
            else "Story Cloze cannot be downloaded"
        )
        raise InputError(
            f"{problem}. Request the 2018 validation set and the 2016 test set at {FORM} and name their folder with "
            "--source. Each file is a .csv whose name holds its year and 'val' or 'test'."
        )
    rows, test = read(train_path, labelled=True), read(test_path, labelled=False)
    test_ids, test_stories = {row.uid for row in test}, {row.group for row in test}
    fresh = [row for row in rows if row.uid not in test_ids and row.group not in test_stories]
    train, dev = hold_out(fresh)
    notes = [
        f"Train and dev divide {train_path.name}, with a fifth of the stories as dev. Test is {test_path.name}.",
        f"Stories left out of train and dev because they are also in test: {len(rows) - len(fresh):,}.",
    ]
    return Conversion({"train": train, "dev": dev, "test": test}, notes)


CORPUS = Corpus(
    title="Story Cloze: choosing the end of a story",
    credit="Nasrin Mostafazadeh and colleagues (2016); 2018 version by Rishi Sharma, James Allen, Omid Bakhshandeh and "
    "Nasrin Mostafazadeh.",
    terms=f"Given out on request, at {FORM}. The terms of that request apply.",
    published={"train + dev": "1,571 rows", "test": "1,871 rows"},
    convert=convert,
)
