"""The record, beside the JSON lines, of how they were made."""

from pathlib import Path

from pydantic import BaseModel, JsonValue

from data_utils.files import read_versioned, write_text
from data_utils.tasks.definition import TaskDef
from data_utils.text.schemes import Scheme
from data_utils.tokens.tokenizer import Tokenizer

FORMAT_VERSION = 1
READER = 1  # goes up when some file would be read otherwise, so that cached rows are made again
FILE = "manifest.json"

_SHAPING_KEYS = {
    *("data_format", "task_type", "columns", "dev_share", "skip_unlabelled"),
    *("events", "question", "group_by", "truncate"),
}


class SplitEntry(BaseModel):
    source: str  # relative to the manifest
    source_sha256: str
    sha256: str
    rows: int
    cut: int
    label_counts: dict[str, int]
    held_out: bool = False  # taken from the training file


class TaskEntry(BaseModel):
    model: str
    tokenizer: str  # its fingerprint
    max_seq_len: int
    labels: list[str] | None
    definition: dict[str, JsonValue]
    splits: dict[str, SplitEntry]
    prefix_space: bool = False
    scheme: Scheme | None = None  # that of the training rows
    reader: int = 0
    held_out_with: list[dict[str, JsonValue]] = []  # the definitions of the tasks whose dev split it follows

    def spaces_as(self, task: TaskDef) -> bool:
        return "prefix_space" not in task.model_fields_set or task.prefix_space == self.prefix_space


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
    keys = _SHAPING_KEYS | {"labels", "n_class", "encoding"} | ({"shared_context"} if task.events else set())
    return task.model_dump(mode="json", include=keys, exclude_defaults=True)


def mismatch(entry: TaskEntry, task: TaskDef, tokenizer: Tokenizer) -> str | None:
    """Why the ids in a task's JSON lines would be misread, if they would."""
    if entry.tokenizer != tokenizer.fingerprint:
        return f"was tokenised by {entry.model}, and this model has another tokenizer"
    if not entry.spaces_as(task):
        return "was made with another `prefix_space`"
    if entry.labels and entry.labels != task.label_names:
        return f"has the labels [{', '.join(entry.labels)}], not [{', '.join(task.label_names)}]"
    return None
