"""Preprocessing: the tasks' cached rows, written in upstream's layout with a manifest."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from filelock import FileLock

from data_utils import hub, token_cache
from data_utils.errors import Errors, InputError
from data_utils.files import replacing, sha256
from data_utils.sources import sources
from data_utils.splitting.splitter import with_dev_splits
from data_utils.tasks.definition import TaskDef, split_role
from data_utils.tokens import manifest
from data_utils.tokens.manifest import Manifest, SplitEntry, TaskEntry
from data_utils.tokens.records import RecordFile
from data_utils.tokens.split import Split
from data_utils.tokens.tokenizer import Tokenizer, data_folder

log = logging.getLogger(__name__)


def preprocess(tasks: Mapping[str, TaskDef], model: str, root_dir: Path, max_seq_len: int) -> Path:
    """Write the tasks' JSON lines, and return their folder. On any error, no file is replaced."""
    errors = Errors()
    files = {name: sources(name, task, root_dir, errors) for name, task in tasks.items()}
    errors.check()
    tokenizer, folder = Tokenizer.load(model), data_folder(root_dir, model)
    entries, splits = dict[str, TaskEntry](), list[Split]()
    for name, cached in token_cache.cached_folders(tasks, files, tokenizer, max_seq_len, root_dir).items():
        entry = entries[name] = Manifest.read(cached).tasks[name]
        entry.model, task = str(Path(model).resolve()) if hub.is_local(model) else model, entry.complete(tasks[name])
        for part in entry.splits:
            file = RecordFile(cached / f"{name}_{part}.json", task, tokenizer, max_seq_len)
            splits.append(Split.read(file, name, part, split_role(part)))
    splits = with_dev_splits(splits, list(tasks), np.zeros(0, np.uint64))
    for split in splits:
        source = files[split.task][split.files[0].path.stem.removeprefix(f"{split.task}_")]
        own = entries[split.task].splits
        entry_of_split = own.setdefault(split.name, SplitEntry(rows=0, held_out=True))
        entry_of_split.rows, entry_of_split.label_counts = len(split), _label_counts(split)
        entry_of_split.source = os.path.relpath(source.resolve(), folder.resolve())
        entry_of_split.source_sha256 = sha256(source)
    _write(folder, entries, splits)
    log.info("Wrote JSON lines and %s to %s", manifest.FILE, folder)
    return folder


def _label_counts(split: Split) -> dict[str, int]:
    kind = split.kind
    counts = Counter(n for gold in map(kind.gold, split) if gold is not None for n in kind.classes(gold))
    return {name: counts[n] for n, name in enumerate(kind.names)} if counts else {}


def _paths(folder: Path, entries: Mapping[str, TaskEntry]) -> list[Path]:
    return [folder / Path(f"{name}_{split}.json").name for name, entry in entries.items() for split in entry.splits]


def _write(folder: Path, entries: Mapping[str, TaskEntry], splits: Sequence[Split]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        before = Manifest.read(folder).tasks
        paths = _paths(folder, {**before, **entries})
        if twice := [path for path in paths if paths.count(path) > 1]:
            raise InputError(f"{twice[0]}: two tasks would write this file. Rename one of them.")
        soft_labels = {
            name: _soft_labels(folder, name, before[name], x) for name, x in entries.items() if name in before
        }
        with ExitStack() as files:
            for split in splits:
                with files.enter_context(replacing(folder / f"{split.task}_{split.name}.json")).open("wb") as file:
                    own = soft_labels.get(split.task)
                    file.writelines(_with_soft_labels(split, own) if own else split.lines())
        for split in splits:
            entries[split.task].splits[split.name].sha256 = sha256(folder / f"{split.task}_{split.name}.json")
        Manifest(tasks={**before, **entries}).write(folder)
        for path in set(_paths(folder, before)) - set(paths):
            path.unlink(missing_ok=True)


def _soft_labels(folder: Path, name: str, old: TaskEntry, new: TaskEntry) -> dict[str, object]:
    """Those that predict.py has added to a task's files, by their row's text or, where it has none, its tokens."""
    found = {}
    for path in filter(Path.is_file, _paths(folder, {name: old})):
        with path.open("rb") as file:
            for line in file:
                if b'"softlabel": ' in line and "softlabel" in (record := json.loads(line)):
                    found[str(record.get("text") or record["token_id"])] = record["softlabel"]
        if found and old.labels != new.labels:
            raise InputError(
                f"{path} holds soft labels, and the task's labels have changed. Move it away, or delete it."
            )
    return found


def _with_soft_labels(split: Split, soft_labels: Mapping[str, object]) -> Iterator[bytes]:
    for record in map(json.loads, split.lines()):
        if soft := soft_labels.get(str(record["text"])) or soft_labels.get(str(record["token_id"])):
            record.setdefault("softlabel", soft)
        yield json.dumps(record).encode() + b"\n"
