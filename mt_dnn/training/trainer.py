"""The training loop."""

import logging
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from data_utils.files import replacing_folder, write_text
from mt_dnn.adversarial.methods import described
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import logging_to_file
from mt_dnn.console.progress import ProgressBar, remark_on, score_table
from mt_dnn.console.signals import Stopped, stop_requests
from mt_dnn.modeling.checkpoint import load_model, read_tensors, save_model, write_tensors
from mt_dnn.run.folder import RunFolder, refuse_changes
from mt_dnn.run.metrics_log import MetricsLog
from mt_dnn.run.state import PROGRESS, RESULTS, Evaluation, Outcome, Progress
from mt_dnn.runtime import Runtime, seeded, started
from mt_dnn.training.data import TrainData, chosen_tasks, load_data
from mt_dnn.training.diagnostics import Diagnostics
from mt_dnn.training.optim import learning_rate
from mt_dnn.training.sampler import Sampler
from mt_dnn.training.setup import distilled_tasks, new_model, task_methods, warn_of_idle_flags
from mt_dnn.training.step import TrainStep
from mt_dnn.training.validation import Validator, merit

log = logging.getLogger(__name__)

OPTIMIZER = "optimizer.safetensors"
PROBE_EVERY = 10  # a task's updates between two measurements of its perturbation, each of which costs a forward pass


@dataclass(frozen=True)
class TrainResult:
    """`scores[task][split][metric]` are those of the model in the folder `best`."""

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
            if runtime.is_main:
                stack.enter_context(folder.locked())
                folder.check()
                stack.enter_context(logging_to_file(config.log_file or folder.path / "train.log"))
                data = load_data(config, tasks, datasets, start)
        with runtime.together():
            if not runtime.is_main:  # the first process has done any preprocessing by now
                data = load_data(config, tasks, datasets, start)
        trainer = Trainer(config, data, folder, runtime)
        trainer.fit()
        return trainer.finish()


class Trainer:
    def __init__(self, config: TrainConfig, data: TrainData, folder: RunFolder, runtime: Runtime) -> None:
        self.config, self.data, self.folder, self.runtime = config, data, folder, runtime
        self.sampler = Sampler({name: rows.lengths for name, rows in data.train.items()}, config)
        self.total = config.epochs * len(self.sampler)
        self.validator = Validator(data.held_out, config, runtime)
        methods = task_methods(data.tasks, config)
        warn_of_idle_flags(data, methods, config)
        named = config.init_checkpoint or data.source
        encoder = str(Path(named).resolve()) if Path(named).exists() else named
        self.progress = Progress(identity=data.identity(), encoder=encoder)
        point = folder.resume_point
        with runtime.together(), seeded(config.seed, runtime.device):
            if point:
                saved = Progress.read(point)
                refuse_changes(saved.identity, self.progress.identity, folder.path)
                self.progress = saved
            self.model = load_model(point) if point else new_model(data, config)
        self.train_step = TrainStep(self.model, methods, config, runtime, distilled_tasks(data, config))
        if point:
            self.train_step.optimizer.load(read_tensors(point / OPTIMIZER))
        if self.progress.scaler:
            self.train_step.scaler.load_state_dict(self.progress.scaler)
        self.metrics_log = None
        with runtime.together():
            if runtime.is_main:
                folder.begin()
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
        with stop_requests() as signals, ProgressBar(self.total, "updates", progress.step) as bar:
            while progress.epoch < config.epochs and not self._out_of_patience():
                self._train_epoch(bar, signals)
                self.diagnostics.end_epoch()
                self._evaluate(mid_epoch=False)
                progress.epoch += 1
                self._save_last()
                self._stop_if_asked(signals, saved=True)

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
            saving = config.save_per_updates and done % config.save_per_updates == 0
            if done % config.log_per_updates == 0 or done == end or saving:
                self._log()
            bar.show(done, f"epoch {progress.epoch}; {self.diagnostics.summary}".strip("; "), now=done == end)
            if saving and config.save_per_updates_on:
                self._evaluate(mid_epoch=True)
            if saving and done < end:
                self._save_last()
            self._stop_if_asked(signals, saved=False)

    def _log(self) -> None:
        progress, figures = self.progress, self.diagnostics.fetch()
        progress.seconds += time.perf_counter() - self._clock
        rate = learning_rate(self.config, progress.step - 1, self.total)
        self.diagnostics.write(figures, progress.step, progress.epoch, progress.seconds, rate)
        self._clock = time.perf_counter()

    def _evaluate(self, *, mid_epoch: bool) -> None:
        """Score dev, and keep the model if it is the best so far. Without a dev score, the latest is the best."""
        progress = self.progress
        found = self._validate("dev", progress.epoch, progress.step, mid_epoch)
        score = merit(self.model, found)
        if self.config.score_test == "each":
            found += self._validate("test", progress.epoch, progress.step, mid_epoch)
        if score is None or progress.best_score is None or score > progress.best_score:
            progress.best_score, progress.best_epoch, progress.best_step = score, progress.epoch, progress.step
            with self.runtime.together():
                if self.runtime.is_main:
                    with replacing_folder(self.folder.best) as scratch:
                        save_model(self.model, scratch)
                self.validator.keep_answers(found)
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
        if self.config.patience and waited >= self.config.patience:
            log.info("Stopping early: dev has not improved for %d epoch(s).", waited)
            return True
        return False

    def _save_last(self) -> None:
        with self.runtime.together():
            if self.metrics_log:
                self.progress.log_sizes, self.progress.scaler = (
                    self.metrics_log.sizes(),
                    self.train_step.scaler.state_dict(),
                )
                with replacing_folder(self.folder.last) as scratch:
                    save_model(self.model, scratch)
                    write_tensors(self.train_step.optimizer.state(), scratch / OPTIMIZER)
                    (scratch / PROGRESS).write_text(self.progress.model_dump_json(), encoding="utf-8")
        self._clock = time.perf_counter()

    def _stop_if_asked(self, signals: list[int], *, saved: bool) -> None:
        if number := max(self.runtime.gather(max(signals, default=0))):
            if not saved:
                self._log()
                self._save_last()
            command = f"--resume --output_dir {self.folder.path}"
            raise Stopped(f"Stopped and saved after update {self.progress.step}. Continue with {command}", number)

    def finish(self) -> TrainResult:
        """Score the best model on test, and report."""
        progress, config = self.progress, self.config
        if progress.best_score is None:
            log.warning("There is no dev score to choose by, so best/ holds the last model.")
        if config.score_test == "best" and any(split.role == "test" for split in self.data.held_out):
            if progress.best_step != progress.step:
                self.model = load_model(self.folder.best).to(self.runtime.device)
            mid_epoch = progress.best_step % len(self.sampler) > 0
            self.validator.keep_answers(self._validate("test", progress.best_epoch, progress.best_step, mid_epoch))
        best = {(x.task, x.split): x.scores for x in progress.evaluations if x.step == progress.best_step}
        by_task: dict[str, dict[str, dict[str, float | str]]] = {name: {} for name in self.data.tasks}
        for (task, split), scores in best.items():
            by_task[task][split] = scores.metrics
            remark_on(f"{task} {split}", scores)
        if self.runtime.is_main:
            outcome = Outcome(
                scores=by_task,
                hardware=self.runtime.describe(),
                methods={name: described(method) for name, method in self.train_step.methods.items()},
                tasks=self.model.metadata.tasks,
                **progress.model_dump(include=set(Outcome.model_fields)),
            )
            write_text(self.folder.path / RESULTS, outcome.model_dump_json(indent=1) + "\n")
        log.info("%s", score_table((task, split, best[task, split]) for task in by_task for split in by_task[task]))
        log.info(
            "The best model, from epoch %d, is in %s. Training took %.0f s.",
            progress.best_epoch,
            self.folder.best,
            progress.seconds,
        )
        return TrainResult(self.folder.best, progress.best_epoch, by_task, progress.seconds)
