"""Reading finished runs: from a run folder, or from all that a user names."""

import json
import logging
import os
from collections import Counter, defaultdict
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


def _dev_scores(outcome: Outcome) -> dict[str, Curve]:
    """Each task's first metric, on the folds or on its first dev split."""
    curves, splits = defaultdict(list), dict[str, str]()
    for found in [*outcome.folds, *outcome.evaluations]:
        value = next((x for x in found.scores.metrics.values() if isinstance(x, float)), None)
        held_out = found.split == FOLDS or split_role(found.split) == "dev"
        if value is not None and held_out and splits.setdefault(found.task, found.split) == found.split:
            curves[found.task].append((found.step, float(f"{value:.6g}")))
    return curves


def read_run(folder: Path) -> Run:
    outcome = Outcome.read(folder)
    config = saved_config(folder)
    losses, dev_scores = _losses(folder / "metrics.jsonl"), _dev_scores(outcome)
    details = Details(methods=outcome.methods, overlaps=outcome.overlaps, losses=losses, dev_scores=dev_scores)
    settings = learning_settings(config) | outcome.identity
    for name, metadata in outcome.tasks.items():
        details.label_counts[name] = dict(zip(metadata.definition.label_names, metadata.label_counts, strict=False))
    run = Run(
        run=str(folder.resolve()),
        folders=[folder.name],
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
    for found in outcome.final_evaluations():
        run.add(found.task, found.split, found.scores)
        if (path := answers_file(folder, found.task, found.split)).is_file():
            stored = read_versioned(path, answers.StoredAnswers, answers.FORMAT_VERSION, _REMEDY)
            details.answers.setdefault(found.task, {})[found.split] = stored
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
    """The picked runs of sweeps, and plain runs."""
    runs: dict[str, Run] = {}
    for source in dict.fromkeys(sources):
        folder = source.parent if source.name == SCORES and source.is_file() else source
        found = list(_runs_in(folder)) if folder.is_dir() else []
        if not found:
            raise InputError(located(source, None, f"holds no finished run and no {SCORES}. Check the path."))
        runs |= {run.run: run for run in found}
    if plain := [run for run in runs.values() if run.folders]:
        _join_seeds(plain)
    return list(runs.values())


def _join_seeds(runs: list[Run]) -> None:
    """Runs that differ only in their seed are one system. It is called after their folders, as briefly as is clear."""
    parent = os.path.commonpath([Path(run.run).parent for run in runs])
    systems: dict[tuple[object, ...], list[str]] = defaultdict(list)
    repeats = Counter[tuple[object, ...]]()
    for run in runs:
        key = (run.trained_on, run.encoder, json.dumps(run.settings, sort_keys=True))
        repeats[key, run.seed] += 1  # a repeat is not another seed
        run.folders = systems[key, repeats[key, run.seed]]
        run.folders.append(Path(run.run).relative_to(parent).as_posix())
