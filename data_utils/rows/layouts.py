"""Which cell of a row is which: upstream's fixed order, or columns found by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from data_utils.errors import Faults, InputError, located
from data_utils.tables import Line, fold, has_header, read_canonical, read_table, text_lines
from data_utils.tasks.cell_parsing import text_list
from data_utils.tasks.definition import Columns, TaskDef

_CANONICAL = {
    "PremiseOnly": ["uid", "label", "premise"],
    "PremiseAndOneHypothesis": ["uid", "label", "premise", "hypothesis"],
    "PremiseAndMultiHypothesis": ["uid", "candidate_ids", "label", "premise", "hypotheses"],
    "Sequence": ["uid", "label", "words"],
    "MLM": ["uid", "label", "premise"],
}
_TEXT_NAMES = ("premise", "text", "sentence", "words")  # tried in turn where the task names no column


@dataclass(slots=True)
class Parts:
    uid: str
    label: str
    premise: str = ""
    hypotheses: Sequence[str] = ()
    candidate_ids: Sequence[str] = ()
    words: Sequence[str] = ()
    group: str = ""
    softlabel: str = ""

    @property
    def count(self) -> int:
        return len(self.candidate_ids or self.words)


class Layout(Protocol):
    header: list[str]

    def lines(self) -> Iterator[Line]: ...

    def parts(self, cells: list[str], index: int) -> Parts: ...


def _checked_candidates(parts: Parts) -> Parts:
    if len(parts.hypotheses) < 2:
        raise InputError("the row has fewer than two candidates. Give it two or more.")
    if len(set(parts.candidate_ids)) != len(parts.hypotheses) or parts.count != len(parts.hypotheses):
        ids = ",".join(parts.candidate_ids)
        raise InputError(f"{len(parts.hypotheses)} candidates have the ids {ids!r:.80}. Give each an id of its own.")
    return parts


class Canonical:
    """Upstream's TSV. Where labels are not needed, the whole label column may be left out."""

    def __init__(self, path: Path, task: TaskDef, faults: Faults, *, need_labels: bool) -> None:
        self.path, self.faults, self.format = path, faults, task.data_format
        self.header = _CANONICAL[task.data_format]
        self.multiple = "hypotheses" in self.header
        first = next(self._trimmed(), Line(0, [""])).cells
        self.label_left_out = not need_labels and len(first) == self._width(first) - 1
        self.fits = self.label_left_out or len(first) == self._width(first)

    def _width(self, cells: list[str]) -> int:
        return 5 + cells[1].count(",") if self.multiple and len(cells) > 1 else len(self.header)

    def _trimmed(self) -> Iterator[Line]:
        for line in read_canonical(self.path, self.faults).lines:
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
        if self.multiple:
            ids, hypotheses = (
                [x.strip() for x in cell.split(sign)] for cell, sign in ((cells[1], ","), (cells[4], "\t"))
            )
            return _checked_candidates(Parts(cells[0], cells[2], cells[3], hypotheses, ids))
        if self.format == "Sequence":
            return Parts(cells[0], cells[1], words=text_list(cells[2]))
        return Parts(cells[0], cells[1], cells[2], cells[3:])


class Named:
    """Columns found by the names in a header."""

    def __init__(self, header: list[str], task: TaskDef) -> None:
        self.header, self.format = header, task.data_format
        columns = task.columns or Columns()
        folded: list[str | None] = [fold(name) for name in header]

        def place(*names: str | None) -> int | None:
            name = next((fold(name) for name in names if name and fold(name) in folded), None)
            if folded.count(name) > 1:
                raise InputError(f"two columns are called {name!r}. Rename one of them.")
            return None if name is None else folded.index(name)

        self.premise = place(columns.premise, *_TEXT_NAMES)
        self.question = place(columns.question or ("question" if task.question else None))
        self.label = place(columns.label or "label")
        self.uid = place(columns.uid or "uid")
        self.group = place(columns.group)
        self.softlabel = place(columns.softlabel or "softlabel")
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
            return "" if place is None else cells[place].strip()

        uid = str(index) if self.uid is None else cell(self.uid)
        if not uid:
            raise InputError("the uid is empty. Give the row one.")
        parts = Parts(uid, cell(self.label), cell(self.premise), group=cell(self.group), softlabel=cell(self.softlabel))
        if question := cell(self.question):
            parts.premise = f"{parts.premise} <q>{question}</q>".lstrip()
        texts = {name: cell(place) for name, place in self.hypotheses.items()}
        if self.format == "Sequence":
            parts.premise, parts.words = "", text_list(parts.premise)
        elif self.format == "PremiseAndMultiHypothesis":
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
            spellings = {str(n): name for n, name in enumerate(texts)} | {fold(name): name for name in texts}
            right = spellings.get(fold(parts.label))
            if right not in parts.candidate_ids:
                remedy = f"Give its position from 0, or one of: {', '.join(parts.candidate_ids)}."
                raise InputError(f"the label {parts.label!r:.80} is not one of the row's candidates. {remedy}")
            parts.label = ",".join(str(int(name == right)) for name in parts.candidate_ids)
        return parts


class NamedFile(Named):
    def __init__(self, path: Path, task: TaskDef, required: list[str], faults: Faults) -> None:
        self.path, self.required, self.faults = path, required, faults
        header = read_table(path, required, faults).header
        try:
            super().__init__(header, task)
        except InputError as error:
            raise InputError(located(path, None, str(error))) from None

    def lines(self) -> Iterator[Line]:
        return read_table(self.path, self.required, self.faults).lines


class PlainText(Named):
    """One text a line."""

    def __init__(self, path: Path, task: TaskDef) -> None:
        self.path = path
        super().__init__(["text"], task)

    def lines(self) -> Iterator[Line]:
        return (Line(number, [text]) for number, text in text_lines(self.path) if text.strip())


def _hypothesis_names(task: TaskDef) -> list[str]:
    if task.columns and task.columns.hypothesis:
        return task.columns.hypothesis
    return [name for name in _CANONICAL[task.data_format] if name.startswith("hypothes")]


def required_columns(task: TaskDef, premise: str) -> list[str]:
    """The columns without which a row cannot be given to the model."""
    question = [task.columns.question] if task.columns and task.columns.question else []
    return [premise, *question, *_hypothesis_names(task)]


def open_layout(path: Path, task: TaskDef, faults: Faults, *, need_labels: bool) -> Layout:
    suffix = path.suffix.lower()
    if task.data_format == "MLM" and suffix == ".txt":
        return PlainText(path, task)
    columns = task.columns or Columns()
    label = columns.label or "label"
    premise = columns.premise or next((name for name in _TEXT_NAMES if has_header(path, [name])), "text")
    required = required_columns(task, premise)
    if suffix in (".tsv", ".txt"):
        canonical = Canonical(path, task, faults, need_labels=need_labels)
        if task.columns:
            if canonical.fits and not need_labels and not has_header(path, required) and not has_header(path, [label]):
                return canonical
        elif not any(has_header(path, [*required, name]) for name in (label, "uid")) and (
            canonical.fits or not has_header(path, required)
        ):
            return canonical
    if need_labels:
        required += [label, *filter(None, [columns.uid, columns.group])]
    return NamedFile(path, task, required, faults)
