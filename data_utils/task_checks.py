"""Checking a task's settings, all of them at once."""

import difflib
import logging
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from data_utils import compat
from data_utils.errors import located, one_of
from data_utils.metrics.functions import METRICS, metrics_of
from data_utils.rows.zero_shot import template_errors
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import NAME, TaskDef
from data_utils.tasks.inverse_labels import inverse_label_errors
from data_utils.yaml_file import KeyPath, YamlFile, schema_errors

log = logging.getLogger(__name__)

_NAME_RULE = "may hold only letters, digits, - and _, as it becomes a file name. Rename it."


def checked_task(name: str, given: dict[str, Any], file: YamlFile) -> tuple[TaskDef | None, list[tuple[KeyPath, str]]]:
    settings, found = compat.modernised({key: value for key, value in given.items() if value is not None})
    if unused := compat.unused_metrics(settings):
        cause = f"{name}.metric_meta has {', '.join(unused)}, which a {settings['task_type']} task does not get here."
        log.warning("%s", located(file.path, file.line(name, "metric_meta"), cause))
        settings["metric_meta"] = [metric for metric in settings["metric_meta"] if metric not in unused] or None
    if not NAME.fullmatch(name):
        found.append(((), f"is a task name, which {_NAME_RULE}"))
    for key in [key for key in settings if key not in TaskDef.model_fields]:
        del settings[key]
        near = difflib.get_close_matches(key.lower(), TaskDef.model_fields, n=1, cutoff=0.75)
        remedy = f"Did you mean {near[0]!r}?" if near else "Remove it, or see the keys in docs/task-definitions.md."
        found.append(((key,), f"is not a known key. {remedy}"))
    if (kind := settings.get("task_type")) is not None and str(kind) not in TASK_TYPES:
        found += [] if "data_format" in settings else [(("data_format",), "is missing. Add it.")]
        return None, [*found, (("task_type",), f"cannot be {kind!r:.80}. {one_of(str(kind), TASK_TYPES)}")]
    settings = TASK_TYPES[str(kind)].completed(settings) if kind else settings
    try:
        task = TaskDef.model_validate(settings)
    except ValidationError as error:
        bad = {keys[0]: (keys, message) for keys, message in reversed(list(schema_errors(error)))}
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
    yield from kind.label_errors(task)
    yield from ((("inverse_labels",), message) for message in inverse_label_errors(task))
    for metric in task.metric_meta or kind.metrics[:1]:
        if metric not in (known := metrics_of(task.task_type)):
            hint = "" if metric in METRICS else " If a plug-in defines it, pass --plugin FILE."
            remedy = one_of(metric, known) + hint if known else "It has none, so remove the key."
            yield ("metric_meta",), f"has {metric!r}, not a metric of {task.task_type}. {remedy}"
        elif lacking := METRICS[metric].lacks(task):
            yield ("metric_meta",), f"has {metric}, which {lacking}"
    for key in ("split_names", "optional_splits", "files"):
        for split in getattr(task, key) or []:
            if not NAME.fullmatch(split):
                yield (key,), f"has the split {split!r}, which {_NAME_RULE}"
    for split in task.files:
        if task.split_names and split not in task.split_names + task.optional_splits:
            yield ("files", split), "is not among split_names. Add it there, or remove split_names."
    if task.columns and task.columns.hypothesis:
        most = {"PremiseAndOneHypothesis": 1, "CLUE_SPAN": 1, "PremiseAndMultiHypothesis": len(task.columns.hypothesis)}
        if len(task.columns.hypothesis) > most.get(task.data_format, 0):
            yield ("columns", "hypothesis"), f"names more columns than {task.data_format} reads. Change data_format."
    if task.columns and len(task.columns.premises) > 1 and kind.per_token:
        yield ("columns", "premise"), f"names several columns, and {task.task_type} answers within one text. Keep one."
    if task.columns and task.columns.labels and not kind.several_labels:
        yield ("columns", "labels"), "is for `task_type: MultiLabel`. Use that, or name one column as `label`."
    if task.truncate == "windows" and (task.events or task.has_question or task.shared_context or kind.has_candidates):
        yield ("truncate",), "cannot be windows with candidates, `events`, `question` or `shared_context`. Try ends."
    if task.truncate in ("ends", "premise_ends") and task.events:
        yield ("truncate",), f"cannot be {task.truncate} with `events`, as the text around them is kept. Remove it."
    if task.shared_context and not (task.has_hypothesis or task.events):
        yield ("shared_context",), "needs text pairs, multiple choice or `events`. Remove it."
    if task.pooling == "mean" and (task.events or task.shared_context or kind.per_token):
        yield ("pooling",), "cannot be mean with `events`, `shared_context` or an answer for each token. Remove it."
    if task.prompt and (task.events or task.has_question or task.shared_context or kind.per_token):
        yield (
            ("prompt",),
            "cannot go with `events`, `question`, `shared_context` or an answer for each token. Remove it.",
        )
    if task.class_weights and task.logit_adjustment:
        yield ("logit_adjustment",), "and class_weights would correct the imbalance twice. Keep one of them."
    yield from ((("zero_shot",), message) for message in template_errors(task))
