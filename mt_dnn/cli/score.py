"""The score command."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from data_utils.errors import InputError
from data_utils.files import refuse_overwriting, write_text
from data_utils.settings import Encoding, Settings
from data_utils.task_loading import load_tasks, pick_task, with_metrics
from mt_dnn.cli.flags import parse
from mt_dnn.console.progress import score_table
from mt_dnn.inference.scoring import score_labels

log = logging.getLogger(__name__)


class ScoreConfig(Settings):
    """Score any system's predictions against a gold file."""

    task_def: str | None = None
    """Task definitions: a YAML file or a bundled name. Unset: the bundled one called --task."""
    task: str | None = None
    """The task's name. It may be left out if --task_def has one task."""
    gold: Path
    """The labelled rows."""
    encoding: Encoding | None = None
    """The encoding of --gold, such as cp1250. Unset: the task's own, or else it is detected."""
    sheet: str | None = None
    """The sheet of --gold to read, if it is a workbook with several. Unset: the task's own."""
    predictions: Path
    """One label or class id a line, a table with a `prediction` column, or a file that predict.py wrote. Rows are
    joined on uid where both files have one, and are otherwise taken in order."""
    metric: str | None = None
    """Comma list of metrics, in place of the task's."""
    score: Path | None = None
    """A JSON file to write, with the metrics and the constant baselines."""


def score(argv: Sequence[str]) -> None:
    """Score any system's predictions against a gold file."""
    config = parse(ScoreConfig, "mt-dnn score", argv)
    spec = config.task_def or config.task
    if spec is None:
        raise InputError("the task is not named. Pass --task_def, and --task if that has several.")
    refuse_overwriting([config.gold, config.predictions], [config.score])
    tasks = load_tasks(spec, [config.task] if config.task else [])
    name = pick_task(config.task, tasks, spec)
    task = with_metrics(tasks[name], config.metric)
    scores = score_labels(name, task, config.gold, config.predictions, config.encoding, config.sheet)
    if scores.note:
        log.warning("%s: %s", name, scores.note)
    log.info("%s", score_table([(name, config.gold.name, scores)]))
    if config.score:
        baselines = {metric: value for metric, (value, _) in scores.baselines.items()}
        write_text(config.score, json.dumps({"metrics": scores.metrics, "baselines": baselines}, indent=1) + "\n")
