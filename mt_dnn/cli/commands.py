"""The commands. Each takes its flags, and imports what is slow only when these are sound."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from data_utils.adv_settings import Settings
from data_utils.errors import InputError
from data_utils.files import refuse_overwriting, refuse_used, replacing_folder, write_text
from data_utils.prepro import preprocess
from data_utils.records import is_preprocessed
from data_utils.scoring import score_labels
from data_utils.tables import check_writable
from data_utils.task_loading import load_tasks, pick_task, with_metrics
from mt_dnn.cli.demo import demo
from mt_dnn.cli.export import export
from mt_dnn.cli.flags import parse
from mt_dnn.cli.study import report, robustness, sweep
from mt_dnn.compat import scripts
from mt_dnn.compat.flags import translate
from mt_dnn.compat.paths import locate
from mt_dnn.compat.prediction import with_folders
from mt_dnn.compat.training import settled, starting_folder
from mt_dnn.config import PredictConfig, PreproConfig, TrainConfig
from mt_dnn.display import score_table
from mt_dnn.logs import logging_to_console
from mt_dnn.run_folder import CONFIG
from mt_dnn.train_data import chosen_tasks

log = logging.getLogger(__name__)


def prepro(argv: Sequence[str]) -> None:
    """Tokenise each task's files into JSON lines."""
    flags = translate(scripts.PREPRO, argv)
    config = parse(PreproConfig, "mt-dnn prepro", flags.argv)
    flags.report_idle()
    preprocess(load_tasks(config.task_def), config.model, config.root_dir, config.max_seq_len)


def train(argv: Sequence[str]) -> None:
    """Train one encoder on one or more tasks."""
    flags = translate(scripts.TRAIN, argv)
    config = parse(TrainConfig, "mt-dnn train", flags.argv)
    if config.resume and (config.output_dir / CONFIG).is_file():
        again = [*flags.argv, "--output_dir", str(config.output_dir)]
        config = parse(TrainConfig, "mt-dnn train", again, saved=config.output_dir / CONFIG)
    elif config.resume and not config.model_fields_set & {"task_def", "data_dir"}:
        raise InputError(
            f"{config.output_dir} holds no run to resume. Check --output_dir, or name the tasks to start one."
        )
    config = settled(config, chosen_tasks(config)[0], flags)

    from mt_dnn import runtime, trainer

    runtime.keep_freed_memory()
    with starting_folder(config, flags) as start:
        trainer.train(config, start)


def predict(argv: Sequence[str]) -> None:
    """Predict a task for each row of a file."""
    flags = translate(scripts.PREDICT, argv)
    config = parse(PredictConfig, "mt-dnn predict", flags.argv)
    if not config.input.is_file():
        raise InputError(f"--input {config.input} is not a file. Check the path.")
    if config.output:
        check_writable(config.output)
    in_place = config.soft_labels == config.input and is_preprocessed(config.input)  # each row only gains a key
    refuse_overwriting([config.input], [config.output, config.score, None if in_place else config.soft_labels])

    from mt_dnn.predict_file import predict_file
    from mt_dnn.runtime import keep_freed_memory

    keep_freed_memory()
    prints_rows = not (config.output or config.score or config.soft_labels)
    with logging_to_console(all_to_stderr=prints_rows), with_folders(config, flags) as config:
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
    config = parse(ScoreConfig, "mt-dnn score", argv)
    spec = config.task_def or config.task
    if spec is None:
        raise InputError("the task is not named. Pass --task_def, and --task if that has several.")
    refuse_overwriting([config.gold, config.predictions], [config.score])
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
    config = parse(CorpusConfig, "mt-dnn corpus", argv, positional="name")

    from data_utils.corpora import write_corpus

    log.info(
        "%s", write_corpus(config.name, config.root_dir, config.source, normalize_durations=config.normalize_durations)
    )


class ConvertConfig(Settings):
    """Turn a .pt file of upstream MT-DNN into a model folder."""

    checkpoint: Path
    """The .pt file. No code in it is run."""
    output_dir: Path
    """The model folder to write. It must be new or empty."""
    tokenizer: str | None = None
    """The model that the data was preprocessed with: a hub name or a folder. Unset: the one that the file hints at."""
    task_def: str | None = None
    """The task definitions, for a file from before 2020, which does not hold them."""
    pooler_activation: Literal["tanh", "none"] | None = None
    """Unset: the one that the file's layout implies. Runs from September 2021 to January 2022 need tanh."""


def convert(argv: Sequence[str]) -> None:
    """Turn a .pt file of upstream MT-DNN into a model folder."""
    config = parse(ConvertConfig, "mt-dnn convert", argv)
    path = config.checkpoint
    if not Path(locate(str(path))).is_file():
        raise InputError(f"--checkpoint {path} is not a file. Pass a .pt file that upstream MT-DNN wrote.")
    refuse_used(config.output_dir)

    from mt_dnn.compat import conversion

    with replacing_folder(config.output_dir.resolve()) as folder:
        tasks = conversion.convert(path, folder, config.tokenizer, config.task_def, config.pooler_activation)
    heads = ", ".join(name for name, left_out in tasks.items() if not left_out)
    log.info("Wrote %s, with %s.", config.output_dir, f"the tasks {heads}" if heads else "the encoder and no task")


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    command.__name__: command
    for command in (demo, corpus, prepro, train, predict, score, sweep, report, robustness, export, convert)
}
