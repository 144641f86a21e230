"""The queue before the model's thread. Requests that wait together are answered in one batch."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any

from starlette.exceptions import HTTPException

from mt_dnn.serving.settings import Limits

Step = Callable[[list[Any]], list[Any]]  # it gives one result for each row


@dataclass
class _Job:
    rows: list[Any]
    prepare: Step
    run: Step
    future: Future[list[Any]] = field(default_factory=Future)


class Batcher:
    """No request waits for company: a batch is whatever arrived while the one before it ran."""

    def __init__(self, model_thread: Executor, limits: Limits) -> None:
        self._model_thread, self._limits = model_thread, limits
        self._jobs: deque[_Job] = deque()
        self.queued_rows = 0

    async def answer(self, rows: list[Any], prepare: Step, run: Step) -> list[Any]:
        """`prepare` gets these rows alone. `run` gets its results, with those of other requests for the same `run`."""
        if len(rows) > (limit := self._limits.max_rows):
            raise HTTPException(413, f"{len(rows):,} rows are over the limit of {limit:,}. Send them in parts.")
        if self.queued_rows >= self._limits.max_queued_rows:
            raise HTTPException(503, "the queue is full. Try again shortly.", {"Retry-After": "1"})
        job = _Job(rows, prepare, run)
        self._jobs.append(job)
        self._model_thread.submit(self._run_batch)
        self.queued_rows += len(rows)
        try:
            return await asyncio.wrap_future(job.future)
        finally:
            self.queued_rows -= len(rows)

    def _run_batch(self) -> None:
        by_run: dict[Step, list[_Job]] = defaultdict(list)
        for job in self._take_jobs():
            try:
                job.rows = job.prepare(job.rows)
            except Exception as error:
                job.future.set_exception(error)
            else:
                by_run[job.run].append(job)
        for jobs in by_run.values():
            _run_together(jobs)

    def _take_jobs(self) -> list[_Job]:
        taken, room = [], self._limits.max_rows
        while self._jobs and len(self._jobs[0].rows) <= room:
            job = self._jobs.popleft()
            if job.future.set_running_or_notify_cancel():
                taken.append(job)
                room -= len(job.rows)
        return taken


def _run_together(jobs: list[_Job]) -> None:
    """If the batch fails, as when it does not fit in memory, each request is tried alone."""
    try:
        results = iter(jobs[0].run([row for job in jobs for row in job.rows]))
    except Exception as error:
        if len(jobs) == 1:
            jobs[0].future.set_exception(error)
            return
        for job in jobs:
            _run_together([job])
    else:
        for job in jobs:
            job.future.set_result([next(results) for _ in job.rows])
