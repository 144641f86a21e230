"""Preprocessing: a task's tables become JSON lines and an entry in the manifest."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from filelock import FileLock

from data_utils.corpora import CORPORA
from data_utils.errors import Errors, InputError, located
from data_utils.files import replacing, sha256
from data_utils.rows.examples import ExampleFile, infer_labels
from data_utils.rows.holdout import held_out
from data_utils.task_checks import contradictions
from data_utils.tasks import TASK_TYPES, task_type
from data_utils.tasks.definition import TaskDef, split_role
from data_utils.text.schemes import Scheme, inferred_scheme
from data_utils.tokens import manifest
from data_utils.tokens.contexts import Contexts
from data_utils.tokens.manifest import Manifest, SplitEntry, TaskEntry, shaping
from data_utils.tokens.report import Sharing, SplitStats, report
from data_utils.tokens.row_encoder import RowEncoder
from data_utils.tokens.tokenizer import Tokenizer, data_folder

log = logging.getLogger(__name__)

MOST_INFERRED_LABELS = 1000
ROWS_FOR_SCHEME = 5000


def sources(name: str, task: TaskDef, root_dir: Path, errors: Errors) -> dict[str, Path]:
    """The file of each split that the task has."""
    needed = task.split_names or list(task.files) or ["train"]
    optional = task.optional_splits + ([] if task.split_names or task.files else ["dev", "test"])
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
            elif name in CORPORA:
                corpus = "events" if split.startswith("timeline_") else name
                remedy += f" `mt-dnn corpus {corpus}` writes the bundled benchmark."
            errors.add(path, None, f"no such file, and task {name!r} needs it as its {split} split. {remedy}")
    return dict(sorted(found.items(), key=lambda item: ("train", "dev", "test").index(split_role(item[0]))))


def with_inferred_labels(name: str, task: TaskDef, path: Path, *more: Path) -> TaskDef:
    """The task with its labels, read from labelled files if the definition has none."""
    if task.labels or not TASK_TYPES[task.task_type].named_labels:
        return task
    errors = Errors()
    spellings = (ExampleFile(x, task, errors, need_labels=True).label_spellings() for x in (path, *more))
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


def preprocess(tasks: Mapping[str, TaskDef], model: str, root_dir: Path, max_seq_len: int) -> Path:
    with preprocessed(tasks, model, root_dir, max_seq_len) as folder:
        return folder


@contextmanager
def preprocessed(
    tasks: Mapping[str, TaskDef],
    model: str,
    root_dir: Path,
    max_seq_len: int,
    *,
    reuse: bool = False,
    resuming: bool = False,
) -> Iterator[Path]:
    """Write the tasks' JSON lines and yield their folder, which no other process changes during the block.

    On any error, no file is replaced. With `reuse`, a task is skipped if its files, definition and tokenizer are those
    of the last time. A run that is `resuming` keeps even rows that another release made.
    """
    errors = Errors()
    files = {name: sources(name, task, root_dir, errors) for name, task in tasks.items()}
    if not any(files.values()):
        errors.check()
    tokenizer = Tokenizer.load(model)
    folder = data_folder(root_dir, model)
    if not Path(model).exists() and folder.resolve() == Path(model).resolve():  # it would be taken for the model
        if reuse:
            folder = root_dir / f"{model}-data"
        else:
            log.warning("The folder %s will hide the hub's model of that name. Move it before you train here.", model)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        record = Manifest.read(folder)
        before = dict(record.tasks)
        reports, jobs = [], list[_Job]()
        with ExitStack() as outputs:
            for name, task in tasks.items():
                jobs.append(job := _Job(name, task, files[name], tokenizer, folder, max_seq_len))
                job.leaders = [other for other in jobs[:-1] if job.divided and other.divided == job.divided]
                if not files[name] or (reuse and job.is_current(record.tasks.get(name), resuming=resuming)):
                    continue
                try:
                    splits = job.write(outputs, errors)
                except InputError as error:
                    errors.note(str(error))
                if not errors.count:
                    record.tasks[name] = job.entry(splits, model)
                    reports.append((job.notes, *report(name, splits)))
            written = [f"{name}_{split}" for name, entry in record.tasks.items() for split in entry.splits]
            for stem in {stem for stem in written if written.count(stem) > 1}:
                errors.add(folder / f"{stem}.json", None, "two tasks would write this file. Rename one of them.")
            errors.check()
        if reports:
            record.write(folder)
            for stem in {f"{name}_{split}" for name, entry in before.items() for split in entry.splits} - set(written):
                (folder / f"{Path(stem).name}.json").unlink(missing_ok=True)
            for notes, text, warnings in reports:
                log.info("%s", "\n  ".join([text, *notes]))
                for warning in warnings:
                    log.warning("%s", warning)
            log.info("Wrote JSON lines and %s to %s", manifest.FILE, folder)
        yield folder


class _Job:
    """The preprocessing of one task."""

    def __init__(
        self, name: str, task: TaskDef, files: dict[str, Path], tokenizer: Tokenizer, folder: Path, max_seq_len: int
    ) -> None:
        self.name, self.task, self.files, self.tokenizer, self.folder = name, task, files, tokenizer, folder
        self.definition = shaping(task)
        self.limit = min(max_seq_len, tokenizer.max_length)
        self.checksums = {split: sha256(path) for split, path in files.items()}
        self.scratch: dict[str, Path] = {}
        self.notes: list[str] = []
        self.scheme: Scheme | None = None
        has_dev = task.split_names or any(split_role(split) == "dev" for split in files)
        holds_out = task.dev_share and not has_dev and TASK_TYPES[task.task_type].needs_label
        self.divided = self.checksums.get("train") if holds_out else None  # the file that gives the dev rows
        self.leaders: list[_Job] = []  # earlier tasks that divide the same file

    def is_current(self, entry: TaskEntry | None, *, resuming: bool) -> bool:
        made_by = manifest.READER, [job.definition for job in self.leaders]
        return (
            entry is not None
            and (resuming or (entry.reader, entry.held_out_with) == made_by)
            and entry.spaces_as(self.task)
            and (entry.tokenizer, entry.max_seq_len, entry.definition)
            == (self.tokenizer.fingerprint, self.limit, self.definition)
            and {split: x.source_sha256 for split, x in entry.splits.items() if not x.held_out} == self.checksums
            and all(self._target(s).is_file() and sha256(self._target(s)) == x.sha256 for s, x in entry.splits.items())
        )

    def _target(self, split: str) -> Path:
        return self.folder / f"{self.name}_{split}.json"

    def write(self, outputs: ExitStack, errors: Errors) -> dict[str, SplitStats]:
        training = [path for split, path in self.files.items() if split_role(split) == "train"]
        self.task = with_inferred_labels(self.name, self.task, *training or list(self.files.values())[:1])
        if self.task.data_format == "Sequence" and "prefix_space" not in self.task.model_fields_set:
            self.task = self.task.model_copy(update={"prefix_space": True})
        if self.task.data_format == "Sequence" and self.task.label_names:
            kind = task_type(self.task)
            examples = (x for path in training for x in ExampleFile(path, self.task, Errors(), need_labels=True))
            rows = ([kind.names[n] for n in example.label or ()] for example in islice(examples, ROWS_FOR_SCHEME))
            self.scheme = inferred_scheme(kind.answer_names, rows)
        splits: dict[str, SplitStats] = {}
        for split, path in self.files.items():
            try:
                splits |= self._write_file(split, path, outputs, errors)
            except InputError as error:
                errors.note(str(error))
        return splits

    def _dev_lines(self, split: str, path: Path) -> Iterator[int]:
        task, placed = self.task, dict[int, bool]() if self.leaders else None
        if split == "train" and self.divided:
            for job in [*self.leaders, self]:
                own = with_inferred_labels(job.name, job.task, path)
                lines = held_out(
                    ExampleFile(path, own, Errors(), need_labels=True, may_skip=True), own.dev_share, placed
                )
            if len(lines):
                stratified = task.labels and task.task_type == "Classification"
                how = "whole groups" if task.has_groups else "stratified by label" if stratified else "at random"
                how = f"as for {self.leaders[0].name}" if self.leaders else how
                self.notes.append(f"There is no dev file, so {len(lines):,} training rows are held out as dev ({how}).")
            yield from lines

    def _new_stats(self, split: str) -> SplitStats:
        task = self.task
        could_share = split == "train" and task.can_share_context and not task.shared_context
        sharing = Sharing(task, Contexts(task, self.tokenizer)) if could_share else None
        return SplitStats(task_type(task), self.tokenizer, sharing)

    def _write_file(self, split: str, path: Path, outputs: ExitStack, errors: Errors) -> dict[str, SplitStats]:
        examples = ExampleFile(path, self.task, errors, need_labels=split_role(split) != "test", may_skip=True)
        encoder = RowEncoder(self.task, self.tokenizer, self.limit)
        dev_lines = self._dev_lines(split, path)
        next_dev = next(dev_lines, None)
        stats = {target: self._new_stats(target) for target in [split, *(["dev"] if next_dev else [])]}
        self.scratch |= {target: outputs.enter_context(replacing(self._target(target))) for target in stats}
        with ExitStack() as files:
            out = {x: files.enter_context(self.scratch[x].open("w", encoding="utf-8", newline="\n")) for x in stats}
            cut = 0
            for example, record in encoder.encode(examples, path, errors):
                target = split
                if example.line == next_dev:
                    target, next_dev = "dev", next(dev_lines, None)
                out[target].write(json.dumps(record) + "\n")
                stats[target].add(example, record, cut=encoder.cut > cut)
                cut = encoder.cut
        if examples.skipped:
            self.notes.append(f"{examples.skipped:,} rows of {split} have no label, and are skipped.")
        return stats

    def entry(self, splits: dict[str, SplitStats], model: str) -> TaskEntry:
        entries = {}
        for split, stats in splits.items():
            origin = split if split in self.files else "train"
            entries[split] = SplitEntry(
                source=os.path.relpath(self.files[origin].resolve(), self.folder.resolve()),
                source_sha256=self.checksums[origin],
                sha256=sha256(self.scratch[split]),
                rows=stats.rows,
                cut=stats.cut,
                label_counts=stats.label_counts,
                held_out=origin != split,
            )
        return TaskEntry(
            model=str(Path(model).resolve()) if Path(model).exists() else model,
            tokenizer=self.tokenizer.fingerprint,
            max_seq_len=self.limit,
            labels=self.task.labels,
            definition=self.definition,
            splits=entries,
            prefix_space=self.task.prefix_space,
            scheme=self.scheme,
            reader=manifest.READER,
            held_out_with=[job.definition for job in self.leaders],
        )
