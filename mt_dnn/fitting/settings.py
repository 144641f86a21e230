"""The settings of `mt-dnn fit`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from data_utils.errors import one_of
from data_utils.settings import Encoding, Settings
from data_utils.tables import casefold
from data_utils.tasks.definition import Names
from mt_dnn.adversarial.methods import NAMES
from mt_dnn.hardware import Hardware

SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TASK_TYPES = ("Classification", "MultiLabel", "Regression", "SequenceLabeling")
JOIN = "+"  # between the columns of one text
AUTO = "auto"  # a value of adv_method


class _Fit(Settings):
    file: Path
    """A table with a header: CSV, TSV, xlsx, JSON lines or Parquet. Or a CoNLL or fastText file."""
    label: Names = Field(default_factory=list)
    """The column to learn. Give it again for each further task. A CoNLL file needs none."""
    text: Names = Field(default_factory=list, max_length=2)
    """The column with the text, or subject+body to join several. Give it twice for pairs. Unset: it is worked out."""
    group: str | None = None
    """A column, such as the customer, whose rows are never divided between training and scoring."""
    task_type: Annotated[Names, BeforeValidator(lambda given: given or [])] = Field(default_factory=list)
    """Classification, MultiLabel, Regression or SequenceLabeling, or COLUMN=TYPE for one label column. Unset: it is
    worked out."""
    blank: Literal["unlabelled", "no"] | None = None
    """What an empty cell means among several labels: that the row is yet to be labelled, or that it lacks them."""
    sheet: str | None = None
    """The sheet of a workbook. Unset: the one that has the columns."""
    encoding: Encoding | None = None
    """The file's encoding, such as cp1250. Unset: it is detected."""
    model: str | None = None
    """The encoder: a hub name or a folder. Sentence encoders suit best. Unset: MiniLM, or the multilingual MiniLM for
    text that is not English."""
    output_dir: Path = Path("checkpoint")
    """The run folder, which gets the model and the report."""
    folds: int = Field(default=3, ge=2, le=20)
    """Folds of the cross-validation. A file of more than 5,000 labelled rows has one held-out part instead."""
    adv_method: str = AUTO
    """text trains against typos. From 300 labelled rows, auto cross-validates with and without it, and keeps it where
    it costs nothing on clean text. none takes about 40% of auto's time."""
    seed: int = Field(default=2018, ge=0, lt=2**63)
    """Decides the order of the rows, dropout and noise."""
    resume: bool = False
    """Continue the stopped fit in --output_dir."""
    overwrite: bool = False
    """Replace the fit in --output_dir."""

    @field_validator("task_type")
    @classmethod
    def _known_types(cls, given: list[str]) -> list[str]:
        for entry in given:
            if (kind := entry.rpartition("=")[2]) not in TASK_TYPES:
                raise ValueError(f"cannot be {kind!r}. {one_of(kind, TASK_TYPES)}")
        return given

    @field_validator("adv_method")
    @classmethod
    def _known_method(cls, name: str) -> str:
        if name not in (known := [AUTO, *NAMES["adv_method"]]):
            raise ValueError(f"cannot be {name!r:.80}. {one_of(name, known)}")
        return name

    @property
    def task_types(self) -> dict[str, str]:
        """By the column's name in any letter case. The empty name stands for all the others."""
        parts = (entry.rpartition("=") for entry in self.task_type)
        return {casefold(column): kind for column, _, kind in parts}


class FitConfig(Hardware, _Fit):
    """Learn a column of a table from its text, estimate the score, and write a report."""

    positional = "file"
