"""Which cell of a row is which: upstream's fixed order, or columns found by name."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from data_utils.errors import Errors, InputError, located
from data_utils.rows.conll import Conll, is_conll
from data_utils.rows.conllu import ConllU, is_conllu
from data_utils.rows.named import (
    CANONICAL,
    Named,
    NamedRows,
    hypothesis_names,
    label_names,
    text_names,
    with_candidates,
)
from data_utils.rows.parts import Layout, Parts
from data_utils.rows.squad import Squad, is_squad
from data_utils.tables import Line, casefold, first_column, has_header, read_canonical, read_table, text_lines
from data_utils.tasks.definition import Columns, TaskDef
from data_utils.text.cell_parsing import no_error, text_list

_ID_NAME = re.compile(r"|#|index|idx|[gu]{0,2}id|[a-z]+[ _]id")  # how a header's first cell may read
_COULD_BE_NAME = re.compile(r"(\S{1,30} ?){0,3}+(?<![.!?])")
_ROWS_JUDGED = 200


class Canonical:
    """Upstream's TSV. Where labels are not needed, the whole label column may be left out."""

    delimiter = "\t"

    def __init__(self, path: Path, task: TaskDef, *, need_labels: bool) -> None:
        self.path, self.task, self.format = path, task, task.data_format
        self.header = CANONICAL[task.data_format]
        self.multiple = "hypotheses" in self.header
        self._top = [[cell.strip() for cell in line.cells] for line in islice(self._trimmed(), _ROWS_JUDGED)]
        first = self._top[0]
        self.label_left_out = not need_labels and len(first) == self._width(first) - 1
        self.has_labels = not self.label_left_out
        self.fits = self.label_left_out or len(first) == self._width(first)

    def is_other_table(self, known: set[str]) -> bool:
        """Whether texts stand where the uids belong, or the first row is a header. `known` are names of columns."""
        (uid, *first), *below = rows = [[casefold(cell) for cell in row] for row in self._top]
        if 2 * sum(row[0].count(" ") > max(1, row[-1].count(" ")) for row in rows) > len(rows):
            return True
        if not first and len(rows[-1]) > 1:  # a title
            return False
        numbered, *others = (any(map(str.isdecimal, row[0])) for row in rows)
        labels = {*map(casefold, self.task.label_names), *(row[1] for row in below if len(row) > 1)} - {"label"}
        holds_data = any(cell[:1].isdecimal() or cell[:1] == "[" for cell in [uid, *first]) or labels & {*first[:1]}
        if _ID_NAME.fullmatch(uid) and ((uid and all(others)) or not holds_data):
            return True
        if holds_data or not all(map(_COULD_BE_NAME.fullmatch, [uid, *first])):
            return False
        above_numbers = all(others) and not numbered
        above_texts = " " not in uid and 2 * sum(" " in row[0] for row in below) > len(below)
        return bool(known & {uid, *first} or (below and (above_numbers or above_texts)))

    def _width(self, cells: list[str]) -> int:
        return 5 + cells[1].count(",") if self.multiple and len(cells) > 1 else len(self.header)

    def _trimmed(self) -> Iterator[Line]:
        for line in read_canonical(self.path, self.task.encoding):
            while len(line.cells) > 1 and not line.cells[-1].strip():
                line.cells.pop()
            yield line

    def lines(self) -> Iterator[Line]:
        for line in self._trimmed():
            if self.label_left_out:
                line.cells.insert(self.header.index("label"), "")
            if self.multiple and len(line.cells) > 4:
                line.cells[4:] = ["\t".join(line.cells[4:])]
            yield line

    def parts(self, cells: list[str], index: int) -> Parts:
        if len(cells) != len(self.header):
            names = [name for name in self.header if name != "label" or not self.label_left_out]
            raise InputError(
                f"{len(cells) - self.label_left_out} filled columns, where {self.format} has {len(names)} with tabs "
                f"between them: {', '.join(names)}. Mend the row; for a file with a header, set `columns` in the task."
            )
        cells = [cell.strip() for cell in cells]
        if not cells[0]:
            raise InputError("the uid is empty. Give the row one.")
        if cells[1] not in (self.task.labels or ()):
            no_error(cells[1])
        if self.multiple:
            return with_candidates(Parts(cells[0], cells[2], cells[3]), cells[1], cells[4])
        if self.format == "Sequence":
            return Parts(cells[0], cells[1], words=text_list(cells[2]))
        return Parts(cells[0], cells[1], cells[2], cells[3:])


class NamedFile(NamedRows):
    def __init__(self, path: Path, task: TaskDef, required: list[str], errors: Errors) -> None:
        self.path, self.required, self.errors = path, required, errors
        table = read_table(path, required, errors, task.encoding, task.sheet)
        self.delimiter = table.delimiter
        try:
            super().__init__(table.header, task)
        except InputError as error:
            raise InputError(located(path, None, str(error))) from None

    def lines(self) -> Iterator[Line]:
        return read_table(self.path, self.required, self.errors, self.task.encoding, self.task.sheet).lines


class PlainText(Named):
    """One text a line."""

    def __init__(self, path: Path, task: TaskDef) -> None:
        self.path = path
        super().__init__(["text"], task)

    def lines(self) -> Iterator[Line]:
        return (Line(number, [text]) for number, text in text_lines(self.path, self.task.encoding) if text.strip())


def required_columns(task: TaskDef, *premises: str) -> list[str]:
    """The columns without which a row cannot be given to the model."""
    question = [task.columns.question] if task.columns and task.columns.question else []
    return [*premises, *question, *hypothesis_names(task)]


def open_conll(path: Path, task: TaskDef, errors: Errors, *, need_labels: bool) -> Conll | ConllU:
    reader = ConllU if is_conllu(path, task.encoding) else Conll
    return reader(path, task, errors, need_labels=need_labels)


def open_layout(path: Path, task: TaskDef, errors: Errors, *, need_labels: bool) -> Layout:
    suffix = path.suffix.lower()
    if task.data_format == "MLM" and suffix == ".txt":
        return PlainText(path, task)
    if task.data_format == "Sequence" and is_conll(path, task.encoding, task.columns):
        return open_conll(path, task, errors, need_labels=need_labels)
    if task.data_format == "CLUE_SPAN" and is_squad(path):
        return Squad(path, task.encoding)

    def names(*wanted: str) -> bool:
        return has_header(path, wanted, task.encoding, task.sheet)

    def column(choices: Sequence[str], usual: str | None = None) -> str:
        found = first_column(path, choices, task.encoding, task.sheet) if len(choices) > 1 else None
        return found or usual or choices[0]

    columns = task.columns or Columns()
    label = columns.labels[0] if columns.labels else column(label_names(task))
    required = required_columns(task, *(columns.premises or [column(text_names(task), "text")]))
    if suffix in (".tsv", ".txt"):
        canonical = Canonical(path, task, need_labels=need_labels)
        if task.columns:
            plain = canonical.fits and not need_labels and not names(*required) and not names(label)
        else:
            plain = not (
                names(*required, label) or names(*required, "uid") or (names(*required) and not canonical.fits)
            )
        if plain and not canonical.is_other_table({*map(casefold, [*required, label, *text_names(task)])}):
            return canonical
    if task.columns and not need_labels and not names(*required) and names(*CANONICAL[task.data_format], "prediction"):
        task = task.model_copy(update={"columns": None})  # the predictions for a canonical file
        required = CANONICAL[task.data_format]
    if need_labels:
        required += [*(columns.labels or [label]), *filter(None, [columns.uid, columns.group])]
    return NamedFile(path, task, required, errors)
