"""Finding and reading task definition files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

from data_utils import compat
from data_utils.errors import Errors, InputError, one_of
from data_utils.metrics.functions import METRICS
from data_utils.task_checks import checked_task, contradictions
from data_utils.tasks.definition import FORMAT_VERSION, TaskDef
from data_utils.yaml_file import YamlFile, read_yaml

log = logging.getLogger(__name__)

Check = Callable[[TaskDef], Iterable[tuple[str, str]]]  # gives each faulty key, with what is wrong


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).resolve().parent.parent / "task_defs").glob("*.yml"))}


def comma_list(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def load_tasks(spec: str, wanted: Collection[str] = (), more: Check | None = None) -> dict[str, TaskDef]:
    """Read a comma list of paths and bundled names.

    If `wanted` names some tasks, an error in any other is a warning, and that task is left out. So is a task of a kind
    that we lack, unless it is named. `more` checks what only training needs.
    """
    errors, unused = Errors(), defaultdict[str, Errors](Errors)
    tasks: dict[str, TaskDef] = {}

    def errors_of(name: str) -> Errors:
        return unused[name] if wanted and not _is_named(name, wanted) else errors

    for entry in [spec] if Path(spec).is_file() else comma_list(spec):
        path = Path(entry) if Path(entry).is_file() else bundled().get(entry)
        if path is None:
            errors.note(f"--task_def {entry} is neither a file nor a bundled name. {one_of(entry, bundled())}")
            continue
        file = read_yaml(path, errors, errors_of)
        for name, task in _tasks_in(file, wanted, errors, errors_of):
            if name in tasks:
                errors_of(name).add(path, file.line(name), f"task {name!r} is defined twice. Rename one of them.")
            tasks[name] = task
            for key, message in more(task) if more and errors_of(name) is errors else ():
                errors.add(path, file.line(name, key), f"{name}.{key} {message}")
    for name, own in unused.items():
        for message in own.messages:
            log.warning("skipping task %r, which is not used here: %s", name, message)
            tasks.pop(name, None)
    errors.check()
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
    """The task with the metrics of a --metric flag in place of its own. A stored task loses those not registered."""
    if names:
        task = task.model_copy(update={"metric_meta": compat.metric_spellings(names)})
    elif missing := [name for name in task.metric_meta or () if name not in METRICS]:
        log.warning("Not scored: %s, from a plug-in of the training run. Pass it as --plugin FILE.", ", ".join(missing))
        task = task.model_copy(update={"metric_meta": [x for x in task.metric_meta or () if x in METRICS] or None})
    if not names and any(
        keys == ("metric_meta",) for keys, _ in contradictions(task)
    ):  # as an earlier release let pass
        log.warning("The model's tags are in no known scheme, so it is scored by ACC.")
        task = task.model_copy(update={"metric_meta": ["ACC"]})
    for _, message in contradictions(task):
        raise InputError(f"the list of metrics {message}")
    return task


def with_shared_contexts(tasks: Mapping[str, TaskDef]) -> dict[str, TaskDef]:
    """The tasks under the flag --shared_context."""
    if others := [name for name, task in tasks.items() if not task.can_share_context]:
        need = "pairs, candidates or events"
        if any(tasks[name].has_hypothesis for name in others):
            need += ", without mean pooling or windows"
        log.warning("--shared_context has no effect on %s: it needs %s.", ", ".join(others), need)
    return {name: x if name in others else x.model_copy(update={"shared_context": True}) for name, x in tasks.items()}


def _is_named(task: str, datasets: Collection[str]) -> bool:
    return any(dataset == task or dataset.startswith(f"{task}_") for dataset in datasets)


def _tasks_in(
    file: YamlFile, wanted: Collection[str], errors: Errors, errors_of: Callable[[str], Errors]
) -> Iterator[tuple[str, TaskDef]]:
    version = file.data.pop("format_version", str(FORMAT_VERSION))
    if version != str(FORMAT_VERSION):
        cause = f"format_version {version} is not known to this release, which reads {FORMAT_VERSION}. Upgrade mt-dnn."
        errors.add(file.path, file.line("format_version"), cause)
        return
    for name, given in file.data.items():
        if not isinstance(given, dict):
            cause = f"{name!r} should be a task's name, with the task's settings indented below it."
            errors_of(name).add(file.path, file.line(name), cause)
            continue
        if lacking := compat.unsupported(given):
            if _is_named(name, wanted):
                errors.add(file.path, file.line(name), f"task {name!r} {lacking}")
            else:
                log.warning("%s: skipping task %r, which %s", file.path, name, lacking)
            continue
        task, found = checked_task(name, given, file)
        for keys, message in found:
            errors_of(name).add(file.path, file.line(name, *keys), f"{'.'.join(map(str, (name, *keys)))} {message}")
        if task:
            files = {split: str(file.path.parent / Path(path).expanduser()) for split, path in task.files.items()}
            yield name, task.model_copy(update={"files": files})
