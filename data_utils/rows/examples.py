"""Rows of a table as a task's examples: text and label, checked but not yet tokenised."""

import hashlib
import json
import logging
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from data_utils.errors import ERRORS_SHOWN, Errors, InputError, located
from data_utils.rows.frame import Frame, FrameLayout, Source, source_name
from data_utils.rows.layouts import open_layout
from data_utils.rows.named import NamedRows
from data_utils.rows.parts import Layout, Parts
from data_utils.rows.range_rows import describe_mends, misplaced_error
from data_utils.rows.word_rows import WordRows, sentence_column
from data_utils.tables import casefold
from data_utils.tasks import TASK_TYPES, task_type
from data_utils.tasks.base import Label, TaskType, UnknownLabelError
from data_utils.tasks.definition import TaskDef
from data_utils.text.cell_parsing import whole
from data_utils.text.marks import declared, unmark

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Example:
    parts: Parts
    label: Label = None
    group: str | None = None
    line: int = 0
    cells: Sequence[object] = field(default_factory=tuple)  # the row as it was read, for the output table

    @property
    def texts(self) -> list[str]:
        """The premise and each hypothesis, or the words."""
        return list(self.parts.words) or [self.parts.premise, *self.parts.hypotheses]

    def text_key(self) -> int:
        """Equal for examples with the same input."""
        return text_hash("\0".join((self.parts.premise, *self.parts.hypotheses, *self.parts.words)))


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def make_example(parts: Parts, task: TaskDef) -> Example:
    """Check the text of a row and find its group."""
    if not parts.premise.strip() and not parts.words:
        raise InputError("the text is empty. Fill it in or remove the row.")
    if "" in parts.hypotheses:
        raise InputError("the hypothesis is empty. Fill it in or remove the row.")
    if names := declared(task.events, task.has_question):
        in_premise = list(unmark(parts.premise, names, signs=False).spans)
        for hypothesis in parts.hypotheses or [""]:
            found = in_premise + list(unmark(hypothesis, names, signs=False).spans)
            for name in names[: task.events]:
                if found.count(name) != 1:
                    raise InputError(f"the task has events, so the text must hold <{name}>...</{name}> exactly once.")
    group = parts.group or None
    if group is None and task.group_by == "premise":
        group = f"{text_hash(parts.premise):016x}"
    elif group is None and task.has_groups:
        group = parts.uid.rsplit("#", 1)[0]
    return Example(parts, group=group)


class ExampleFile:
    """Streams the examples of a file. Errors are added to `errors`, and their rows left out."""

    def __init__(
        self,
        source: Source,
        task: TaskDef,
        errors: Errors,
        *,
        need_labels: bool,
        may_skip: bool = False,
        to_predict: bool = False,
    ) -> None:
        """With `may_skip`, the task's `skip_unlabelled` applies.

        In rows `to_predict`, a label that the task lacks is no error. It is counted, and its row has no label.
        """
        self.path, self.task, self.errors = source_name(source), task, errors
        self.need_labels = need_labels and TASK_TYPES[task.task_type].needs_label
        if isinstance(source, Frame):
            self.layout: Layout = FrameLayout(source, task, need_labels=self.need_labels)
        else:
            self.layout = open_layout(source, task, errors, need_labels=self.need_labels)
        self.table = self.layout if isinstance(self.layout, NamedRows) else None
        if self.table:
            self._survey(self.table)
        self.may_skip, self.skipped = may_skip and self.need_labels, 0
        self.to_predict = to_predict
        self.unknown: Counter[str] = Counter()  # in the last reading
        self.empty = 0  # the empty cells in it that meant "none"
        self.tally: Counter[str] = Counter()  # its rows that were turned down, and what became of its ranges

    def _survey(self, table: NamedRows) -> None:
        table.survey(need_labels=self.need_labels)
        if self.task.data_format != "Sequence":
            return
        if (sentence := sentence_column(table, table.lines(), self.path, need_labels=self.need_labels)) is not None:
            table.ranges, self.layout = None, WordRows(table, sentence, self.path, self.errors)
        names = self.task.label_names
        if table.ranges and table.has_labels and names and "o" not in map(casefold, names):
            cause = "its entities are ranges, so `labels` must be tags such as O, B-PER and I-PER. Remove `labels`."
            raise InputError(located(self.path, None, cause))

    def notes(self) -> list[str]:
        """What the last reading left out or mended."""
        notes = describe_mends(self.tally)
        if self.table and self.tally["turned down"]:
            notes.append(self.table.verdicts.describe(self.tally["turned down"]))
        return notes

    def _rows(self, errors: Errors) -> Iterator[tuple[int, list[str], Parts]]:
        for index, (line, cells) in enumerate(self.layout.lines()):
            try:
                yield line, cells, self.layout.parts(cells, index)
            except InputError as error:
                errors.add(self.path, line, str(error))

    def __iter__(self) -> Iterator[Example]:
        kind = task_type(self.task)
        uids = array("Q")
        self.unknown, self.empty, self.tally = Counter(), 0, Counter()
        errors_before = self.errors.count
        bad_labels, label_texts = Errors(), set[str]()
        for line, cells, parts in self._rows(self.errors):
            if (self.task.skip_unlabelled or not self.need_labels) and kind.is_blank(parts.label):
                parts.label = ""
            if parts.raw:
                self.tally += parts.raw.tally
            if parts.turned_down:
                self.tally["turned down"] += 1
                if self.may_skip:
                    continue
            if self.may_skip and self.task.skip_unlabelled and not parts.label:
                self.skipped += 1
                continue
            uids.append(text_hash(parts.uid))
            if len(label_texts) < 2:
                label_texts.add(parts.label)
            label = None if parts.turned_down else self._label(parts, kind, line, bad_labels)
            try:
                example = make_example(parts, self.task)
            except InputError as error:
                self.errors.add(self.path, line, str(error))
                continue
            example.label, example.line, example.cells = label, line, cells
            yield example
        # Upstream's test files repeat one placeholder in the label column, and it need not be a label.
        if self.need_labels or len(label_texts) > 1:
            self.errors.extend(bad_labels)
        elif bad_labels.count:
            log.info("%s: every label is %r, so the file is read as unlabelled.", self.path, label_texts.pop()[:40])
        if not uids and self.errors.count == errors_before:
            rows = "labelled rows" if self.skipped or self.tally else "rows"
            self.errors.add(self.path, None, f"there are no {rows} in it. Add some, or check the path.")
        for text, cause in kind.decimals.doubts(self.layout.delimiter) if kind.continuous else ():
            self.errors.add(self.path, next(self._lines_where(lambda p, t=text: p.label == t), None), cause)  # type: ignore[misc]
        if misplaced := misplaced_error(self.tally):
            self.errors.add(self.path, None, misplaced)
        self._report_repeats(uids)

    @cached_property
    def _empty_means_none(self) -> bool:
        """Unless the task takes such rows for unlabelled, or no row has a label."""
        if self.task.skip_unlabelled or not self.layout.has_labels:
            return False
        return self.need_labels or any(parts.label for _, _, parts in self._rows(Errors()))

    def _label(self, parts: Parts, kind: TaskType, line: int, errors: Errors) -> Label:
        means_none = not parts.label and kind.empty_is_label and self._empty_means_none
        self.empty += means_none
        try:
            label = kind.parse(parts.label, parts.count) if parts.label or means_none else None
        except InputError as error:
            if self.to_predict and isinstance(error, UnknownLabelError):
                self.unknown[error.label] += 1
            else:
                errors.add(self.path, line, str(error))
            return None
        if label is None and self.need_labels:
            skip = ", or set `skip_unlabelled: true` in the task" if self.may_skip and not parts.label else ""
            errors.add(self.path, line, f"the row has no label. Give it one or remove the row{skip}.")
        return label

    def _lines_where(self, test: Callable[[Parts], bool]) -> Iterator[int]:
        return (line for line, _, parts in self._rows(Errors()) if test(parts))

    def _report_repeats(self, uids: "array[int]") -> None:
        """Only hashes are kept while reading, so a second pass finds the lines."""
        ordered = np.sort(np.frombuffer(uids, np.uint64))
        repeated = set(np.unique(ordered[1:][ordered[1:] == ordered[:-1]])[: ERRORS_SHOWN * 500].tolist())
        if not repeated:
            return
        first: dict[str, int] = {}
        for line, _, parts in self._rows(Errors()):
            if text_hash(parts.uid) in repeated and first.setdefault(parts.uid, line) != line:
                cause = f"the uid {parts.uid!r:.80} is already on line {first[parts.uid]}. Give each row its own."
                self.errors.add(self.path, line, cause)

    def label_spellings(self) -> Counter[str]:
        kind, cells, tags = task_type(self.task), Counter[str](), Counter[str]()
        for parts in (parts for _, _, parts in self._rows(self.errors) if parts.label):
            if parts.raw:  # an entity of another file may have more words than any in this one
                names = [tag[2:] for tag in json.loads(parts.label) if tag.startswith("B-")]
                tags.update(["O", *(f"{place}-{name}" for name in names for place in "BI")])
            elif kind.per_token:  # such cells seldom repeat, so they are not kept
                tags.update(kind.spellings({parts.label: 1}))
            else:
                cells[parts.label] += 1
        try:
            return tags + kind.spellings(cells)
        except InputError as error:
            raise InputError(located(self.path, None, str(error))) from None


def labelled_examples(path: Path, task: TaskDef) -> list[Example]:
    errors = Errors()
    examples = [x for x in ExampleFile(path, task, errors, need_labels=True) if not x.parts.turned_down]
    errors.check()
    return examples


def infer_labels(spellings: Mapping[str, int], n_class: int | None) -> list[str]:
    """Sorted labels, each in its most frequent spelling. With `n_class`, whole numbers are class ids."""
    if len({whole(name) for name in spellings}) < len(spellings):  # 1 beside 1.0
        merged: Counter[str] = Counter()
        for name, count in spellings.items():
            merged[whole(name)] += count
        spellings = merged
    by_folded = {casefold(name): name for name in sorted(spellings, key=lambda name: (spellings[name], name))}
    if all(name.isdecimal() and len(name) < 10 for name in by_folded):
        return [str(n) for n in range(n_class)] if n_class else sorted(by_folded, key=int)
    return [by_folded[name] for name in sorted(by_folded)]
