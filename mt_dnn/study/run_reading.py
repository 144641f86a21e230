"""Reading finished runs: from a run folder, or from all that a user names."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from data_utils.errors import InputError, located
from data_utils.files import read_versioned
from data_utils.metrics import answers
from data_utils.tasks.definition import split_role
from mt_dnn.run.folder import CONFIG, learning_settings, saved_config
from mt_dnn.run.state import FOLDS, RESULTS, Outcome, answers_file
from mt_dnn.study.results import SCORES, Curve, Details, Results, Run

log = logging.getLogger(__name__)

POINTS_IN_A_CURVE = 50
_REMEDY = "Restore it, or train again."


def _losses(path: Path) -> dict[str, Curve]:
    if not path.is_file():
        return {}
    points = defaultdict(list)
    try:
        for entry in map(json.loads, path.read_bytes().splitlines()):
            points[entry["task"]].append((entry["step"], entry["loss"]))
    except (ValueError, LookupError, TypeError):
        raise InputError(located(path, None, f"damaged. {_REMEDY}")) from None
    parts = {task: np.array_split(np.array(own), min(len(own), POINTS_IN_A_CURVE)) for task, own in points.items()}
    return {task: [(int(x[-1, 0]), round(float(x[:, 1].mean()), 4)) for x in own] for task, own in parts.items()}


def read_run(folder: Path) -> Run:
    outcome = Outcome.read(folder)
    config = saved_config(folder)
    details = Details(methods=outcome.methods, losses=_losses(folder / "metrics.jsonl"))
    settings = learning_settings(config) | outcome.identity
    for name, metadata in outcome.tasks.items():
        details.label_counts[name] = dict(zip(metadata.definition.label_names, metadata.label_counts, strict=False))
    run = Run(
        run=str(folder),
        trained_on="+".join(outcome.tasks),
        encoder=outcome.encoder,
        method=config.method_name,
        seed=config.seed,
        selection_score=outcome.best_score,
        seconds=float(f"{outcome.seconds:.6g}"),
        settings=settings,
        hardware=outcome.hardware,
        details=details,
    )
    first_dev: dict[str, str] = {}
    for found in [*outcome.folds, *outcome.evaluations]:
        task, split, scores = found.task, found.split, found.scores
        held_out = split == FOLDS or split_role(split) == "dev"
        value = next((x for x in scores.metrics.values() if isinstance(x, float)), None)
        if value is not None and held_out and first_dev.setdefault(task, split) == split:
            details.dev_scores.setdefault(task, []).append((found.step, float(f"{value:.6g}")))
        if found.epoch == config.epochs - 1 if split == FOLDS else found.step == outcome.best_step:
            run.add(task, split, scores)
            if (path := answers_file(folder, task, split)).is_file():
                stored = read_versioned(path, answers.StoredAnswers, answers.FORMAT_VERSION, _REMEDY)
                details.answers.setdefault(task, {})[split] = stored
    return run


def _runs_in(folder: Path) -> Iterator[Run]:
    if (folder / SCORES).is_file():
        results = Results(folder)
        for name, run in results.read().items():
            if run.picked:
                yield run.model_copy(update={"details": results.details(name)})
    elif (folder / CONFIG).is_file() and (folder / RESULTS).is_file():
        yield read_run(folder)
    elif (folder / CONFIG).is_file():
        log.warning("%s has not finished, and is left out.", folder)
    else:
        for inner in sorted(folder.iterdir()):
            if inner.is_dir() and not inner.is_symlink():
                yield from _runs_in(inner)


def read_runs(sources: Iterable[Path]) -> list[Run]:
    """The picked runs of sweeps, and plain runs. Plain runs that differ in more than the seed get different names."""
    runs: dict[str, Run] = {}
    for source in dict.fromkeys(sources):
        folder = source.parent if source.name == SCORES and source.is_file() else source
        found = list(_runs_in(folder)) if folder.is_dir() else []
        if not found:
            raise InputError(located(source, None, f"holds no finished run and no {SCORES}. Check the path."))
        runs |= {run.run: run for run in found}
    alike = defaultdict(list)
    for run in runs.values():
        if not run.recipe:
            alike[run.trained_on, run.encoder, run.method].append(run)
    for group in alike.values():
        _tell_apart(group)
    return list(runs.values())


def _tell_apart(runs: list[Run]) -> None:
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    differing = [key for key in keys if any(run.settings.get(key) != runs[0].settings.get(key) for run in runs)]
    taken = set()
    for run in runs:
        if own := [
            f"{key.removeprefix('the content of ')}={run.settings[key]}" for key in differing if key in run.settings
        ]:
            run.method += f" ({', '.join(own)})"
        if (run.method, run.seed) in taken:  # a repeat is not another seed
            run.method += f" ({run.run})"
        taken.add((run.method, run.seed))
