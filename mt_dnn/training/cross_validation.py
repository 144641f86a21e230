"""Cross-validation: a run for each fold, which gives every row outputs from a model that did not learn from it."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from data_utils.errors import InputError, located
from data_utils.files import replacing
from data_utils.metrics.accumulator import Scores
from data_utils.splitting.near_copies import Rows
from data_utils.splitting.overlaps import without_overlaps
from data_utils.splitting.splitter import TRAINING, Splitter
from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.split import Split
from mt_dnn.console.signals import Stopped
from mt_dnn.inference.backend import Backend
from mt_dnn.inference.evaluation import raw_outputs
from mt_dnn.inference.held_out import HeldOut
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.run.folder import RunFolder, refuse_changes
from mt_dnn.run.state import FOLDS, RESULTS, Evaluation, Outcome, Progress
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.loading import TrainData
from mt_dnn.training.trainer import Trainer

log = logging.getLogger(__name__)

_OUTPUTS, _CHANGED, _MEASURED = "outputs.npz", "changed_outputs.npz", "measured.npz"  # in a finished fold's folder

Change = Callable[[Split], list[Record]]  # gives a changed copy of held-out rows
Measure = Callable[[Backend, Split, Split], Outputs]  # of a fold's model, its training rows and its held-out ones
ByFold = Sequence[Sequence[Outputs]]


@dataclass(frozen=True)
class Folds:
    """Each mapping is by task, and has a value for each row of `TrainData.pool`."""

    count: int
    of_rows: dict[str, Rows]
    units: dict[str, Rows]

    def held_out(self, pool: Split, outputs: ByFold, changed: ByFold = (), *, calibrate: bool) -> HeldOut:
        folds, scored = self.of_rows[pool.task], self.of_rows[pool.task] != TRAINING

        def in_order(by_fold: ByFold) -> list[Outputs]:
            each = list(map(iter, by_fold))
            return [next(each[fold]) for fold in folds[scored]] if each else []

        rows, units = pool.subset(scored), self.units[pool.task][scored]
        return HeldOut(rows, in_order(outputs), folds[scored], units, calibrate=calibrate, changed=in_order(changed))


@dataclass(frozen=True)
class CrossValidation:
    held_out: dict[str, HeldOut]  # by task
    outcome: Outcome  # its `folds` are the means after each epoch
    measured: dict[str, Outputs]  # by task, the folds' values end to end


def assign_folds(data: TrainData, count: int, share: float | None = None) -> Folds:
    """`count` folds of each task's rows, or one fold with a `share` of them."""
    pools = [data.pool(name) for name in data.tasks]
    if not any(pool.kind.metrics for pool in pools):
        raise InputError("--folds has nothing to score, as no task has labels. Leave it out.")
    splitter = Splitter(pools, data.learnt)
    folds, units = splitter.holdout(dict.fromkeys(data.tasks, share)) if share else splitter.folds(count)
    for pool in pools:
        known, columns = pool.among(data.learnt), pool.kind.task.columns
        if columns and columns.fold:
            folds[pool.task] = np.where(known, TRAINING, _named_folds(pool, count))
        own = folds[pool.task]
        if pool.kind.metrics and len(np.unique(own[own != TRAINING])) < count:
            learnt = ", and those that the starting model has learnt cannot be scored" if len(data.learnt) else ""
            raise InputError(
                f"{pool.task!r} has too few different groups or texts for {count} fold(s). Rows with one group, "
                f"context or text stay together{learnt}. Add rows, or lower --folds."
            )
        if unscored := int((known if share else own == TRAINING).sum()):
            cause = "the starting model has learnt them" if len(data.learnt) else "they form a large group"
            log.info("%s: %s rows are trained on and not scored, as %s.", pool.task, f"{unscored:,}", cause)
    return Folds(count, folds, units)


def _named_folds(pool: Split, count: int) -> Rows:
    """The folds that the task's own column gives."""
    given = [str(record.get("fold", "")) for record in pool]
    names = sorted(set(given), key=lambda name: (len(name), name))  # 10 comes after 9
    if "" in names:
        raise InputError(f"a row of {pool.task!r} has nothing in its `fold` column. Fill it in on every row.")
    if len(names) != count:
        raise InputError(
            f"--folds is {count}, but the `fold` column of {pool.task!r} has {len(names)} values. Make them agree."
        )
    return np.array([names.index(name) for name in given])


def _fold_data(data: TrainData, folds: Folds, number: int) -> TrainData:
    """One fold of each scored task is its dev split. There is no test split."""
    splits = []
    for name, of_rows in folds.of_rows.items():
        pool = data.pool(name)
        splits.append(pool.subset(of_rows != number))
        if pool.kind.metrics:
            splits.append(pool.subset(of_rows == number).as_dev())
    splits, overlaps = without_overlaps(splits)  # a `fold` column may divide related rows
    return replace(data, splits=splits, overlaps=overlaps)


def cross_validate(
    data: TrainData,
    folds: Folds,
    folder: RunFolder,
    runtime: Runtime,
    change: Change | None = None,
    measure: Measure | None = None,
) -> CrossValidation:
    """Train the folds that have not finished. Each is scored with its last model, whose weights are then deleted."""
    config = folder.config
    with runtime.together():
        if runtime.is_main:
            _begin(data, folder)
    outcomes, outputs, changed = [], [], []
    measured: dict[str, list[Outputs]] = defaultdict(list)
    for number in range(folds.count):
        settings = config.model_copy(update={"output_dir": folder.fold(number), "folds": None, "refit": False})
        own = RunFolder(settings, folder.tracker.within(folder.fold(number).name))
        part = _fold_data(data, folds, number)
        if not any(runtime.gather((own.path / RESULTS).is_file())):
            log.info(
                "\n%s",
                f"Fold {number + 1} of {folds.count}" if folds.count > 1 else "Training without the held-out rows",
            )
            try:
                _train_fold(part, own, runtime, change, measure)
            except Stopped as stop:  # it is the whole cross-validation that goes on
                stop.args = (str(stop).replace(str(own.path), str(folder.path)),)
                raise
        with runtime.together():
            outcomes.append(Outcome.read(own.path))
            refuse_changes(outcomes[-1].identity, part.identity, folder.path)
            outputs.append(_read_outputs(own.path / _OUTPUTS, [split.task for split in part.held_out]))
            if change:
                changed.append(_read_outputs(own.path / _CHANGED, list(outputs[-1])))
            if measure:
                for name, values in _read_outputs(own.path / _MEASURED, list(outputs[-1])).items():
                    measured[name] += values
            if runtime.is_main:
                shutil.rmtree(own.last, ignore_errors=True)
    held_out = {
        name: folds.held_out(
            data.pool(name), [own[name] for own in outputs], [own[name] for own in changed], calibrate=config.calibrate
        )
        for name in outputs[0]
    }
    whole = {"identity": data.identity, "overlaps": data.overlaps, "seconds": sum(x.seconds for x in outcomes)}
    means = {"folds": _means(outcomes), "evaluations": [], "scores": {}}
    joined = {name: np.concatenate(values) for name, values in measured.items()}
    return CrossValidation(held_out, outcomes[0].model_copy(update=whole | means), joined)


def _begin(data: TrainData, folder: RunFolder) -> None:
    finished = Outcome.read(folder.path) if folder.config.resume and (folder.path / RESULTS).is_file() else None
    if finished and finished.overlaps is not None:
        refuse_changes(finished.identity, data.identity, folder.path)  # before anything is cleared
    folder.begin()
    for path in folder.folds():
        stopped = Progress.read(path / "last") if (path / "last").is_dir() else None
        state = Outcome.read(path) if (path / RESULTS).is_file() else stopped
        if not (folder.config.resume and state and state.overlaps is not None):  # an earlier release had other folds
            shutil.rmtree(path)


def _train_fold(
    data: TrainData, folder: RunFolder, runtime: Runtime, change: Change | None, measure: Measure | None
) -> None:
    trainer = Trainer(folder.config, data, folder, runtime, keep="nothing")
    outcome = trainer.fit()
    files = {_OUTPUTS: {split.task: trainer.outputs(split) for split in data.held_out}}
    if change:
        with trainer.train_step.optimizer.averaged():
            files[_CHANGED] = {x.task: raw_outputs(trainer.model, x.task, change(x), runtime) for x in data.held_out}
    if measure:
        with trainer.train_step.optimizer.averaged():
            backend = TorchBackend(trainer.model, runtime)
            files[_MEASURED] = {x.task: [measure(backend, data.pool(x.task), x)] for x in data.held_out}
    with runtime.together():
        if runtime.is_main:
            for name, outputs in files.items():
                _write_outputs(outputs, folder.path / name)
            outcome.write(folder.path)


def _write_outputs(outputs: Mapping[str, Sequence[Outputs]], path: Path) -> None:
    """For each task, its rows' outputs end to end, and where each row ends."""
    arrays = [x for own in outputs.values() for x in (np.concatenate(own), np.cumsum(list(map(len, own))))]
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, *arrays)


def _read_outputs(path: Path, tasks: Sequence[str]) -> dict[str, list[Outputs]]:
    try:
        with np.load(path) as stored:
            return {x: np.split(stored[f"arr_{2 * n}"], stored[f"arr_{2 * n + 1}"][:-1]) for n, x in enumerate(tasks)}
    except Exception:  # NumPy and zipfile each fail in their own ways
        raise InputError(located(path, None, f"missing or damaged. Delete {path.parent}, and resume.")) from None


def _means(outcomes: Sequence[Outcome]) -> list[Evaluation]:
    """The learning curve: each task's mean scores after each epoch."""
    by_epoch, means = defaultdict(list), []
    for outcome in outcomes:
        for place, found in {(x.epoch, x.task): x for x in outcome.evaluations}.items():
            by_epoch[place].append(found)
    for (epoch, task), own in by_epoch.items():
        scores = Scores(sum(found.scores.rows for found in own))
        for metric in own[0].scores.metrics:
            if values := [x for found in own if isinstance(x := found.scores.metrics.get(metric), float)]:
                scores.metrics[metric] = fmean(values)
        step = round(fmean(found.step for found in own))
        means.append(Evaluation(epoch=epoch, step=step, task=task, split=FOLDS, scores=scores))
    return means
