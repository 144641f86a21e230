"""The file that `predict.py --output` writes: the input again, with the predictions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from data_utils.errors import InputError
from data_utils.rows import conll, range_output
from data_utils.rows.conllu import ConllU
from data_utils.rows.examples import Example, ExampleFile
from data_utils.rows.named import NamedRows, label_names
from data_utils.rows.word_rows import WordRows
from data_utils.tables import casefold, table_writer
from data_utils.tasks.base import Decoded, Prediction, Record, TaskType, rounded
from data_utils.text.ranges import RangeLayout, RawText
from mt_dnn.inference.entities import entities_in
from mt_dnn.inference.explanation import weightiest_words
from mt_dnn.inference.pipeline import Pipeline

Writer = Callable[[Example | None, Record, Decoded], object]


def answer_cells(
    example: Example | None, answer: Prediction, kind: TaskType, layout: RangeLayout | None
) -> list[object]:
    """The prediction and its probabilities. For a raw text they are its entities, and a probability for each."""
    if example and example.parts.raw and layout:
        return list(_entities(example.parts.raw, answer, layout))
    return [answer.label, *kind.probability_cells(answer)]


def _entities(raw: RawText, answer: Prediction, layout: RangeLayout) -> tuple[list[object], list[float]]:
    assert isinstance(answer.label, list)
    shares = [round(entity.probability, 6) for entity in entities_in(raw.text, raw.spans, answer)]
    return raw.written(answer.label, layout), shares


def range_layout(file: ExampleFile | None) -> RangeLayout | None:
    return file.table.ranges.layout if file and file.table and file.table.ranges else None


def _free_names(names: list[str], header: Sequence[str]) -> list[str]:
    taken = set(map(casefold, header))
    while taken & set(map(casefold, names)):
        names = [f"new_{name}" for name in names]
    return names


@dataclass(frozen=True)
class AnswerColumns:
    """The columns that a table gains."""

    kind: TaskType
    ranges: RangeLayout | None = None
    has_scope: bool = False
    explaining: Pipeline | None = None  # if the answers are to be explained, what gave them

    @property
    def remarks(self) -> list[str]:
        """Those after the probabilities. Each is a field of `Prediction`."""
        wanted = {"confidence": not self.kind.continuous, "out_of_scope": self.has_scope}
        return [name for name, is_wanted in wanted.items() if is_wanted]

    def names(self, header: Sequence[str]) -> list[str]:
        """`mt-dnn score` finds the prediction by its name, so no other column's name changes that."""
        (prediction,) = _free_names(["prediction"], header)
        prefix = prediction.removesuffix("prediction")
        groups = [self.kind.probability_columns(), self.remarks]
        if self.explaining:
            groups.append(["explanation"])
        return [prediction, *(name for own in groups for name in _free_names([prefix + x for x in own], header))]

    def remark_cells(self, answer: Prediction) -> list[object]:
        values = (getattr(answer, name) for name in self.remarks)
        return [round(value, 6) if isinstance(value, float) else value for value in values]

    def cells(self, example: Example | None, row: Decoded) -> list[object]:
        cells = [*answer_cells(example, row.prediction, self.kind, self.ranges), *self.remark_cells(row.prediction)]
        if self.explaining and example:
            words = [] if row.guess is None else weightiest_words(self.explaining, example, row.guess)
            cells.append([word._asdict() | {"weight": round(word.weight, 6)} for word in words])
        return cells


@contextmanager
def output_writer(path: Path, file: ExampleFile | None, columns: AnswerColumns) -> Iterator[Writer]:
    """`file` is None for preprocessed rows."""
    layout, kind, ranges = file.layout if file else None, columns.kind, columns.ranges
    header = layout.header if layout else ["uid"]
    added = columns.names(header)
    if path.suffix.lower() in conll.SUFFIXES:
        if not isinstance(layout, conll.Conll | ConllU):
            raise InputError(f"--output {path} needs a CoNLL file as --input. Write a table, such as a .csv.")
        with layout.writer(path) as put_tags:
            yield lambda _, __, row: put_tags([kind.names[n] for n in row.guess])
    elif ranges and isinstance(layout, NamedRows) and path.suffix.lower() in range_output.SUFFIXES:
        with _ranges_writer(path, layout, ranges, added[:2]) as write:
            yield write
    else:
        with table_writer(path, [*header, *added]) as put:

            def write_row(example: Example | None, record: Record, row: Decoded) -> None:
                if example and isinstance(layout, WordRows):
                    by_word = zip(layout.rows(example.cells), row.guess, row.prediction.probabilities, strict=True)
                    for own, tag, shares in by_word:
                        put([*own, kind.names[tag], rounded(shares), rounded(shares)[kind.names[tag]]])
                else:
                    cells = example.cells if example else [record["uid"]]
                    put([*cells, *columns.cells(example, row)])

            yield write_row


@contextmanager
def _ranges_writer(path: Path, table: NamedRows, ranges: RangeLayout, added: list[str]) -> Iterator[Writer]:
    """Where the input has no entities, the predicted ones also go where its tool looks for them."""
    if table.label is not None:
        label = table.header[table.label]
    elif table.task.columns and table.task.columns.label:
        label = label_names(table.task)[0]
    else:
        label = {"objects": "spans", "offsets": "entities"}.get(ranges, "label")
    if ranges == "regions" and path.suffix.lower() == ".json":
        opened = range_output.tasks_writer(path, table.header, table.header[table.premise or 0], label)
    else:
        opened = range_output.rows_writer(path, table.header, added, None if table.has_labels else label)
    with opened as put:

        def write(example: Example | None, _: Record, row: Decoded) -> None:
            assert example
            if not example.parts.raw:
                raise InputError(f"line {example.line} has a list of words, and ranges need a text. Write a .csv.")
            put(example.cells, *_entities(example.parts.raw, row.prediction, ranges))

        yield write
