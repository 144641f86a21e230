"""The commands. Each takes its flags, and imports what is slow only when these are sound."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from data_utils.adv_settings import Settings
from data_utils.errors import InputError
from data_utils.files import write_text
from data_utils.prepro import preprocess
from data_utils.scoring import score_labels
from data_utils.tables import check_writable
from data_utils.task_loading import load_tasks, pick_task, with_metrics
from mt_dnn.cli.demo import demo
from mt_dnn.cli.flags import parse
from mt_dnn.cli.logs import logging_to_console
from mt_dnn.config import PredictConfig, PreproConfig, TrainConfig
from mt_dnn.display import score_table
from mt_dnn.run_folder import CONFIG
from mt_dnn.train_data import chosen_tasks

log = logging.getLogger(__name__)


def prepro(argv: Sequence[str]) -> None:
    """Tokenise each task's files into JSON lines."""
    config = parse(PreproConfig, "prepro", argv)
    preprocess(load_tasks(config.task_def), config.model, config.root_dir, config.max_seq_len)


def train(argv: Sequence[str]) -> None:
    """Train one encoder on one or more tasks."""
    config = parse(TrainConfig, "train", argv)
    if config.resume and (config.output_dir / CONFIG).is_file():
        config = parse(
            TrainConfig, "train", [*argv, "--output_dir", str(config.output_dir)], saved=config.output_dir / CONFIG
        )
    chosen_tasks(config)

    from mt_dnn import trainer

    trainer.train(config)


def _refuse_overwriting(inputs: Sequence[Path], outputs: Sequence[Path | None]) -> None:
    seen = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in seen:
            raise InputError(f"{path} is named twice, and writing it would lose its content. Pick another name.")
        seen.append(path.resolve())


def predict(argv: Sequence[str]) -> None:
    """Predict a task for each row of a file."""
    config = parse(PredictConfig, "predict", argv)
    if not config.input.is_file():
        raise InputError(f"--input {config.input} is not a file. Check the path.")
    if config.output:
        check_writable(config.output)
    _refuse_overwriting([config.input], [config.output, config.score, config.soft_labels])

    from mt_dnn.predict_file import predict_file

    with logging_to_console(all_to_stderr=not (config.output or config.score or config.soft_labels)):
        predict_file(config)


class ScoreConfig(Settings):
    """Score any system's predictions against a gold file."""

    task_def: str | None = None
    """Task definitions: a YAML file or a bundled name. Unset: the bundled one called --task."""
    task: str | None = None
    """The task's name. It may be left out if --task_def has one task."""
    gold: Path
    """The labelled rows."""
    predictions: Path
    """One label a line in the order of the rows, or a file that predict.py wrote."""
    metric: str | None = None
    """Comma list of metrics, in place of the task's."""
    score: Path | None = None
    """A JSON file to write, with the metrics and the constant baselines."""


def score(argv: Sequence[str]) -> None:
    """Score any system's predictions against a gold file."""
    config = parse(ScoreConfig, "score", argv)
    spec = config.task_def or config.task
    if spec is None:
        raise InputError("the task is not named. Pass --task_def, and --task if that has several.")
    _refuse_overwriting([config.gold, config.predictions], [config.score])
    tasks = load_tasks(spec, [config.task or ""])
    name = pick_task(config.task, tasks, spec)
    scores = score_labels(name, with_metrics(tasks[name], config.metric), config.gold, config.predictions)
    log.info("%s", score_table([(name, config.gold.name, scores)]))
    if config.score:
        baselines = {metric: value for metric, (value, _) in scores.baselines.items()}
        write_text(config.score, json.dumps({"metrics": scores.metrics, "baselines": baselines}, indent=1) + "\n")


class CorpusConfig(Settings):
    """Turn a published benchmark into canonical TSV files."""

    name: str
    """mctaco, timeml, matres, matres2, tbdense, tea, storycloze, mavenere or cosmosqa."""
    root_dir: Path = Path("data")
    """Gets {name}_{split}.tsv."""
    source: Path | None = None
    """A folder that holds the published files, at any depth. Unset, they are downloaded."""
    normalize_durations: bool = False
    """For mctaco: rewrite durations in their natural unit, so that 120 minutes becomes 2 hours."""


def corpus(argv: Sequence[str]) -> None:
    """Turn a published benchmark into canonical TSV files."""
    config = parse(CorpusConfig, "corpus", argv, positional="name")

    from data_utils.corpora import write_corpus

    log.info(
        "%s", write_corpus(config.name, config.root_dir, config.source, normalize_durations=config.normalize_durations)
    )


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    command.__name__: command for command in (demo, corpus, prepro, train, predict, score)
}
