"""Finding task definition files, and checking all of their keys at once."""

import difflib
import logging
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from data_utils import compat
from data_utils.errors import Faults, InputError, one_of
from data_utils.metrics import METRICS
from data_utils.task_def import FORMAT_VERSION, NAME, TaskDef
from data_utils.task_types import TASK_TYPES
from data_utils.yaml_file import KeyPath, YamlFile, read_yaml, schema_faults
from data_utils.zero_shot import template_faults

log = logging.getLogger(__name__)

_NAME_RULE = "may hold only letters, digits, - and _, as it becomes a file name. Rename it."


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).resolve().parent.parent / "task_defs").glob("*.yml"))}


def comma_list(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def load_tasks(spec: str, wanted: Collection[str] = ()) -> dict[str, TaskDef]:
    """Read a comma list of paths and bundled names.

    A task of a kind that we lack is skipped with a warning, and is an error if `wanted` names it.
    """
    faults = Faults()
    tasks: dict[str, TaskDef] = {}
    for entry in [spec] if Path(spec).is_file() else comma_list(spec):
        path = Path(entry) if Path(entry).is_file() else bundled().get(entry)
        if path is None:
            faults.note(f"--task_def {entry} is neither a file nor a bundled name. {one_of(entry, bundled())}")
            continue
        file = read_yaml(path, faults)
        for name, task in _tasks_in(file, wanted, faults):
            if name in tasks:
                faults.add(path, file.line(name), f"task {name!r} is defined twice. Rename one of them.")
            tasks[name] = task
    faults.check()
    if not tasks:
        raise InputError(f"--task_def {spec!r} defines no task that can be used. See docs/task-definitions.md.")
    return tasks


def pick_task(name: str | None, tasks: Mapping[str, object], where: str, flag: str = "--task") -> str:
    """The task called `name`, or the only one."""
    if not tasks:
        raise InputError(f"{where} has no trained task. Train one from it, with --init_checkpoint.")
    if name is None and len(tasks) == 1:
        return next(iter(tasks))
    if name is None:
        raise InputError(f"{where} has several tasks. Pass {flag} with one of: {', '.join(tasks)}.")
    if name not in tasks:
        raise InputError(f"{where} has no task {name!r}. {one_of(name, tasks)}")
    return name


def with_metrics(task: TaskDef, names: str | None) -> TaskDef:
    """The task with the metrics of a --metric flag in place of its own."""
    if names:
        task = task.model_copy(update={"metric_meta": compat.metric_spellings(names)})
    for _, message in contradictions(task):
        raise InputError(f"the list of metrics {message}")
    return task


def _tasks_in(file: YamlFile, wanted: Collection[str], faults: Faults) -> Iterator[tuple[str, TaskDef]]:
    version = file.data.pop("format_version", str(FORMAT_VERSION))
    if version != str(FORMAT_VERSION):
        cause = f"format_version {version} is not known to this release, which reads {FORMAT_VERSION}. Upgrade mt-dnn."
        faults.add(file.path, file.line("format_version"), cause)
        return
    for name, given in file.data.items():
        if not isinstance(given, dict):
            cause = f"{name!r} should be a task's name, with the task's settings indented below it."
            faults.add(file.path, file.line(name), cause)
            continue
        if lacking := compat.unsupported(given):
            if any(dataset == name or dataset.startswith(f"{name}_") for dataset in wanted):
                faults.add(file.path, file.line(name), f"task {name!r} {lacking}")
            else:
                log.warning("%s: skipping task %r, which %s", file.path, name, lacking)
            continue
        task, found = _validate(name, given, file)
        for keys, message in found:
            faults.add(file.path, file.line(name, *keys), f"{'.'.join(map(str, (name, *keys)))} {message}")
        if task:
            files = {split: str(file.path.parent / Path(path).expanduser()) for split, path in task.files.items()}
            yield name, task.model_copy(update={"files": files})


def _validate(name: str, given: dict[str, Any], file: YamlFile) -> tuple[TaskDef | None, list[tuple[KeyPath, str]]]:
    settings, found = compat.modernised({key: value for key, value in given.items() if value is not None})
    if not NAME.fullmatch(name):
        found.append(((), f"is a task name, which {_NAME_RULE}"))
    for key in [key for key in settings if key not in TaskDef.model_fields]:
        del settings[key]
        if near := difflib.get_close_matches(key.lower(), TaskDef.model_fields, n=1, cutoff=0.75):
            found.append(((key,), f"is not a known key. Did you mean {near[0]!r}?"))
        else:  # upstream ignores unknown keys, so its users' files have some
            log.warning(
                "%s, line %s: %s.%s is not a known key and has no effect.", file.path, file.line(name, key), name, key
            )
    try:
        task = TaskDef.model_validate(settings)
    except ValidationError as error:
        bad = {keys[0]: (keys, message) for keys, message in reversed(list(schema_faults(error)))}
        found += reversed(bad.values())
        if bad.keys() & {"data_format", "task_type"}:
            return None, found
        task = TaskDef.model_validate({key: value for key, value in settings.items() if key not in bad})
    return task, [*found, *contradictions(task)]


def contradictions(task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
    kind = TASK_TYPES[task.task_type]
    if task.data_format not in kind.formats:
        yield ("data_format",), f"does not suit {task.task_type}. Use one of: {', '.join(kind.formats)}."
    for key in sorted(task.model_fields_set & kind.refused_keys):
        yield (key,), f"does not apply to {task.task_type}. Remove it."
    yield from kind.label_faults(task)
    for metric in task.metric_meta or []:
        if metric not in kind.metrics:
            yield ("metric_meta",), f"has {metric!r}, not a metric of {task.task_type}. {one_of(metric, kind.metrics)}"
        elif lacking := METRICS[metric].lacks(task):
            yield ("metric_meta",), f"has {metric}, which {lacking}"
    for key in ("split_names", "optional_splits", "files"):
        for split in getattr(task, key) or []:
            if not NAME.fullmatch(split):
                yield (key,), f"has the split {split!r}, which {_NAME_RULE}"
    for split in task.files:
        if task.split_names and split not in task.split_names + task.optional_splits:
            yield ("files", split), "is not among split_names. Add it there, or remove split_names."
        elif split.lower() in ("valid", "val", "validation", "training"):
            yield ("files", split), "would be taken for a test split. Call it train or dev."
    if task.columns and task.columns.hypothesis:
        most = {"PremiseAndOneHypothesis": 1, "PremiseAndMultiHypothesis": len(task.columns.hypothesis)}
        if len(task.columns.hypothesis) > most.get(task.data_format, 0):
            yield ("columns", "hypothesis"), f"names more columns than {task.data_format} reads. Change data_format."
    if task.class_weights and task.logit_adjustment:
        yield ("logit_adjustment",), "and class_weights would correct the imbalance twice. Keep one of them."
    yield from ((("zero_shot",), message) for message in template_faults(task))
