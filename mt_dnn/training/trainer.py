"""The training loop."""

import logging
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from data_utils.files import recover, replacing_folder, write_text
from mt_dnn.adversarial.methods import described
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import logging_to_file
from mt_dnn.console.progress import ProgressBar, remark_on, score_table
from mt_dnn.console.signals import Stopped, stop_requests
from mt_dnn.modeling.checkpoint import load_model, read_tensors, save_model, write_tensors
from mt_dnn.modeling.metadata import ModelMetadata, Origin
from mt_dnn.plugins import used_names
from mt_dnn.run.card import write_card
from mt_dnn.run.folder import RunFolder, refuse_changes
from mt_dnn.run.metrics_log import MetricsLog
from mt_dnn.run.state import PROGRESS, RESULTS, Evaluation, Outcome, Progress, by_task
from mt_dnn.runtime import Runtime, seeded, started
from mt_dnn.training.data.loading import TrainData, as_trained, chosen_tasks, load_data
from mt_dnn.training.diagnostics import Diagnostics
from mt_dnn.training.folds import cross_validate, keep_answers
from mt_dnn.training.optim import learning_rate
from mt_dnn.training.setup import distilled_tasks, new_model, task_methods, warn_of_unused_flags
from mt_dnn.training.step import TrainStep
from mt_dnn.training.validation import Validator, merit, warn_unless_learnt

log = logging.getLogger(__name__)

OPTIMIZER = "optimizer.safetensors"
PROBE_EVERY = 10  # a task's updates between two measurements of its perturbation, each of which costs a forward pass


@dataclass(frozen=True)
class TrainResult:
    """`scores[task][split][metric]` are those of the model in the folder `best`.

    Under `folds`, the split `folds` has the means over them, and `best` exists only with `refit`.

    Example:
        >>> accuracy = result.scores["duration"]["dev"]["ACC"]
        >>> predictor = mt_dnn.Predictor.load(result.best)
    """

    best: Path
    best_epoch: int
    scores: dict[str, dict[str, dict[str, float | str]]]
    seconds: float


def train(config: TrainConfig, start: str | None = None) -> TrainResult:
    """`start` is a folder to read in place of `init_checkpoint`, which the run still records."""
    folder = RunFolder(config)
    if config.data_dir and folder.resume_point:  # it has the tokenizer too, and the starting model may be gone
        start = str(folder.resume_point)
    with started(config) as runtime, ExitStack() as stack:
        with runtime.together():
            tasks, datasets = chosen_tasks(config)
            tasks = as_trained(tasks, folder.resume_point) if folder.resume_point else tasks
            if runtime.is_main:
                stack.enter_context(folder.locked())
                folder.check()
                stack.enter_context(logging_to_file(config.log_file or folder.path / "train.log"))
                data = load_data(config, tasks, datasets, start)
        with runtime.together():
            if not runtime.is_main:  # the first process has done any preprocessing by now
                data = load_data(config, tasks, datasets, start)
        folds = cross_validate(data, folder, runtime, partial(_trained, runtime=runtime)) if config.folds else None
        outcome = folds if folds and not config.refit else _trained(folder, data, runtime, folds)
        if folds and runtime.is_main:
            keep_answers(folder, list(folds.scores))
            write_text(folder.path / RESULTS, outcome.model_dump_json(indent=1) + "\n")
            last = [(x.task, x.split, x.scores) for x in folds.folds if x.epoch == config.epochs - 1]
            log.info("\nThe mean over %d folds, with its standard error:\n%s", config.folds, score_table(last))
            warn_unless_learnt([x for x in folds.folds if x.epoch == config.epochs - 1], config)
        return TrainResult(folder.best, outcome.best_epoch, outcome.scores, outcome.seconds)


def _trained(folder: RunFolder, data: TrainData, runtime: Runtime, folds: Outcome | None = None) -> Outcome:
    trainer = Trainer(folder.config, data, folder, runtime)
    for name, head in folds.tasks.items() if folds else ():
        own = trainer.model.heads[name].metadata
        own.temperature, own.thresholds = head.temperature, head.thresholds
    trainer.fit()
    return trainer.finish(folds)


class Trainer:
    def __init__(self, config: TrainConfig, data: TrainData, folder: RunFolder, runtime: Runtime) -> None:
        self.config, self.data, self.folder, self.runtime = config, data, folder, runtime
        self.sampler = data.sampler(config)
        self.total = config.epochs * len(self.sampler)
        self.validator = Validator(data.held_out, config, runtime)
        methods = task_methods(data.tasks, config)
        warn_of_unused_flags(data, methods, config)
        named = config.init_checkpoint or data.source
        encoder = str(Path(named).resolve()) if Path(named).exists() else named
        self.progress = Progress(identity=data.identity(), encoder=encoder)
        point = folder.resume_point
        with runtime.together(), seeded(config.seed, runtime.device):
            if point:
                saved = Progress.read(point)
                refuse_changes(saved.identity, self.progress.identity, folder.path)
                self.progress = saved
            self.model = load_model(point) if point else new_model(data, config, runtime)
        self.train_step = TrainStep(
            self.model, methods, config, runtime, distilled_tasks(data, config), data.token_ids()
        )
        self._stored_step = self._step_of_best() if point else 0
        described_methods = {name: described(method) for name, method in methods.items()}
        plugins = used_names(data.tasks, methods)
        self.origin = Origin(encoder=self.progress.encoder, methods=described_methods, plugins=plugins)
        if point:
            self.train_step.optimizer.load(read_tensors(point / OPTIMIZER))
        if self.progress.scaler:
            self.train_step.scaler.load_state_dict(self.progress.scaler)
        self.metrics_log = None
        with runtime.together():
            if runtime.is_main:
                folder.begin(after_folds=bool(config.folds))
                self.metrics_log = MetricsLog(folder.path, config.tensorboard_logdir, self.progress.log_sizes)
        self.diagnostics = Diagnostics(self.metrics_log, methods, runtime)
        self._clock = time.perf_counter()

    def fit(self) -> None:
        config, progress = self.config, self.progress
        rows = ", ".join(f"{name} ({len(rows):,} rows)" for name, rows in self.data.train.items())
        log.info("Training %s on %s: %d updates on %s", progress.encoder, rows, self.total, self.runtime.describe())
        if config.resume:
            log.info(
                "Resuming after update %d." if progress.step else "No checkpoint yet: starting at update %d.",
                progress.step,
            )
            self._save_best()
        with stop_requests() as signals, ProgressBar(self.total, "updates", progress.step) as bar:
            while progress.epoch < config.epochs and not self._out_of_patience():
                self._train_epoch(bar, signals)
                self.diagnostics.end_epoch()
                if due := self._evaluates_this_epoch():
                    self._evaluate(mid_epoch=False)
                progress.epoch += 1
                if due:
                    self._save()
                self._stop_if_asked(signals, saved=due)

    def _evaluates_this_epoch(self) -> bool:
        finished = self.progress.epoch + 1
        return finished % self.config.eval_per_epochs == 0 or finished == self.config.epochs

    def _train_epoch(self, bar: ProgressBar, signals: list[int]) -> None:
        config, progress = self.config, self.progress
        first, end = progress.epoch * len(self.sampler), (progress.epoch + 1) * len(self.sampler)
        seen: Counter[str] = Counter()
        self._clock = time.perf_counter()
        for step, (task, rows) in enumerate(self.sampler.epoch(progress.epoch), first):
            seen[task] += 1
            if step < progress.step:
                continue
            records, rate = self.data.train[task].take(rows), learning_rate(config, step, self.total)
            self.diagnostics.add(
                task, self.train_step.update(task, records, step, rate, probe=seen[task] % PROBE_EVERY == 1)
            )
            progress.step = done = step + 1
            saving = config.save_interval and done % config.save_interval == 0
            if done % config.log_per_updates == 0 or done == end or saving:
                self._log()
            status = f"epoch {progress.epoch}; {self.diagnostics.summary}".strip("; ")
            bar.show(done, status, now=done == end and self._evaluates_this_epoch())
            if saving and config.save_per_updates_on:
                self._evaluate(mid_epoch=True)
            if saving and (done < end or config.save_per_updates_on):
                self._save()
            self._stop_if_asked(signals, saved=False)

    def _log(self) -> None:
        progress, metrics = self.progress, self.diagnostics.fetch()
        progress.seconds += time.perf_counter() - self._clock
        rate = learning_rate(self.config, progress.step - 1, self.total)
        self.diagnostics.write(metrics, progress.step, progress.epoch, progress.seconds, rate)
        self._clock = time.perf_counter()

    def _evaluate(self, *, mid_epoch: bool) -> None:
        """Score dev, and note whether the model is the best so far. With nothing to choose by, the latest is."""
        progress = self.progress
        with self.train_step.optimizer.averaged():
            found = self._validate("dev", progress.epoch, progress.step, mid_epoch)
            if self.config.score_test == "each":
                self._validate("test", progress.epoch, progress.step, mid_epoch)
        score = None if self.config.refit else merit(self.data.tasks, found)
        if progress.best_score is None or (score is not None and score > progress.best_score):
            progress.best_score, progress.best_epoch, progress.best_step = score, progress.epoch, progress.step
        self._clock = time.perf_counter()

    def _validate(self, role: str, epoch: int, step: int, mid_epoch: bool) -> list[Evaluation]:
        found = self.validator.run(self.model, role, epoch, step, mid_epoch=mid_epoch)
        self.progress.evaluations += found
        if self.metrics_log:
            for evaluation in found:
                self.metrics_log.scalars(step, f"{evaluation.task}/{evaluation.split}", evaluation.scores.metrics)
        return found

    def _out_of_patience(self) -> bool:
        waited = self.progress.epoch - 1 - self.progress.best_epoch
        if (
            self.config.patience
            and waited >= self.config.patience
            and not self.progress.epoch % self.config.eval_per_epochs
        ):
            log.info("Stopping early: dev has not improved for %d epoch(s).", waited)
            return True
        return False

    def _save(self) -> None:
        """last/ comes first, so best/ is never ahead of it. If best/ is left behind, resuming writes it from last/."""
        self._describe_model(scored=not self.config.weight_average)
        with self.runtime.together():
            if self.metrics_log:
                progress = self.progress
                progress.log_sizes, progress.scaler = self.metrics_log.sizes(), self.train_step.scaler.state_dict()
                with replacing_folder(self.folder.last) as scratch:
                    self._write_model(scratch)
                    write_tensors(self.train_step.optimizer.state(), scratch / OPTIMIZER)
                    (scratch / PROGRESS).write_text(progress.model_dump_json(), encoding="utf-8")
        self._save_best()
        self._clock = time.perf_counter()

    def _save_best(self) -> None:
        progress = self.progress
        if progress.best_step != progress.step or progress.step == self._stored_step:
            return
        self._describe_model(scored=True)
        with self.train_step.optimizer.averaged():
            found = self._evaluations_at(progress.step)
            self.validator.answer_again(self.model, found)
            with self.runtime.together():
                self.validator.keep_answers(found)
                if self.runtime.is_main:
                    with replacing_folder(self.folder.best) as scratch:
                        self._write_model(scratch)
        self._stored_step = progress.step

    def _write_model(self, folder: Path) -> None:
        save_model(self.model, folder)
        write_card(folder, self.model.metadata.tasks, self.model.metadata.origin)

    def _step_of_best(self) -> int:
        """The update that best/ is from, or 0 if it does not say."""
        best = recover(self.folder.best)
        origin = ModelMetadata.read(best).origin if best.is_dir() else None
        return min(self.runtime.gather(origin.step if origin else 0))

    def _evaluations_at(self, step: int) -> list[Evaluation]:
        return list({(x.task, x.split): x for x in self.progress.evaluations if x.step == step}.values())

    def _describe_model(self, *, scored: bool) -> None:
        """`scored` is false for weights other than those that were evaluated."""
        step = self.progress.step
        known = {"step": step, "scores": by_task(self._evaluations_at(step) if scored else ())}
        self.model.metadata.origin = self.origin.model_copy(update=known)

    def _stop_if_asked(self, signals: list[int], *, saved: bool) -> None:
        if number := max(self.runtime.gather(max(signals, default=0))):
            if not saved:
                self._log()
                self._save()
            command = f"--resume --output_dir {self.folder.path}"
            raise Stopped(f"Stopped and saved after update {self.progress.step}. Continue with {command}", number)

    def finish(self, folds: Outcome | None = None) -> Outcome:
        """Score the best model on test, and report."""
        progress, config = self.progress, self.config
        if progress.best_score is None and not config.refit:
            log.warning("There is no dev score to choose by, so best/ holds the last model.")
        if config.score_test == "best" and any(split.role == "test" for split in self.data.held_out):
            if progress.best_step != progress.step or config.weight_average:
                self.model = load_model(self.folder.best).to(self.runtime.device)
            mid_epoch = progress.best_step % len(self.sampler) > 0
            self.validator.keep_answers(self._validate("test", progress.best_epoch, progress.best_step, mid_epoch))
        order = list(self.data.tasks)
        best = sorted(self._evaluations_at(progress.best_step), key=lambda found: order.index(found.task))
        is_fold = config.refit and any(split.role == "dev" for split in self.data.held_out)  # it keeps no model
        if not is_fold:
            for found in best:
                remark_on(f"{found.task} {found.split}", found.scores)
            warn_unless_learnt(best, config)
        outcome = Outcome(
            scores={name: {} for name in order} | by_task([*(folds.folds if folds else ()), *best]),
            hardware=self.runtime.describe(),
            methods=self.origin.methods,
            plugins=self.origin.plugins,
            tasks=self.model.metadata.tasks,
            **progress.model_dump(include=set(Outcome.model_fields)),
        )
        if folds:
            outcome.folds, outcome.best_score = folds.folds, folds.best_score
        with self.runtime.together():
            if self.runtime.is_main:
                write_card(recover(self.folder.best), outcome.tasks, outcome)  # now with all its scores
                write_text(self.folder.path / RESULTS, outcome.model_dump_json(indent=1) + "\n")
        if best:
            log.info("%s", score_table((found.task, found.split, found.scores) for found in best))
        if not is_fold:
            kept = "last model" if config.refit else "best model"
            log.info("The %s, from epoch %d, is in %s.", kept, progress.best_epoch, self.folder.best)
        log.info("Training took %.0f s.", progress.seconds)
        return outcome
