"""Cross-validation: an ordinary run for each fold, and the means of their scores."""

import json
import logging
import shutil
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from numpy.typing import NDArray

from data_utils.errors import InputError
from data_utils.files import read_versioned, write_text
from data_utils.metrics import answers
from data_utils.metrics.accumulator import Scores
from data_utils.metrics.answers import StoredAnswers
from data_utils.metrics.score_file import read_scores
from data_utils.rows.examples import text_hash
from data_utils.rows.holdout import folds_of
from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.records import RecordFile
from data_utils.tokens.training_rows import TrainingRows
from mt_dnn.config import TrainConfig
from mt_dnn.console.signals import Stopped
from mt_dnn.inference.calibration import fit_calibration
from mt_dnn.modeling.heads import HEADS
from mt_dnn.run.folder import RunFolder, refuse_changes
from mt_dnn.run.state import FOLDS, RESULTS, Evaluation, Outcome, answers_file, by_task
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.loading import Split, TrainData
from mt_dnn.training.validation import merit

log = logging.getLogger(__name__)


def _records(rows: TrainingRows) -> Iterator[Record]:
    return (record for file in rows.files for record in file)


def _named_folds(name: str, rows: TrainingRows, count: int) -> NDArray[np.int64]:
    """The folds that the task's own column gives."""
    names, folds = np.unique([str(record.get("fold", "")) for record in _records(rows)], return_inverse=True)
    if "" in names:
        raise InputError(f"a row of {name!r} has nothing in its `fold` column. Fill it in on every row.")
    if len(names) != count:
        raise InputError(
            f"--folds is {count}, but the `fold` column of {name!r} has {len(names)} values. Make them agree."
        )
    return folds


def _assigned(name: str, rows: TrainingRows, count: int, placed: dict[int, int]) -> NDArray[np.int64]:
    """Each row's fold. Groups stay whole. Without groups, so do rows with one input, and each class is shared out.

    `placed` has the folds of the groups and inputs of earlier tasks, which stay as they are.
    """
    hashes, keys, strata, kind = array("Q"), array("Q"), array("q"), rows.files[0].kind
    first_rows: dict[int, int] = {}  # of each input. Its hash would make the folds depend on the tokenizer
    for n, record in enumerate(_records(rows)):
        group = record.get("group")
        hashes.append(text_hash(str((record["token_id"], record.get("markers")) if group is None else group)))
        keys.append(first_rows.setdefault(hashes[-1], n) if group is None else hashes[-1])
        classes = kind.classes(kind.gold(record)) if group is None and not kind.per_token else ()
        strata.append(classes[0] if classes else -1)
    if rows.task.columns and rows.task.columns.fold:
        folds = _named_folds(name, rows, count)
    else:
        folds = folds_of(keys, strata, count, [placed.get(key, -1) for key in hashes])
    if len(np.unique(folds)) < count:
        what = "group(s)" if rows.task.has_groups else "different row(s)"
        raise InputError(f"--folds is {count}, but {name!r} has only {len(set(keys))} {what}. Lower it.")
    placed.update(zip(hashes, folds.tolist(), strict=True))
    return folds


def _fold_data(data: TrainData, folds: dict[str, NDArray[np.int64]], number: int, scratch: Path) -> TrainData:
    """One fold of each scored task is its dev split. There is no test split."""
    train, held_out = dict(data.train), []
    for name, of_rows in folds.items():
        paths = [scratch / f"{name}_{split}.json" for split in ("train", "dev")]
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("w", encoding="utf-8")) for path in paths]
            for record, fold in zip(_records(data.train[name]), of_rows, strict=True):
                files[int(fold == number)].write(json.dumps(record) + "\n")
        kept, left_out = (RecordFile(path, data.tasks[name], data.tokenizer, data.max_seq_len) for path in paths)
        train[name] = TrainingRows([kept])
        held_out.append(Split(name, "dev", left_out))
    return replace(data, train=train, held_out=held_out)


def _mean(folds: Sequence[Evaluation]) -> Evaluation:
    scores = Scores(sum(fold.scores.rows for fold in folds))
    for metric in dict.fromkeys(metric for fold in folds for metric in fold.scores.metrics):
        values = [value for fold in folds if isinstance(value := fold.scores.metrics.get(metric), float)]
        if 0 < len(values) < len(folds):
            log.warning("%s: %s is defined on only %d of the folds. Lower --folds.", folds[0].task, metric, len(values))
        if values:
            scores.metrics[metric] = fmean(values)
        if len(values) > 1:
            scores.errors[metric] = stdev(values) / len(values) ** 0.5
        if constants := [fold.scores.baselines[metric] for fold in folds if metric in fold.scores.baselines]:
            scores.baselines[metric] = fmean(value for value, _ in constants), constants[0][1]
    step = round(fmean(fold.step for fold in folds))
    return Evaluation(epoch=folds[0].epoch, step=step, task=folds[0].task, split=FOLDS, scores=scores)


def cross_validate(
    data: TrainData, folder: RunFolder, runtime: Runtime, train: Callable[[RunFolder, TrainData], object]
) -> Outcome:
    """Train the folds that have not finished. Each is scored with its last model, whose weights are then deleted."""
    config, count = folder.config, folder.config.folds or 0
    with runtime.together():
        scored, placed = {name: x for name, x in data.train.items() if x.files[0].kind.metrics}, dict[int, int]()
        folds = {name: _assigned(name, rows, count, placed) for name, rows in scored.items()}
        if not folds:
            raise InputError("--folds has nothing to score, as no task has labels. Leave it out.")
        if runtime.is_main:
            if config.resume and (folder.path / RESULTS).is_file():  # before anything is cleared
                refuse_changes(Outcome.read(folder.path).identity, data.identity(), folder.path)
            folder.begin()
    outcomes = []
    for number in range(count):
        own = RunFolder(_fold_config(config, folder.fold(number)))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            part = _fold_data(data, folds, number, Path(scratch))
            if not any(runtime.gather((own.path / RESULTS).is_file())):
                log.info("\nFold %d of %d", number + 1, count)
                try:
                    train(own, part)
                except Stopped as stop:  # it is the whole cross-validation that goes on
                    stop.args = (str(stop).replace(str(own.path), str(folder.path)),)
                    raise
            with runtime.together():
                outcomes.append(Outcome.read(own.path))
                refuse_changes(outcomes[-1].identity, part.identity(), folder.path)
                for weights in (own.best, own.last) if runtime.is_main else ():
                    shutil.rmtree(weights, ignore_errors=True)
    if config.refit:
        log.info("\nTraining on all the rows")
    with runtime.together():
        for name, head in outcomes[0].tasks.items():
            if config.calibrate and (
                HEADS[head.definition.task_type].calibrated or data.train[name].files[0].kind.several_labels
            ):
                fit_calibration(head, *_left_out(folder, name, data.train[name], folds[name]))
    by_epoch = defaultdict(list)
    for outcome in outcomes:
        for place, found in {(x.epoch, x.task): x for x in outcome.evaluations}.items():
            by_epoch[place].append(found)
    means = [_mean(own) for own in by_epoch.values()]
    summary = {
        "folds": means,
        "scores": by_task(means),
        "best_score": merit(data.tasks, [found for found in means if found.epoch == config.epochs - 1]),
        "seconds": sum(outcome.seconds for outcome in outcomes),
        "identity": data.identity(),
        "evaluations": [],
    }
    return outcomes[0].model_copy(update=summary)


def _fold_config(config: TrainConfig, path: Path) -> TrainConfig:
    resume = config.resume and path.is_dir()
    return config.model_copy(
        update={"output_dir": path, "folds": None, "refit": True, "resume": resume, "calibrate": False}
    )


def left_out_scores(folder: RunFolder, task: str, number: int) -> Iterator[float]:
    """The probabilities or values of a fold's rows, end to end, without a temperature."""
    path = folder.fold(number) / f"{task}_dev_scores_epoch_{folder.config.epochs - 1}.json"
    return iter(read_scores(path))


def _left_out(
    folder: RunFolder, task: str, rows: TrainingRows, folds: NDArray[np.int64]
) -> tuple[list[Record], list[Outputs]]:
    """Each row's label, and its outputs from the fold that left it out."""
    scores = [left_out_scores(folder, task, number) for number in range(folder.config.folds or 0)]
    logits, labels, kind = [], [], rows.files[0].kind
    for record, fold in zip(_records(rows), folds, strict=True):
        logits.append(kind.outputs_of(np.fromiter(scores[fold], float, len(record.get("ruid") or kind.names))))
        labels.append({"label": record["label"]})
    return labels, logits


def keep_answers(folder: RunFolder, tasks: Sequence[str]) -> None:
    """Store every row's answer from the fold that left it out."""
    for task in tasks:
        paths = [answers_file(folder.fold(number), task, "dev") for number in range(folder.config.folds or 0)]
        if all(path.is_file() for path in paths):  # a fold without a score keeps none
            parts = [read_versioned(path, StoredAnswers, answers.FORMAT_VERSION, "Train again.") for path in paths]
            write_text(answers_file(folder.path, task, FOLDS), StoredAnswers.joined(parts).model_dump_json())
