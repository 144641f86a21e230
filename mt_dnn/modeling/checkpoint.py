"""Model folders: weights, encoder configuration, tokenizer and metadata. Nothing in them is pickled."""

import errno
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from data_utils.errors import InputError, located
from data_utils.tokens.tokenizer import Tokenizer, model_source
from mt_dnn.modeling.encoder import build_encoder
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel

WEIGHTS = "model.safetensors"
_REMEDY = "Restore the folder from a copy, or train again."


def write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    try:
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, path)
    except SafetensorError as error:
        raise OSError(errno.ENOSPC if "space" in str(error) else errno.EIO, str(error), str(path)) from None


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(located(path, None, f"missing or damaged ({error}). {_REMEDY}")) from None


def save_model(model: MultiTaskModel, folder: Path) -> None:
    """Write into an empty folder, as `data_utils.files.replacing_folder` gives."""
    (folder / "config.json").write_text(model.encoder.config_json(), encoding="utf-8")
    model.tokenizer.save(folder)
    model.metadata.write(folder)
    write_tensors(model.state_dict(), folder / WEIGHTS)


def set_weights(model: MultiTaskModel, weights: Mapping[str, Tensor], origin: Path) -> None:
    """Load every weight that the model has, and nothing else."""
    own = model.state_dict()
    for cause, names in (
        ("lacks the weight", [name for name in own if name not in weights]),
        ("has the unknown weight", [name for name in weights if name not in own]),
        (
            "has the wrong shape for",
            [name for name in own if name in weights and own[name].shape != weights[name].shape],
        ),
    ):
        if names:
            more = f" and {len(names) - 1} more" if len(names) > 1 else ""
            raise InputError(located(origin, None, f"{cause} {names[0]}{more}. {_REMEDY}"))
    model.load_state_dict(weights)


def load_model(checkpoint: str | Path, dropout: float | None = None) -> MultiTaskModel:
    """The model in a model folder, or a run folder's best."""
    folder = Path(model_source(str(checkpoint)))
    metadata = ModelMetadata.read(folder)
    model = MultiTaskModel(build_encoder(folder, dropout), Tokenizer.load(str(folder)), metadata)
    set_weights(model, read_tensors(folder / WEIGHTS), folder / WEIGHTS)
    return model.eval()
