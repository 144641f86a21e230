"""Hashes that related rows have in common. They follow from a row's text, and not from its tokens or its place."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_utils import hub
from data_utils.errors import InputError, located
from data_utils.rows.examples import text_hash
from data_utils.tables import casefold
from data_utils.tasks.base import Record
from data_utils.tasks.definition import TaskDef
from data_utils.text.normal_forms import letters, message
from data_utils.tokens.records import RecordFile
from data_utils.tokens.tokenizer import model_source, trained_folder

FILE = "fingerprints.npy"  # in a model folder
# The columns of a table of fingerprints. 0 stands for none.
TEXT, CONTEXT, FIRST_SENTENCE, LAST_SENTENCE, DOCUMENT, MESSAGE = COLUMNS = range(6)
SHORTEST_SENTENCE = 30  # in letters. Shorter ones recur by chance
_EVENT_MARK = re.compile("</?e[12]>")
_QUESTION = re.compile("<q>.*</q>", re.S)
_SENTENCE_END = re.compile(r"""[.!?]["'\s]*\s""")

Fingerprints = NDArray[np.uint64]


def label_name(record: Record, file: RecordFile) -> str:
    """The label, in a form that a row's copies have too."""
    kind, gold = file.kind, file.kind.gold(record)
    if kind.named_labels and gold is not None:
        return "\0".join(sorted({casefold(kind.names[n]) for n in kind.classes(gold)}))
    return str(gold)


def text_fingerprints(task: TaskDef, texts: list[str], uid: str, group: str) -> list[int]:
    """The columns before MESSAGE, which do not depend on the row's label."""
    if task.data_format == "Sequence":
        texts = [" ".join(texts)]
    context = _EVENT_MARK.sub("", texts[0]) if task.events else texts[0]
    if task.has_question:
        context = _QUESTION.sub("", context).strip() or context
    keys = [""] * MESSAGE
    keys[TEXT] = "\0".join(map(letters, texts))
    keys[CONTEXT] = keys[TEXT] if [context] == texts else letters(context)
    if task.events or task.data_format == "Sequence":  # corpora cut such rows from the same texts in different ways
        first, *others = _SENTENCE_END.split(context.strip())
        for column, sentence in ((FIRST_SENTENCE, first), (LAST_SENTENCE, others[-1] if others else "")):
            if len(sentence := letters(sentence)) >= SHORTEST_SENTENCE:
                keys[column] = sentence
    group = casefold(group)
    if group and task.columns and task.columns.group:
        keys[DOCUMENT] = f"\1{casefold(task.columns.group)}\0{group}"
    elif task.group_by == "uid_prefix" and "#" in uid and not group.isdecimal():  # numbers restart in each file
        keys[DOCUMENT] = f"\1{group}"
    return [text_hash(key) if key else 0 for key in keys]


def fingerprints(record: Record, file: RecordFile) -> list[int]:
    texts = file.texts(record)
    messages = [letters(message(text)) for text in texts]
    with_label = text_hash("\2".join([*messages, label_name(record, file)])) if all(messages) else 0
    return [*text_fingerprints(file.task, texts, record["uid"], str(record.get("group", ""))), with_label]


def read_fingerprints(path: Path | None) -> Fingerprints:
    if not (path and path.is_file()):
        return np.zeros(0, np.uint64)
    try:
        return np.asarray(np.load(path), np.uint64)
    except (ValueError, EOFError):
        raise InputError(located(path, None, "damaged. Restore the folder from a copy.")) from None


def model_fingerprints(model: str) -> Fingerprints:
    """Those of all the rows that a model has learnt from. A pretrained encoder has none."""
    return read_fingerprints(hub.fetch(model_source(model), FILE) if trained_folder(model) else None)


def write_fingerprints(learnt: Fingerprints, path: Path) -> None:
    if len(learnt):
        np.save(path, learnt)
