"""The training loop."""

import logging
import math
import time
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

from data_utils import hub
from data_utils.tasks.base import Outputs
from data_utils.tasks.definition import split_role
from data_utils.tokens.split import Split
from mt_dnn.adversarial.methods import described
from mt_dnn.config import TrainConfig
from mt_dnn.console.progress import ProgressBar
from mt_dnn.console.signals import Stopped, stop_requests
from mt_dnn.modeling.checkpoint import load_model, read_tensors
from mt_dnn.modeling.metadata import Origin
from mt_dnn.plugins import used_names
from mt_dnn.run.folder import RunFolder, refuse_changes
from mt_dnn.run.metrics_log import MetricsLog
from mt_dnn.run.state import Evaluation, Outcome, Progress, by_task
from mt_dnn.runtime import Runtime, release_freed_memory, seeded
from mt_dnn.training.checkpointer import OPTIMIZER, Checkpointer
from mt_dnn.training.data.loading import TrainData
from mt_dnn.training.diagnostics import Diagnostics
from mt_dnn.training.optim import learning_rate, warmup_updates
from mt_dnn.training.rates import usual_rate
from mt_dnn.training.setup import distilled_tasks, new_model, task_methods, warn_of_unused_flags
from mt_dnn.training.stalls import StallWatch
from mt_dnn.training.step import TrainStep
from mt_dnn.training.validation import Validator, selection_score

log = logging.getLogger(__name__)

PROBE_EVERY = 10  # a task's updates between two measurements of its perturbation, each of which costs a forward pass

Keep = Literal["best", "last", "nothing"]


def _with_precision_of(origin: Origin | None, runtime: Runtime) -> Runtime:
    """For a resumed run, in place of what `auto` chooses on this CPU. Runs that do not record theirs had fp32."""
    had_bf16 = origin is not None and origin.precision == "bf16"
    if runtime.update_precision == "bf16" and not had_bf16:
        return replace(runtime, update_precision="fp32")
    if runtime.update_precision == "fp32" and had_bf16:
        log.warning("This run began in bf16, and goes on in fp32, as this CPU has no instructions for bf16.")
    return runtime


class Trainer:
    """`keep` says which model ends up in best/: the best on dev, or the last. With nothing, the last is only scored."""

    def __init__(self, config: TrainConfig, data: TrainData, folder: RunFolder, runtime: Runtime, keep: Keep) -> None:
        self.config, self.data, self.folder, self.runtime, self.keep = config, data, folder, runtime, keep
        assert config.epochs and config.learning_rate is not None  # see with_schedule
        self.sampler = data.sampler(config)
        self.total = config.epochs * len(self.sampler)
        if config.max_steps:
            self.total = min(self.total, config.max_steps)
        self.epochs = math.ceil(self.total / len(self.sampler))
        self.validator = Validator(data.held_out, config, folder.path, runtime)
        point = folder.resume_point
        with runtime.together(), seeded(config.seed, runtime.device):
            if point:
                self.progress = Progress.read(point)
                refuse_changes(self.progress.identity, data.identity, folder.path)
                if self.progress.best_score is not None and len(data.tasks) > 1:  # it may be on an earlier scale
                    dev = [x for x in self._evaluations_at(self.progress.best_step) if split_role(x.split) == "dev"]
                    self.progress.best_score = selection_score(data.tasks, dev)
                self.model = load_model(point, merge=False)
            else:
                named = config.init_checkpoint or data.source
                encoder = str(Path(named).resolve()) if hub.is_local(named) else named
                self.progress = Progress(identity=data.identity, overlaps=data.overlaps, encoder=encoder)
                self.model = new_model(data, config, runtime)
                if Path(named).is_file():  # a .pt file is read through a folder that does not last
                    self.model.encoder.source = None
        if point:
            self.runtime = runtime = _with_precision_of(self.model.metadata.origin, runtime)
        methods = task_methods(data.tasks, config, has_attention_site=self.model.encoder.has_attention_site)
        warn_of_unused_flags(data, methods, config, selects=keep == "best")
        distilled = distilled_tasks(data, config)
        self.train_step = TrainStep(
            self.model, methods, config, runtime, distilled, data.token_ids(), data.substitutions
        )
        if point:
            self.train_step.optimizer.load(read_tensors(point / OPTIMIZER))
        if self.progress.scaler:
            self.train_step.scaler.load_state_dict(self.progress.scaler)
        self.checkpointer = Checkpointer(folder, data, runtime)
        began, encoder = self.model.metadata.origin, self.progress.encoder
        self.origin = Origin(
            encoder=encoder,
            revision=(began.revision if began else None) if point else hub.revision(encoder),
            methods={name: described(method) for name, method in methods.items()},
            plugins=used_names(data.tasks, methods),
            precision=runtime.for_updates().precision,
        )
        self.metrics_log = None
        with runtime.together():
            if runtime.is_main:
                folder.begin()
                self.metrics_log = MetricsLog(
                    folder.path, config.tensorboard_logdir, self.progress.log_sizes, folder.tracker
                )
        usual = usual_rate(self.model.encoder.width, adapters=bool(config.lora_rank))
        stalls = StallWatch(config.learning_rate, usual, warmup_updates(config, self.total))
        self.diagnostics = Diagnostics(self.metrics_log, methods, runtime, stalls)
        self._clock = time.perf_counter()

    def fit(self) -> Outcome:
        config, progress = self.config, self.progress
        rows = ", ".join(f"{name} ({len(rows):,} rows)" for name, rows in self.data.train.items())
        log.info("Training %s on %s: %d updates on %s", progress.encoder, rows, self.total, self.runtime.describe())
        if progress.step:
            log.info("Resuming after update %d.", progress.step)
            self._save_best()
        elif config.resume:
            log.info("No checkpoint yet: starting at update 0.")
        with stop_requests() as signals, ProgressBar(self.total, "updates", progress.step) as bar:
            while progress.epoch < self.epochs and not self._out_of_patience():
                self._train_epoch(bar, signals)
                self.diagnostics.end_epoch()
                if due := self._evaluates_this_epoch():
                    if any(name.startswith("metric ") for name in self.origin.plugins):
                        self._save()  # a plug-in may fail, and the epoch must outlast that
                    self._evaluate(mid_epoch=False)
                progress.epoch += 1
                if saving := due and not (self.keep == "nothing" and progress.epoch == self.epochs):
                    self._save()
                self._stop_if_asked(signals, saved=saving)
        if config.score_test == "best" and any(split.role == "test" for split in self.data.held_out):
            self._test_best()
        return Outcome(
            scores={name: {} for name in self.data.tasks} | by_task(self._evaluations_at(progress.best_step)),
            hardware=self.runtime.describe(),
            methods=self.origin.methods,
            plugins=self.origin.plugins,
            tasks=self.model.metadata.tasks,
            **progress.model_dump(include=set(Outcome.model_fields)),
        )

    def outputs(self, split: Split) -> list[Outputs]:
        """The last model's outputs for each row of a dev split, without calibration."""
        with self.train_step.optimizer.averaged():
            return self.validator.dev_outputs(self.model, split, self.progress.step)

    def _evaluates_this_epoch(self) -> bool:
        finished = self.progress.epoch + 1
        return finished % self.config.eval_per_epochs == 0 or finished == self.epochs

    def _train_epoch(self, bar: ProgressBar, signals: list[int]) -> None:
        config, progress = self.config, self.progress
        first = progress.epoch * len(self.sampler)
        end = min(first + len(self.sampler), self.total)
        seen: Counter[str] = Counter()
        self._clock = time.perf_counter()
        for step, (task, rows) in enumerate(islice(self.sampler.epoch(progress.epoch), end - first), first):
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
        score = selection_score(self.data.tasks, found) if self.keep == "best" else None
        if progress.best_score is None or (score is not None and score > progress.best_score):
            progress.best_score, progress.best_epoch, progress.best_step = score, progress.epoch, progress.step
        self._clock = time.perf_counter()

    def _validate(self, role: str, epoch: int, step: int, mid_epoch: bool) -> list[Evaluation]:
        release_freed_memory()  # evaluation's tensors do not fit the gaps that updates leave, nor the reverse
        found = self.validator.run(self.model, role, epoch, step, mid_epoch=mid_epoch)
        release_freed_memory()
        self.progress.evaluations += found
        if self.metrics_log:
            for evaluation in found:
                self.metrics_log.scalars(step, f"{evaluation.task}/{evaluation.split}", evaluation.scores.metrics)
        return found

    def _out_of_patience(self) -> bool:
        config, waited = self.config, self.progress.epoch - 1 - self.progress.best_epoch
        if not config.patience or waited < config.patience or self.progress.epoch % config.eval_per_epochs:
            return False
        log.info("Stopping early: dev has not improved for %d epoch(s).", waited)
        return True

    def _save(self) -> None:
        """last/ comes first, so best/ is never ahead of it. If best/ is left behind, resuming writes it from last/."""
        self._describe_model(scored=not self.config.weight_average)
        self.progress.log_sizes = self.metrics_log.sizes() if self.metrics_log else {}
        self.progress.scaler = self.train_step.scaler.state_dict()
        self.checkpointer.save_last(self.model, self.train_step.optimizer.state(), self.progress)
        self._save_best()
        self._clock = time.perf_counter()

    def _save_best(self) -> None:
        step = self.progress.step
        if self.keep == "nothing" or self.progress.best_step != step or self.checkpointer.best_step == step:
            return
        self._describe_model(scored=True)
        with self.train_step.optimizer.averaged():
            self.validator.keep_answers(self.model, self._evaluations_at(step))
            self.checkpointer.save_best(self.model, step)

    def _evaluations_at(self, step: int) -> list[Evaluation]:
        return [found for found in self.progress.evaluations if found.step == step]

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

    def _test_best(self) -> None:
        progress = self.progress
        if progress.best_step != progress.step or self.config.weight_average:
            del self.model, self.train_step  # or two encoders would be in memory
            self.model = load_model(self.folder.best).to(self.runtime.device)
        mid_epoch = progress.best_step % len(self.sampler) > 0 and progress.best_step < self.total
        self.validator.keep_answers(
            self.model, self._validate("test", progress.best_epoch, progress.best_step, mid_epoch)
        )
