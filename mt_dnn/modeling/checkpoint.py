"""Model folders: weights, encoder configuration, tokenizer and metadata. Nothing in them is pickled."""

import errno
import logging
import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from data_utils.errors import InputError, located
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import build_encoder, is_causal
from mt_dnn.modeling.metadata import ModelMetadata, model_folder
from mt_dnn.modeling.model import MultiTaskModel

log = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"
_CHECKSUM = "crc32"  # its key in the metadata of a safetensors file
_REMEDY = "Restore the folder from a copy, or train again."


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    crc = 0
    for name in sorted(tensors):
        content = tensors[name].reshape(-1).view(torch.uint8).numpy()
        crc = zlib.crc32(content.data, zlib.crc32(name.encode(), crc))
    return f"{crc:08x}"


def write_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    """The file's metadata is the tensors' checksum, unless a file for another program needs its own."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.touch()
    mode = path.stat().st_mode  # by the umask; safetensors replaces the file with one that only its owner can read
    try:
        save_file(tensors, path, metadata or {_CHECKSUM: _checksum(tensors)})
    except SafetensorError as error:
        raise OSError(errno.ENOSPC if "space" in str(error) else errno.EIO, str(error), str(path)) from None
    path.chmod(mode)


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        # safetensors reports a file that it may not read as missing, so Python opens it first.
        with path.open("rb"), safe_open(path, "pt") as file:
            tensors: dict[str, Tensor] = {name: file.get_tensor(name) for name in file.offset_keys()}
            stored = (file.metadata() or {}).get(_CHECKSUM)
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(located(path, None, f"missing or damaged ({error}). {_REMEDY}")) from None
    if stored is not None and stored != _checksum(tensors):
        raise InputError(located(path, None, f"damaged: its content does not match its checksum. {_REMEDY}"))
    return tensors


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
    folder = model_folder(str(checkpoint))
    metadata = ModelMetadata.read(folder)
    model = MultiTaskModel(build_encoder(folder, dropout), Tokenizer.load(str(folder)), metadata)
    set_weights(model, read_tensors(folder / WEIGHTS), folder / WEIGHTS)
    if is_causal(model.encoder):
        log.warning(
            "%s holds a decoder-only model, so a head that answers for a whole row sees only its first token. "
            "Train again on an encoder, such as RoBERTa.",
            checkpoint,
        )
    return model.eval()
