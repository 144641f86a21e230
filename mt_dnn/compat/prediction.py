"""What upstream's flags and .pt files mean for a prediction."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from data_utils.errors import InputError, located
from mt_dnn.compat.flags import Flags
from mt_dnn.compat.paths import locate
from mt_dnn.compat.scratch import scratch_folder
from mt_dnn.config import PredictConfig, checkpoints
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.onnx_folder import metadata_folder

log = logging.getLogger(__name__)


@contextmanager
def with_folders(config: PredictConfig, flags: Flags) -> Iterator[PredictConfig]:
    """The settings with a model folder for each .pt file, and with the task that --task_id stands for."""
    members = [locate(member) for member in checkpoints(config.checkpoint)]
    tokenizer = flags.extras.pop("tokenizer", None) if any(Path(x).is_file() for x in members) else None
    task, task_id = config.task, flags.extras.pop("task_id", None)
    flags.report_unused()
    with ExitStack() as stack:
        folders: list[str] = []
        for member in members:
            folder, tasks = member, None
            if Path(member).is_file() and Path(member).suffix != ".onnx":
                from mt_dnn.compat.pt.conversion import convert

                folder = str(stack.enter_context(scratch_folder(Path(member))))
                tasks = convert(Path(member), Path(folder), tokenizer, config.task_def)
            if task_id is not None and not folders:
                names = list(tasks or ModelMetadata.find(metadata_folder(folder)).tasks)
                task = _numbered(task_id, task, names, member)
            if tasks and (reason := tasks.get(task or "")):
                raise InputError(located(member, None, f"task {task!r} {reason}"))
            folders.append(folder)
        yield config.model_copy(update={"checkpoint": ",".join(folders), "task": task})


def _numbered(task_id: str, task: str | None, names: Sequence[str], checkpoint: str) -> str:
    """The task with this place in training. As upstream, it may answer for a task that the model lacks."""
    by_id = {str(n): name for n, name in enumerate(names)}
    if task_id not in by_id:
        known = ", ".join(f"{n} for {name}" for n, name in by_id.items()) or "none, as it has no trained task"
        raise InputError(f"{checkpoint} has no --task_id {task_id}. Its ids are: {known}.")
    name = by_id[task_id]
    if task in names and task != name:
        raise InputError(f"--task_id {task_id} is {name!r} in {checkpoint}, but --task is {task!r}. Drop one of them.")
    if task not in (None, name):
        log.warning("%s has no task %r. The head and labels of %r answer, as --task_id asks.", checkpoint, task, name)
    return name
