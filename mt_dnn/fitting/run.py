"""The steps of a fit: baselines, training, the choice between them, and what is written and said."""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from data_utils.errors import Errors, InputError
from data_utils.files import write_text
from data_utils.tables import Table, casefold, read_table, table_writer
from data_utils.tasks import task_type
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import news_only_from
from mt_dnn.console.progress import aligned
from mt_dnn.console.signals import Stopped
from mt_dnn.fitting import recipe
from mt_dnn.fitting.estimate import HeldOut, linear_baselines, model_answers
from mt_dnn.fitting.report import page
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.fitting.sheet import Sheet
from mt_dnn.inference.predictor import Predictor
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.run.folder import CONFIG, RunFolder, saved_config
from mt_dnn.runtime import Runtime
from mt_dnn.study.report import document
from mt_dnn.training import trainer

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RECORD, REPORT = "fit.json", "report.html"

Estimates = dict[str, dict[str, dict[str, float]]]  # by task, system and metric

_SPEAKING = ("mt_dnn.fitting", "mt_dnn.console.progress", "mt_dnn.training.folds")


def named_columns(config: FitConfig) -> list[str]:
    names = [*config.label, *config.text, *filter(None, [config.group])]
    if not config.label:
        raise InputError("the column to learn is not named. Pass --label COLUMN.")
    for name in (name for name in names if list(map(casefold, names)).count(casefold(name)) > 1):
        raise InputError(f"the column {name!r} is named twice among --label, --text and --group. Name it once.")
    return names


def fit_file(config: FitConfig) -> tuple[Predictor, Estimates]:
    if not config.file.is_file():
        raise InputError(f"{config.file} is not a file. Check the path.")
    errors, folder = Errors(), config.output_dir.resolve()
    if config.file.resolve().is_relative_to(folder):
        raise InputError(f"{config.file} is inside --output_dir {config.output_dir}. Name another folder.")
    return fit_table(read_table(config.file, named_columns(config), errors, config.encoding), config, errors)


def fit_table(table: Table, config: FitConfig, errors: Errors) -> tuple[Predictor, Estimates]:
    _check_folder(config)
    sheet = Sheet(table, str(config.file), config, errors)
    _say_what_was_chosen(sheet)
    settings, folder = recipe.train_config(sheet, config), config.output_dir
    with news_only_from(*_SPEAKING):
        _begin(sheet, settings)
        log.info("\nScoring the frozen encoder and TF-IDF")
        systems = linear_baselines(sheet, settings)
        log.info("Fine-tuning %s for %d epochs", config.model, settings.epochs)
        systems = {"fine-tuned model": _trained(sheet, settings), **systems}
        tuned, frozen = (fmean(x.merit for x in own.values()) for own in list(systems.values())[:2])
        if tuned < frozen:
            log.info("\nFine-tuning did worse than the frozen encoder on the held-out rows, so that is kept instead.")
            settings = TrainConfig.model_validate(dict(settings) | recipe.FROZEN | {"resume": False, "overwrite": True})
            del systems["frozen encoder"]
            systems = {"frozen encoder": _trained(sheet, settings), **systems}
        predictor = Predictor(load_model(folder), Runtime.alone(config))
        estimates = _report(sheet, systems, folder)
        for name in sheet.tasks:
            _predict_unlabelled(sheet, name, predictor, folder)
        _record(folder, kept=next(iter(systems)), estimates=estimates)
    log.info("\nThe model is in %s, and the report is %s.", folder / "best", folder / REPORT)
    return predictor, estimates


def _check_folder(config: FitConfig) -> None:
    folder = config.output_dir
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise InputError("fit runs in one process. Start it without torchrun.")
    if (folder / RECORD).is_file():
        if config.resume == config.overwrite and (folder / CONFIG).is_file():
            raise InputError(
                f"{folder} already holds a fit. Pass either --resume or --overwrite, or another --output_dir."
            )
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is already there and holds no fit. Pass a new or empty --output_dir.")


def _record(folder: Path, **content: object) -> None:
    write_text(folder / RECORD, json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1) + "\n")


def _begin(sheet: Sheet, settings: TrainConfig) -> None:
    """Write the task file and its rows, unless a fit that is being resumed has them."""
    folder = RunFolder(settings)
    with folder.locked():
        resuming = settings.resume and (folder.path / CONFIG).is_file()
        if resuming and saved_config(folder.path).update_bert_opt:
            raise InputError(f"{folder.path} is past its fine-tuning, which cannot be resumed. Pass --overwrite.")
        folder.check()
        if resuming:
            if not recipe.holds_tasks(sheet, folder.path):
                raise InputError(f"{sheet.source} or its columns have changed since this fit began. Pass --overwrite.")
            return
        _record(folder.path)
        for pattern in (REPORT, "*_suspects.csv", "*_unlabelled.csv"):
            for path in folder.path.glob(pattern):
                path.unlink()
        recipe.write_tasks(sheet, folder.path)


def _trained(sheet: Sheet, settings: TrainConfig) -> dict[str, HeldOut]:
    try:
        trainer.train(settings)
    except Stopped as stop:
        flag = "--overwrite" if settings.update_bert_opt else "--resume"
        stop.args = (f"Stopped. To go on, run the same command with {flag}.",)
        raise
    return model_answers(sheet, settings)


def _say_what_was_chosen(sheet: Sheet) -> None:
    log.info(
        "%s: %s rows. Text: %s.", sheet.source, f"{len(sheet.lines):,}", " and ".join(map(repr, sheet.text_columns))
    )
    for name, column in sheet.tasks.items():
        kind, missing = task_type(column.task), len(sheet.lines) - len(column.labelled)
        classes = f" with {len(kind.names):,} labels" * kind.named_labels
        aside = f" {missing:,} rows have no label. They are set aside, and predicted at the end." * bool(missing)
        log.info("Task %s: %s%s, from the column %r.%s", name, column.task.task_type, classes, column.name, aside)


def _method(sheet: Sheet, rows: int) -> str:
    if sheet.cross_validated:
        return f"Scores of {rows:,} rows, each from a model that did not see it ({sheet.folds.max() + 1} folds)"
    return f"Scores of {rows:,} rows that were held out of training"


def _report(sheet: Sheet, systems: Mapping[str, Mapping[str, HeldOut]], folder: Path) -> Estimates:
    title = f"What was learnt from {Path(sheet.source).name}"
    blocks: list[document.Block] = [document.Heading(1, title, literal=True)]
    estimates: Estimates = {}
    for name in sheet.tasks:
        own = {system: tasks[name] for system, tasks in systems.items()}
        kept = next(iter(own.values()))
        intervals, report = {x: kept.interval(x) for x in kept.scores.metrics}, page.TaskReport(sheet, name, kept)
        rows, method = page.score_rows(own, intervals), _method(sheet, len(kept.rows))
        log.info("\n%s: %s\n%s", name, method, aligned(rows, "<" + ">" * len(intervals)))
        metric, (constant, _) = next(iter(kept.scores.baselines.items()))
        if intervals[metric][0] <= constant:
            log.warning(
                "%s: the model is not clearly better than a constant guess. Check the labels, or add rows.", name
            )
        if report.has_confidence:
            log.info("%s", "\n".join(page.abstaining(kept)))
        report.write_suspects(folder)
        log.info("%s lists %s labels to check.", folder / report.suspects_file, f"{len(report.suspects):,}")
        note = " The final model learnt from all the rows, so it is usually a little better." * sheet.cross_validated
        blocks += [
            document.Heading(2, name),
            document.Paragraph(f"{method}. The first line is the model that was kept.{note}"),
        ]
        blocks += [document.Table(rows, own_rows=2), *report.blocks()]
        figures = {
            system: {x: float(held_out.scores.metrics[x]) for x in intervals} for system, held_out in own.items()
        }
        estimates[name] = {
            "model": next(iter(figures.values())),
            "low": {x: low for x, (low, _) in intervals.items()},
            "high": {x: high for x, (_, high) in intervals.items()},
            **figures,
            "constant guess": {x: value for x, (value, _) in kept.scores.baselines.items()},
        }
    document.write_html(blocks, title, folder / REPORT)
    return estimates


def _predict_unlabelled(sheet: Sheet, name: str, predictor: Predictor, folder: Path) -> None:
    column, path = sheet.tasks[name], folder / f"{name}_unlabelled.csv"
    if rows := [row for row, label in enumerate(column.labels) if label is None]:
        kind = task_type(column.task)
        with table_writer(path, sheet.output_header(*kind.probability_columns())) as write:
            for row, answer in zip(rows, predictor.predict(name, [sheet.texts[row] for row in rows]), strict=True):
                write([sheet.lines[row].number, *sheet.lines[row].cells, answer.label, *kind.probability_cells(answer)])
        log.info("%s has predictions for the %s rows without a label.", path, f"{len(rows):,}")
