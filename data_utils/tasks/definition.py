"""The schema of one task definition."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field

from data_utils.files import write_text
from data_utils.settings import AdversarialSettings, Encoding, Settings
from data_utils.text.ranges import RangeLayout
from data_utils.text.schemes import Scheme

FORMAT_VERSION = 1
ROLES = {"train": "train", "training": "train", "test": "test", "testing": "test"}  # by the end of a split's name
ROLES |= dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev")
# Unless a task sets them, these keys follow from its training rows or from the release that began its run.
RECORDED_KEYS = ("metric_meta", "positive_label", "window", "max_answer_len", "sentence_words", "truncate")
NAME = re.compile(r"[^\W_][\w-]{0,99}")  # tasks and splits become file names

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
DataFormat = Literal[
    "PremiseOnly", "PremiseAndOneHypothesis", "PremiseAndMultiHypothesis", "Sequence", "MLM", "CLUE_SPAN"
]
Truncation = Literal["longest_first", "longest", "premise", "ends", "premise_ends", "windows"]


class Columns(Settings):
    """The names that a table with a header gives to the parts of a row."""

    premise: str | list[str] | None = None  # several are joined into one text
    question: str | None = None
    hypothesis: Names | None = None
    label: str | None = None
    labels: list[str] | None = None  # a 0/1 column for each
    uid: str | None = None
    group: str | None = None
    fold: str | None = None
    softlabel: str | None = None

    @property
    def premises(self) -> list[str]:
        return [self.premise] if isinstance(self.premise, str) else self.premise or []


class ZeroShot(Settings):
    """Templates that turn a row into a multiple-choice question."""

    context: str = "{context}"
    question: str = ""
    candidates: dict[str, str] | None = None


class TaskDef(AdversarialSettings):
    """One task. `docs/task-definitions.md` explains each key."""

    data_format: DataFormat
    task_type: str
    n_class: int | None = Field(default=None, ge=1, le=1_000_000)
    labels: list[str] | None = None
    metric_meta: Names | None = Field(default=None, min_length=1)
    no_relation: str | None = None
    positive_label: str | None = None  # of two, the one whose F1 counts. None is the second

    split_names: Names | None = Field(default=None, min_length=1)
    optional_splits: Names = Field(default_factory=list)
    files: dict[str, str] = Field(default_factory=dict)
    encoding: Encoding | None = None
    sheet: str | None = None  # of its workbooks
    columns: Columns | None = None
    dev_share: float = Field(default=0.15, ge=0, lt=1)
    fixed_split: bool = False
    skip_unlabelled: bool = False
    events: int = Field(default=0, ge=0, le=2)
    inverse_labels: dict[str, str] | None = None  # with it, each pair of events is asked both ways
    question: bool = False
    group_by: Literal["premise", "uid_prefix"] | None = None
    truncate: Truncation = "longest_first"
    window: int | None = Field(default=None, ge=4)  # of a span task, in tokens. None is the length limit
    max_answer_len: int = Field(default=30, ge=1)  # in tokens
    sentence_words: int = Field(default=0, ge=0)  # a tagger reads a longer row by sentences. 0 is never
    prefix_space: bool = False  # a tagger's first word follows a space too. Unless it is set, preprocessing sets it
    scheme: Scheme | None = None  # of a tagger's tags. Unless it is set, preprocessing sets it
    ranges: RangeLayout | None = None  # how a tagger of raw text writes its entities. Preprocessing sets it
    utf16: bool = False  # ranges count an emoji as two characters. Preprocessing sets it
    class_ids: bool = False  # a tag may be its position in `labels`. Preprocessing sets it
    shared_context: bool = False
    prompt: str | None = None  # put before each text, as some sentence encoders expect

    pooling: Literal["first", "mean"] = "first"
    dropout_p: float | None = Field(default=None, ge=0, lt=1)
    loss: str | None = None  # a registered one, in place of the task type's
    loss_weight: float = Field(default=1.0, ge=0)
    class_weights: Literal["balanced"] | dict[str, Annotated[float, Field(ge=0)]] | None = None
    logit_adjustment: float = Field(default=0.0, ge=0)
    kd_loss: Literal["kl", "mse"] = "kl"
    enable_adv: bool = True
    enable_san: bool = False  # as upstream, it only counts with --answer_opt 1
    adv_loss: str | None = None
    zero_shot: ZeroShot | None = None

    @property
    def label_names(self) -> list[str]:
        """The labels in the order of their ids. A task that only gives `n_class` has the labels 0, 1, ..."""
        return self.labels or [str(n) for n in range(self.n_class or 0)]

    @property
    def positive_id(self) -> int:
        return self.label_names.index(self.positive_label) if self.positive_label else 1

    @property
    def has_question(self) -> bool:
        return self.question or bool(self.columns and self.columns.question)

    @property
    def has_groups(self) -> bool:
        return bool(self.group_by or (self.columns and self.columns.group))

    @property
    def has_hypothesis(self) -> bool:
        return "Hypothesis" in self.data_format

    @property
    def can_share_context(self) -> bool:
        """Whether a row is a context and something that is asked about it."""
        return (self.has_hypothesis and self.pooling == "first" and self.truncate != "windows") or self.events > 0

    @property
    def can_be_debiased(self) -> bool:
        """Whether zero-shot prediction offers every row a candidate for each label."""
        return bool(self.zero_shot and self.zero_shot.candidates)

    @property
    def events_key(self) -> str:
        """Where a record has its events. With a shared context, its text has no signs around them."""
        return "markers" if self.shared_context else "events"

    def has_head_of(self, other: "TaskDef") -> bool:
        """Whether a head that was trained for one of the two means the same for the other."""
        own, others = ((x.task_type, x.label_names, x.events, x.shared_context, x.pooling) for x in (self, other))
        return own == others and not (self.shared_context and self.has_hypothesis != other.has_hypothesis)

    def with_labels(self, labels: list[str] | None) -> Self:
        return self.model_copy(update={"labels": labels}) if labels else self

    def with_encoding(self, encoding: str | None) -> Self:
        return self.model_copy(update={"encoding": encoding}) if encoding else self

    def with_sheet(self, sheet: str | None) -> Self:
        return self.model_copy(update={"sheet": sheet}) if sheet else self

    def stored(self) -> dict[str, Any]:
        """The definition as a model folder keeps it, without the paths of this machine."""
        return self.model_dump(mode="json", exclude_unset=True, exclude={"files"})


def write_tasks(tasks: Mapping[str, TaskDef], path: Path, home: Path) -> None:
    """Write a task file that is to be read from the folder `home`. Files within that are named from there."""
    content: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, task in tasks.items():
        files = {split: Path(file).resolve() for split, file in task.files.items()}
        within = {
            split: x.relative_to(home.resolve()) for split, x in files.items() if x.is_relative_to(home.resolve())
        }
        content[name] = task.stored() | {"files": {split: x.as_posix() for split, x in (files | within).items()}}
    write_text(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None))


def split_role(split: str) -> str:
    """What a split is for: `matched_dev` is a dev split. Other endings are refused, but stored runs tested on them."""
    return ROLES.get(split.rsplit("_", 1)[-1].lower(), "test")
