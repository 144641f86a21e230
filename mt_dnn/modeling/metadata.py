"""What a model folder says about itself, besides its weights, encoder configuration and tokenizer."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, field_serializer

from data_utils.errors import InputError, located
from data_utils.files import read_versioned
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import model_source

FORMAT_VERSION = 1
FILE = "mt_dnn.json"


class HeadMetadata(BaseModel):
    definition: TaskDef
    label_counts: list[int] = []  # in the training data
    temperature: float = Field(default=1.0, gt=0)  # divides the logits in prediction
    pooler_activation: Literal["tanh", "none"] = "tanh"

    @field_serializer("definition")
    def _stored(self, definition: TaskDef) -> dict[str, Any]:
        return definition.stored()


class ModelMetadata(BaseModel):
    format_version: int = FORMAT_VERSION
    max_seq_len: int
    tasks: dict[str, HeadMetadata]

    @classmethod
    def read(cls, folder: Path) -> "ModelMetadata":
        path = folder / FILE
        if not path.is_file():
            what = f"has no {FILE}, so it is not a trained model" if folder.exists() else "no such run or model"
            raise InputError(located(folder, None, f"{what}. Pass the --output_dir of a training run."))
        return read_versioned(path, cls, FORMAT_VERSION, "Restore the folder from a copy, or train again.")

    @classmethod
    def find(cls, checkpoint: str) -> "ModelMetadata":
        """The metadata of a model folder, or of a run folder's best model."""
        return cls.read(Path(model_source(checkpoint)))

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
