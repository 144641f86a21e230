"""Submitting a plan's jobs as they become ready, and recording what they return."""

import logging
import shutil
import time
from functools import partial

from data_utils.errors import InputError
from mt_dnn.console.signals import Stopped, stop_requests
from mt_dnn.study.results import JobOutcome, Run, is_attack
from mt_dnn.study.sweep.executors import Executor, Submitted
from mt_dnn.study.sweep.job import SweepContext, attempt
from mt_dnn.study.sweep.plan import Plan
from mt_dnn.study.sweep.schedule import mark_picks, ranked, ready_jobs

log = logging.getLogger(__name__)

JOBS = "jobs"  # in a run's folder


def _first_scores(run: Run) -> str:
    """Each split's first metric. Attacks are left to the report."""
    firsts = {(x.task, x.split): x for x in reversed(run.scores) if not is_attack(x.split)}
    return ", ".join(f"{x.task} {x.split} {x.metric} {x.value:.2f}" for x in reversed(firsts.values()))


class Sweep:
    def __init__(self, plan: Plan, context: SweepContext, executor: Executor) -> None:
        self.plan, self.context, self.executor = plan, context, executor
        self.running: dict[str, Submitted] = {}
        self.failed: dict[str, str] = {}

    def run(self) -> None:
        with stop_requests() as signals, self.executor:  # its jobs may stop as it closes
            while not signals and self._start_jobs():
                while not (signals or any(job.done() for job in self.running.values())):
                    time.sleep(0.5)
                if not signals:
                    self._collect()
        if signals:
            raise Stopped(self.executor.parting, signals[0])
        self._tidy()
        log.info("The scores are in %s. `mt-dnn report %s` compares them.", *[self.context.results.folder] * 2)
        if self.failed:
            lines = [f"{len(self.failed)} run(s) failed. The same command tries them again.", *self.failed.values()]
            raise InputError("\n  ".join(lines))

    def _start_jobs(self) -> bool:
        """Fill the free places, and say whether anything is running."""
        for job in ready_jobs(self.plan, self.context.results, self.failed):
            if len(self.running) < self.executor.capacity and job.name not in self.running:
                folder = self.context.output_dir / job.name / JOBS
                found, outcome = self.executor.find(folder), JobOutcome(folder)
                if not found:
                    outcome.delete()
                work = partial(attempt, job, self.context, outcome)
                self.running[job.name] = found or self.executor.submit(work, folder)
                log.info("%s %s, job %s", "Found" if found else "Started", job.name, self.running[job.name].job_id)
        return bool(self.running)

    def _collect(self) -> None:
        for name in [name for name, job in self.running.items() if job.done()]:
            job, stored = self.running.pop(name), JobOutcome(self.context.output_dir / name / JOBS)
            outcome = stored.read() or "it was cancelled or killed, perhaps for want of memory or time."
            if isinstance(outcome, Run):
                self.context.results.save(outcome)
                log.info("Finished %s: %s; %.0f s of training", name, _first_scores(outcome), outcome.seconds)
            else:
                see_log = f" See {job.paths.stdout}." if job.paths.stdout.exists() else ""
                self.failed[name] = f"{name} failed: {outcome}{see_log}"
                log.warning("%s", self.failed[name])
            for path in (job.paths.submitted_pickle, job.paths.result_pickle):
                path.unlink(missing_ok=True)
            stored.delete()
        self._tidy()

    def _tidy(self) -> None:
        """Record the picks, and delete the weights of the candidates that another has beaten."""
        mark_picks(self.plan, self.context.results, self.failed)
        runs = self.context.results.read()
        for group in self.plan.groups:
            for beaten in ranked(group, runs)[1:]:
                for seed in group.search_seeds:
                    if self.context.results.details(beaten.run_name(seed)).evaluation is None:
                        shutil.rmtree(self.context.output_dir / beaten.run_name(seed) / "best", ignore_errors=True)
