"""The record, beside the JSON lines, of how they were made."""

from pathlib import Path

from pydantic import BaseModel, JsonValue

from data_utils.files import read_versioned, write_text
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import Tokenizer

FORMAT_VERSION = 2
READER = 3  # goes up when some file would be read otherwise, so that cached rows are made again
FILE = "manifest.json"

_SHAPING_KEYS = {
    *("data_format", "task_type", "columns", "dev_share", "skip_unlabelled"),
    *("events", "question", "group_by", "truncate", "prompt"),
}


class SplitEntry(BaseModel):
    rows: int
    cut: int = 0
    label_counts: dict[str, int] = {}
    canonical: bool = True  # from upstream's TSV
    sha256: str = ""
    source: str = ""  # relative to the manifest
    source_sha256: str = ""
    held_out: bool = False  # taken from the training file


class TaskEntry(BaseModel):
    model: str = ""
    tokenizer: str  # its fingerprint
    max_seq_len: int
    labels: list[str] | None
    definition: dict[str, JsonValue]
    inferred: dict[str, JsonValue] = {}  # keys of the task that follow from its training rows
    splits: dict[str, SplitEntry] = {}

    def complete(self, task: TaskDef) -> TaskDef:
        """The task with the labels and the keys that it leaves open."""
        if not task.labels and task.n_class in (None, len(self.labels or [])):
            task = task.with_labels(self.labels)
        return task.model_copy(update={key: x for key, x in self.inferred.items() if key not in task.model_fields_set})


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    tasks: dict[str, TaskEntry] = {}

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """The folder's manifest. It is empty where there is none, as beside upstream's files."""
        path = folder / FILE
        remedy = "Delete it and run prepro_std.py again."
        return read_versioned(path, cls, FORMAT_VERSION, remedy) if path.is_file() else cls()

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, self.model_dump_json(indent=2) + "\n")


def shaping(task: TaskDef) -> dict[str, JsonValue]:
    """The keys of a definition that decide what its JSON lines hold."""
    keys = _SHAPING_KEYS | {"labels", "n_class", "encoding", "sheet"} | ({"shared_context"} if task.events else set())
    return task.model_dump(mode="json", include=keys, exclude_defaults=True)


def mismatch(entry: TaskEntry, task: TaskDef, tokenizer: Tokenizer) -> str | None:
    """Why the ids in a task's JSON lines would be misread, if they would."""
    if entry.tokenizer != tokenizer.fingerprint:
        return f"was tokenised by {entry.model}, and this model has another tokenizer"
    if "prefix_space" in task.model_fields_set and task.prefix_space != entry.inferred.get("prefix_space", False):
        return "was made with another `prefix_space`"
    if entry.labels and entry.labels != task.label_names:
        return f"has the labels [{', '.join(entry.labels)}], not [{', '.join(task.label_names)}]"
    return None
