"""Where a sweep's jobs run, through submitit: in this process, in processes of their own, or on a Slurm cluster."""

import os
import shlex
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import submitit
import torch
from filelock import FileLock
from submitit.core.utils import FailedJobError, UncompletedJobError
from submitit.slurm.slurm import SlurmInfoWatcher

from data_utils.errors import InputError
from mt_dnn.console.logs import logging_to_console
from mt_dnn.console.signals import Stopped, shielding_children, stop_on_warning, stop_when_released
from mt_dnn.runtime import keep_freed_memory
from mt_dnn.study.results import JobOutcome

Work = Callable[[], None]  # it writes its outcome
Submitted = submitit.Job[None]


class _Process(submitit.helpers.Checkpointable):
    """Saves when it is told to stop. submitit would ignore SIGTERM, and requeue at SIGUSR2 without waiting."""

    def __call__(self, work: Work, lifeline: Path | None) -> None:
        keep_freed_memory()
        try:
            with logging_to_console(), stop_on_warning(signal.SIGUSR2):
                if lifeline:
                    stop_when_released(lifeline)
                work()
        except Stopped as stop:
            sys.exit(stop.exit_status)
        except UncompletedJobError:
            cause = "it ran out of time again and again. Raise `time` in --sbatch."
            JobOutcome(submitit.JobEnvironment().paths.folder).write(cause)


def _python(**variables: object) -> str:
    """The command for a Python that imports what this one does."""
    variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    return shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()), sys.executable, "-P"])


class Executor(ExitStack):
    """Runs one job at a time, in this process."""

    capacity = 1
    parting = "Stopped. The same command goes on from here."
    job_class: type[Submitted] = submitit.LocalJob

    def submit(self, work: Work, folder: Path) -> Submitted:
        return submitit.DebugExecutor(folder).submit(work)

    def find(self, folder: Path) -> Submitted | None:
        """The job that an earlier sweep has left there, if it is still going or has a result."""
        jobs = (self.job_class(folder, path.name.partition("_")[0]) for path in folder.glob("*_submitted.pkl"))
        return next((job for job in jobs if not job.done() or job.paths.result_pickle.exists()), None)


class Local(Executor):
    """The jobs share out the GPUs and the threads. They stop with the sweep, also when that is killed."""

    def __init__(self, workers: int | None) -> None:
        super().__init__()
        count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        self.gpus = (visible.split(",") if visible else list(map(str, range(count))))[:count] or [""]
        self.capacity = workers or len(self.gpus)
        self.slots: dict[int, Submitted] = {}
        self.lifeline = Path(self.enter_context(TemporaryDirectory())) / "lifeline"
        self.callback(lambda: list(submitit.helpers.as_completed(list(self.slots.values()), poll_frequency=0.2)))
        self.enter_context(FileLock(self.lifeline))

    def submit(self, work: Work, folder: Path) -> Submitted:
        slot = next(n for n in range(self.capacity) if n not in self.slots or self.slots[n].done())
        threads, gpu = max(torch.get_num_threads() // self.capacity, 1), self.gpus[slot % len(self.gpus)]
        python = _python(CUDA_VISIBLE_DEVICES=gpu, OMP_NUM_THREADS=threads, MKL_NUM_THREADS=threads)
        executor = submitit.LocalExecutor(folder, python=python)
        executor.update_parameters(timeout_min=10**7, stderr_to_stdout=True)
        with shielding_children():  # at Ctrl-C, submitit would kill the job before it has saved
            self.slots[slot] = executor.submit(_Process(), work, self.lifeline)  # type: ignore[no-untyped-call]
        return self.slots[slot]


class _Queue(SlurmInfoWatcher):
    """Asks squeue. submitit asks sacct, which needs an accounting database."""

    def _make_command(self) -> list[str]:
        return ["squeue", "--me", "--all", "--noheader", "--format=%i"]

    def read_info(self, string: bytes | str) -> dict[str, dict[str, str]]:
        queued = os.fsdecode(string).split()
        return {job: {"State": "RUNNING" if job in queued else "ENDED"} for job in self._registered}


class _SlurmJob(submitit.SlurmJob[None]):
    watcher = _Queue(delay_s=30)


class Slurm(Executor):
    job_class = _SlurmJob

    def __init__(self, workers: int | None, name: str, options: dict[str, str | bool]) -> None:
        super().__init__()
        self.capacity = workers or 50
        self.parting = f"Stopped. The jobs go on, and the same command finds them. `scancel --name {name}` ends them."
        self.options = {"job_name": name, "time": 60, "signal": "USR2@120", "requeue": True} | options

    def submit(self, work: Work, folder: Path) -> Submitted:
        executor = submitit.SlurmExecutor(folder, max_num_timeout=20, python=_python())
        executor.job_class = _SlurmJob
        executor.update_parameters(wckey=None, stderr_to_stdout=True, additional_parameters=self.options)
        kept = {name: value for name, value in os.environ.items() if name.startswith(("SBATCH_", "SLURM_CONF"))}
        with submitit.helpers.clean_env():  # of a job that the sweep itself may be running in
            os.environ.update(kept)
            try:
                return executor.submit(_Process(), work, None)  # type: ignore[no-untyped-call]
            except FailedJobError:  # it has printed sbatch's message
                raise InputError("Slurm refused the job, for the cause above. Check the options of --sbatch.") from None
