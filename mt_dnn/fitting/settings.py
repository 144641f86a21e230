"""The settings of `mt-dnn fit`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from data_utils.settings import Encoding, Settings
from data_utils.tasks.definition import Names
from mt_dnn.hardware import Hardware

SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class _Fit(Settings):
    file: Path
    """A table with a header: CSV, TSV, xlsx, JSON lines or Parquet."""
    label: Names = Field(default_factory=list)
    """The column to learn. Give it again for each further task."""
    text: Names = Field(default_factory=list, max_length=2)
    """The column with the text. Give it twice for pairs of texts. Unset: it is worked out."""
    group: str | None = None
    """A column, such as the customer, whose rows are never divided between training and scoring."""
    task_type: Literal["Classification", "MultiLabel", "Regression"] | None = None
    """Unset: it is worked out from each label column."""
    encoding: Encoding | None = None
    """The file's encoding, such as cp1250. Unset: it is detected."""
    model: str = SMALL_MODEL
    """The encoder: a hub name or a folder. Sentence encoders suit best."""
    output_dir: Path = Path("checkpoint")
    """The run folder, which gets the model and the report."""
    folds: int = Field(default=3, ge=2, le=20)
    """Folds of the cross-validation. A file of more than 5,000 labelled rows has one held-out part instead."""
    seed: int = Field(default=2018, ge=0, lt=2**63)
    """Decides the order of the rows, dropout and noise."""
    resume: bool = False
    """Continue the stopped fit in --output_dir."""
    overwrite: bool = False
    """Replace the fit in --output_dir."""


class FitConfig(Hardware, _Fit):
    """Learn a column of a table from its text, estimate the score, and write a report."""
