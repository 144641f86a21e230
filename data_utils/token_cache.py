"""Tokenised rows, in a folder for each task that is named by a hash of what made them and is never rewritten."""

import hashlib
import json
import logging
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from pydantic import JsonValue

from data_utils.errors import Errors, InputError, located
from data_utils.files import new_folder, sha256, write_text
from data_utils.rows.examples import ExampleFile
from data_utils.rows.frame import Frame, Source, source_name
from data_utils.rows.in_memory import RowErrors
from data_utils.rows.label_checks import label_error
from data_utils.rows.layouts import Canonical
from data_utils.sources import layout_keys, with_inferred_labels
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef, split_role
from data_utils.text.schemes import inferred_scheme
from data_utils.tokens.contexts import Contexts
from data_utils.tokens.inferred import describe_keys, inferred_keys
from data_utils.tokens.manifest import READER, Manifest, SplitEntry, TaskEntry, shaping
from data_utils.tokens.report import Sharing, SplitStats, report
from data_utils.tokens.row_encoder import RowEncoder
from data_utils.tokens.tokenizer import Tokenizer

log = logging.getLogger(__name__)

FOLDER = ".token_cache"  # in --root_dir
REPORT = "report.json"
ROWS_FOR_SCHEME = 5000


def cached_folders(
    tasks: Mapping[str, TaskDef],
    sources: Mapping[str, Mapping[str, Source]],
    tokenizer: Tokenizer,
    limit: int,
    root_dir: Path,
) -> dict[str, Path]:
    """For each task, a folder with its manifest and `{task}_{split}.json`. All errors are raised together."""
    errors, folders, limit = Errors(), {}, min(limit, tokenizer.max_length)
    # The fingerprint is equal for some tokenizers that read a special token in a text differently.
    reading = hashlib.sha256(tokenizer.backend.to_str().encode()).hexdigest()
    for name, task in tasks.items():
        checksums = {split: x.checksum() if isinstance(x, Frame) else sha256(x) for split, x in sources[name].items()}
        spacing = task.model_dump(include={"prefix_space", "ranges", "utf16", "class_ids"}, exclude_unset=True)
        made_by = [READER, shaping(task), spacing, tokenizer.fingerprint, reading, limit, checksums]
        if task.inverse_labels is not None:  # it changes only some rows, so `RecordFile` checks those of a --data_dir
            made_by.append("signs in the text's order")
        folders[name] = root_dir / FOLDER / f"{name}-{hashlib.sha256(json.dumps(made_by).encode()).hexdigest()[:16]}"
        if folders[name].is_dir():
            continue
        own = RowErrors() if isinstance(sources[name].get("train"), Frame) else Errors()
        try:
            with new_folder(folders[name]) as scratch:
                _tokenise(name, task, sources[name], tokenizer, limit, scratch, own)
                own.check()
        except InputError as error:
            if not (own.count or folders[name].is_dir()):  # another process may have been first
                own.note(str(error))
        errors.extend(own)
    errors.check()
    for name, folder in folders.items():
        text, warnings = json.loads((folder / REPORT).read_bytes())
        entry = Manifest.read(folder).tasks[name]
        left_open = {key: x for key, x in entry.inferred.items() if key not in tasks[name].model_fields_set}
        log.info("%s", "\n  ".join([text, *describe_keys(entry.complete(tasks[name]), left_open)]))
        for warning in warnings:
            log.warning("%s", warning)
    return folders


def _infer(name: str, task: TaskDef, training: list[Source]) -> tuple[TaskDef, dict[str, JsonValue]]:
    """The task with its labels, and the keys that follow from its training rows unless the task sets them."""
    inferred = layout_keys(task, training[0])
    task = with_inferred_labels(name, task, *training).model_copy(update=inferred)
    if task.data_format == "Sequence" and task.label_names:
        kind = task_type(task)
        examples = (x for source in training for x in ExampleFile(source, task, Errors(), need_labels=True))
        rows = ([kind.names[n] for n in example.label or ()] for example in islice(examples, ROWS_FOR_SCHEME))
        inferred["scheme"] = inferred_scheme(kind.answer_names, rows)
        inferred["prefix_space"] = task.prefix_space or "prefix_space" not in task.model_fields_set
    return task, inferred


def _tokenise(
    name: str,
    given: TaskDef,
    sources: Mapping[str, Source],
    tokenizer: Tokenizer,
    limit: int,
    folder: Path,
    errors: Errors,
) -> None:
    training = [source for split, source in sources.items() if split_role(split) == "train"]
    task, inferred = _infer(name, given, training or list(sources.values())[:1])
    entry = TaskEntry(
        tokenizer=tokenizer.fingerprint,
        max_seq_len=limit,
        labels=task.labels,
        definition=shaping(given),
        inferred=inferred,
    )
    task, stats, notes = entry.complete(task), dict[str, SplitStats](), []
    for split, source in sources.items():
        could_share = split == "train" and task.can_share_context and not task.shared_context
        sharing = Sharing(task, Contexts(task, tokenizer)) if could_share else None
        stats[split], encoder, cut = (
            SplitStats(task_type(task), tokenizer, sharing),
            RowEncoder(task, tokenizer, limit),
            0,
        )
        try:
            examples = ExampleFile(source, task, errors, need_labels=split_role(split) != "test", may_skip=True)
            with (folder / f"{name}_{split}.json").open("w", encoding="utf-8", newline="\n") as file:
                for example, record in encoder.encode(examples, examples.path, errors):
                    file.write(json.dumps(record | {"text": example.texts}) + "\n")
                    stats[split].add(example, record, cut=encoder.cut > cut)
                    cut = encoder.cut
        except InputError as error:
            errors.note(str(error))
            continue
        entry.splits[split] = SplitEntry(
            rows=stats[split].rows, cut=cut, canonical=isinstance(examples.layout, Canonical)
        )
        notes += [f"{split}: {note}" for note in examples.notes()]
        if examples.skipped:
            notes.append(f"{examples.skipped:,} rows of {split} have no label, and are skipped.")
    if errors.count:
        return
    if trained := [own for split, own in stats.items() if split_role(split) == "train"]:
        if not given.labels and (cause := label_error(task, sum(own.rows for own in trained))):
            raise InputError(located(source_name(training[0]), None, cause))
        entry.inferred |= inferred_keys(task, trained, limit, listed=bool(given.label_names))
    text, warnings = report(name, stats)
    write_text(folder / REPORT, json.dumps(["\n  ".join([text, *notes]), warnings]))
    Manifest(tasks={name: entry}).write(folder)
