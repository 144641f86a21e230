"""One run of a sweep: train it, and evaluate it if it is a pick."""

import shutil
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from data_utils.errors import Errors
from data_utils.metrics.accumulator import metric_names
from data_utils.rows.examples import labelled_examples
from data_utils.rows.zero_shot import ZeroShotTask, can_be_asked
from data_utils.sources import sources
from data_utils.tasks.definition import TaskDef, write_tasks
from mt_dnn.compat.training import converted_start
from mt_dnn.config import TrainConfig
from mt_dnn.console.failures import explain
from mt_dnn.inference.pipeline import Pipeline
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.plugins import Registered
from mt_dnn.run.folder import CONFIG, saved_config
from mt_dnn.run.state import RESULTS, Outcome
from mt_dnn.run.tracking import Tracker, tracking
from mt_dnn.runtime import started
from mt_dnn.study.results import JobOutcome, Results, Run, is_attack
from mt_dnn.study.robustness import default_metrics, score_under_attacks
from mt_dnn.study.run_reading import read_run
from mt_dnn.study.settings import FinalEvaluation
from mt_dnn.study.sweep.schedule import Job
from mt_dnn.training.data.loading import load_data
from mt_dnn.training.run import train
from mt_dnn.training.validation import Validator


@dataclass(frozen=True)
class SweepContext:
    """What the jobs of a sweep share."""

    root_dir: Path
    output_dir: Path
    results: Results
    about: str
    zero_shot: dict[str, TaskDef]
    keep_weights: bool
    report_to: str | None
    plugins: Registered = field(default_factory=Registered)


def _train(job: Job, config: TrainConfig, tracker: Tracker) -> TrainConfig:
    """Train what the job needs and its folder lacks. Return the settings of the run that is then there."""
    folder, lacks_folds = config.output_dir, False
    if (folder / CONFIG).is_file():  # it may have begun in another part of the sweep, as a search or as a pick
        began = saved_config(folder)
        lacks_folds = bool(config.folds and not began.folds)
        if not lacks_folds:
            config = config.model_copy(update={"folds": began.folds, "refit": config.refit or began.refit})
    finished = (folder / RESULTS).is_file()
    lacks_model = job.evaluation and (config.refit or not config.folds) and not (folder / "best").is_dir()
    if not finished or lacks_model or lacks_folds:
        again = lacks_folds or (finished and (folder / "metrics.jsonl").is_file())  # its model has been deleted
        with converted_start(config.model_copy(update={"overwrite" if again else "resume": True})) as (own, start):
            train(own, job.candidate.tasks, start=start, tracker=tracker)
    return config


def attempt(job: Job, context: SweepContext, outcome: JobOutcome) -> None:
    folder = context.output_dir / job.name
    paths = {"task_def": folder / "tasks.yml", "root_dir": context.root_dir, "output_dir": folder}
    try:
        context.plugins.restore()
        config = job.config(score_test="never", **paths)
        changes = {"resume": True, "report_to": context.report_to or config.report_to}
        with tracking(config.model_copy(update=changes), group=job.candidate.recipe) as tracker:
            run = _work(job, config, context, tracker)
            scores = {f"{x.task}/{x.split}/{x.metric}": x.value for x in run.scores}
            tracker.scores(Outcome.read(folder).best_step, scores)
    except Exception as error:
        if not (cause := explain(error)):
            traceback.print_exc()
        outcome.write(cause or f"{type(error).__name__}: {error}.")
        return
    outcome.write(run if run.scores else "it gave no score to keep. Give its tasks a labelled dev or test split.")


def _work(job: Job, config: TrainConfig, context: SweepContext, tracker: Tracker) -> Run:
    candidate, folder = job.candidate, config.output_dir
    write_tasks(candidate.tasks, folder / "tasks.yml", folder)  # a method may have changed them
    earlier = context.results.read().get(job.name)
    if earlier:
        earlier.details = context.results.details(job.name)
    kept_before = bool(earlier and earlier.details.evaluation) and (folder / "best").is_dir()
    config = _train(job, config, tracker)
    has_model = config.refit or not config.folds
    shutil.rmtree(folder / "last", ignore_errors=True)
    own = {"run": job.name, "recipe": candidate.recipe, "method": candidate.method, "settings": candidate.settings}
    run = read_run(folder).model_copy(update=own | {"encoder": candidate.encoder, "picked": job.evaluation is not None})
    run.details.about, run.details.evaluation = context.about, job.evaluation
    if job.evaluation and has_model:
        _evaluate(run, job.evaluation, config, candidate.tasks, context)
        if earlier:
            _carry_over(earlier, run, job.evaluation)
    if job.evaluation and has_model and not (context.keep_weights or kept_before):
        shutil.rmtree(folder / "best")
    return run


def _carry_over(earlier: Run, run: Run, evaluation: FinalEvaluation) -> None:
    """Keep what an earlier evaluation of this run measured and this one did not."""
    if (before := earlier.details.evaluation) is None:
        return
    tasks = before.zero_shot.keys() - evaluation.zero_shot.keys()

    def outlasts(task: str, split: str) -> bool:
        return task in tasks or (is_attack(split) and not evaluation.robustness)

    run.scores += [x for x in earlier.scores if outlasts(x.task, x.split)]
    for task, by_split in earlier.details.answers.items():
        kept = {split: own for split, own in by_split.items() if outlasts(task, split)}
        run.details.answers[task] = kept | run.details.answers.get(task, {})
    both = {
        "zero_shot": before.zero_shot | evaluation.zero_shot,
        "robustness": evaluation.robustness or before.robustness,
    }
    debias = evaluation.debias and (before.debias or not tasks)  # of every task that it now lists
    run.details.evaluation = evaluation.model_copy(update=both | {"debias": debias})


def _evaluate(
    run: Run, evaluation: FinalEvaluation, config: TrainConfig, tasks: dict[str, TaskDef], context: SweepContext
) -> None:
    best, split = config.output_dir / "best", "test" if evaluation.test else "dev"

    def text_file(name: str, task: TaskDef) -> Path:
        return sources(name, task.model_copy(update={"split_names": [split]}), config.root_dir, Errors())[split]

    with started(config) as runtime:
        model = load_model(best).to(runtime.device)
        if evaluation.test:
            with converted_start(config) as (_, start):
                validator = Validator(
                    load_data(config, tasks, start=start).held_out, config, config.output_dir, runtime
                )
            outcome = Outcome.read(config.output_dir)
            for found in validator.run(model, "test", outcome.best_epoch, outcome.best_step, mid_epoch=False):
                if found.scores.metrics:
                    run.add_answers(found.task, found.split, validator.accumulators[found.task, found.split])
        for name, task in context.zero_shot.items():
            head = next(own for own, task in tasks.items() if can_be_asked(task))
            pipeline = Pipeline([TorchBackend(model, runtime)], head, zero_shot=ZeroShotTask(name, task))
            path = text_file(name, task)
            examples, metrics = labelled_examples(path, pipeline.task), metric_names(pipeline.task)
            rows = list(pipeline.scored(examples, path))
            run.add_answers(name, split, pipeline.accumulate(rows, metrics))
            if evaluation.debias and task.can_be_debiased:
                pipeline.debias(examples, path, rows)
                run.add_answers(name, f"debiased_{split}", pipeline.accumulate(rows, metrics))
        for name, task in tasks.items():
            if evaluation.robustness and (metrics := default_metrics(model.heads[name].task)):
                for attack, answers, _ in score_under_attacks(
                    model, name, text_file(name, task), evaluation.robustness, metrics, runtime
                ):
                    run.add_answers(name, f"{split}:{attack}", answers)
