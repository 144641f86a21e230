"""Finding a run's JSON lines, and checking that they suit its tasks and its tokenizer."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from data_utils.errors import Errors, InputError, one_of
from data_utils.files import sha256
from data_utils.prepro import preprocessed
from data_utils.task_loading import comma_list, load_tasks, with_shared_contexts
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef, split_role
from data_utils.tokens.manifest import Manifest, TaskEntry, mismatch, shaping
from data_utils.tokens.records import RecordFile
from data_utils.tokens.tokenizer import DEFAULT_MODEL, Tokenizer
from data_utils.tokens.training_rows import TrainingRows
from mt_dnn.config import TrainConfig
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.plugins import unknown_names
from mt_dnn.training.data.sampler import Sampler

log = logging.getLogger(__name__)

Datasets = dict[str, list[str]]  # by task: its own name for all its training splits, or names like mnli_matched


@dataclass(frozen=True)
class Split:
    task: str
    name: str
    file: RecordFile

    @property
    def role(self) -> str:
        return split_role(self.name)

    @property
    def dataset(self) -> str:
        """Upstream's name for it: the split `matched_dev` of `mnli` is the dev set of `mnli_matched`."""
        return f"{self.task}_{self.name}".removesuffix(f"_{self.role}")


@dataclass
class TrainData:
    source: str  # the model to start from
    tokenizer: Tokenizer
    max_seq_len: int
    tasks: dict[str, TaskDef]  # with their labels
    train: dict[str, TrainingRows]
    held_out: list[Split]

    def sampler(self, config: TrainConfig) -> Sampler:
        contexts = {name: rows.contexts for name, rows in self.train.items() if rows.contexts is not None}
        return Sampler({name: rows.lengths for name, rows in self.train.items()}, config, contexts)

    def token_ids(self) -> set[int]:
        """All that is trained on if every task shares contexts, where updates are small. Otherwise it is empty."""
        each = [rows.token_ids for rows in self.train.values()]
        return set().union(*each) if all(each) else set()

    def identity(self) -> dict[str, object]:
        """All about the data that a resumed run must find unchanged."""
        files = [file for rows in self.train.values() for file in rows.files]
        files += [split.file for split in self.held_out if split.role == "dev"]
        found: dict[str, object] = {f"the content of {file.path.name}": file.checksum()[:12] for file in files}
        for name, task in self.tasks.items():
            keys = {key: value for key, value in task.stored().items() if value or key != "prefix_space"}
            found |= {f"{name}.{key}": value for key, value in keys.items() if key != "scheme"}
        return found


def _task_of(dataset: str, tasks: Mapping[str, TaskDef], flag: str) -> str:
    """`mnli_matched` belongs to the task `mnli`."""
    owners = [name for name in tasks if dataset == name or dataset.startswith(f"{name}_")]
    if not owners:
        raise InputError(
            f"{flag} names {dataset!r}, which is not among the tasks of this run. {one_of(dataset, tasks)}"
        )
    return max(owners, key=len)


def chosen_tasks(config: TrainConfig) -> tuple[dict[str, TaskDef], Datasets]:
    """The tasks to train, and the datasets that each trains on."""
    defined = load_tasks(config.task_def, comma_list(config.train_datasets), unknown_names)
    datasets: Datasets = {}
    for dataset in comma_list(config.train_datasets) or defined:
        datasets.setdefault(_task_of(dataset, defined, "--train_datasets"), []).append(dataset)
    tasks = {name: defined[name].with_encoding(config.encoding) for name in datasets}
    for dataset in comma_list(config.test_datasets):
        _task_of(dataset, tasks, "--test_datasets")
    return with_shared_contexts(tasks) if config.shared_context else tasks, datasets


def as_trained(tasks: Mapping[str, TaskDef], resumed: Path) -> dict[str, TaskDef]:
    """Taggers go on with the `prefix_space` and `scheme` that they began with, also if they are preprocessed again."""
    found = dict(tasks)
    for name, head in ModelMetadata.read(resumed).tasks.items():
        if name in tasks and (began := head.definition).data_format == "Sequence":
            plain = {} if began.prefix_space else {"prefix_space": False}
            found[name] = tasks[name].model_copy(update=plain | {"scheme": began.scheme or "none"})
    return found


def _checked(
    name: str, task: TaskDef, entry: TaskEntry | None, tokenizer: Tokenizer, folder: Path, errors: Errors
) -> TaskDef:
    """The task with its labels, if its JSON lines were made for it."""
    if entry is None:
        if TASK_TYPES[task.task_type].named_labels and not task.label_names:
            errors.add(
                folder, None, f"no manifest gives the labels of {name!r}. Set `labels` or `n_class` in the task."
            )
        return task
    if not task.labels and task.n_class in (None, len(entry.labels or [])):
        task = task.with_labels(entry.labels)
    if entry.prefix_space and entry.spaces_as(task):
        task = task.model_copy(update={"prefix_space": True})
    if entry.scheme and not task.scheme:
        task = task.model_copy(update={"scheme": entry.scheme})
    if task.data_format == "Sequence" and any(split.cut for split in entry.splits.values()):
        log.warning("%s: words were cut from its rows, and are not scored. Run prepro_std.py again to keep them.", name)
    now = shaping(task)
    changed = [
        key
        for key in sorted({*now, *entry.definition} - {"labels", "n_class", "encoding"})
        if now.get(key) != entry.definition.get(key)
    ]
    same = "this task definition and model" + ", and --shared_context" * ("shared_context" in now)
    if cause := mismatch(entry, task, tokenizer) or (changed and f"was made with another `{changed[0]}`"):
        errors.add(folder, None, f"the data of {name!r} {cause}. Run prepro_std.py again, with {same}.")
    for source, checksum in {
        (folder.resolve() / x.source).resolve(): x.source_sha256 for x in entry.splits.values()
    }.items():
        if source.is_file() and sha256(source) != checksum:
            log.warning(
                "%s has changed since it was preprocessed. Run prepro_std.py again to use the new rows.", source
            )
    return task


def _training_paths(name: str, task: TaskDef, entry: TaskEntry | None, datasets: list[str], folder: Path) -> list[Path]:
    listed = entry.splits if entry else task.split_names or []
    own = [f"{name}_{split}" for split in listed if split_role(split) == "train"] or [f"{name}_train"]
    stems = (stem for dataset in datasets for stem in (own if dataset == name else [f"{dataset}_train"]))
    return [folder / f"{stem}.json" for stem in dict.fromkeys(stems)]


def _held_out_names(
    name: str, task: TaskDef, entry: TaskEntry | None, config: TrainConfig, tasks: Mapping[str, TaskDef]
) -> list[str]:
    """The splits of a task to look for."""
    if not TASK_TYPES[task.task_type].metrics:
        return []
    names = list(entry.splits) if entry else (task.split_names or ["dev", "test"]) + task.optional_splits
    if config.test_datasets is None:
        return [split for split in names if split_role(split) != "train"]
    own = [dataset for dataset in comma_list(config.test_datasets) if _task_of(dataset, tasks, "") == name]
    named = [f"{dataset}_{role}".removeprefix(f"{name}_") for dataset in own for role in ("dev", "test")]
    trained_on = [split for split in names if split_role(split) == "dev" and (config.refit or config.folds)]
    return list(dict.fromkeys(trained_on + named))


def load_data(
    config: TrainConfig, tasks: dict[str, TaskDef], datasets: Datasets, start: str | None = None
) -> TrainData:
    """`start` is a folder to read in place of `init_checkpoint`."""
    start = start or config.init_checkpoint
    if config.data_dir is None:
        model = start or DEFAULT_MODEL
        with preprocessed(
            tasks, model, config.root_dir, config.max_seq_len, reuse=True, resuming=config.resume
        ) as folder:
            return _opened(folder, config, tasks, datasets, model)
    if not config.data_dir.is_dir():
        raise InputError(f"--data_dir {config.data_dir} is not a folder. Pass the one that prepro_std.py names.")
    return _opened(config.data_dir, config, tasks, datasets, start)


def _opened(
    folder: Path, config: TrainConfig, tasks: dict[str, TaskDef], datasets: Datasets, start: str | None
) -> TrainData:
    entries = Manifest.read(folder).tasks
    paths = {name: _training_paths(name, tasks[name], entries.get(name), datasets[name], folder) for name in tasks}
    errors = Errors()
    for name, own in paths.items():
        for path in filterfalse(Path.is_file, own):
            errors.add(
                path, None, f"no such file. Run prepro_std.py for {name!r}, or check --data_dir and --train_datasets."
            )
    errors.check()
    own_entries = [entries[name] for name in tasks if name in entries]
    if not (start or own_entries):
        raise InputError(f"{folder} has no manifest that names its tokenizer. Pass --init_checkpoint.")
    source = start or own_entries[0].model
    tokenizer = Tokenizer.load(source)
    tasks = {name: _checked(name, task, entries.get(name), tokenizer, folder, errors) for name, task in tasks.items()}
    errors.check()

    prepared_for = (
        max((entry.max_seq_len for entry in own_entries), default=0) if len(own_entries) == len(tasks) else None
    )
    limit = min(config.max_seq_len, tokenizer.max_length, prepared_for or config.max_seq_len)
    held_out = [
        Split(name, split, RecordFile(folder / f"{name}_{split}.json", task, tokenizer, limit))
        for name, task in tasks.items()
        for split in _held_out_names(name, task, entries.get(name), config, tasks)
        if (folder / f"{name}_{split}.json").is_file()
    ]
    for dataset in set(comma_list(config.test_datasets)) - {split.dataset for split in held_out}:
        log.warning("--test_datasets %s has no effect: %s has no dev or test file of that name.", dataset, folder)
    for split in held_out:  # an error should not wait until the end of an epoch
        for _ in split.file:
            pass
    train = {}
    for name, task in tasks.items():
        files = [RecordFile(path, task, tokenizer, limit) for path in paths[name]]
        dev = [split.file for split in held_out if (split.task, split.role) == (name, "dev")]
        train[name] = TrainingRows(files + dev * bool(config.refit or config.folds))
        _refuse_regained_rows(files[0], entries.get(name))
    if config.refit or config.folds:
        held_out = [split for split in held_out if split.role != "dev"]
    for file in [*(file for rows in train.values() for file in rows.files), *(split.file for split in held_out)]:
        if file.cut:
            log.warning("%s: %s rows are cut to %d tokens.", file.path, f"{file.cut:,}", limit)
    return TrainData(source, tokenizer, limit, tasks, train, held_out)


def _refuse_regained_rows(file: RecordFile, entry: TaskEntry | None) -> None:
    splits = entry.splits if entry else {}
    if "dev" in splits and splits["dev"].held_out and file.rows == splits["train"].rows + splits["dev"].rows:
        raise InputError(
            f"{file.path} has gained the rows that were held out as dev. Run prepro_std.py again, and for "
            "soft labels give predict.py that file as --input."
        )
