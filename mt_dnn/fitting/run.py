"""The steps of a fit: baselines, training, the choice between them, and what is written and said."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from data_utils.errors import Errors, InputError, one_of
from data_utils.rows.frame import Frame
from data_utils.tables import casefold, read_table
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef, write_tasks
from mt_dnn.config import TrainConfig
from mt_dnn.console.launch import refuse_several_processes
from mt_dnn.console.logs import logging_to_file, news_only_from
from mt_dnn.console.signals import Stopped
from mt_dnn.fitting import recipe
from mt_dnn.fitting.choice import too_few_for_adversary, weigh_adversary, weigh_frozen
from mt_dnn.fitting.dataset import Dataset
from mt_dnn.fitting.encoder import choose_encoder
from mt_dnn.fitting.estimate import FINE_TUNED, FROZEN, ROBUST, linear_baselines
from mt_dnn.fitting.folder import REPORT, ROWS, TASK_FILE, Estimates, FitFolder, FitRecord
from mt_dnn.fitting.long_texts import find_long_texts
from mt_dnn.fitting.report.outputs import predict_unlabelled, write_report
from mt_dnn.fitting.scope import add_scopes, frozen_distances, held_out_distances
from mt_dnn.fitting.settings import AUTO, JOIN, FitConfig
from mt_dnn.fitting.tagged import TaggedDataset, is_column_file, read_dataset
from mt_dnn.fitting.typos import mistyped
from mt_dnn.inference.predictor import Predictor
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.run.folder import RunFolder, write_config
from mt_dnn.runtime import Runtime
from mt_dnn.training.cross_validation import assign_folds, cross_validate
from mt_dnn.training.data.loading import TrainData, check_start, load_data
from mt_dnn.training.rates import with_schedule
from mt_dnn.training.run import train_model

log = logging.getLogger(__name__)

_SPEAKING = ("mt_dnn.fitting", "mt_dnn.console.progress", "mt_dnn.training.cross_validation", "data_utils.splitting")


class _Plan(NamedTuple):
    """With the settings, the tasks and the rows, train.py repeats the training."""

    settings: TrainConfig
    tasks: dict[str, TaskDef]
    rows: Frame
    notes: list[str]  # on how the texts are read


def named_columns(config: FitConfig) -> list[str]:
    names = [*config.label, *config.text, *filter(None, [config.group])]
    if not config.label:
        raise InputError("the column to learn is not named. Pass --label COLUMN.")
    for name in (name for name in names if list(map(casefold, names)).count(casefold(name)) > 1):
        raise InputError(f"the column {name!r} is named twice among --label, --text and --group. Name it once.")
    if strays := sorted(config.task_types.keys() - {"", *map(casefold, config.label)}):
        raise InputError(f"--task_type names {strays[0]!r}, which is not a --label. {one_of(strays[0], config.label)}")
    return [name for name in names if not (JOIN in name and name in config.text)]


def fit_file(config: FitConfig) -> tuple[Predictor, Estimates]:
    if not config.file.is_file():
        raise InputError(f"{config.file} is not a file. Check the path.")
    errors, folder = Errors(), config.output_dir.resolve()
    if config.file.resolve().is_relative_to(folder):
        raise InputError(f"{config.file} is inside --output_dir {config.output_dir}. Name another folder.")
    if is_column_file(config):
        return fit_dataset(partial(TaggedDataset, config.file, config, errors, next(iter(config.text), None)), config)
    table = read_table(config.file, named_columns(config), errors, config.encoding, config.sheet)
    return fit_dataset(partial(read_dataset, table, config, errors, (), config.file), config)


def fit_dataset(read: Callable[[], Dataset], config: FitConfig) -> tuple[Predictor, Estimates]:
    refuse_several_processes("fit")
    folder = FitFolder(config)
    folder.check()
    dataset = read()
    _say_what_was_chosen(dataset)
    encoder = choose_encoder(config.model, dataset)
    long_texts = find_long_texts(dataset, encoder)
    notes = [note for note in (encoder.describe(), long_texts.describe()) if note]
    log.info("%s", "\n".join(notes))
    settings, runtime = recipe.train_config(dataset, encoder, long_texts.truncate, config), Runtime.alone(config)
    tasks, rows = recipe.tasks_and_rows(dataset, encoder, long_texts.truncate, folder.path)
    with news_only_from(*_SPEAKING), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        given = {name: {"train": rows} for name in tasks}
        data = load_data(settings.model_copy(update={"root_dir": Path(cache)}), tasks, given=given)
        check_start(data.source, data.learnt, data.tasks)
        settings = with_schedule(settings.model_copy(update=folder.begun_schedule()), data)
        record = FitRecord(identity=_identity(config, data))
        if config.resume:
            folder.check_unchanged(record.identity)
        if config.resume and folder.is_finished:
            log.info("This fit has finished. To fit again, pass --overwrite.")
        else:
            if not (config.resume and folder.is_complete):
                _fit(dataset, _Plan(settings, tasks, rows, notes), data, folder, record, runtime)
            with RunFolder(settings).locked():
                folder.publish()
    log.info("\nThe model is in %s. The report is %s, beside the tables.", folder.path / "best", folder.path / REPORT)
    predictor = Predictor(TorchBackend.load(str(folder.path), runtime))
    return predictor, (FitRecord.read(folder.path) or record).estimates


def _fit(
    dataset: Dataset, plan: _Plan, data: TrainData, folder: FitFolder, record: FitRecord, runtime: Runtime
) -> None:
    settings, share = plan.settings, recipe.held_out_share(dataset)
    folds = assign_folds(data, 1 if share else folder.config.folds, share)
    folds_run = RunFolder(settings.model_copy(update={"output_dir": folder.folds}))
    log.info("\nScoring the frozen encoder and TF-IDF")
    systems = linear_baselines(data, folds, settings, runtime)  # nothing is written until the model has loaded and run
    with RunFolder(settings).locked():
        if not folder.config.resume:
            shutil.rmtree(folder.unfinished, ignore_errors=True)
        record.write(folder.unfinished)
        with logging_to_file(folder.model / "train.log"), _stopping_as_a_fit():
            log.info("Fine-tuning %s for %d epochs", settings.init_checkpoint, settings.epochs)
            validated = cross_validate(data, folds, folds_run, runtime, mistyped, held_out_distances)
            kept, notes = FINE_TUNED, plan.notes
            systems = {FINE_TUNED: validated.held_out, **systems}
            if folder.config.adv_method == AUTO and (why := too_few_for_adversary(len(dataset.labelled))):
                log.info("\n%s", why)
                notes = [*notes, why]
            elif folder.config.adv_method == AUTO:
                log.info("\nFine-tuning again, against typos")
                with_adversary = settings.model_copy(update=recipe.TEXT_SETTINGS)
                robust_run = RunFolder(with_adversary.model_copy(update={"output_dir": folder.robust_folds}))
                robust = cross_validate(data, folds, robust_run, runtime, mistyped, held_out_distances)
                systems = {ROBUST: robust.held_out, **systems}
                worth_it, why = weigh_adversary(validated.held_out, robust.held_out)
                log.info("\n%s", why)
                notes = [*notes, why]
                if worth_it:
                    kept, settings, validated, folds_run = ROBUST, with_adversary, robust, robust_run
            if plan.settings.adv_method is None:  # an adversary that was asked for by name is kept, whatever it costs
                frozen_wins, remark = weigh_frozen(systems[FROZEN], [systems[FINE_TUNED], systems[kept]])
                if remark:
                    log.info("\n%s", remark)
                    notes = [*notes, remark]
                if frozen_wins:
                    kept, settings = FROZEN, plan.settings.model_copy(update=recipe.FROZEN_SETTINGS)
            log.info("\nTraining on all the rows")
            model_run = RunFolder(settings.model_copy(update={"output_dir": folder.model}))
            train_model(data, model_run, runtime, replace(validated, held_out=systems[kept]))
        backend = TorchBackend.load(str(model_run.best), runtime)
        distances = frozen_distances(backend, data, folds) if kept == FROZEN else validated.measured
        add_scopes(backend, data, distances, model_run.best)
        predictor = Predictor(backend)
        estimates = write_report(dataset, {kept: systems[kept]} | systems, notes, predictor, folder.model)
        for name in dataset.tasks:
            predict_unlabelled(dataset, name, predictor, folder.model)
        plan.rows.write(folder.model / ROWS)
        write_tasks(plan.tasks, folder.model / TASK_FILE, folder.path)
        write_config(settings, folder.model)
        folder.complete(record.model_copy(update={"kept": kept, "estimates": estimates}), folds_run.path)


@contextmanager
def _stopping_as_a_fit() -> Iterator[None]:
    try:
        yield
    except Stopped as stop:
        stop.args = ("Stopped. To go on, run the same command with --resume, and without --overwrite.",)
        raise


def _identity(config: FitConfig, data: TrainData) -> dict[str, Any]:
    settings = config.model_dump(mode="json", include={"model", "folds", "adv_method", "seed", "precision", "fp16"})
    return {f"--{name}": value for name, value in settings.items()} | data.identity


def _say_what_was_chosen(dataset: Dataset) -> None:
    texts = " and ".join(map(repr, dataset.text_columns))
    log.info("%s: %s rows. Text: %s.", dataset.source, f"{len(dataset.lines):,}", texts)
    for name, column in dataset.tasks.items():
        kind, missing = task_type(column.task), len(dataset.lines) - len(column.labelled)
        classes = f" with {len(kind.names):,} labels" if kind.named_labels else ""
        aside = f" {missing:,} rows have no label. They are set aside, and predicted at the end." if missing else ""
        log.info("Task %s: %s%s, from the column %r.%s", name, column.task.task_type, classes, column.name, aside)
