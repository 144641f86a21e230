"""A file with a tag for each word, or with entities as ranges, as the one task of a fit."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from data_utils.errors import Errors, InputError
from data_utils.rows import conll
from data_utils.rows.examples import ExampleFile
from data_utils.rows.frame import Frame, Source
from data_utils.rows.label_checks import label_error
from data_utils.rows.named import text_names
from data_utils.rows.word_rows import names_sentence_id
from data_utils.sources import layout_keys, with_inferred_labels
from data_utils.tables import Line, Table, as_text, casefold
from data_utils.tasks.base import Prediction
from data_utils.tasks.definition import Columns, TaskDef
from data_utils.tasks.tagging import are_class_ids
from data_utils.text.cell_parsing import text_list
from data_utils.text.ranges import is_ranges, ranges_in
from data_utils.text.schemes import unknown_tag
from mt_dnn.fitting.columns import ROWS_JUDGED, text_column
from mt_dnn.fitting.dataset import FEWEST_ROWS, Dataset, LabelColumn, task_name
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.inference.output_tables import answer_cells, range_layout

log = logging.getLogger(__name__)

TAGGING = "SequenceLabeling"


def is_column_file(config: FitConfig) -> bool:
    """Whether the file is CoNLL, and has no header that --label could mean."""
    if config.file.suffix.lower() in conll.SUFFIXES:
        return True
    return all(name.isdecimal() for name in config.label) and conll.is_conll(config.file, config.encoding)


def _lists(cells: Sequence[str]) -> list[list[str]]:
    with suppress(InputError):
        return [text_list(cell) for cell in cells]
    return []


def _holds_tags(name: str, columns: dict[str, list[str]]) -> bool:
    """Whether a column holds ranges, tags such as B-PER, or a value for each word of another column."""
    rows = [n for n, cell in enumerate(columns[name]) if cell.strip()]
    cells = [columns[name][n].strip() for n in rows]
    for cell in filter(is_ranges, cells):
        with suppress(InputError):
            if ranges_in(cell):
                return True
    tags = _lists(cells)
    names = {tag for own in tags for tag in own}
    if "O" in names and 2 * sum(tag.startswith(("B-", "I-")) for tag in names) >= max(len(names), 2):
        return True
    lengths = list(map(len, tags))
    if len(set(lengths)) > 2:
        others = (_lists([own[n] for n in rows]) for other, own in columns.items() if other != name)
        return any(list(map(len, words)) == lengths for words in others)
    return _has_word_rows(columns)


def _has_word_rows(columns: dict[str, list[str]]) -> bool:
    """Words with their sentence's id. Beside the sentence's text, a word is rather what a class is asked for."""
    if "text" in columns or {"word", "words", "token", "tokens"}.isdisjoint(columns):
        return False
    ids = (
        set(cells) for name, cells in columns.items() if names_sentence_id(name) and 2 * len(set(cells)) < len(cells)
    )
    return any(all(len(cell.split()) <= 2 for cell in own) for own in ids)


def read_dataset(
    table: Table, config: FitConfig, errors: Errors, index: Sequence[object], path: Path | None
) -> Dataset:
    """`path` is the table's file, if it has one."""
    top = list(islice(table.lines, ROWS_JUDGED))
    table = replace(table, lines=chain(top, table.lines))
    columns = {casefold(name): [line.cells[n] for line in top] for n, name in enumerate(table.header)}
    given, labels = config.task_types, list(map(casefold, config.label))
    types = [given.get(name) or given.get("") or (TAGGING if _holds_tags(name, columns) else "") for name in labels]
    if TAGGING not in types:
        return Dataset(table, str(config.file), config, errors, index)
    text = next(iter(config.text), None)
    if not text and columns.keys().isdisjoint(text_names(TaskDef(data_format="Sequence", task_type=TAGGING))):
        try:
            text = text_column(columns, [*labels, casefold(config.group or "")])
        except InputError as error:
            raise InputError(f"{config.file}: {error}") from None
    return TaggedDataset(path or Frame(str(config.file), table.header, list(table.lines)), config, errors, text, index)


class TaggedDataset(Dataset):
    """Its rows are sentences or texts, whatever the file's own rows are."""

    def __init__(
        self, source: Source, config: FitConfig, errors: Errors, text: str | None, index: Sequence[object] = ()
    ) -> None:
        self.source, self._errors = str(config.file), errors
        if len(config.label) > 1 or len(config.text) > 1 or config.blank:
            raise self._error("a tagger learns one column of tags from one text. Pass one --label, and no --blank.")
        task = self._task(source, config, text)
        file = ExampleFile(source, task, errors, need_labels=False)
        self._examples, self._ranges = list(self._limited(file)), range_layout(file)
        errors.check()
        for note in file.notes():
            log.info("%s", note)
        self.header, self.group, columns = file.layout.header, config.group, task.columns or Columns()
        if file.table:  # the model looks for the same columns in new files
            premise, label = (self.header[place or 0] for place in (file.table.premise, file.table.label))
            columns = columns.model_copy(update={"premise": premise, "label": label})
        self.lines = [Line(x.line, list(map(str, x.cells))) for x in self._examples]
        self._number_rows(index if len(index) == len(self.lines) else ())
        self.texts = [(x.parts.raw.text if x.parts.raw else " ".join(x.parts.words),) for x in self._examples]
        self.text_columns, name = columns.premises or ["words"], columns.label or "tags"
        task = task.model_copy(update={"columns": columns, "sheet": None})
        column = LabelColumn(name, task, [x.label for x in self._examples])
        self.tasks, self.labelled = {task_name("tags" if name.isdecimal() else name, ()): column}, column.labelled
        if len(self.labelled) < FEWEST_ROWS:
            raise self._error(f"only {len(self.labelled)} text(s) have tags. Label at least {FEWEST_ROWS}.")
        if stray := label_error(task, len(self.labelled)):
            raise self._error(stray)

    def _task(self, source: Source, config: FitConfig, text: str | None) -> TaskDef:
        columns = Columns(premise=text, label=next(iter(config.label), None), group=config.group)
        task = TaskDef(data_format="Sequence", task_type=TAGGING, columns=columns, metric_meta=["ACC"])
        task = task.with_encoding(config.encoding).with_sheet(config.sheet)
        task = with_inferred_labels("tags", task, source).model_copy(update=layout_keys(task, source))
        if are_class_ids(task.label_names):
            raise self._error(
                "its tags are numbers, which do not say where an entity starts. Write their names, such as B-PER, or "
                "list those as `labels` in a task file for train.py."
            )
        if "o" in map(casefold, task.label_names) and not unknown_tag(task.label_names):
            return task.model_copy(update={"metric_meta": ["EntityF1"]})
        return task

    def inputs(self, row: int) -> Sequence[str]:
        return list(self._examples[row].parts.words)

    def text_cells(self, row: int) -> list[str]:
        return [as_text(self.inputs(row))]

    def cells(self, name: str) -> list[str]:
        """The tags as a list for each row, or the groups."""
        return [x.parts.group if name == self.group else x.parts.label for x in self._examples]

    def answer_cells(self, name: str, row: int, answer: Prediction) -> list[object]:
        return answer_cells(self._examples[row], answer, self.tasks[name].kind, self._ranges)
