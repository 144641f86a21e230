"""A sweep's dry run: the runs that are left, and how long they would train here."""

import logging
from datetime import timedelta

from mt_dnn.compat.training import converted_start
from mt_dnn.console.progress import aligned
from mt_dnn.study.sweep.job import SweepContext
from mt_dnn.study.sweep.plan import Plan
from mt_dnn.study.sweep.schedule import Job, pick, ready_jobs
from mt_dnn.training.pace import Pace, measure_pace

log = logging.getLogger(__name__)


def dry_run(plan: Plan, context: SweepContext, workers: int) -> None:
    runs = context.results.read()
    listed = [(job, job.name) for job in ready_jobs(plan, context.results)]
    searched = {job.name for job, _ in listed if job.evaluation is None}
    for group in (group for group in plan.groups if pick(group, runs, ()) is None):
        first = group.candidates[0]  # it stands in for the pick
        for seed in group.seeds:
            job = Job(first, seed, plan.evaluation, needs_folds=not group.search_seeds)
            if job.name not in searched or job.config().refit:
                listed.append((job, f"{first.trained_on}-{first.method}-PICK-seed{seed}"))
    paces: dict[tuple[str, str], Pace] = {}
    rows, total = [("run", "time", "settings")], 0.0
    for job, name in listed:
        candidate, config, estimate = job.candidate, job.config(root_dir=context.root_dir), ""
        has_model = (context.output_dir / name / "best").is_dir() or (config.folds and not config.refit)
        if job.evaluation and name in runs and has_model:
            rows.append((name, "", "scoring only"))
            continue
        if not plan.missing.count:
            if (key := (candidate.trained_on, candidate.method)) not in paces:
                with converted_start(config) as (own, start):
                    paces[key] = measure_pace(own, candidate.tasks, start)
            seconds = paces[key].seconds(config)
            total, estimate = total + seconds, str(timedelta(seconds=round(seconds)))
        settings = " ".join(f"{setting}={value}" for setting, value in candidate.settings.items())
        rows.append((name, estimate, settings if name == job.name else "as picked"))
    log.info("%s", aligned(rows, "<><"))
    count = f"{sum(row[2] != 'scoring only' for row in rows[1:]):,} run(s) are left to train"
    if plan.missing.count:
        log.info("%s. There is no estimate of the time without the data:", count)
        log.info("%s", "\n".join(f"  {message}" for message in plan.missing.messages))
    else:
        time = timedelta(seconds=round(total / max(min(workers, len(listed)), 1)))
        log.info("%s: about %s on %d worker(s) like this machine, without scoring.", count, time, workers)
