"""A row's parts, from columns that are found by their names."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from data_utils.errors import InputError
from data_utils.rows.parts import Parts
from data_utils.rows.range_rows import range_style, task_style
from data_utils.rows.verdicts import Verdicts
from data_utils.tables import Line, as_text, casefold
from data_utils.tasks.definition import Columns, TaskDef
from data_utils.text.cell_parsing import is_marked, no_error, structure, text_list, whole
from data_utils.text.ranges import RawText

CANONICAL = {
    "PremiseOnly": ["uid", "label", "premise"],
    "PremiseAndOneHypothesis": ["uid", "label", "premise", "hypothesis"],
    "PremiseAndMultiHypothesis": ["uid", "candidate_ids", "label", "premise", "hypotheses"],
    "Sequence": ["uid", "label", "words"],
    "CLUE_SPAN": ["uid", "label", "premise", "hypothesis"],
    "MLM": ["uid", "label", "premise"],
}
_TEXT_NAMES = ("premise", "text", "sentence", "words")  # tried in turn where the task names no column
_WORD_NAMES = ("premise", "text", "words", "tokens", "word", "token", "sentence")
_TAG_NAMES = ("label", "labels", "ner_tags", "tags", "tag", "spans", "entities", "ents")


def _checked_candidates(parts: Parts) -> Parts:
    if len(parts.hypotheses) < 2:
        raise InputError("the row has fewer than two candidates. Give it two or more.")
    if len(set(parts.candidate_ids)) != len(parts.hypotheses) or parts.count != len(parts.hypotheses):
        ids = ",".join(parts.candidate_ids)
        raise InputError(f"{len(parts.hypotheses)} candidates have the ids {ids!r:.80}. Give each an id of its own.")
    return parts


def with_candidates(parts: Parts, ids: str, hypotheses: str) -> Parts:
    parts.candidate_ids = [name.strip() for name in ids.split(",")]
    parts.hypotheses = [text.strip() for text in hypotheses.split("\t")]
    return _checked_candidates(parts)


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

        self.premises = [place(name) for name in columns.premises]
        if len(self.premises) < 2:
            self.premises = [place(*columns.premises, *text_names(task))]
        self.premise = self.premises[0]
        self.question = place(columns.question or ("question" if task.question else None))
        self.label = place(*label_names(task))
        self.marks = {name: at for name in columns.labels or () if (at := place(name)) is not None}
        self.has_labels = len(self.marks) == len(columns.labels) if columns.labels else self.label is not None
        self.uid = place(columns.uid or "uid")
        self.group = place(columns.group)
        self.answer_start = place("answer_start") if self.format == "CLUE_SPAN" else None
        self.impossible = place("is_impossible") if self.format == "CLUE_SPAN" else None
        self.fold = place(columns.fold)
        self.softlabel = place(columns.softlabel or "softlabel")
        self.candidate_ids = place("candidate_ids")  # as in the predictions for a canonical file
        self.hypotheses = {name: place(name) for name in hypothesis_names(task)}
        if len(self.hypotheses) == 1:
            self.hypotheses = {"": place(*self.hypotheses, "hypothesis", "hypotheses")}
        self._needed = dict(zip(hypothesis_names(task), self.hypotheses.values(), strict=True))
        self._needed = dict(zip(columns.premises or ["text"], self.premises, strict=True)) | self._needed
        self.verdicts, self.ranges = Verdicts([], ()), task_style(task)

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
        premise = joined_text(map(cell, self.premises))
        parts = Parts(uid, cell(self.label), premise, group=cell(self.group), softlabel=cell(self.softlabel))
        if self.marks and self.has_labels:
            marked = [name for name, at in self.marks.items() if is_marked(name, cell(at))]
            parts.label = json.dumps(marked) if any(map(cell, self.marks.values())) else ""
        if self.format == "CLUE_SPAN" and self.premise is not None and parts.premise:
            parts.premise = cells[self.premise]  # an answer's offsets count its spaces too
        if (start := whole(cell(self.answer_start))).isdecimal() and parts.label[:1] not in ("", "[", "{"):
            parts.label = json.dumps({"text": [parts.label], "answer_start": [int(start[:12])]})
        if self.impossible is not None and is_marked("is_impossible", cell(self.impossible)):
            parts.label = "[]"
        if (accepted := self.verdicts.accepts(cells)) is False:
            parts.label, parts.turned_down = "", True
        if self.group is not None and parts.label and not (parts.group or self.task.group_by):
            raise InputError("the group is empty. Fill it in on every row, also below a merged cell.")
        parts.fold = whole(cell(self.fold))
        if question := cell(self.question):
            parts.premise = f"{parts.premise} <q>{question}</q>".lstrip()
        sources = [[*self.premises, self.question]]
        if self.format == "PremiseAndOneHypothesis":
            sources.append(list(self.hypotheses.values()))
        elif len(self.hypotheses) > 1:  # a column for each candidate
            sources += [[at] for at in self.hypotheses.values() if cell(at)]
        parts.given = [{self.header[at]: cells[at] for at in own if at is not None} for own in sources]
        texts = {name: cell(place) for name, place in self.hypotheses.items()}
        if self.format == "Sequence":
            self._set_words(parts, "" if self.premise is None else cells[self.premise], accepted=bool(accepted))
        elif self.format == "PremiseAndMultiHypothesis":
            if (ids := cell(self.candidate_ids)) and "\t" in texts.get("", ""):
                return with_candidates(parts, ids, texts[""])
            return self._choice(parts, texts)
        parts.hypotheses = list(texts.values())
        return parts

    def _set_words(self, parts: Parts, text: str, *, accepted: bool) -> None:
        """Ranges become a tag for each word. In a row that its annotator accepted, an empty cell means no entity."""
        parts.premise = ""
        if not self.ranges or (text.startswith("[") and isinstance(structure(text), list) and not parts.label):
            parts.words = text_list(text)
            return
        parts.raw = RawText(text, self.ranges.utf16)
        parts.words = parts.raw.words
        has_label = self.has_labels and parts.words and (parts.label or accepted)
        parts.label = as_text(parts.raw.tags(parts.label or "[]")) if has_label else ""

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


class NamedRows(Named, ABC):
    """Such columns with their rows, which show what the header does not."""

    @abstractmethod
    def lines(self) -> Iterator[Line]: ...

    def survey(self, *, need_labels: bool) -> None:
        used = [self.header[place] for place in (*self.premises, self.label) if place is not None]
        self.verdicts = Verdicts(self.header, self.lines(), used)
        if self.format != "Sequence" or (text := self.premise) is None:
            return
        label = self.label
        rows = ((cells[text], "" if label is None else cells[label].strip()) for _, cells in self.lines())
        self.ranges = range_style(rows, self.task)
        if self.ranges and not (self.ranges.has_entities or need_labels):
            self.has_labels = False  # as tools export texts that are yet to be annotated


def joined_text(cells: Iterable[str]) -> str:
    return "\n".join(filter(None, cells))


def text_names(task: TaskDef) -> tuple[str, ...]:
    return _WORD_NAMES if task.data_format == "Sequence" else _TEXT_NAMES


def label_names(task: TaskDef) -> list[str]:
    """The names that the label column may have. For a type with several labels or answers, its plural is one."""
    name = task.columns.label if task.columns else None
    if task.data_format == "Sequence" and not name:
        return list(_TAG_NAMES)
    name = name or "label"
    return [name, f"{name}s"] if task.task_type == "MultiLabel" or task.data_format == "CLUE_SPAN" else [name]


def hypothesis_names(task: TaskDef) -> list[str]:
    if task.columns and task.columns.hypothesis:
        return task.columns.hypothesis
    return [name for name in CANONICAL[task.data_format] if name.startswith("hypothes")]


def input_names(task: TaskDef) -> list[str]:
    """The columns that the model reads, in the order in which it reads them."""
    columns = task.columns or Columns()
    question = [columns.question or "question"] if task.has_question else []
    return [*(columns.premises or ["text"]), *question, *hypothesis_names(task)]
