"""Finding the files of a task's splits, and the labels that they hold."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import JsonValue

from data_utils.corpora import CORPORA
from data_utils.errors import Errors, InputError, located
from data_utils.rows.examples import ExampleFile, infer_labels
from data_utils.rows.frame import Source, source_name
from data_utils.task_checks import contradictions
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import ROLES, TaskDef, split_role
from data_utils.tasks.tagging import are_class_ids

MOST_INFERRED_LABELS = 1000


def check_split_names(name: str, splits: Iterable[str], errors: Errors) -> None:
    for split in splits:
        if split.rsplit("_", 1)[-1].lower() not in ROLES:
            errors.note(
                f"the task {name!r} has a split called {split!r}, which does not say what it is for. Call it train, "
                f"dev or test, or end its name so, as in {split}_test."
            )


def sources(name: str, task: TaskDef, root_dir: Path, errors: Errors) -> dict[str, Path]:
    """The file of each split that the task has."""
    needed = task.split_names or list(task.files) or ["train"]
    optional = task.optional_splits + (
        [] if task.split_names or task.files else ["dev", "validation", "valid", "val", "test"]
    )
    check_split_names(name, needed + optional, errors)
    found = {}
    for split in dict.fromkeys(needed + optional):
        path = Path(task.files.get(split) or root_dir / f"{name}_{split}.tsv")
        if task.data_format == "CLUE_SPAN" and split not in task.files and not path.is_file():
            path = path.with_suffix(".json")
        if path.is_file():
            found[split] = path
        elif split in needed:
            remedy = "Check --root_dir, or set `files` in the task."
            if split in task.files:
                remedy = "Correct `files` in the task; its paths start at the YAML file's folder."
            elif (corpus := "events" if split.startswith("timeline_") else name) in CORPORA:
                remedy += f" `mt-dnn corpus {corpus}` writes the bundled benchmark."
            errors.add(path, None, f"no such file, and task {name!r} needs it as its {split} split. {remedy}")
    return dict(sorted(found.items(), key=lambda item: ("train", "dev", "test").index(split_role(item[0]))))


def layout_keys(task: TaskDef, source: Source) -> dict[str, JsonValue]:
    """The keys of a tagger that follow from how a labelled file writes its tags, unless the task sets them."""
    if task.data_format != "Sequence":
        return {}
    file = ExampleFile(source, task, Errors(), need_labels=True)
    keys: dict[str, JsonValue] = {}
    if file.table and file.table.ranges:
        keys = {"ranges": file.table.ranges.layout, "utf16": file.table.ranges.utf16}
    elif task.labels and not any(are_class_ids([name]) for name in task.labels):
        keys = {"class_ids": True} if are_class_ids(list(file.label_spellings())) else {}
    return {key: value for key, value in keys.items() if key not in task.model_fields_set}


def with_inferred_labels(name: str, task: TaskDef, first: Source, *more: Source) -> TaskDef:
    """The task with its labels, read from labelled files if the definition has none."""
    if task.labels or not TASK_TYPES[task.task_type].named_labels:
        return task
    errors = Errors()
    spellings = (ExampleFile(x, task, errors, need_labels=True).label_spellings() for x in (first, *more))
    path = source_name(first)
    labels = infer_labels(sum(spellings, Counter[str]()), task.n_class)
    if not labels:  # reading the examples will say what is wrong with the file
        return task
    if len(labels) == 1 or len(labels) > max(MOST_INFERRED_LABELS, task.n_class or 0):
        errors.check()  # the rows that they cost may hold the other labels
        cause = (
            f"its label column has {len(labels):,} different value(s). Check `columns`, or list `labels` in the task."
        )
        raise InputError(located(path, None, cause))
    task = task.with_labels(labels)
    for keys, message in contradictions(task):
        raise InputError(
            located(path, None, f"has the labels {', '.join(labels[:30])}, but {name}.{keys[0]} {message}")
        )
    return task
