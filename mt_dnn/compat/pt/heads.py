"""The heads in a .pt file: their tasks, and which of its weights are theirs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from data_utils import compat
from data_utils.metrics.functions import METRICS
from data_utils.task_checks import contradictions
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import NAME, TaskDef
from mt_dnn.compat.pt.file import PtFile
from mt_dnn.modeling.metadata import HeadMetadata

Activation = Literal["tanh", "none"]


@dataclass(frozen=True)
class PtHead:
    metadata: HeadMetadata
    layers: dict[str, str]  # upstream's name for each of our head's layers


def read_heads(file: PtFile, defined: Mapping[str, TaskDef], activation: Activation | None) -> dict[str, PtHead | str]:
    """Each task in the order of upstream's ids, with its head or with the reason why that cannot be used.

    Files from before 2020 do not hold their task definitions, which then come from `defined`.
    """
    if not file.has("scoring_list."):
        return {}
    try:
        names = list(dict.fromkeys(dataset.split("_")[0] for dataset in file.config.get("train_datasets", [])))
        if stored := file.config.get("task_def_list"):
            tasks = [_task(definition) for definition in stored]
        else:
            tasks = [defined.get(name, "is not defined in this file. Pass its YAML as --task_def.") for name in names]
        if len(tasks) != len(names) or not all(map(NAME.fullmatch, names)):
            raise ValueError
    except (AttributeError, LookupError, TypeError, ValueError):
        raise file.error("its list of tasks is damaged. Restore the file from a copy.") from None
    return {
        name: task if isinstance(task, str) else _head(file, f"scoring_list.{n}", task, activation)
        for n, (name, task) in enumerate(zip(names, tasks, strict=True))
    }


def _task(stored: Any) -> TaskDef | str:
    """The attributes hold the values. The items hold their reprs, whose enum names outlasted the enums' numbers."""
    (data_format,), (task_type,), metrics = (
        re.findall(r"<\w+\.(\w+):", stored[key]) for key in ("data_type", "task_type", "metric_meta")
    )
    given = {"data_format": data_format, "task_type": task_type, "n_class": stored.n_class}
    if lacking := compat.unsupported(given):
        return lacking
    vocabulary = stored.label_vocab.ind2tok if stored.label_vocab else {}
    given = compat.modernised(given)[0]
    if vocabulary and (TASK_TYPES[given["task_type"]].has_candidates or len(vocabulary) == stored.n_class):
        given["labels"] = [str(vocabulary[n]) for n in range(len(vocabulary))]
    task = TaskDef.model_validate(given | {"dropout_p": stored.dropout_p})
    for keys, message in contradictions(task):
        return f"has a definition whose {keys[0]} {message}"
    known = [name for name in metrics if name in TASK_TYPES[task.task_type].metrics and not METRICS[name].lacks(task)]
    return task.model_copy(update={"metric_meta": known or None})


def _head(file: PtFile, own: str, task: TaskDef, activation: Activation | None) -> PtHead | str:
    if file.has(f"{own}.rnn."):
        return "has a SAN answer head, and that is not supported. Train the task again, with --init_checkpoint."
    kind = TASK_TYPES[task.task_type]
    if not kind.needs_label or task.data_format == "CLUE_SPAN":
        return f"is a {task.task_type} task, whose head is not read."
    in_sequence = file.has(f"{own}.0.") or file.has(f"{own}.1.")
    layers = {"output": f"{own}.1" if in_sequence else own}
    if kind.per_token:
        return PtHead(HeadMetadata(definition=task), layers)
    if in_sequence:
        layers["pooler"], activation = f"{own}.0.dense", activation or "none"
    elif "transformer_cache" in file.config:
        if activation is None:
            raise file.error(
                "does not say whether its pooler had an activation. Run `mt-dnn convert` on it, with "
                "--pooler_activation tanh if it was trained before February 2022, or else --pooler_activation none."
            )
        layers["pooler"] = "pooler.dense"
    elif activation is None and (asked := file.config.get("pooler_actf", "tanh")) != "tanh":
        return f"has the pooler activation {asked}, and that is not supported. Train the task again."
    else:
        layers["pooler"] = "pooler.dense" if file.has("pooler.") else "bert.pooler.dense"
    return PtHead(HeadMetadata(definition=task, pooler_activation=activation or "tanh"), layers)
