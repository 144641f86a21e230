"""`predict.py`: a file of rows in, files of predictions out, in bounded memory."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from operator import itemgetter

from data_utils.errors import Errors, InputError
from data_utils.files import replacing
from data_utils.metrics.accumulator import Accumulator, Scores, metric_names
from data_utils.metrics.score_file import ScoreFile
from data_utils.rows.examples import Example, ExampleFile
from data_utils.rows.layouts import Canonical
from data_utils.rows.zero_shot import ZeroShotTask, can_be_asked
from data_utils.tables import as_text, delimited_line, printable
from data_utils.task_loading import bundled, load_tasks, pick_task, with_metrics
from data_utils.tasks.base import Decoded, Record
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.manifest import Manifest, mismatch
from data_utils.tokens.records import RecordFile, is_preprocessed
from mt_dnn.config import PredictConfig, checkpoints
from mt_dnn.console.launch import refuse_several_processes
from mt_dnn.console.progress import ProgressBar, remark_on, score_table
from mt_dnn.inference.backend import Advance, Backend
from mt_dnn.inference.explanation import check_explainable
from mt_dnn.inference.labelling import worth_labelling
from mt_dnn.inference.loading import started_backends
from mt_dnn.inference.output_tables import AnswerColumns, Writer, output_writer, range_layout
from mt_dnn.inference.pipeline import Pipeline

log = logging.getLogger(__name__)

# --task_def may change these.
_READING_KEYS = {"columns", "encoding", "sheet", "metric_meta", "group_by", "no_relation", "positive_label"}
_READING_KEYS |= {"ranges", "utf16", "class_ids"}


def predict_file(config: PredictConfig) -> Scores:
    with started_backends(checkpoints(config.checkpoint), config) as backends, ExitStack() as files:
        first = backends[0]
        with first.together():
            name, pipeline, task = _pipeline(config, backends)
            pipeline.check_min_confidence(config.min_confidence)
            source = _Source(config, name, pipeline, task.with_encoding(config.encoding).with_sheet(config.sheet))
            if config.explain:
                _check_explaining(config, pipeline)
            score_file = files.enter_context(ScoreFile(config.score)) if config.score and first.is_main else None
            writers = _writers(config, source, pipeline, files) if first.is_main else []
        if config.debias:
            pipeline.debias(source.file if isinstance(source.file, ExampleFile) else (), config.input)
        accumulator = Accumulator(task, metric_names(task, config.input.stem))
        with ProgressBar(source.count, "rows") as bar:
            share = first.world_size / len(backends)
            for example, record, answer in _answers(config, source, pipeline, lambda rows: bar.advance(rows * share)):
                row = answer.at_least(config.min_confidence)
                accumulator.add_decoded(pipeline.gold(example, record), row, record.get("group"))
                for write in writers:
                    write(example, record, row)
                if score_file:
                    score_file.add(row)
        scores = accumulator.scores(trust_labels=config.with_label or not source.may_hold_placeholder)
        if score_file:
            score_file.finish(scores)
    if source.cut:
        log.warning(
            "%s of %s rows were cut to %d tokens.", f"{source.cut:,}", f"{source.count:,}", pipeline.encoder.limit
        )
    source.remark_on_labels()
    remark_on(name, scores, zero_shot=pipeline.zero_shot is not None)
    if scores.metrics:
        log.info("%s", score_table([(name, config.input.name, scores)]))
    for path in filter(None, (config.output, config.score, config.soft_labels)):
        log.info("Wrote %s predictions to %s", f"{accumulator.rows:,}", path)
    return scores


def _pipeline(config: PredictConfig, backends: list[Backend]) -> tuple[str, Pipeline, TaskDef]:
    """The task's name, what answers it, and the definition by which its rows are read and scored."""
    heads, name = {name: head.definition for name, head in backends[0].metadata.tasks.items()}, config.task
    choosers = {head: heads[head] for head in heads if can_be_asked(heads[head])}
    trained = name is None or (name in heads and config.head in (None, name))
    if trained or not (config.head or choosers):
        name = backends[0].pick_task(name, config.checkpoint, "--task")
        if config.head not in (None, name):
            raise InputError("--head answers another task zero-shot. Name that task with --task.")
        pipeline = Pipeline(backends, name, max_seq_len=config.max_seq_len)
        task = _for_new_files(pipeline.task)
        if given := load_tasks(config.task_def, [name]).get(name) if config.task_def else None:
            task = task.model_copy(update={key: getattr(given, key) for key in given.model_fields_set & _READING_KEYS})
        return name, pipeline, with_metrics(task, config.metric)
    assert name is not None
    known = {head: _for_new_files(heads[head]) for head in heads}
    if config.task_def or name in bundled():
        known |= load_tasks(config.task_def or name, [name])
    target = known[pick_task(name, known, "the model, with --task_def,")]
    head = pick_task(config.head, heads if config.head else choosers, config.checkpoint, "--head")
    zero_shot = ZeroShotTask(name, target, heads[head])
    log.info("Answering %s zero-shot with the head %s.", name, head)
    pipeline = Pipeline(backends, head, zero_shot=zero_shot, max_seq_len=config.max_seq_len)
    return name, pipeline, with_metrics(pipeline.task, config.metric)


def _check_explaining(config: PredictConfig, pipeline: Pipeline) -> None:
    check_explainable(pipeline)
    if pipeline.zero_shot:
        raise InputError("--explain is for a task that the model was trained on. Leave it out.")
    if is_preprocessed(config.input):
        raise InputError(f"{config.input} holds token ids, but --explain needs the text. Pass the table as --input.")
    if (config.score or config.soft_labels) and not config.output:
        raise InputError("--explain adds a column to the table of predictions. Pass --output too.")
    refuse_several_processes("--explain")


def _for_new_files(trained: TaskDef) -> TaskDef:
    """The encoding and the sheet of the training files say nothing about another file."""
    return trained.model_copy(update={"encoding": None, "sheet": None})


class _Source:
    """The input. It is read through once beforehand, so that an error in its last row does not cost the whole run."""

    def __init__(self, config: PredictConfig, name: str, pipeline: Pipeline, task: TaskDef) -> None:
        self.path, self.pipeline, self.errors = config.input, pipeline, Errors()
        self.file: RecordFile | ExampleFile
        if is_preprocessed(self.path):
            if pipeline.zero_shot:
                raise InputError(f"{self.path} holds token ids, but zero-shot needs the text. Pass the TSV as --input.")
            entry = Manifest.read(self.path.parent).tasks.get(name)
            split = entry.splits.get(self.path.stem.removeprefix(f"{name}_")) if entry else None
            if entry and split and (cause := mismatch(entry, task, pipeline.encoder.tokenizer)):
                raise InputError(f"{self.path} {cause}. Pass the text file as --input, or run prepro_std.py again.")
            self.file = RecordFile(self.path, task, pipeline.encoder.tokenizer, pipeline.encoder.limit)
            self.may_hold_placeholder = split is None or split.canonical  # as upstream's test files do
            self.count = sum(1 for _ in self.file.scan(need_labels=config.with_label))
        else:
            self.file = ExampleFile(self.path, task, self.errors, need_labels=config.with_label, to_predict=True)
            self.count = sum(1 for _ in self.file)
            varied = list(self.file.unknown.values()) not in ([], [self.count])
            self.may_hold_placeholder = isinstance(self.file.layout, Canonical) and not varied
            self.errors.check()

    @property
    def cut(self) -> int:
        return self.file.cut if isinstance(self.file, RecordFile) else self.pipeline.encoder.cut

    def remark_on_labels(self) -> None:
        if not isinstance(self.file, ExampleFile):
            return
        for note in self.file.notes():
            log.info("%s", note)
        if self.file.empty:
            log.info("%s rows have an empty label cell, which is scored as having none.", f"{self.file.empty:,}")
        unknown = self.file.unknown
        if unknown and not self.may_hold_placeholder:
            names = ", ".join(f"{label!r:.40}" for label, _ in unknown.most_common(3))
            log.warning(
                "%s of %s rows have a label that the model lacks, such as %s. They are predicted, but not scored.",
                f"{unknown.total():,}",
                f"{self.count:,}",
                names,
            )

    def rows(self) -> Iterator[tuple[Example | None, Record]]:
        if isinstance(self.file, RecordFile):
            yield from ((None, record) for record in self.file)
            return
        for example, record in self.pipeline.encode(self.file, self.path, self.errors):
            if not self.errors.count:
                yield example, record | {"text": example.texts}
        self.errors.check()


def _answers(
    config: PredictConfig, source: _Source, pipeline: Pipeline, advance: Advance
) -> Iterable[tuple[Example | None, Record, Decoded]]:
    if not config.to_label:
        return pipeline.answer(source.rows(), advance)
    unlabelled = (row for row in source.rows() if pipeline.gold(*row) is None)
    answers = worth_labelling(pipeline.answer(unlabelled, advance, vectors=True), config.to_label, itemgetter(2))
    if not answers:
        raise InputError(f"every row of {config.input} has a label, so --to_label finds none. Pass unlabelled rows.")
    return answers


def _writers(config: PredictConfig, source: _Source, pipeline: Pipeline, files: ExitStack) -> list[Writer]:
    kind, writers = pipeline.kind, list[Writer]()
    file = source.file if isinstance(source.file, ExampleFile) else None
    columns = AnswerColumns(kind, range_layout(file), pipeline.has_scope, pipeline if config.explain else None)
    if config.output:
        writers.append(files.enter_context(output_writer(config.output, file, columns)))
    if config.soft_labels:
        if pipeline.zero_shot or kind.per_token:
            raise InputError("--soft_labels is for a trained classification, regression or ranking task. Leave it out.")
        soft = files.enter_context(files.enter_context(replacing(config.soft_labels)).open("w", encoding="utf-8"))
        writers.append(lambda _, record, row: soft.write(json.dumps(record | {"softlabel": row.soft_label}) + "\n"))
    if not (writers or config.score):
        _print_row("uid", *columns.names(["uid"]))
        writers.append(lambda own, record, row: _print_row(record["uid"], *columns.cells(own, row)))
    return writers


def _print_row(*values: object) -> None:
    print(delimited_line([printable(as_text(value)) for value in values], "\t"))
