"""Scoring any system's predicted labels against a gold file."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from data_utils.errors import Errors, InputError, located
from data_utils.metrics.accumulator import Accumulator, Scores, metric_names
from data_utils.rows import conll
from data_utils.rows.conllu import ConllU, is_conllu
from data_utils.rows.examples import Example, ExampleFile
from data_utils.rows.named import Named
from data_utils.rows.parts import Layout, Parts
from data_utils.rows.word_rows import WordRows
from data_utils.sources import layout_keys, with_inferred_labels
from data_utils.tables import as_text, casefold, has_header, is_prediction_column, printable, read_table, text_lines
from data_utils.tasks import task_type
from data_utils.tasks.base import TaskType
from data_utils.tasks.definition import Columns, TaskDef
from data_utils.text.cell_parsing import whole
from data_utils.text.ranges import is_ranges
from data_utils.tokens.inferred import describe_keys, label_keys

log = logging.getLogger(__name__)

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
_WHOLE_NUMBER = re.compile(r"-?\d+([.,]0+)?")


class _Guess(NamedTuple):
    line: int | None
    text: str
    uid: str | None = None
    may_abstain: bool = False  # it comes with probabilities, so an empty text means that the model was unsure
    letters: str | None = None  # of the row that it is for, if the file says


def _letters(parts: Parts) -> str:
    """A row's input, as far as another program would have left it alone."""
    return re.sub(r"\W", "", casefold("".join([parts.premise, *parts.hypotheses, *parts.words])))


def _from_conll(path: Path, task: TaskDef, errors: Errors) -> list[_Guess]:
    """The tags in its last column, or in the task's own field of CoNLL-U."""
    if is_conllu(path, None):
        return _sentences(ConllU(path, task.model_copy(update={"encoding": None}), errors, need_labels=True))
    word, width = next(iter((task.columns or Columns()).premises), None), conll.count_columns(path)
    if word and word.isdecimal() and int(word) >= width:  # the file has fewer columns than the gold one
        word = None
    plain = task.model_copy(update={"columns": Columns(premise=word, label=str(width)), "encoding": None})
    file = conll.Conll(path, plain, errors, need_labels=False)
    if not file.has_labels:
        raise InputError(located(path, None, "has one column, too few for a word and its tag. Add the tags."))
    return _sentences(file)


def _sentences(layout: Layout) -> list[_Guess]:
    rows = ((number, layout.parts(cells, 0)) for number, cells in layout.lines())
    return [_Guess(number, parts.label, letters=_letters(parts)) for number, parts in rows]


def _letters_in(header: list[str], task: TaskDef) -> Callable[[list[str]], str | None]:
    """A way to get a row's input from a table of predictions, which gives None if the table lacks it."""
    layout = Named(header, task)
    layout.label = layout.uid = layout.group = None
    layout.marks = {}
    complete = not layout.missing() and (layout.question is not None or not (task.columns and task.columns.question))

    def letters(cells: list[str]) -> str | None:
        with suppress(InputError):
            return _letters(layout.parts(cells, 0)) if complete else None
        return None

    return letters


def _predicted(path: Path, task: TaskDef, errors: Errors, *, by_word: bool) -> list[_Guess]:
    """One label a line, or what `predict.py` writes with --output or --score."""
    if task.data_format == "Sequence" and path.suffix.lower() in conll.SUFFIXES:
        return _from_conll(path, task, errors)
    if path.suffix.lower() == ".json" and not _is_table(path):
        return _from_score_file(path)
    if _is_table(path):
        table = read_table(path, ["prediction"], errors)
        header = [casefold(name) for name in table.header]
        uid_names = [casefold(name) for name in (task.columns and task.columns.uid, "uid") if name]
        uid = next((header.index(x) for x in uid_names if x in header), None)
        latest = max(filter(is_prediction_column, header), key=len)
        if latest != "prediction":
            log.info("%s was predicted more than once. Its column %s is scored.", path, latest)
        if by_word:
            columns = (task.columns or Columns()).model_copy(update={"label": latest})
            plain = task.model_copy(update={"columns": columns, "encoding": None, "sheet": None})
            return _sentences(ExampleFile(path, plain, errors, need_labels=False).layout)
        label = header.index(latest)
        ours = any("probabilit" in name for name in header[label:])
        letters = _letters_in(table.header, task)
        return [
            _Guess(n, cells[label].strip(), None if uid is None else cells[uid].strip(), ours, letters(cells))
            for n, cells in table.lines
        ]
    return [_Guess(number, text.strip()) for number, text in text_lines(path) if text.strip()]


def _from_score_file(path: Path) -> list[_Guess]:
    try:
        content = json.loads(path.read_bytes())
        if content and all(isinstance(text, str) for text in content.values()):  # SQuAD's answers by id
            return [_Guess(None, text, uid) for uid, text in content.items()]
        labels = [label or "" if isinstance(label, str | None) else json.dumps(label) for label in content["labels"]]
        uids = [str(uid) for uid in content.get("uids", [])]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(located(path, None, "has no `labels` list. Give a file with one label a line.")) from None
    by_row = len(uids) == len(labels)  # a ranking task's are those of its candidates
    return [_Guess(None, label, uids[n] if by_row else None, True) for n, label in enumerate(labels)]


def _is_table(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        with path.open("rb") as file:
            if file.read(10) == b'{"metrics"':
                return False
    return has_header(path, ["prediction"] if path.suffix.lower() in _TABLES else ["uid", "prediction"])


def _are_class_ids(guesses: list[_Guess], kind: TaskType) -> bool:
    """Where a label is itself a number, numbers are always names."""
    if not (guesses and kind.named_labels) or any(map(_WHOLE_NUMBER.fullmatch, kind.names)):
        return False
    try:
        words = {word for guess in guesses for word in kind.label_words(guess.text)}
        return bool(words) and all(map(_WHOLE_NUMBER.fullmatch, words))
    except InputError:
        return False  # reported with its line when the predictions are read


def _count_rows(guesses: list[_Guess]) -> bool:
    """Whether the uids are those that `predict.py` gives an input without any."""
    return [guess.uid for guess in guesses] == [str(n) for n in range(len(guesses))]


def _joined(guesses: list[_Guess], uids: list[str], gold: Path, path: Path) -> list[_Guess]:
    """The predictions in the order of the gold rows' uids."""
    known, errors, by_uid = set(uids), Errors(), dict[str, _Guess]()
    printed = {printable(uid): uid for uid in uids if not uid.isprintable()}
    for guess in guesses:
        uid = guess.uid or ""
        uid = uid if uid in known else printed.get(uid, whole(uid))
        if uid not in known:
            errors.add(path, guess.line, f"the uid {uid!r:.80} is not in {gold}. Correct it or remove the row.")
        elif by_uid.setdefault(uid, guess) is not guess:
            errors.add(path, guess.line, f"the uid {uid!r:.80} has a prediction already. Keep one of them.")
    errors.check()
    if missing := [uid for uid in uids if uid not in by_uid]:
        cause = f"has no prediction for {len(missing):,} row(s) of {gold}, such as {missing[0]!r:.80}. Add them."
        raise InputError(located(path, None, cause))
    return [by_uid[uid] for uid in uids]


def _refuse_other_texts(examples: Iterable[Example], guesses: list[_Guess], gold: Path, path: Path) -> None:
    for example, guess in zip(examples, guesses, strict=True):
        if guess.letters not in (None, _letters(example.parts)):
            cause = (
                f"the text is not that of line {example.line} of {gold}. Give the rows in its order, or with its uids."
            )
            raise InputError(located(path, guess.line, cause))


def _as_in_training(name: str, task: TaskDef, training: Path) -> TaskDef:
    """The task with the labels, the metrics and the positive label that training on this file would give it."""
    labelled = with_inferred_labels(name, task, training).model_copy(update=layout_keys(task, training))
    if task.task_type != "Classification" or (task.metric_meta and task.label_names):
        return labelled
    counts = Counter(example.label for example in ExampleFile(training, labelled, Errors(), need_labels=True))
    del counts[None]
    keys = label_keys(labelled, counts, listed=bool(task.label_names))
    left_open = {key: value for key, value in keys.items() if key not in task.model_fields_set}
    labelled = labelled.model_copy(update=left_open)
    for line in describe_keys(labelled, left_open.keys() - {"metric_meta"}):
        log.info("%s", line)
    return labelled


def score_labels(
    name: str, task: TaskDef, gold: Path, predictions: Path, encoding: str | None = None, sheet: str | None = None
) -> Scores:
    """`encoding` and `sheet` are those of `gold`."""
    lists_labels, training = bool(task.labels), Path(task.files.get("train", ""))
    if not training.is_file() or (gold.is_file() and training.samefile(gold)):
        training, task = gold, task.with_encoding(encoding).with_sheet(sheet)
    task = _as_in_training(name, task, training).with_encoding(encoding).with_sheet(sheet)
    errors, kind, accumulator = Errors(), task_type(task), Accumulator(task, metric_names(task, gold.stem))
    examples = ExampleFile(gold, task, errors, need_labels=True)
    uids, layout = [example.parts.uid for example in examples], examples.layout
    guesses = _predicted(predictions, task, errors, by_word=isinstance(layout, WordRows))
    errors.check()
    for note in examples.notes():
        log.info("%s: %s", gold, note)
    is_predicted = isinstance(layout, ConllU) or (isinstance(layout, conll.Conll) and layout.tag == layout.width - 1)
    if is_predicted and gold.samefile(predictions):
        cause = "its column of tags would be scored against itself. Pass the gold file as --gold, or set `columns`."
        raise InputError(located(gold, None, cause))
    is_numbered = isinstance(layout, conll.Conll | ConllU | WordRows)
    has_uids = not (is_numbered or (isinstance(layout, Named) and layout.uid is None))
    by_order = not (has_uids and any(guess.uid for guess in guesses))
    if has_uids and _count_rows(guesses) and set(uids) != {guess.uid for guess in guesses}:
        if any(guess.letters is None for guess in guesses):
            cause = f"its uids are row numbers and not those of {gold}, and it has no texts to show that their order"
            raise InputError(located(predictions, None, f"{cause} is the same. Predict that file, or add the texts."))
        by_order = True
    if not by_order:
        guesses = _joined(guesses, uids, gold, predictions)
    if len(guesses) != len(uids):
        cause = (
            f"holds {len(guesses):,} predictions for the {len(uids):,} rows of {gold}. Give one for each row, in order."
        )
        raise InputError(located(predictions, None, cause))
    if by_order:
        _refuse_other_texts(examples, guesses, gold, predictions)
    if _are_class_ids(guesses, kind):
        if not lists_labels:
            cause = "holds class ids, and the task does not say which label has which. List its `labels` in that order."
            raise InputError(located(predictions, None, cause))
        log.info("%s holds class ids: 0 is %r, and so on in the order of `labels`.", predictions, kind.names[0])
        kind = task_type(task.model_copy(update={"labels": [str(n) for n in range(len(kind.names))]}))
    for example, (line, text, _, may_abstain, _) in zip(examples, guesses, strict=True):
        try:
            if example.parts.raw and (text == "[]" or is_ranges(text)):
                text = as_text(example.parts.raw.tags(text))
            unsure = may_abstain and not (text or kind.empty_is_label or kind.per_token)
            guess = None if unsure else kind.parse_guess(text, example.parts.candidate_ids, example.parts.count)
            accumulator.add(example.label, guess, example.group)
        except InputError as error:
            errors.add(predictions, line, str(error))
    for text, cause in kind.decimals.doubts("") if kind.continuous else ():
        errors.add(predictions, next(guess.line for guess in guesses if guess.text == text), cause)
    errors.check()
    return accumulator.scores()
