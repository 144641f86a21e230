"""Which cell of a row is which: upstream's fixed order, or columns found by name."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from data_utils.errors import Errors, InputError, located
from data_utils.rows.conll import Conll, is_conll
from data_utils.rows.parts import Layout, Parts
from data_utils.rows.squad import Squad, is_squad
from data_utils.tables import Line, casefold, has_header, read_canonical, read_table, text_lines
from data_utils.tasks.definition import Columns, TaskDef
from data_utils.text.cell_parsing import is_marked, no_error, text_list, whole

_CANONICAL = {
    "PremiseOnly": ["uid", "label", "premise"],
    "PremiseAndOneHypothesis": ["uid", "label", "premise", "hypothesis"],
    "PremiseAndMultiHypothesis": ["uid", "candidate_ids", "label", "premise", "hypotheses"],
    "Sequence": ["uid", "label", "words"],
    "CLUE_SPAN": ["uid", "label", "premise", "hypothesis"],
    "MLM": ["uid", "label", "premise"],
}
_TEXT_NAMES = ("premise", "text", "sentence", "words")  # tried in turn where the task names no column
_ID_NAME = re.compile(r"|#|index|idx|[gu]{0,2}id|[a-z]+[ _]id")  # how a header's first cell may read
_COULD_BE_NAME = re.compile(r"(\S{1,30} ?){0,3}+(?<![.!?])")
_ROWS_JUDGED = 200


def _checked_candidates(parts: Parts) -> Parts:
    if len(parts.hypotheses) < 2:
        raise InputError("the row has fewer than two candidates. Give it two or more.")
    if len(set(parts.candidate_ids)) != len(parts.hypotheses) or parts.count != len(parts.hypotheses):
        ids = ",".join(parts.candidate_ids)
        raise InputError(f"{len(parts.hypotheses)} candidates have the ids {ids!r:.80}. Give each an id of its own.")
    return parts


def _with_candidates(parts: Parts, ids: str, hypotheses: str) -> Parts:
    parts.candidate_ids = [name.strip() for name in ids.split(",")]
    parts.hypotheses = [text.strip() for text in hypotheses.split("\t")]
    return _checked_candidates(parts)


class Canonical:
    """Upstream's TSV. Where labels are not needed, the whole label column may be left out."""

    delimiter = "\t"

    def __init__(self, path: Path, task: TaskDef, *, need_labels: bool) -> None:
        self.path, self.task, self.format = path, task, task.data_format
        self.header = _CANONICAL[task.data_format]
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
            return _with_candidates(Parts(cells[0], cells[2], cells[3]), cells[1], cells[4])
        if self.format == "Sequence":
            return Parts(cells[0], cells[1], words=text_list(cells[2]))
        return Parts(cells[0], cells[1], cells[2], cells[3:])


class Named:
    """Columns found by the names in a header."""

    delimiter = ""

    def __init__(self, header: list[str], task: TaskDef) -> None:
        self.header, self.task, self.format = header, task, task.data_format
        columns = task.columns or Columns()
        folded: list[str | None] = [casefold(name) for name in header]

        def place(*names: str | None) -> int | None:
            name = next((casefold(name) for name in names if name and casefold(name) in folded), None)
            if folded.count(name) > 1:
                raise InputError(f"two columns are called {name!r}. Rename one of them.")
            return None if name is None else folded.index(name)

        self.premise = place(columns.premise, *_TEXT_NAMES)
        self.question = place(columns.question or ("question" if task.question else None))
        self.label = place(*_label_names(task))
        self.marks = {name: at for name in columns.labels or () if (at := place(name)) is not None}
        self.has_labels = len(self.marks) == len(columns.labels) if columns.labels else self.label is not None
        self.uid = place(columns.uid or "uid")
        self.group = place(columns.group)
        self.answer_start = place("answer_start") if self.format == "CLUE_SPAN" else None
        self.fold = place(columns.fold)
        self.softlabel = place(columns.softlabel or "softlabel")
        self.candidate_ids = place("candidate_ids")  # as in the predictions for a canonical file
        self.hypotheses = {name: place(name) for name in _hypothesis_names(task)}
        if len(self.hypotheses) == 1:
            self.hypotheses = {"": place(*self.hypotheses, "hypothesis", "hypotheses")}
        self._needed = dict(zip(_hypothesis_names(task), self.hypotheses.values(), strict=True))
        self._needed = {columns.premise or "text": self.premise} | self._needed

    def missing(self) -> str | None:
        """A column that the model needs and the header lacks."""
        return next((name for name, place in self._needed.items() if place is None), None)

    def parts(self, cells: list[str], index: int) -> Parts:
        def cell(place: int | None) -> str:
            text = "" if place is None else cells[place].strip()
            return no_error(text) if text[:1] == "#" and text not in (self.task.labels or ()) else text

        uid = str(index) if self.uid is None else cell(self.uid)
        if not uid:
            raise InputError("the uid is empty. Give the row one.")
        parts = Parts(uid, cell(self.label), cell(self.premise), group=cell(self.group), softlabel=cell(self.softlabel))
        if self.marks and self.has_labels:
            marked = [name for name, at in self.marks.items() if is_marked(name, cell(at))]
            parts.label = json.dumps(marked) if any(map(cell, self.marks.values())) else ""
        if self.format == "CLUE_SPAN" and self.premise is not None and parts.premise:
            parts.premise = cells[self.premise]  # an answer's offsets count its spaces too
        if (start := whole(cell(self.answer_start))).isdecimal() and parts.label[:1] not in ("", "[", "{"):
            parts.label = json.dumps({"text": [parts.label], "answer_start": [int(start[:12])]})
        if self.group is not None and parts.label and not (parts.group or self.task.group_by):
            raise InputError("the group is empty. Fill it in on every row, also below a merged cell.")
        parts.fold = whole(cell(self.fold))
        if question := cell(self.question):
            parts.premise = f"{parts.premise} <q>{question}</q>".lstrip()
        texts = {name: cell(place) for name, place in self.hypotheses.items()}
        if self.format == "Sequence":
            parts.premise, parts.words = "", text_list(parts.premise)
        elif self.format == "PremiseAndMultiHypothesis":
            if (ids := cell(self.candidate_ids)) and "\t" in texts.get("", ""):
                return _with_candidates(parts, ids, texts[""])
            return self._choice(parts, texts)
        parts.hypotheses = list(texts.values())
        return parts

    @staticmethod
    def _choice(parts: Parts, texts: dict[str, str]) -> Parts:
        """Candidates are in a column each, or in one column as a list. The label names the right one."""
        if len(texts) == 1:
            listed = text_list(texts[""]) if texts[""].startswith("[") else []
            texts = {str(n): text.strip() for n, text in enumerate(listed)}
        parts.candidate_ids = [name for name, text in texts.items() if text]
        parts.hypotheses = [texts[name] for name in parts.candidate_ids]
        _checked_candidates(parts)
        if parts.label and "," not in parts.label:
            spellings = {str(n): name for n, name in enumerate(texts)} | {casefold(name): name for name in texts}
            right = spellings.get(casefold(parts.label)) or spellings.get(whole(parts.label))
            if right not in parts.candidate_ids:
                remedy = f"Give its position from 0, or one of: {', '.join(parts.candidate_ids)}."
                raise InputError(f"the label {parts.label!r:.80} is not one of the row's candidates. {remedy}")
            parts.label = ",".join(str(int(name == right)) for name in parts.candidate_ids)
        return parts


class NamedFile(Named):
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


def _label_names(task: TaskDef) -> list[str]:
    """The label column's name, and for a type with several labels or answers its plural."""
    name = (task.columns and task.columns.label) or "label"
    return [name, f"{name}s"] if task.task_type == "MultiLabel" or task.data_format == "CLUE_SPAN" else [name]


def _hypothesis_names(task: TaskDef) -> list[str]:
    if task.columns and task.columns.hypothesis:
        return task.columns.hypothesis
    return [name for name in _CANONICAL[task.data_format] if name.startswith("hypothes")]


def required_columns(task: TaskDef, premise: str) -> list[str]:
    """The columns without which a row cannot be given to the model."""
    question = [task.columns.question] if task.columns and task.columns.question else []
    return [premise, *question, *_hypothesis_names(task)]


def open_layout(path: Path, task: TaskDef, errors: Errors, *, need_labels: bool) -> Layout:
    suffix = path.suffix.lower()
    if task.data_format == "MLM" and suffix == ".txt":
        return PlainText(path, task)
    if task.data_format == "Sequence" and is_conll(path, task.encoding):
        return Conll(path, task, errors, need_labels=need_labels)
    if task.data_format == "CLUE_SPAN" and is_squad(path):
        return Squad(path, task.encoding)

    def names(*wanted: str) -> bool:
        return has_header(path, wanted, task.encoding, task.sheet)

    columns = task.columns or Columns()
    label, *others = columns.labels or _label_names(task)
    label = label if columns.labels else next(filter(names, others), label) if others and not names(label) else label
    premise = columns.premise or next(filter(names, _TEXT_NAMES), "text")
    required = required_columns(task, premise)
    if suffix in (".tsv", ".txt"):
        canonical = Canonical(path, task, need_labels=need_labels)
        if task.columns:
            plain = canonical.fits and not need_labels and not names(*required) and not names(label)
        else:
            plain = not (
                names(*required, label) or names(*required, "uid") or (names(*required) and not canonical.fits)
            )
        if plain and not canonical.is_other_table({*map(casefold, [*required, label, *_TEXT_NAMES])}):
            return canonical
    if task.columns and not need_labels and not names(*required) and names(*_CANONICAL[task.data_format], "prediction"):
        task = task.model_copy(update={"columns": None})  # the predictions for a canonical file
        required = _CANONICAL[task.data_format]
    if need_labels:
        required += [*(columns.labels or [label]), *filter(None, [columns.uid, columns.group])]
    return NamedFile(path, task, required, errors)
