"""A whole run: its data, its cross-validation if it has one, its model, and what it says and records at the end."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from data_utils.files import recover, write_text
from data_utils.metrics.answers import StoredAnswers
from data_utils.tasks.definition import TaskDef
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import logging_to_file
from mt_dnn.console.progress import remark_on, score_table
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.run.card import write_card
from mt_dnn.run.folder import CONFIG, RunFolder, saved_config
from mt_dnn.run.state import FOLDS, Evaluation, Outcome, answers_file, by_task
from mt_dnn.run.tracking import Tracker, tracking
from mt_dnn.runtime import Runtime, started
from mt_dnn.training.cross_validation import CrossValidation, assign_folds, cross_validate
from mt_dnn.training.data.loading import Sources, TrainData, load_data
from mt_dnn.training.rates import with_schedule
from mt_dnn.training.trainer import Trainer
from mt_dnn.training.validation import selection_score, warn_unless_learnt

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainResult:
    """`scores[task][split][metric]` are those of the model in the folder `best`.

    Under `folds`, the split `folds` has the scores of all the rows that they left out, and `best` exists only with
    `refit`.

    Example:
        >>> accuracy = result.scores["duration"]["dev"]["ACC"]
        >>> predictor = mt_dnn.Predictor.load(result.best)
    """

    best: Path
    best_epoch: int
    scores: dict[str, dict[str, dict[str, float | str]]]
    seconds: float


def train(
    config: TrainConfig,
    tasks: Mapping[str, TaskDef],
    *,
    given: Sources | None = None,
    start: str | None = None,
    tracker: Tracker | None = None,
) -> TrainResult:
    """`given` and `start` are as for `load_data`. Without a `tracker`, the run opens its own."""
    if config.resume and (config.output_dir / CONFIG).is_file():
        saved = saved_config(config.output_dir).model_dump(include={"epochs", "learning_rate"})
        config = config.model_copy(update={key: x for key, x in saved.items() if getattr(config, key) is None})
    folder = RunFolder(config)
    with started(config) as runtime, ExitStack() as stack:
        with runtime.together():
            if runtime.is_main:
                stack.enter_context(folder.locked())
                folder.check()
                stack.enter_context(logging_to_file(config.log_file or folder.path / "train.log"))
                data = load_data(config, tasks, given=given, start=start, resumed=folder.resume_point)
                tracker = tracker or stack.enter_context(tracking(config))
        with runtime.together():
            if not runtime.is_main:  # the first process has filled the cache by now
                data = load_data(config, tasks, given=given, start=start, resumed=folder.resume_point)
            folder = RunFolder(with_schedule(config, data), tracker)
            folder.tracker.settings(folder.config, data.tasks, config.init_checkpoint or data.source)
            folds = assign_folds(data, config.folds) if config.folds else None
        validated = cross_validate(data, folds, folder, runtime) if folds else None
        outcome = train_model(data, folder, runtime, validated)
        final = outcome.final_evaluations()
        scores = {f"{x.task}/{x.split}/{name}": value for x in final for name, value in x.scores.metrics.items()}
        folder.tracker.scores(outcome.best_step, scores)
    _announce(outcome, folder)
    return TrainResult(folder.best, outcome.best_epoch, outcome.scores, outcome.seconds)


def train_model(data: TrainData, folder: RunFolder, runtime: Runtime, validated: CrossValidation | None) -> Outcome:
    """Train the run's model, unless it is only a cross-validation, and record the outcome."""
    config, held_out = folder.config, validated.held_out if validated else {}
    has_model = config.refit or not validated
    if validated and not has_model:
        outcome = validated.outcome
    else:
        trainer = Trainer(config, data, folder, runtime, keep="last" if config.refit else "best")
        for name, own in held_out.items():
            head = trainer.model.heads[name].metadata
            head.temperature, head.thresholds, head.offsets = (
                own.head.temperature,
                own.head.thresholds,
                own.head.offsets,
            )
        outcome = trainer.fit()
    if validated:
        curve = validated.outcome.folds
        last = max(found.epoch for found in curve)
        steps = {found.task: found.step for found in curve}
        pooled = [
            Evaluation(epoch=last, step=steps[x], task=x, split=FOLDS, scores=held_out[x].scores) for x in held_out
        ]
        outcome.folds = [found for found in curve if found.epoch < last] + pooled
        outcome.best_score = selection_score(data.tasks, pooled)
        outcome.scores = {name: by_task(pooled).get(name, {}) | outcome.scores.get(name, {}) for name in data.tasks}
    with runtime.together():
        if runtime.is_main:
            for name, own in held_out.items():
                answers = StoredAnswers.of(own.accumulator.answers())
                write_text(answers_file(folder.path, name, FOLDS), answers.model_dump_json())
            if has_model:
                _add_scores(recover(folder.best), outcome)
            outcome.write(folder.path)
    return outcome


def _add_scores(model: Path, outcome: Outcome) -> None:
    """Have the model folder and its card give the run's scores, of which they knew only dev."""
    metadata = ModelMetadata.read(model)
    if metadata.origin:
        metadata.origin.scores = outcome.scores
    metadata.write(model)
    write_card(model, metadata.tasks, metadata.origin)


def _announce(outcome: Outcome, folder: RunFolder) -> None:
    config = folder.config
    final = outcome.final_evaluations()
    for found in final:
        remark_on(f"{found.task} {found.split}", found.scores)
    warn_unless_learnt(final, config)
    if config.folds:
        log.info(
            "\n`folds` scores the rows that %d folds left out, with the standard error over the folds.", config.folds
        )
    if final:
        log.info("%s", score_table((found.task, found.split, found.scores) for found in final))
    if config.refit or not config.folds:
        if outcome.best_score is None and not config.refit:
            log.warning("There is no dev score to choose by, so best/ holds the last model.")
        log.info(
            "The %s model, from epoch %d, is in %s.",
            "last" if config.refit else "best",
            outcome.best_epoch,
            folder.best,
        )
    log.info("Training took %.0f s.", outcome.seconds)
