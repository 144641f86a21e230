"""What a fit says and writes for people: the scores, the report, and the tables of rows to look at."""

import logging
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path

from data_utils.tables import table_writer
from mt_dnn.console.progress import aligned
from mt_dnn.fitting.dataset import Dataset
from mt_dnn.fitting.estimate import TFIDF, interval
from mt_dnn.fitting.folder import REPORT, Estimates
from mt_dnn.fitting.report import page
from mt_dnn.fitting.report.tags import TagReport
from mt_dnn.fitting.typos import TYPO_SHARE, typo_scores
from mt_dnn.inference.held_out import HeldOut
from mt_dnn.inference.labelling import worth_labelling
from mt_dnn.inference.output_tables import AnswerColumns
from mt_dnn.inference.predictor import Predictor
from mt_dnn.study.report import document

log = logging.getLogger(__name__)

FAR_BEHIND = 5  # points


def _method(held_out: HeldOut) -> str:
    if folds := held_out.folds.max():
        return f"Scores of {len(held_out.rows):,} rows, each from a model that did not see it ({folds + 1} folds)"
    return f"Scores of {len(held_out.rows):,} rows that were held out of a first training"


def _verdict(systems: Mapping[str, HeldOut], intervals: Mapping[str, tuple[float, float]]) -> str | None:
    """Why the kept model should not be trusted, by its first metric."""
    kept = next(iter(systems.values()))
    metric, (constant, _) = next(iter(kept.scores.baselines.items()))
    own, tfidf = (float(system.scores.metrics[metric]) for system in (kept, systems[TFIDF]))
    if tfidf - own >= FAR_BEHIND and tfidf > constant:
        return (
            f"TF-IDF beats the model by far, with a {page.METRIC_NAMES[metric]} of {tfidf:.1f} against {own:.1f}. The "
            "encoder may not know this language or jargon, so try another --model."
        )
    if intervals[metric][0] <= constant:
        return "the model is not clearly better than a constant guess. Check the labels, or add rows."
    return None


def write_report(
    dataset: Dataset,
    systems: Mapping[str, Mapping[str, HeldOut]],
    notes: Sequence[str],
    predictor: Predictor,
    folder: Path,
) -> Estimates:
    """The first of the systems is the one that was kept."""
    title = f"What was learnt from {Path(dataset.source).name}"
    blocks: list[document.Block] = [document.Heading(1, title, literal=True)]
    by_task = {name: {system: tasks[name] for system, tasks in systems.items()} for name in dataset.tasks}
    models = next(iter(systems.values()))
    all_intervals = {name: {x: interval(kept, x) for x in kept.scores.metrics} for name, kept in models.items()}
    for name, own in by_task.items():
        if verdict := _verdict(own, all_intervals[name]):
            log.warning("%s: %s", name, verdict)
            blocks.append(document.Paragraph(f"{name}: {verdict}"))
    blocks += map(document.Paragraph, notes)
    estimates: Estimates = {}
    for name, own in by_task.items():
        kept, intervals = models[name], all_intervals[name]
        report = (TagReport if dataset.is_tagged else page.TaskReport)(dataset, name, kept, predictor.pipeline(name))
        rows, method = page.score_rows(own, intervals), _method(kept)
        log.info("\n%s: %s\n%s", name, method, aligned(rows, "<" + ">" * (len(intervals) + 1)))
        if report.has_confidence:
            log.info("%s", "\n".join(page.abstaining(kept)))
        if report.pipeline.has_scope:
            log.info("%s", page.SCOPE_NOTE)
        report.write_suspects(folder)
        searched = (
            " Only the rows that were held out were searched."
            if len(kept.rows) < len(dataset.tasks[name].labelled)
            else ""
        )
        log.info("%s lists %s labels to check.%s", report.suspects_file, f"{len(report.suspects):,}", searched)
        note = (
            "The final model learnt from all the rows, so it is usually a little better. In the last column, "
            f"{TYPO_SHARE:.0%} of the longer words have a slip of the keyboard."
        )
        blocks += [
            document.Heading(2, name),
            document.Paragraph(f"{method}. The first line is the model that was kept. {note}"),
        ]
        blocks += [document.Table(rows, own_rows=2), *report.blocks()]
        figures = {
            system: {x: float(held_out.scores.metrics[x]) for x in intervals} for system, held_out in own.items()
        }
        estimates[name] = {
            "model": next(iter(figures.values())),
            "low": {x: low for x, (low, _) in intervals.items()},
            "high": {x: high for x, (_, high) in intervals.items()},
            "with typos": {x: float(value) for x, value in typo_scores(kept).metrics.items()},
            **figures,
            "constant guess": {x: value for x, (value, _) in kept.scores.baselines.items()},
        }
    document.write_html(blocks, title, folder / REPORT)
    return estimates


def predict_unlabelled(dataset: Dataset, name: str, predictor: Predictor, folder: Path) -> None:
    column, path = dataset.tasks[name], folder / f"{name}_unlabelled.csv"
    if rows := [row for row, label in enumerate(column.labels) if label is None]:
        pipeline = predictor.pipeline(name)
        answers = pipeline.predict(pipeline.records(map(dataset.inputs, rows)), vectors=True)
        columns = AnswerColumns(column.kind, has_scope=pipeline.has_scope)
        with table_writer(path, dataset.output_header(*column.kind.probability_columns(), *columns.remarks)) as write:
            for row, answer in worth_labelling(zip(rows, answers, strict=True), len(rows), itemgetter(1)):
                added = [*dataset.answer_cells(name, row, answer.prediction), *columns.remark_cells(answer.prediction)]
                write([dataset.places[row], *dataset.lines[row].cells, *added])
        log.info("%s has the %s rows without a label, those most worth labelling first.", path.name, f"{len(rows):,}")
