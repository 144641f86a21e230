"""A model folder that holds only what learns under `lora_rank`, and names the model that has the other weights.

The adapters are in PEFT's two files, so `PeftModel.from_pretrained` opens them too.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from data_utils.errors import InputError, located
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.encoder.lora import ALPHA, adapters

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
BASE_CHECKSUM = "base_model.crc32"
OWN_PREFIX, PEFT_PREFIX = "encoder.hf.", "base_model.model."


class AdapterConfig(BaseModel):
    """The keys of PEFT's `LoraConfig` that we set."""

    peft_type: Literal["LORA"] = "LORA"
    base_model_name_or_path: str | None  # None if the folder holds the frozen weights too
    revision: str | None
    r: int = Field(ge=1)
    lora_alpha: int = Field(default=ALPHA, ge=ALPHA, le=ALPHA)
    target_modules: list[str]

    @classmethod
    def of(cls, encoder: Encoder) -> "AdapterConfig":
        layers = adapters(encoder)
        name, revision = encoder.source or (None, None)
        rank = next(iter(layers.values())).lora_A.out_features
        return cls(base_model_name_or_path=name, revision=revision, r=rank, target_modules=list(layers))

    @classmethod
    def read(cls, folder: Path) -> "AdapterConfig":
        path = folder / ADAPTER_CONFIG
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(located(path, None, "damaged. Restore the folder from a copy, or train again.")) from None

    def write(self, folder: Path) -> None:
        (folder / ADAPTER_CONFIG).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
