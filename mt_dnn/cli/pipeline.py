"""The three main commands. Like the others, each imports what is slow only when its flags are sound."""

from collections.abc import Sequence

from data_utils.errors import InputError
from data_utils.files import refuse_overwriting
from data_utils.rows import conll
from data_utils.tables import check_writable
from data_utils.task_loading import load_tasks, with_shared_contexts
from data_utils.tokens.records import is_preprocessed
from mt_dnn.cli.flags import parse
from mt_dnn.compat import scripts
from mt_dnn.compat.flags import translate
from mt_dnn.compat.prediction import with_folders
from mt_dnn.config import PredictConfig, PreproConfig, TrainConfig
from mt_dnn.console.logs import logging_to_console
from mt_dnn.run.folder import CONFIG


def prepro(argv: Sequence[str]) -> None:
    """Tokenise each task's files into JSON lines."""
    flags = translate(scripts.PREPRO, argv)
    config = parse(PreproConfig, "mt-dnn prepro", flags.argv)
    flags.report_unused()
    tasks = {name: task.with_encoding(config.encoding) for name, task in load_tasks(config.task_def).items()}

    from data_utils.prepro import preprocess

    preprocess(
        with_shared_contexts(tasks) if config.shared_context else tasks,
        config.model,
        config.root_dir,
        config.max_seq_len,
    )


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

    from mt_dnn.compat.training import converted_start, resolve_flags
    from mt_dnn.training.data.loading import chosen_tasks

    tasks = chosen_tasks(config)
    config = resolve_flags(config, tasks, flags)

    from mt_dnn import runtime
    from mt_dnn.training import run, setup

    setup.check_adversary(tasks, config)
    runtime.keep_freed_memory()
    with converted_start(config, flags) as (config, start):
        run.train(config, tasks, start=start)


def predict(argv: Sequence[str]) -> None:
    """Predict a task for each row of a file."""
    flags = translate(scripts.PREDICT, argv)
    config = parse(PredictConfig, "mt-dnn predict", flags.argv)
    if not config.input.is_file():
        raise InputError(f"--input {config.input} is not a file. Check the path.")
    if config.output and config.output.suffix.lower() not in conll.SUFFIXES:
        check_writable(config.output)
    elif config.output and config.to_label:
        raise InputError("--to_label picks and sorts rows, which a CoNLL file cannot show. Write a .csv.")
    # JSON lines may be written in place, as each row only gains a key. --to_label would drop rows.
    in_place = config.soft_labels == config.input and is_preprocessed(config.input) and not config.to_label
    refuse_overwriting([config.input], [config.output, config.score, None if in_place else config.soft_labels])

    from mt_dnn.inference.predict_file import predict_file

    prints_rows = not (config.output or config.score or config.soft_labels)
    with logging_to_console(all_to_stderr=prints_rows), with_folders(config, flags) as config:
        predict_file(config)
