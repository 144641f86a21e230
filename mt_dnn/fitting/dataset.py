"""The user's table, checked: its texts, and each label column as a task."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from data_utils.errors import Errors, InputError
from data_utils.rows.examples import infer_labels
from data_utils.rows.in_memory import RowErrors
from data_utils.rows.label_checks import stray_error
from data_utils.rows.named import joined_text
from data_utils.rows.verdicts import Verdicts
from data_utils.sources import MOST_INFERRED_LABELS
from data_utils.tables import Line, Table, as_text, casefold, check_columns
from data_utils.tasks import TASK_TYPES, task_type
from data_utils.tasks.base import Label, Prediction, TaskType
from data_utils.tasks.definition import Columns, DataFormat, TaskDef
from data_utils.text.cell_parsing import is_marked, no_error
from data_utils.text.label_cells import mark_count
from mt_dnn.fitting.columns import is_placeholder, label_type, text_column
from mt_dnn.fitting.settings import JOIN, FitConfig

log = logging.getLogger(__name__)

FEWEST_ROWS, MOST_ROWS = 10, 1_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class LabelColumn:
    name: str
    task: TaskDef
    labels: list[Label]  # None where a row has none

    @cached_property
    def kind(self) -> TaskType:
        return task_type(self.task)

    @property
    def labelled(self) -> list[int]:
        return [row for row, label in enumerate(self.labels) if label is not None]


class Dataset:
    def __init__(
        self, table: Table, source: str, config: FitConfig, errors: Errors, index: Sequence[object] = ()
    ) -> None:
        """`index` is a DataFrame's, by which the tables that are written name its rows."""
        self.source, self.header, self._errors = source, table.header, errors
        self.lines: list[Line] = list(self._limited(table.lines))
        errors.check()
        self._number_rows(index)
        if len(self.lines) < FEWEST_ROWS:
            raise self._error(f"has {len(self.lines)} row(s). Give it at least {FEWEST_ROWS}, and better a hundred.")
        spelled = {casefold(name): name for name in self.header}
        labels, texts = [spelled[casefold(name)] for name in config.label], self._named_texts(config.text)
        self.text_columns = [name for own in texts for name in own]
        self.group = spelled[casefold(config.group)] if config.group else None
        taken = [*labels, self.group or ""]
        types, self._blank = config.task_types, config.blank
        self._turned_down = self._rows_turned_down([*labels, *self.text_columns])
        if types == {"": "MultiLabel"} and len(labels) > 1:
            labels = [self._joined_marks(labels)]
        try:
            columns = {name: self.cells(name) for name in self.header} if not self.text_columns else {}
            self.text_columns = self.text_columns or [text_column(columns, [*labels, *taken])]
            given = {name: types.get(casefold(name)) or types.get("") for name in labels}
            kinds = {name: kind or label_type(name, self._label_cells(name)) for name, kind in given.items()}
        except InputError as error:
            raise self._error(str(error)) from None
        if config.blank and "MultiLabel" not in kinds.values():
            raise self._error("--blank is for several labels a row. Leave it out, or pass --task_type MultiLabel.")
        self._premises = texts[0] if texts else self.text_columns
        hypotheses = (self._filled(name, "text") for name in self.text_columns[len(self._premises) :])
        self.texts: list[tuple[str, ...]] = list(zip(self._first_texts(), *hypotheses, strict=True))
        self.tasks: dict[str, LabelColumn] = {}
        for name, kind in kinds.items():
            self.tasks[task_name(name, self.tasks)] = self._label_column(name, kind, table.delimiter)
        self.labelled = sorted({row for column in self.tasks.values() for row in column.labelled})
        if self.group:
            self._filled(self.group, "group", self.labelled)
        errors.check()

    def _limited(self, rows: Iterable[T]) -> Iterator[T]:
        for count, row in enumerate(rows):
            if count == MOST_ROWS:
                raise self._error(
                    f"has more than {MOST_ROWS:,} rows. Use train.py, which does not hold them in memory."
                )
            yield row

    def _number_rows(self, index: Sequence[object]) -> None:
        self.place = "index" if isinstance(self._errors, RowErrors) else "line"  # what a row's number is
        self.places = list(index) or [line.number for line in self.lines]

    def _named_texts(self, given: list[str]) -> list[list[str]]:
        """The columns of each text. `subject+body` names two, unless a column is called so."""
        spelled = {casefold(name): name for name in self.header}
        texts = [[name] if casefold(name) in spelled else name.split(JOIN) for name in given]
        check_columns(Path(self.source), None, self.header, [name for own in texts for name in own])
        if any(len(own) > 1 for own in texts[1:]):
            raise self._error("only the first text of a pair can join several columns. Give that --text first.")
        return [[spelled[casefold(name)] for name in own] for own in texts]

    def _first_texts(self) -> list[str]:
        if len(self._premises) == 1:
            return self._filled(self._premises[0], "text")
        texts = list(map(joined_text, zip(*map(self.cells, self._premises), strict=True)))
        for line in (line for line, text in zip(self.lines, texts, strict=True) if not text):
            self._errors.add(self.source, line.number, "the text's columns are empty. Fill one in or remove the row.")
        return texts

    @property
    def is_tagged(self) -> bool:
        return any(column.kind.per_token for column in self.tasks.values())

    def inputs(self, row: int) -> Sequence[str]:
        """The row as `Predictor.predict` takes it."""
        return self.texts[row]

    def text_cells(self, row: int) -> list[str]:
        """What training reads under `text_columns`."""
        return [self.lines[row].cells[self.header.index(name)].strip() for name in self.text_columns]

    def answer_cells(self, name: str, row: int, answer: Prediction) -> list[object]:
        return [answer.label, *self.tasks[name].kind.probability_cells(answer)]

    def cells(self, name: str) -> list[str]:
        place = self.header.index(name)
        return [line.cells[place].strip() for line in self.lines]

    def _rows_turned_down(self, used: list[str]) -> set[int]:
        verdicts = Verdicts(self.header, self.lines, used)
        rows = {row for row, line in enumerate(self.lines) if verdicts.accepts(line.cells) is False}
        if rows:
            log.info("%s", verdicts.describe(len(rows)))
        return rows

    def _label_cells(self, name: str) -> list[str]:
        return ["" if row in self._turned_down else cell for row, cell in enumerate(self.cells(name))]

    def free_name(self, name: str) -> str:
        """For a column that is added to the user's."""
        return self.free_name(f"new_{name}") if name in map(casefold, self.header) else name

    def output_header(self, *more: str) -> list[str]:
        return [self.free_name(self.place), *self.header, *map(self.free_name, ("prediction", *more))]

    def _joined_marks(self, names: list[str]) -> str:
        """Add a column that lists each row's labels, from a 0/1 column for each. It is empty for an unlabelled row."""
        rows, marked = list(zip(*map(self.cells, names), strict=True)), []
        for line, cells in zip(self.lines, rows, strict=True):
            try:
                marked.append([name for name, cell in zip(names, cells, strict=True) if is_marked(name, cell)])
            except InputError as error:
                self._errors.add(self.source, line.number, str(error))
        self._errors.check()
        has_noes = [any(cell and not is_marked(name, cell) for cell in self.cells(name)) for name in names]
        for line, cells, labels in zip(self.lines, rows, marked, strict=True):
            if any(cells):  # an empty cell is a no, unless its column spells its noes out
                unlabelled = doubtful = any(own and not cell for own, cell in zip(has_noes, cells, strict=True))
            else:
                unlabelled, doubtful = True, not any(has_noes)
            if doubtful and not self._blank:
                cause = "an empty cell here could mean no, or that the row is yet to be labelled"
                self._errors.add(self.source, line.number, f"{cause}. Pass --blank no or --blank unlabelled.")
                self._errors.check()
            line.cells.append("" if unlabelled and self._blank != "no" else as_text(labels))
        self.header = [*self.header, self.free_name("labels")]
        return self.header[-1]

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.source}: {cause}")

    def _filled(self, name: str, what: str, rows: Iterable[int] | None = None) -> list[str]:
        if self.header.count(name) > 1:
            raise self._error(f"more than one column is named {name!r}. Rename or delete all but one.")
        cells = self.cells(name)
        for row in range(len(cells)) if rows is None else rows:
            try:
                if not no_error(cells[row]):
                    raise InputError(f"the {what} in the column {name!r} is empty. Fill it in or remove the row.")
            except InputError as error:
                self._errors.add(self.source, self.lines[row].number, str(error))
        return cells

    def _label_column(self, name: str, kind_name: str, delimiter: str) -> LabelColumn:
        premise = self._premises if len(self._premises) > 1 else self._premises[0]
        hypothesis = self.text_columns[len(self._premises) :]
        if kind_name == "MultiLabel" and self._blank == "no":
            for line, cell in zip(self.lines, self.cells(name), strict=True):
                line.cells[self.header.index(name)] = cell or as_text([])
        columns = Columns(premise=premise, hypothesis=hypothesis or None, label=name, group=self.group)
        data_format: DataFormat = "PremiseAndOneHypothesis" if hypothesis else "PremiseOnly"
        task = TaskDef(data_format=data_format, task_type=kind_name, columns=columns)
        is_blank = task_type(task).is_blank
        cells = ["" if is_blank(cell) else cell for cell in self._label_cells(name)]
        if (count := sum(map(bool, cells))) < FEWEST_ROWS:
            raise self._error(f"only {count} row(s) have a label in {name!r}. Label at least {FEWEST_ROWS}.")
        if TASK_TYPES[kind_name].named_labels:
            task = task.with_labels(self._label_names(name, task, Counter(filter(None, cells))))
        kind, labels = task_type(task), list[Label]([None] * len(cells))
        for row, cell in enumerate(cells):
            try:
                labels[row] = kind.parse(no_error(cell), 0) if cell else None
            except InputError as error:
                self._errors.add(self.source, self.lines[row].number, str(error))
        for cell, cause in kind.decimals.doubts(delimiter):
            self._errors.add(self.source, self.lines[cells.index(cell)].number, cause)
        self._errors.check()
        self._check_classes(name, task, [label for label in labels if label is not None])
        return LabelColumn(name, task, labels)

    def _label_names(self, name: str, task: TaskDef, cells: Counter[str]) -> list[str]:
        """Lists of 0s and 1s do not name their labels, so those are named by the column and their position."""
        with suppress(InputError):  # it is reported with its line when the cells are parsed
            if count := mark_count(cells):
                return [f"{name}_{n}" for n in range(count)]
        try:
            spellings = task_type(task).spellings(cells)
        except InputError as error:
            raise self._error(f"in {name!r}, {error}") from None
        self._refuse_placeholders(name, spellings)
        return infer_labels(spellings, None)

    def _refuse_placeholders(self, name: str, spellings: Counter[str]) -> None:
        cells = self.cells(name)
        for label, count in spellings.items():
            if is_placeholder(label, spellings):
                row = cells.index(label) if label in cells else next(n for n, x in enumerate(cells) if label in x)
                self._errors.add(
                    self.source,
                    self.lines[row].number,
                    f"{label!r} is the label of {count:,} row(s) in {name!r}, and could mean that they have none yet. "
                    "If so, empty those cells. If it is a class, give it another name.",
                )

    def _check_classes(self, name: str, task: TaskDef, labels: Sequence[Label]) -> None:
        kind = task_type(task)
        if all(label == labels[0] for label in labels) or len(kind.names) == 1:
            raise self._error(
                f"every label in {name!r} is the same, so there is nothing to learn. Add rows with others."
            )
        if stray := stray_error(kind.names):
            raise self._error(f"in {name!r}, {stray} If not, rename one.")
        counts = Counter(n for label in labels for n in kind.classes(label))
        if len(counts) > min(max(4, len(labels) / 2), MOST_INFERRED_LABELS):
            raise self._error(
                f"the column {name!r} has {len(counts):,} different labels in {len(labels):,} rows. Check that --label "
                "names the right column, or merge the rare labels."
            )
        if lone := [repr(kind.names[n][:40]) for n, count in counts.items() if count == 1]:
            log.warning(
                "%s: only one row has the label %s, so it counts as missed. Check its spelling, or add rows.",
                name,
                ", ".join([*lone[:10], "..."] if len(lone) > 10 else lone),
            )


def task_name(column: str, taken: Iterable[str]) -> str:
    """A name that can be a file's, also where letter case does not count."""
    name = re.sub(r"[^\w-]+", "_", column).strip("_-")[:40].replace("_", "-") or "label"
    while name.casefold() in map(str.casefold, taken):
        name += "-2"
    return name
