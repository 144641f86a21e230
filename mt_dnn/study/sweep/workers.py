"""Running a plan's jobs, each in a process of its own, so that a crash costs only that run."""

import logging
import multiprocessing
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import torch

from data_utils.errors import InputError
from mt_dnn.console.signals import Stopped, stop_requests, stop_when_closed
from mt_dnn.runtime import keep_freed_memory
from mt_dnn.study.results import Run, is_attack
from mt_dnn.study.sweep.job import SweepContext, work
from mt_dnn.study.sweep.plan import Plan
from mt_dnn.study.sweep.schedule import Job, mark_picks, ranked, ready_jobs

log = logging.getLogger(__name__)

LOG = "job.log"

Guard = Callable[[Callable[[], None]], int]  # runs a command, and turns its errors into a message and a status


@dataclass(frozen=True)
class Slot:
    """The hardware of one worker."""

    gpu: str | None
    threads: int


def slots(workers: int | None) -> list[Slot]:
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = (visible.split(",") if visible else [str(n) for n in range(count)])[:count]
    workers = workers or count or 1
    threads = max(torch.get_num_threads() // workers, 1)
    return [Slot(gpus[n % count] if count else None, threads) for n in range(workers)]


def process_context() -> Any:
    """Where it can, a job is forked from a process that has done the imports and has not touched a GPU."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "transformers.modeling_utils", "sklearn.metrics", "torch._dynamo"])
    return context


def _in_process(job: Job, context: SweepContext, slot: Slot, guard: Guard, lifeline: Connection) -> None:
    stop_when_closed(lifeline)
    if slot.gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = slot.gpu
    torch.set_num_threads(slot.threads)
    keep_freed_memory()
    with (
        (context.output_dir / job.name / LOG).open("w", 1, "utf-8") as file,
        redirect_stdout(file),
        redirect_stderr(file),
    ):
        os.dup2(file.fileno(), 2)  # a traceback, too
        status = guard(lambda: work(job, context))
    sys.exit(status)


def _first_scores(run: Run) -> str:
    """Each split's first metric. Attacks are left to the report."""
    firsts = {(x.task, x.split): x for x in reversed(run.scores) if not is_attack(x.split)}
    return ", ".join(f"{x.task} {x.split} {x.metric} {x.value:.2f}" for x in reversed(firsts.values())) or "no scores"


class Sweep:
    def __init__(self, plan: Plan, context: SweepContext, workers: int | None, guard: Guard) -> None:
        self.plan, self.context, self.guard = plan, context, guard
        self.free = slots(workers)
        self.running: dict[BaseProcess, tuple[Job, Slot]] = {}
        self.failed: dict[str, str] = {}

    def run(self) -> None:
        lifeline, held = multiprocessing.Pipe(duplex=False)
        with lifeline, stop_requests() as signals:
            try:
                while not signals and self._start_jobs(lifeline):
                    while not signals and not wait([process.sentinel for process in self.running], timeout=0.5):
                        pass
                    if not signals:
                        self._collect()
            finally:
                held.close()  # the workers stop; a run in training saves itself first
                for process in self.running:
                    process.join()
        if signals:
            raise Stopped("Stopped. The same command goes on from here.", signals[0])
        self._tidy()
        log.info("The scores are in %s. `mt-dnn report %s` compares them.", *[self.context.results.folder] * 2)
        if self.failed:
            lines = [f"{len(self.failed)} run(s) failed. The same command tries them again.", *self.failed.values()]
            raise InputError("\n  ".join(lines))

    def _start_jobs(self, lifeline: Connection) -> bool:
        """Fill the free slots, and say whether anything is running."""
        busy = {job.name for job, _ in self.running.values()}
        for job in ready_jobs(self.plan, self.context.results, self.failed):
            if self.free and job.name not in busy:
                slot = self.free.pop(0)
                (self.context.output_dir / job.name).mkdir(parents=True, exist_ok=True)
                arguments = (job, self.context, slot, self.guard, lifeline)
                process = process_context().Process(target=_in_process, args=arguments)
                process.start()
                self.running[process] = (job, slot)
                log.info("Started %s%s", job.name, "" if slot.gpu is None else f" on GPU {slot.gpu}")
        return bool(self.running)

    def _collect(self) -> None:
        for process in [process for process in self.running if not process.is_alive()]:
            job, slot = self.running.pop(process)
            self.free.append(slot)
            run = None if process.exitcode else self.context.results.read().get(job.name)
            if run:
                log.info("Finished %s: %s; %.0f s of training", job.name, _first_scores(run), run.seconds)
            else:
                self.failed[job.name] = self._cause(job, process.exitcode or 0)
                log.warning("%s", self.failed[job.name])
        self._tidy()

    def _cause(self, job: Job, status: int) -> str:
        path = self.context.output_dir / job.name / LOG
        text = path.read_text(encoding="utf-8", errors="replace").strip() if path.is_file() else ""
        if status == 0:
            return f"{job.name} gave no score to keep. Give its tasks a labelled dev or test split."
        if status < 0:
            return f"{job.name} was killed by signal {-status}, perhaps for want of memory. See {path}."
        cause = text.rpartition("error: " if "\nerror: " in f"\n{text}" else "\n")[2]
        return f"{job.name} failed: {cause} See {path}."

    def _tidy(self) -> None:
        """Record the picks, and delete the weights of the candidates that another has beaten."""
        mark_picks(self.plan, self.context.results, self.failed)
        runs = self.context.results.read()
        for group in self.plan.groups:
            for beaten in ranked(group, runs)[1:]:
                for seed in group.search_seeds:
                    if self.context.results.details(beaten.run_name(seed)).evaluation is None:
                        shutil.rmtree(self.context.output_dir / beaten.run_name(seed) / "best", ignore_errors=True)
