"""A sweep's dry run: the runs that are left, and how long they would take here."""

import logging
import time
from dataclasses import dataclass
from datetime import timedelta
from itertools import cycle, islice
from pathlib import Path

import torch

from data_utils.tokens.row_encoder import chunks
from mt_dnn.adversarial.methods import Method
from mt_dnn.compat.training import converted_start
from mt_dnn.console.logs import silenced
from mt_dnn.console.progress import aligned
from mt_dnn.inference.evaluation import ROWS_SORTED_TOGETHER
from mt_dnn.runtime import Runtime, started
from mt_dnn.study.sweep.job import SweepContext
from mt_dnn.study.sweep.plan import Plan
from mt_dnn.study.sweep.schedule import Job, pick, ready_jobs
from mt_dnn.training.data.loading import load_data
from mt_dnn.training.rates import default_epochs
from mt_dnn.training.setup import new_model, task_methods
from mt_dnn.training.step import TrainStep

log = logging.getLogger(__name__)

UPDATES_TIMED = 3
CPU = torch.device("cpu")
# Runs that differ in one of these are timed apart.
PACE_SETTINGS = (
    *("init_checkpoint", "lora_rank", "update_bert_opt", "device", "precision", "fp16", "compile"),
    *("activation_checkpointing", "batch_size", "shared_context", "max_seq_len", "refit", "folds"),
)
# Costs in forward passes. A backward pass is two of them, or one if it skips the weights.
TRAINED_PASS, SEARCH_STEP = 3, 2


def passes(method: Method | None) -> int:
    if method is None:
        return TRAINED_PASS
    text = TRAINED_PASS if method.text_share else 0
    if not method.perturbs:
        return TRAINED_PASS + text
    if method.free:
        return TRAINED_PASS * method.steps + 2 * text  # the edits need a clean pass
    deltas = 2 if method.label and method.consistency == "climb" else 1
    searching = SEARCH_STEP * method.steps if method.searches and not method.reuse else 0
    return TRAINED_PASS + text + deltas * (TRAINED_PASS + searching)


@dataclass(frozen=True)
class _Pace:
    """The seconds of one forward pass over each part of the data."""

    train: dict[str, float]
    dev: float
    test: float
    epochs: int  # of a run that does not set them


def _pace(job: Job, root_dir: Path) -> _Pace:
    with converted_start(job.config(root_dir=root_dir)) as (config, start):
        data = load_data(config, job.candidate.tasks, start=start)
        model = new_model(data, config, Runtime.alone(config))
    sampler = data.sampler(config)
    seconds, tokens = 0.0, 0
    with started(config) as runtime:
        train_step = TrainStep(model, dict.fromkeys(data.tasks), config, runtime, token_ids=data.token_ids())
        for step, (task, rows) in enumerate(islice(cycle(sampler.epoch(0)), 1 + UPDATES_TIMED)):
            records, began = data.train[task].take(rows), time.perf_counter()
            float(train_step.update(task, records, step, 0.0)["grad_norm"])  # waits for the device
            if step:  # the first update also sets things up
                seconds += time.perf_counter() - began
                tokens += len(model.heads[task].collate(records, CPU).tokens.token_id)
    sizes = dict.fromkeys([*data.train, ":dev", ":test"], 0.0)
    for split in data.splits:
        for records in chunks(split, ROWS_SORTED_TOGETHER):
            own = len(model.heads[split.task].collate(records, CPU).tokens.token_id)
            sizes[split.task if split.role == "train" else f":{split.role}"] += own * seconds / tokens / TRAINED_PASS
    return _Pace({name: sizes[name] for name in data.train}, sizes[":dev"], sizes[":test"], default_epochs(data))


def _seconds(job: Job, pace: _Pace, *, searched: bool, trains: bool) -> float:
    config, evaluation = job.config(), job.evaluation
    methods = task_methods(job.candidate.tasks, config)
    epoch = pace.dev + sum(pace.train[name] * passes(methods[name]) for name in methods)
    if config.folds and not searched:
        times_over_the_rows = config.folds if config.refit else config.folds - 1
        epoch = epoch * times_over_the_rows + sum(pace.train.values())
    seconds = (config.epochs or pace.epochs) * epoch if trains else 0.0
    return seconds + (pace.test if evaluation and evaluation.test else 0)


def dry_run(plan: Plan, context: SweepContext, workers: int) -> None:
    runs = context.results.read()
    listed = [(job, job.name) for job in ready_jobs(plan, context.results)]
    trained = {name for name in runs if (context.output_dir / name / "best").is_dir()}
    for group in plan.groups:
        if pick(group, runs, ()) is None:  # the first candidate stands in for the pick
            first = group.candidates[0]
            listed += [
                (
                    Job(first, x, plan.evaluation, x in (group.search_seeds or group.seeds)),
                    f"{first.trained_on}-{first.method}-PICK-seed{x}",
                )
                for x in group.seeds
            ]
    paces: dict[tuple[object, ...], _Pace] = {}
    rows, total = [("run", "time", "settings")], 0.0
    searched = {job.name for job, _ in listed if job.evaluation is None}
    for job, name in listed:
        estimate, config = "", job.candidate.config()
        follows = bool(job.evaluation) and (job.name in searched or job.name in runs)  # its search
        reuses = job.evaluation and job.name in searched and not config.refit
        only_folds = follows and config.folds and not config.refit
        trains = job.name not in trained and not (reuses or only_folds)
        key = (job.candidate.trained_on, *(getattr(config, setting) for setting in PACE_SETTINGS))
        if not plan.missing.count:
            with silenced():
                paces[key] = paces.get(key) or _pace(job, context.root_dir)
                seconds = _seconds(job, paces[key], searched=follows, trains=trains)
            total, estimate = total + seconds, str(timedelta(seconds=round(seconds)))
        settings = " ".join(f"{k}={v}" for k, v in job.candidate.settings.items()) if name == job.name else "as picked"
        rows.append((name, estimate, settings if trains else "scoring only"))
    log.info("%s", aligned(rows, "<><"))
    count = f"{sum(row[2] != 'scoring only' for row in rows[1:]):,} run(s) are left to train"
    if plan.missing.count:
        log.info("%s. There is no estimate of the time without the data:", count)
        log.info("%s", "\n".join(f"  {message}" for message in plan.missing.messages))
    else:
        left_out = (
            ", without zero-shot and robustness" if plan.evaluation.zero_shot or plan.evaluation.robustness else ""
        )
        log.info("%s: about %s on %d worker(s)%s.", count, timedelta(seconds=round(total / workers)), workers, left_out)
