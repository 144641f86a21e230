"""Which runs a sweep needs next. All of it follows from the plan and the results so far."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from mt_dnn.config import TrainConfig
from mt_dnn.run.state import FOLDS
from mt_dnn.study.results import Results, Run
from mt_dnn.study.settings import FinalEvaluation
from mt_dnn.study.sweep.plan import Candidate, Group, Plan


@dataclass(frozen=True)
class Job:
    candidate: Candidate
    seed: int
    evaluation: FinalEvaluation | None  # None while the candidate is only searched
    needs_folds: bool = True  # false for a further seed of a pick, which the folds no longer decide

    def config(self, **more: Any) -> TrainConfig:
        config = self.candidate.config(seed=self.seed, **more)
        if config.folds and config.refit:  # a search needs only the folds, and a pick's further seeds only the model
            folds = config.folds if self.needs_folds else None
            return config.model_copy(update={"refit": self.evaluation is not None, "folds": folds})
        return config

    @property
    def name(self) -> str:
        return self.candidate.run_name(self.seed)


def _searched(candidate: Candidate, seed: int, runs: Mapping[str, Run]) -> Run | None:
    """The run, if it has what a pick is made on. A seed that was only refitted lacks its folds."""
    run = runs.get(candidate.run_name(seed))
    return None if run and candidate.settings.get("folds") and all(x.split != FOLDS for x in run.scores) else run


def ranked(group: Group, runs: Mapping[str, Run]) -> list[Candidate]:
    """The candidates whose search is done: the best on dev first, and those without a score last."""
    scores = {}
    for candidate in group.candidates:
        own = [_searched(candidate, seed, runs) for seed in group.search_seeds]
        if all(own):
            found = [run.selection_score for run in own if run and run.selection_score is not None]
            scores[candidate.key] = fmean(found) if found and len(found) == len(own) else -math.inf
    return sorted((x for x in group.candidates if x.key in scores), key=lambda x: -scores[x.key])


def searches(group: Group, runs: Mapping[str, Run]) -> list[Job]:
    jobs = (Job(candidate, seed, None) for seed in group.search_seeds for candidate in group.candidates)
    return [job for job in jobs if not _searched(job.candidate, job.seed, runs)]


def pick(group: Group, runs: Mapping[str, Run], failed: Collection[str]) -> Candidate | None:
    """None while the search goes on."""
    waiting = any(job.name not in failed for job in searches(group, runs))
    return None if waiting else next(iter(ranked(group, runs)), None)


def ready_jobs(plan: Plan, results: Results, failed: Collection[str] = ()) -> list[Job]:
    """Every group's first seed comes before any second one, so that a sweep that is cut short still compares."""
    runs, jobs = results.read(), []
    for group in plan.groups:
        best = pick(group, runs, failed)
        if best is None:
            jobs += [(group.search_seeds.index(job.seed), job) for job in searches(group, runs)]
            continue
        for number, seed in enumerate(group.seeds):
            job = Job(best, seed, plan.evaluation, seed in (group.search_seeds or group.seeds))
            done = results.details(job.name).evaluation if job.name in runs else None
            if not (done and done.covers(plan.evaluation)):
                jobs.append((number, job))
    return [job for _, job in sorted(jobs, key=lambda pair: pair[0]) if job.name not in failed]


def mark_picks(plan: Plan, results: Results, failed: Collection[str]) -> None:
    """Once it has a score, a group's pick displaces the runs that it had under other settings."""
    with results.changing() as runs:
        for group in plan.groups:
            best = pick(group, runs, failed)
            if best and any(best.run_name(seed) in runs for seed in group.seeds):
                encoders = {candidate.encoder for candidate in group.candidates}
                for name, run in runs.items():
                    same = (run.recipe, run.trained_on, run.method) == (best.recipe, best.trained_on, best.method)
                    if same and run.encoder in encoders:
                        run.picked = name == best.run_name(run.seed) and results.details(name).evaluation is not None
