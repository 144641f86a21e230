"""What a model folder says about itself, besides its weights, encoder configuration and tokenizer."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, field_serializer, field_validator

from data_utils import hub
from data_utils.errors import InputError, located
from data_utils.files import read_versioned, write_text
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.base import Outputs
from data_utils.tasks.definition import TaskDef
from data_utils.tasks.inverse_labels import trained_counts
from data_utils.tokens.tokenizer import model_source, trained_folder
from mt_dnn.modeling.scope import TaskScope

FORMAT_VERSION = 3
FILE = "mt_dnn.json"

Activation = Literal["tanh", "relu", "gelu", "none"]


def model_folder(checkpoint: str) -> Path:
    """A model folder, a run's best model, or the cached copy of OWNER/NAME on the hub if no local folder is OWNER."""
    folder = Path(source := model_source(checkpoint))
    if hub.is_local(source) or (folder.parent.exists() and not folder.exists()) or len(folder.parts) != 2:
        return folder
    if cached := trained_folder(source):
        return cached
    cause = f"the hub's model has no {FILE}, so it is not a trained model. Pass the --output_dir of a training run."
    raise InputError(located(checkpoint, None, cause))


class HeadMetadata(BaseModel):
    definition: TaskDef
    label_counts: list[int] = []  # in the training data
    rows: int = 0  # that it trained on; 0 if that is not recorded
    thresholds: list[float] = []  # taken from the logits in prediction
    temperature: float = Field(default=1.0, gt=0)  # divides the logits in prediction
    offsets: list[float] | None = None  # if set, the probabilities are those of logits / temperature + offsets
    pooler_activation: Activation = "tanh"
    bounded_features: bool = False  # whether the pooling layer reads their asinh
    target_mean: float = 0.0  # a regression head's output is the target less this mean, over this scale
    target_scale: float = Field(default=1.0, gt=0)
    scope: TaskScope | None = None

    def calibrated(self, outputs: Outputs) -> Outputs:
        """The outputs that pick the answer."""
        return (outputs - np.array(self.thresholds, outputs.dtype) if self.thresholds else outputs) / self.temperature

    def logits(self, outputs: Outputs) -> Outputs:
        """The outputs that give the probabilities."""
        if self.offsets is None:
            return self.calibrated(outputs)
        logits: Outputs = outputs / self.temperature + np.array(self.offsets, outputs.dtype)
        return logits

    def balance_offsets(self) -> list[float] | None:
        """What `class_weights` or `logit_adjustment` make an ideal model take from each label's true logit."""
        task, counts = self.definition, np.array(trained_counts(self.definition, self.label_counts))
        if not (task.class_weights or task.logit_adjustment):
            return None
        others = self.rows - counts if TASK_TYPES[task.task_type].several_labels else counts.sum()
        log_prior = np.log(np.maximum(counts, 1) / np.maximum(others, 1))
        if isinstance(task.class_weights, dict):
            offsets = -np.log([task.class_weights.get(name) or 1.0 for name in task.label_names])
        else:
            offsets = log_prior * (task.logit_adjustment or 1.0)
        return [round(float(offset), 4) for offset in offsets]

    @field_validator("definition")
    @classmethod
    def _known_type(cls, definition: TaskDef) -> TaskDef:
        if definition.task_type not in TASK_TYPES:
            raise ValueError(definition.task_type)
        return definition

    @field_serializer("definition")
    def _stored(self, definition: TaskDef) -> dict[str, Any]:
        return definition.stored()


class Origin(BaseModel):
    """How a model was trained. Prediction does not read it."""

    encoder: str  # its hub name, or the last name of its path
    revision: str | None = None  # its commit on the hub
    methods: dict[str, str]  # by task
    plugins: list[str]  # the registered things that training used, such as "metric kappa"
    precision: str | None = None  # of the updates
    step: int = 0
    scores: dict[str, dict[str, dict[str, float | str]]] = {}  # at that step, by task, split and metric

    @field_validator("encoder")
    @classmethod
    def _without_path(cls, encoder: str) -> str:
        """A model folder gets shared, and a path says who made it."""
        return Path(encoder).name if Path(encoder).is_absolute() else encoder


class ModelMetadata(BaseModel):
    format_version: int = FORMAT_VERSION
    max_seq_len: int
    tasks: dict[str, HeadMetadata]
    origin: Origin | None = None

    @classmethod
    def read(cls, folder: Path) -> "ModelMetadata":
        path = folder / FILE
        if not path.is_file():
            if folder.suffix == ".onnx" or (folder / "model.onnx").is_file():
                cause = "an ONNX export only predicts, and is named by its folder. Pass that, or the model's own."
                raise InputError(located(folder, None, cause))
            what = f"has no {FILE}, so it is not a trained model" if folder.exists() else "no such run or model"
            raise InputError(located(folder, None, f"{what}. Pass the --output_dir of a training run."))
        return read_versioned(path, cls, FORMAT_VERSION, "Restore the folder from a copy, or train again.")

    @classmethod
    def find(cls, checkpoint: str) -> "ModelMetadata":
        """The metadata of a model folder, or of a run folder's best model."""
        return cls.read(model_folder(checkpoint))

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, self.model_dump_json(indent=2) + "\n")
