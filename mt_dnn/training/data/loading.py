"""A run's data: each task's splits, checked against its definition, its tokenizer and each other."""

import hashlib
import json
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from data_utils import token_cache
from data_utils.errors import Errors, InputError, one_of
from data_utils.files import sha256
from data_utils.rows.frame import Source
from data_utils.rows.substitutions import Substitutions, read_substitutions
from data_utils.sources import check_split_names, sources
from data_utils.splitting.overlaps import without_learnt_labels, without_overlaps, without_repeats
from data_utils.splitting.splitter import with_dev_splits
from data_utils.task_loading import comma_list, load_tasks, with_shared_contexts
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import RECORDED_KEYS, TaskDef, split_role
from data_utils.tokens.fingerprints import Fingerprints, model_fingerprints, read_fingerprints
from data_utils.tokens.manifest import Manifest, TaskEntry, mismatch, shaping
from data_utils.tokens.records import RecordFile
from data_utils.tokens.split import Split
from data_utils.tokens.tokenizer import DEFAULT_MODEL, Tokenizer, data_folder, trained_folder
from data_utils.tokens.training_rows import TrainingRows
from mt_dnn.config import DataConfig, SamplerConfig, TrainConfig
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.plugins import unknown_names
from mt_dnn.run.folder import CONFIG
from mt_dnn.run.state import START_FINGERPRINTS, Progress
from mt_dnn.training.data.sampler import Sampler

log = logging.getLogger(__name__)

Sources = Mapping[str, Mapping[str, Source]]  # by task and split


@dataclass(frozen=True)
class TrainData:
    source: str  # the model to start from
    tokenizer: Tokenizer
    max_seq_len: int
    tasks: dict[str, TaskDef]  # with their labels
    splits: list[Split]
    learnt: Fingerprints  # by the starting model
    overlaps: dict[str, int] | None  # the training rows that were left out, by task
    left_open: dict[str, set[str]]  # the recorded keys that each task does not set itself
    substitutions: Substitutions  # for the text adversary

    def pool(self, task: str) -> Split:
        """All the rows that a task trains on."""
        return Split.joined("train", [x for x in self.splits if (x.task, x.role) == (task, "train")])

    @cached_property
    def train(self) -> dict[str, TrainingRows]:
        return {name: TrainingRows(self.pool(name)) for name in self.tasks}

    @property
    def held_out(self) -> list[Split]:
        return [split for split in self.splits if split.role != "train"]

    def sampler(self, config: SamplerConfig) -> Sampler:
        contexts = {name: rows.contexts for name, rows in self.train.items() if rows.contexts is not None}
        return Sampler({name: rows.lengths for name, rows in self.train.items()}, config, contexts)

    def token_ids(self) -> set[int]:
        """All that is trained on if every task shares contexts, where updates are small. Otherwise it is empty."""
        each = [rows.token_ids for rows in self.train.values()]
        return set().union(*each) if all(each) else set()

    @cached_property
    def identity(self) -> dict[str, object]:
        """All about the data that a resumed run must find unchanged."""
        found: dict[str, object] = {
            f"the content of {x.task}_{x.name}.json": x.checksum()[:12] for x in self.splits if x.role != "test"
        }
        if self.substitutions:
            listed = json.dumps(self.substitutions).encode()
            found["the content of --substitutions"] = hashlib.sha256(listed).hexdigest()[:12]
        for name, task in self.tasks.items():
            keys = {key: value for key, value in task.stored().items() if value or key != "prefix_space"}
            ignored = {"scheme", "fixed_split", *self.left_open[name]}
            found |= {f"{name}.{key}": value for key, value in keys.items() if key not in ignored}
        return found


def _by_task(datasets: str | None, tasks: Mapping[str, TaskDef], flag: str) -> dict[str, list[str]]:
    """The starts of the splits' names that a flag asks for: `matched_` for `mnli_matched`, and nothing for `mnli`."""
    found: dict[str, list[str]] = {}
    for dataset in comma_list(datasets):
        owners = [name for name in tasks if f"{dataset}_".startswith(f"{name}_")]
        if not owners:
            raise InputError(
                f"{flag} names {dataset!r}, which is not among the tasks of this run. {one_of(dataset, tasks)}"
            )
        name = max(owners, key=len)
        found.setdefault(name, []).append(f"{dataset}_".removeprefix(f"{name}_"))
    return found


def chosen_tasks(config: DataConfig) -> dict[str, TaskDef]:
    """The tasks to train, the main one first."""
    defined = load_tasks(config.task_def, comma_list(config.train_datasets), unknown_names)
    tasks = {name: defined[name] for name in _by_task(config.train_datasets, defined, "--train_datasets") or defined}
    _by_task(config.test_datasets, tasks, "--test_datasets")
    return tasks


def _as_trained(tasks: Mapping[str, TaskDef], resumed: Path) -> dict[str, TaskDef]:
    """Taggers go on with the `prefix_space` and `scheme` that they began with, also if they are preprocessed again."""
    found = dict(tasks)
    for name, head in ModelMetadata.read(resumed).tasks.items():
        if name in tasks and (began := head.definition).data_format == "Sequence":
            plain = {} if began.prefix_space else {"prefix_space": False}
            found[name] = tasks[name].model_copy(update=plain | {"scheme": began.scheme or "none"})
    return found


def _timeline_as_begun(tasks: Mapping[str, TaskDef], resumed: Path) -> dict[str, TaskDef]:
    """Up to release 324ee38, the bundled `timeline` had fewer tasks, tags and splits."""
    began = {name: head.definition for name, head in ModelMetadata.read(resumed).tasks.items()}
    if "dating" in began:
        return dict(tasks)
    return {name: TaskDef(**task.model_dump(exclude_unset=True, exclude={"dropout_p"})) for name, task in began.items()}


def _left_open(task: TaskDef) -> set[str]:
    return set(RECORDED_KEYS) - task.model_fields_set


def _check_entry(
    name: str, task: TaskDef, entry: TaskEntry, tokenizer: Tokenizer, folder: Path, errors: Errors
) -> None:
    """Refuse JSON lines that were made for something else."""
    if task.data_format == "Sequence" and any(split.cut for split in entry.splits.values()):
        log.warning("%s: words were cut from its rows, and are not scored. Run prepro_std.py again to keep them.", name)
    now = shaping(task)
    keys = sorted({*now, *entry.definition} - {"labels", "n_class", "encoding", "sheet"})
    changed = [key for key in keys if now.get(key) != entry.definition.get(key)]
    same = "this task definition and model" + (", and --shared_context" if "shared_context" in now else "")
    if cause := mismatch(entry, task, tokenizer) or (changed and f"was made with another `{changed[0]}`"):
        errors.add(folder, None, f"the data of {name!r} {cause}. Run prepro_std.py again, with {same}.")


def _check_sources(entry: TaskEntry, folder: Path, errors: Errors) -> None:
    for split in entry.splits.values():
        source = (folder.resolve() / split.source).resolve()
        if source.is_file() and sha256(source) != split.source_sha256:
            errors.add(source, None, "has changed since it was preprocessed. Run prepro_std.py again.")


def _roles(name: str, tasks: Mapping[str, TaskDef], entry: TaskEntry | None, config: TrainConfig) -> dict[str, str]:
    """The splits of a task to look for, each with its part in this run."""
    task, trains_on_dev = tasks[name], config.refit or config.folds
    listed = list(entry.splits) if entry else (task.split_names or ["train", "dev", "test"]) + task.optional_splits
    by_role = {role: [split for split in listed if split_role(split) == role] for role in ("train", "dev", "test")}
    roles: dict[str, str] = {}
    for start in _by_task(config.train_datasets, tasks, "").get(name, [""]):
        roles |= dict.fromkeys([f"{start}train"] if start else by_role["train"] or ["train"], "train")
    held_out = by_role["dev"] + by_role["test"]
    if config.test_datasets is not None:
        starts = _by_task(config.test_datasets, tasks, "").get(name, [])
        named = [f"{start}{role}" for start in starts for role in ("dev", "test")]
        named += [split for split in held_out if split.removesuffix(split.rsplit("_", 1)[-1]) in starts]
        held_out = by_role["dev"] + named if trains_on_dev else named
    if TASK_TYPES[task.task_type].metrics:
        roles |= {x: "train" if trains_on_dev and split_role(x) == "dev" else split_role(x) for x in held_out}
    return roles


def _open(
    folders: Mapping[str, Path],
    tasks: dict[str, TaskDef],
    tokenizer: Tokenizer,
    config: TrainConfig,
    resumed: Path | None,
) -> tuple[dict[str, TaskDef], list[Split]]:
    """The tasks with their labels, and their splits. A resumed run keeps what it recorded for the keys left open."""
    began = ModelMetadata.read(resumed).tasks if resumed else {}
    kept = {x: began[x].definition.model_dump(include=_left_open(tasks[x])) for x in tasks.keys() & began.keys()}
    errors, entries = Errors(), {name: Manifest.read(folder).tasks.get(name) for name, folder in folders.items()}
    tasks = {name: entry.complete(tasks[name]) if entry else tasks[name] for name, entry in entries.items()}
    limit = min(
        config.max_seq_len, max(entry.max_seq_len if entry else config.max_seq_len for entry in entries.values())
    )
    found = []
    for name, task in tasks.items():
        folder, entry = folders[name], entries[name]
        roles = _roles(name, tasks, entry, config)
        if entry:
            _check_entry(name, task, entry, tokenizer, folder, errors)
        elif TASK_TYPES[task.task_type].named_labels and not task.label_names:
            errors.add(
                folder, None, f"no manifest gives the labels of {name!r}. Set `labels` or `n_class` in the task."
            )
        task = tasks[name] = task.model_copy(
            update={k: x for k, x in kept.get(name, {}).items() if x != getattr(task, k)}
        )
        if not config.resume:
            check_split_names(name, roles, errors)
        if entry and not config.resume:
            _check_sources(entry, folder, errors)
        for split, role in roles.items():
            if (path := folder / f"{name}_{split}.json").is_file():
                canonical = not (entry and split in entry.splits) or entry.splits[split].canonical
                found.append((name, split, role, canonical, RecordFile(path, task, tokenizer, limit)))
            elif split_role(split) == "train":
                remedy = f"Run prepro_std.py for {name!r}, or check --data_dir and --train_datasets."
                errors.add(path, None, f"no such file. {remedy}")
    errors.check()
    splits = [Split.read(file, name, split, role, canonical=canonical) for name, split, role, canonical, file in found]
    for *_, file in found:
        if file.cut:
            log.warning("%s: %s rows are cut to %d tokens.", file.path, f"{file.cut:,}", file.limit)
    return tasks, splits


def _model_of(data_dir: Path, tasks: Mapping[str, TaskDef]) -> str:
    entries = Manifest.read(data_dir).tasks
    for name in tasks:
        if name in entries:
            return entries[name].model
    raise InputError(f"{data_dir} has no manifest that names the tokenizer of these tasks. Pass --init_checkpoint.")


def check_start(source: str, learnt: Fingerprints, tasks: Collection[str]) -> None:
    """Rows cannot be held out for a task that the starting model knows, unless it says which it has learnt."""
    if len(learnt) or not tasks or not (folder := trained_folder(source)):
        return
    for name, head in ModelMetadata.read(folder).tasks.items():
        if name in tasks and TASK_TYPES[head.definition.task_type].needs_label:
            raise InputError(
                f"{source} was trained on {name!r} and does not say on which rows, so a score could be one of rows "
                "that it has learnt. Start from the encoder that it came from, or train with a dev file of new rows."
            )


def load_data(
    config: TrainConfig,
    tasks: Mapping[str, TaskDef],
    *,
    given: Sources | None = None,
    start: str | None = None,
    resumed: Path | None = None,
) -> TrainData:
    """Rows are `given` in place of a task's files, and `start` is a folder to read in place of `init_checkpoint`.

    `resumed` is the checkpoint that a run goes on from. It has all that is needed of the starting model.
    """
    tasks = {name: task.with_encoding(config.encoding) for name, task in tasks.items()}
    tasks = with_shared_contexts(tasks) if config.shared_context else tasks
    data_dir, source, unchecked = config.data_dir, start or config.init_checkpoint, False
    if resumed:
        tasks = _timeline_as_begun(tasks, resumed) if config.task_def == "timeline" else tasks
        tasks, progress = _as_trained(tasks, resumed), Progress.read(resumed)
        source, unchecked = start or progress.encoder, progress.overlaps is None
        own_folder = data_folder(config.root_dir, config.init_checkpoint or DEFAULT_MODEL)
        if unchecked and not data_dir and tasks.keys() <= Manifest.read(own_folder).tasks.keys():
            data_dir = own_folder  # an earlier release began the run, and kept its rows and its dev split there
    if data_dir and not data_dir.is_dir():
        raise InputError(f"--data_dir {data_dir} is not a folder. Pass the one that prepro_std.py names.")
    if data_dir:
        source = source or _model_of(data_dir, tasks)
        tokenizer, folders = Tokenizer.load(str(resumed or source)), dict.fromkeys(tasks, data_dir)
    else:
        errors, source = Errors(), source or DEFAULT_MODEL
        files = {name: (given or {}).get(name) or sources(name, tasks[name], config.root_dir, errors) for name in tasks}
        errors.check()
        tokenizer = Tokenizer.load(str(resumed or source))
        folders = token_cache.cached_folders(tasks, files, tokenizer, config.max_seq_len, config.root_dir)
    left_open = {name: _left_open(task) for name, task in tasks.items()}
    tasks, splits = _open(folders, tasks, tokenizer, config, resumed)
    learnt = read_fingerprints(resumed / START_FINGERPRINTS) if resumed else model_fingerprints(source)
    splits = splits if unchecked else without_repeats(splits)
    given_dev = {split.task for split in splits if split.role == "dev"}
    if not (data_dir or config.refit or config.folds):
        asked = tasks if config.test_datasets is None else _by_task(config.test_datasets, tasks, "")
        splits = with_dev_splits(splits, asked, learnt)
    if not (config.resume and (config.output_dir / CONFIG).is_file()):
        held_out = {split.task for split in splits if split.role == "dev"} - given_dev
        check_start(source, learnt, tasks if config.folds else held_out)
    for dataset in set(comma_list(config.test_datasets)) - {x.dataset for x in splits if split_role(x.name) != "train"}:
        log.warning("--test_datasets %s has no effect: there is no dev or test file of that name.", dataset)
    splits, overlaps = (splits, None) if unchecked else without_overlaps(splits)
    splits = [without_learnt_labels(split, splits, learnt) for split in splits]
    limit, listed = splits[0].files[0].limit, read_substitutions(config.substitutions) if config.substitutions else {}
    return TrainData(source, tokenizer, limit, tasks, splits, learnt, overlaps, left_open, listed)
