"""The commands that run and compare many models."""

import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from data_utils.errors import InputError
from data_utils.files import refuse_overwriting, write_text
from data_utils.metrics.accumulator import Scores
from data_utils.tables import check_writable, table_writer
from data_utils.task_loading import pick_task, with_metrics
from mt_dnn.cli.flags import parse
from mt_dnn.config import checkpoints
from mt_dnn.console.launch import refuse_several_processes
from mt_dnn.console.progress import aligned
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.study.report.settings import ReportConfig
from mt_dnn.study.results import Results
from mt_dnn.study.settings import RobustnessConfig, SweepConfig
from mt_dnn.study.sweep.recipe import read_plan

log = logging.getLogger(__name__)


def sweep(argv: Sequence[str]) -> None:
    """Run a grid of tasks, methods, settings and seeds."""
    run_sweep(parse(SweepConfig, "mt-dnn sweep", argv))


def run_sweep(config: SweepConfig) -> None:
    refuse_several_processes("sweep")
    if config.sbatch and config.executor != "slurm":
        raise InputError("--sbatch has options for Slurm's jobs. Add --executor slurm.")
    if config.executor == "slurm" and not (config.dry_run or shutil.which("srun")):
        raise InputError("--executor slurm needs Slurm's commands, and srun is not on the PATH. Use a login node.")
    plan = read_plan(config)
    if plan.missing.count and not config.dry_run:
        plan.missing.note("To do without a task, name the others with --tasks.")
        raise InputError("\n  ".join(plan.missing.messages))

    from mt_dnn.study.sweep import executors
    from mt_dnn.study.sweep.driver import Sweep
    from mt_dnn.study.sweep.dry_run import dry_run
    from mt_dnn.study.sweep.job import SweepContext

    results, folder = Results(config.results or config.output_dir), config.output_dir / plan.name
    keep_weights = config.keep_weights or plan.keep_weights
    context = SweepContext(config.root_dir, folder, results, plan.about, plan.zero_shot, keep_weights, config.report_to)
    executor: executors.Executor
    if config.executor == "slurm":
        executor = executors.Slurm(config.workers, f"mt-dnn-{plan.name}", config.sbatch_options())
    elif config.executor == "local":
        executor = executors.Local(config.workers)
    else:
        executor = executors.Executor()
    if config.dry_run:
        with executor:
            dry_run(plan, context, executor.capacity)
    else:
        Sweep(plan, context, executor).run()


def report(argv: Sequence[str]) -> None:
    """Compare runs, with statistics and plots, or two models on a labelled file."""
    config = parse(ReportConfig, "mt-dnn report", argv)
    if config.input:
        _report_changes(config, config.input)
        return
    for flag in ("task", "encoding", "sheet"):
        if getattr(config, flag):
            raise InputError(f"--{flag} has no effect without --input. Add that, or leave it out.")

    from mt_dnn.study.report.page import write_report

    write_report(config)


def _report_changes(config: ReportConfig, path: Path) -> None:
    if len(config.sources) != 2 or config.reference:
        raise InputError(
            "--input compares two models, and takes no --reference. Run: mt-dnn report OLD NEW --input FILE"
        )
    if not path.is_file():
        raise InputError(f"--input {path} is not a file. Check the path.")

    from mt_dnn.study.report.changes import write_changes

    write_changes(config, path)


def robustness(argv: Sequence[str]) -> None:
    """Score models under an embedding attack, under typos, under word swaps and on contrast sets."""
    config = parse(RobustnessConfig, "mt-dnn robustness", argv)
    if not config.input.is_file():
        raise InputError(f"--input {config.input} is not a file. Check the path.")
    refuse_overwriting([config.input, *config.substitutions], [config.score, config.fooled])
    if config.fooled and not config.substitutions:
        raise InputError("--fooled gets the texts that the search finds in a word list. Pass one as --substitutions.")
    if config.fooled:
        check_writable(config.fooled)
    cards = {path: ModelMetadata.find(path) for path in checkpoints(config.checkpoint)}
    names = {path: pick_task(config.task, metadata.tasks, path) for path, metadata in cards.items()}

    from mt_dnn.modeling.checkpoint import load_model
    from mt_dnn.runtime import Runtime, keep_freed_memory
    from mt_dnn.study.robustness import Fooled, default_metrics, score_contrast_sets, score_under_attacks

    keep_freed_memory()
    runtime, found = Runtime.alone(config), dict[str, dict[str, Scores]]()
    fooling: list[list[object]] = []
    for path, name in names.items():
        task = with_metrics(cards[path].tasks[name].definition, config.metric)
        metrics = (task.metric_meta if config.metric else None) or default_metrics(task)
        if not metrics:
            raise InputError(f"the task {name!r} only helps in training and has nothing to score. Pick another.")
        model = load_model(path).to(runtime.device)
        for attacks in (
            score_under_attacks(model, name, config.input, config, metrics, runtime),
            score_contrast_sets(model, name, Path(config.input).parent, metrics, runtime),
        ):
            for condition, answers, fooled in attacks:
                fooling += [[path, condition, *row] for row in fooled]
                found.setdefault(path, {})[condition] = answers.scores()
                log.info("%s: %s done", path, condition)
    log.info("\n%s", _side_by_side(found))
    if config.fooled:
        with table_writer(config.fooled, ["model", "trial", *Fooled._fields]) as write:
            for row in fooling:
                write(row)
        log.info("The search made %s answers worse. Its texts are in %s.", f"{len(fooling):,}", config.fooled)
    if config.score:
        metrics_only = {path: {key: x.metrics for key, x in own.items()} for path, own in found.items()}
        write_text(config.score, json.dumps(metrics_only, indent=1) + "\n")


def _side_by_side(found: Mapping[str, Mapping[str, Scores]]) -> str:
    rows = [("condition", "rows", "metric", *found, "constant guess")]
    for condition, first in next(iter(found.values())).items():
        for metric in (metric for metric, value in first.metrics.items() if isinstance(value, float)):
            values = [own.get(condition, Scores()).metrics.get(metric) for own in found.values()]
            values.append(first.baselines.get(metric, [None])[0])
            cells = (f"{value:.2f}" if isinstance(value, float) else "" for value in values)
            rows.append((condition, f"{first.rows:,}", metric, *cells))
    return aligned(rows, "<><" + ">" * (len(found) + 1))
