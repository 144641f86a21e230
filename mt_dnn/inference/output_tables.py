"""The file that `predict.py --output` writes: the input again, with the predictions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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


def _added_columns(header: Sequence[str], kind: TaskType) -> list[str]:
    taken, added = {casefold(name) for name in header}, ["prediction", *kind.probability_columns()]
    while casefold(added[0]) in taken:
        added = [f"new_{name}" for name in added]
    while taken & {casefold(name) for name in added[1:]}:  # `mt-dnn score` looks for the first of them by its name
        added[1:] = [f"new_{name}" for name in added[1:]]
    return added


@contextmanager
def output_writer(path: Path, file: ExampleFile | None, kind: TaskType) -> Iterator[Writer]:
    """`file` is None for preprocessed rows."""
    layout, ranges = file.layout if file else None, range_layout(file)
    header = layout.header if layout else ["uid"]
    added = _added_columns(header, kind)
    if path.suffix.lower() in conll.SUFFIXES:
        if not isinstance(layout, conll.Conll | ConllU):
            raise InputError(f"--output {path} needs a CoNLL file as --input. Write a table, such as a .csv.")
        with layout.writer(path) as put_tags:
            yield lambda _, __, row: put_tags([kind.names[n] for n in row.guess])
    elif ranges and isinstance(layout, NamedRows) and path.suffix.lower() in range_output.SUFFIXES:
        with _ranges_writer(path, layout, ranges, added) as write:
            yield write
    else:
        with table_writer(path, [*header, *added]) as put:

            def write_row(example: Example | None, record: Record, row: Decoded) -> None:
                if example and isinstance(layout, WordRows):
                    by_word = zip(layout.rows(example.cells), row.guess, row.prediction.probabilities, strict=True)
                    for own, tag, shares in by_word:
                        put([*own, kind.names[tag], rounded(shares)])
                else:
                    cells = example.cells if example else [record["uid"]]
                    put([*cells, *answer_cells(example, row.prediction, kind, ranges)])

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
