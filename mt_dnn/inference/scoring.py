"""Scoring any system's predicted labels against a gold file."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from data_utils.errors import Faults, InputError, located
from data_utils.metrics.accumulator import Accumulator, Scores, metric_names
from data_utils.prepro import with_inferred_labels
from data_utils.rows.examples import ExampleFile
from data_utils.tables import has_header, read_table, text_lines
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef

_TABLES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")


def _predicted(path: Path, faults: Faults) -> Iterator[tuple[int | None, str]]:
    """One label a line, or what `predict.py` writes with --output or --score."""
    suffix = path.suffix.lower()
    if suffix == ".json" and not _is_table(path):
        try:
            labels = list(json.loads(path.read_bytes())["labels"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(located(path, None, "has no `labels` list. Give a file with one label a line.")) from None
        return ((None, label if isinstance(label, str) else json.dumps(label)) for label in labels)
    if suffix in (*_TABLES, ".json") and _is_table(path):
        table = read_table(path, ["prediction"], faults)
        column = [name.lower() for name in table.header].index("prediction")
        return ((line.number, line.cells[column].strip()) for line in table.lines)
    return ((number, text.strip()) for number, text in text_lines(path) if text.strip())


def _is_table(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        with path.open("rb") as file:
            if file.read(10) == b'{"metrics"':
                return False
    return has_header(path, ["prediction"])


def score_labels(name: str, task: TaskDef, gold: Path, predictions: Path) -> Scores:
    task = with_inferred_labels(
        name, task, Path(task.files["train"]) if Path(task.files.get("train", "")).is_file() else gold
    )
    faults, kind, accumulator = Faults(), task_type(task), Accumulator(task, metric_names(task, gold.stem))
    examples = ExampleFile(gold, task, faults, need_labels=True)
    rows = guesses = 0
    for example, predicted in zip_longest(examples, _predicted(predictions, faults)):
        rows, guesses = rows + (example is not None), guesses + (predicted is not None)
        if example is not None and predicted is not None:
            try:
                guess = kind.parse_guess(predicted[1], example.parts.candidate_ids, example.parts.count)
                accumulator.add(example.label, guess, example.group)
            except InputError as error:
                faults.add(predictions, predicted[0], str(error))
    faults.check()
    if rows != guesses:
        cause = f"holds {guesses:,} predictions for the {rows:,} rows of {gold}. Give one for each row, in order."
        raise InputError(located(predictions, None, cause))
    return accumulator.scores()
