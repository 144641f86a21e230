"""Two models on one labelled file: how their scores differ, and which answers changed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data_utils.errors import Errors, InputError, located
from data_utils.files import refuse_overwriting
from data_utils.metrics.accumulator import Accumulator, metric_names
from data_utils.metrics.functions import METRICS
from data_utils.rows.examples import Example, ExampleFile
from data_utils.tables import as_text, casefold, table_writer
from data_utils.task_loading import pick_task, with_metrics
from data_utils.tasks import task_type
from data_utils.tasks.base import Label
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.fingerprints import model_fingerprints, text_fingerprints
from mt_dnn.console.progress import aligned
from mt_dnn.inference.pipeline import Pipeline
from mt_dnn.inference.predictor import Predictor
from mt_dnn.modeling.onnx_folder import metadata_folder
from mt_dnn.study.report.document import Block, Heading, Paragraph, Table, write_html, write_markdown
from mt_dnn.study.report.page import figure, signed_figure
from mt_dnn.study.report.settings import ReportConfig
from mt_dnn.study.report.statistics import RESAMPLES, paired_bootstrap, resampled_scores

log = logging.getLogger(__name__)

CHANGED = "changed.csv"
ROWS_SHOWN = 200
HOW_TO_READ = (
    f"The interval comes from {RESAMPLES:,} paired resamples of the rows, or of their groups. It tells whether these "
    "two models would differ on more rows like these. “Not shown” does not mean that they are equal."
)


@dataclass(frozen=True)
class _Answer:
    text: str
    guess: Label
    error: float
    positives: Sequence[float]  # for metrics that rank


def _common_task(old: TaskDef, new: TaskDef) -> TaskDef:
    """The new model's task, with the labels that only the old one has. Answers are then matched by name."""
    if any(getattr(old, key) != getattr(new, key) for key in ("task_type", "data_format", "events")):
        raise InputError("the two models' tasks differ in their type or their rows. Pass two models of one task.")
    known = set(map(casefold, new.label_names))
    if dropped := [name for name in old.label_names if casefold(name) not in known]:
        new = new.with_labels([*new.label_names, *dropped])
    return with_metrics(new, None)


def _rows_to_score(file: ExampleFile, path: Path, models: Sequence[Path]) -> tuple[list[Example], list[str]]:
    """The labelled rows that neither model has learnt, and a note on each kind of row that is left out."""
    examples, notes = list(file), []
    file.errors.check()
    if file.unknown:
        names = ", ".join(f"{label!r:.40}" for label, _ in file.unknown.most_common(3))
        notes.append(f"Rows left out, as neither model has their label: {file.unknown.total():,}, such as {names}.")
    examples = [example for example in examples if example.label is not None]
    if not examples:
        raise InputError(located(path, None, "no row has a label that the models know. Pass a labelled file."))
    hashes = np.array([text_fingerprints(file.task, x.texts, x.parts.uid, x.group or "") for x in examples], np.uint64)
    unseen = np.ones(len(examples), bool)
    for model in models:
        learnt = model_fingerprints(metadata_folder(model))
        if not len(learnt):
            notes.append(f"{model} does not say which rows it has learnt. If any are in the file, they flatter it.")
        unseen &= ~np.isin(hashes, learnt).any(1)
    if not unseen.any():
        raise InputError(located(path, None, "the models have learnt its rows. Pass rows that were kept out of both."))
    if not unseen.all():
        notes.append(f"Rows left out, as one of the models has learnt them: {(~unseen).sum():,}.")
    return [examples[n] for n in np.flatnonzero(unseen)], notes


def _answer(pipeline: Pipeline, task: TaskDef, examples: Sequence[Example], path: Path) -> list[_Answer]:
    errors, kind, answers = Errors(), task_type(task), []
    rows = list(pipeline.encode((replace(example, label=None) for example in examples), path, errors))
    errors.check()
    has_its_labels = (pipeline.kind.names, pipeline.task.positive_label) == (kind.names, task.positive_label)
    for example, (*_, row) in zip(examples, pipeline.answer(rows), strict=True):
        text = as_text(row.prediction.label)
        guess = kind.parse_guess(text, example.parts.candidate_ids, example.parts.count)
        positives = kind.positives(row) if has_its_labels else ()
        answers.append(_Answer(text, guess, kind.error(example.label, guess), positives))
    return answers


def _accumulate(task: TaskDef, examples: Sequence[Example], answers: Sequence[_Answer]) -> Accumulator:
    accumulator = Accumulator(task, metric_names(task))
    for example, answer in zip(examples, answers, strict=True):
        accumulator.add(example.label, answer.guess, example.group, answer.positives)
    return accumulator


def _score_rows(old: Accumulator, new: Accumulator) -> list[list[str]]:
    rows = [["", "Old", "New", "Difference", "95% interval", "The new model is"]]
    old_scores = old.scores().metrics
    for metric, after in new.scores().metrics.items():
        if not (isinstance(after, float) and isinstance(before := old_scores.get(metric), float)):
            continue
        lead = paired_bootstrap(*(resampled_scores([own.answers()], metric) for own in (new, old)))
        ends, verdict = "", "not shown to differ"
        if lead and len(new.answers().group_sizes) > 1:
            ends = f"{figure(lead.low, metric)} to {figure(lead.high, metric)}"
            if lead.low > 0 or lead.high < 0:
                verdict = "better" if lead.low * METRICS[metric].sign > 0 else "worse"
        difference = signed_figure(after - before, metric)
        rows.append([metric, figure(before, metric), figure(after, metric), difference, ends, verdict])
    return rows


def _changed_rows(examples: Sequence[Example], old: Sequence[_Answer], new: Sequence[_Answer]) -> list[list[str]]:
    """Those that lost most come first."""
    changed = [
        (x, before, after) for x, before, after in zip(examples, old, new, strict=True) if before.guess != after.guess
    ]
    changed.sort(key=lambda row: row[1].error - row[2].error)
    rows = []
    for example, before, after in changed:
        change = "worse" if after.error > before.error else "better" if after.error < before.error else "as wrong"
        text = " ".join(example.parts.words) or " | ".join(example.texts)
        rows.append([str(example.line), text, example.parts.label, before.text, after.text, change])
    return rows


def write_changes(config: ReportConfig, path: Path) -> None:
    refuse_overwriting([path], [config.output_dir / CHANGED])
    pipelines = []
    for model in config.sources:
        predictor = Predictor.load(model)
        pipelines.append(predictor.pipeline(pick_task(config.task, predictor.tasks, str(model))))
    task = _common_task(*(pipeline.task for pipeline in pipelines))
    task = task.model_copy(update={"encoding": config.encoding, "sheet": config.sheet})
    file = ExampleFile(path, task, Errors(), need_labels=False, to_predict=True)
    examples, notes = _rows_to_score(file, path, config.sources)
    old, new = (_answer(pipeline, task, examples, path) for pipeline in pipelines)

    scores = _score_rows(_accumulate(task, examples, old), _accumulate(task, examples, new))
    header, changed = ["line", "text", "label", "old", "new", "change"], _changed_rows(examples, old, new)
    changes = [row[-1] for row in changed]
    title = f"{config.sources[1]} against {config.sources[0]}, on {len(examples):,} rows of {path.name}"
    counts = (
        f"{len(changed):,} answers changed: {changes.count('better'):,} for the better, and "
        f"{changes.count('worse'):,} for the worse."
    )
    blocks: list[Block] = [Heading(1, title, literal=True), *map(Paragraph, notes), Table(scores)]
    blocks += [Paragraph(HOW_TO_READ), Heading(2, "Changed answers"), Paragraph(f"{counts} {CHANGED} has them all.")]
    blocks.append(Table([header, *changed[:ROWS_SHOWN]], text_columns=len(header), literal=True))
    write_markdown(blocks, config.output_dir / "report.md")
    write_html(blocks, title, config.output_dir / "report.html")
    with table_writer(config.output_dir / CHANGED, header) as write:
        for row in changed:
            write(row)
    for note in notes:
        log.warning("%s", note)
    log.info("%s\n%s\n%s", title, aligned(scores, "<>>>><"), counts)
    log.info("Wrote report.md, report.html and %s to %s", CHANGED, config.output_dir)
