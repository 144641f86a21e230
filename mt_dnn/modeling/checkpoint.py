"""Model folders: weights, encoder configuration, tokenizer and metadata. Nothing in them is pickled."""

import errno
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from data_utils import hub
from data_utils.errors import InputError, located
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.adapter_folder import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    BASE_CHECKSUM,
    OWN_PREFIX,
    PEFT_PREFIX,
    AdapterConfig,
)
from mt_dnn.modeling.encoder import Source, build_encoder, is_causal, load_encoder
from mt_dnn.modeling.encoder.lora import LoraLinear, adapters, add_adapters, is_adapter_weight, merge_adapters
from mt_dnn.modeling.metadata import FILE, ModelMetadata, model_folder
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.tensor_bytes import CHECKSUM, checksum, stream_tensors
from mt_dnn.runtime import release_freed_memory

log = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"
_REMEDY = "Restore the folder from a copy, or train again."


def write_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    """The file's metadata is the tensors' checksum, unless a file for another program needs its own."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.touch()
    mode = path.stat().st_mode  # by the umask; safetensors replaces the file with one that only its owner can read
    try:
        save_file(tensors, path, metadata or {CHECKSUM: checksum(tensors)})
    except SafetensorError as error:
        raise OSError(errno.ENOSPC if "space" in str(error) else errno.EIO, str(error), str(path)) from None
    path.chmod(mode)


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        # safetensors reports a file that it may not read as missing, so Python opens it first.
        with path.open("rb"), safe_open(path, "pt", backend="pread") as file:
            tensors: dict[str, Tensor] = {name: file.get_tensor(name) for name in file.offset_keys()}
            stored = (file.metadata() or {}).get(CHECKSUM)
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(located(path, None, f"missing or damaged ({error}). {_REMEDY}")) from None
    if stored is not None and stored != checksum(tensors):
        raise InputError(located(path, None, f"damaged: its content does not match its checksum. {_REMEDY}"))
    return tensors


def write_description(model: MultiTaskModel, metadata: ModelMetadata, folder: Path) -> None:
    """All of a model but its weights."""
    (folder / "config.json").write_text(model.encoder.config_json(), encoding="utf-8")
    model.tokenizer.save(folder)
    metadata.write(folder)


def save_model(model: MultiTaskModel, folder: Path, *, merge: bool = True) -> None:
    """Write into an empty folder, as `data_utils.files.replacing_folder` gives.

    Adapters are merged into the encoder's weights. Without `merge`, they are stored in place of those weights.
    """
    write_description(model, model.metadata, folder)
    if not adapters(model.encoder):
        write_tensors(model.state_dict(), folder / WEIGHTS)
    elif merge:
        _stream_weights(model, LoraLinear.merged_weight, folder / WEIGHTS)
    else:
        _save_adapters(model, folder)


@torch.no_grad()
def _stream_weights(model: MultiTaskModel, weight_of: Callable[[LoraLinear], Tensor], path: Path) -> None:
    """The weights of the model as it would be without adapters, with `weight_of` each layer that has one."""
    makers: dict[str, Callable[[], Tensor]] = {
        name: weight.detach for name, weight in model.state_dict().items() if not is_adapter_weight(name)
    }
    for name, layer in adapters(model.encoder).items():
        makers[f"{OWN_PREFIX}{name}.weight"] = partial(weight_of, layer)
    stream_tensors(makers, path)


def _save_adapters(model: MultiTaskModel, folder: Path) -> None:
    weights = model.state_dict()
    AdapterConfig.of(model.encoder).write(folder)
    (folder / BASE_CHECKSUM).write_text(model.encoder.frozen_checksum, encoding="utf-8")
    low_rank = {name.replace(OWN_PREFIX, PEFT_PREFIX, 1): x for name, x in weights.items() if is_adapter_weight(name)}
    write_tensors(low_rank, folder / ADAPTER_WEIGHTS)
    if model.encoder.source is None:
        _stream_weights(model, LoraLinear.original_weight, folder / WEIGHTS)
    else:
        write_tensors({name: x for name, x in weights.items() if not name.startswith(OWN_PREFIX)}, folder / WEIGHTS)


def set_weights(model: MultiTaskModel, weights: Mapping[str, Tensor], origin: Path) -> None:
    """Load every weight that the model has, and nothing else. The model takes the tensors, without a copy."""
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
    model.load_state_dict({name: weights[name].to(own[name].dtype) for name in own}, assign=True)


def _base_weights(source: Source, folder: Path) -> dict[str, Tensor]:
    """The weights of the encoder that the adapters in `folder` were trained on."""
    try:
        base = hub.weights_folder(*source)
        return (load_model(base).encoder if (base / FILE).is_file() else load_encoder(str(base))).state_dict()
    except InputError as error:
        cause = f"holds only adapters for {source.name}, and so needs that model. best/ does not."
        raise InputError(f"{located(folder, None, cause)}\n{error}") from None


def _load_adapters(model: MultiTaskModel, folder: Path) -> None:
    config, encoder, weights = AdapterConfig.read(folder), model.encoder, read_tensors(folder / WEIGHTS)
    if config.base_model_name_or_path is None:
        set_weights(model, weights, folder / WEIGHTS)
    else:
        encoder.source = Source(config.base_model_name_or_path, config.revision)
        with suppress(RuntimeError):  # weights of other names or shapes, which the checksum then reports
            encoder.load_state_dict(_base_weights(encoder.source, folder), assign=True)
    add_adapters(encoder, config.r)
    if encoder.frozen_checksum != (folder / BASE_CHECKSUM).read_text(encoding="utf-8", errors="replace"):
        cause = f"its adapters were trained on other weights than {config.base_model_name_or_path} has now."
        raise InputError(located(folder, None, f"{cause} Restore that model, or use best/, which does not need it."))
    for name, weight in read_tensors(folder / ADAPTER_WEIGHTS).items():
        weights[name.replace(PEFT_PREFIX, OWN_PREFIX, 1)] = weight
    frozen = {name: x for name, x in encoder.state_dict(prefix="encoder.").items() if not is_adapter_weight(name)}
    set_weights(model, frozen | weights, folder)


def load_model(checkpoint: str | Path, dropout: float | None = None, *, merge: bool = True) -> MultiTaskModel:
    """The model in a model folder, or a run folder's best. Without `merge`, any adapters stay apart, to train on."""
    folder = model_folder(str(checkpoint))
    metadata = ModelMetadata.read(folder)
    release_freed_memory()  # a model that has just been trained leaves gaps that these weights do not fit
    model = MultiTaskModel(build_encoder(folder, dropout), Tokenizer.load(str(folder)), metadata)
    if (folder / ADAPTER_CONFIG).is_file():
        _load_adapters(model, folder)
        if merge:
            merge_adapters(model.encoder)
    else:
        set_weights(model, read_tensors(folder / WEIGHTS), folder / WEIGHTS)
        model.encoder.source = Source.of(str(folder.resolve()))
    if is_causal(model.encoder):
        log.warning(
            "%s holds a decoder-only model, so a head that answers for a whole row sees only its first token. "
            "Train again on an encoder, such as RoBERTa.",
            checkpoint,
        )
    return model.eval()
