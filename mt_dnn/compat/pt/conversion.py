"""Turning an upstream .pt file into a model folder."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor
from transformers import AutoConfig, PretrainedConfig

from data_utils.errors import InputError
from data_utils.task_loading import load_tasks
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.compat.pt.file import PtFile, read_pt
from mt_dnn.compat.pt.heads import Activation, PtHead, read_heads
from mt_dnn.compat.pt.tokenizer import find_tokenizer
from mt_dnn.modeling.checkpoint import save_model
from mt_dnn.modeling.encoder import build_encoder
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel

log = logging.getLogger(__name__)

_FAMILIES = {1: "bert", 2: "roberta", 5: "xlm-roberta", 6: "deberta", 7: "electra"}  # by --encoder_type
_UNDECLARED = (  # read by DeBERTa, but absent from its default configuration
    *("embedding_size", "attention_head_size", "share_att_key", "norm_rel_ebd", "position_buckets"),
    *("conv_kernel_size", "conv_act", "conv_groups"),
)
_UNUSED = ("bert.pooler.", "bert.embeddings.position_ids")
_REMEDY = "Restore the file from a copy."


def convert(
    path: Path, folder: Path, tokenizer: str | None, task_def: str | None, activation: Activation | None = None
) -> dict[str, str | None]:
    """Write into an empty folder. Return the tasks in the order of their ids, each left out with the reason why."""
    file = read_pt(path)
    trained = file.config.get("train_datasets")
    wanted = [str(name) for name in trained] if isinstance(trained, list) else []
    defined = load_tasks(task_def, wanted) if task_def and "task_def_list" not in file.config else {}
    found = read_heads(file, defined, activation)
    heads = {name: head for name, head in found.items() if isinstance(head, PtHead)}

    (folder / "config.json").write_text(_encoder_config(file), encoding="utf-8")
    try:
        encoder = build_encoder(folder)
    except InputError:
        raise file.error(f"no encoder can be built from its `config`. {_REMEDY}") from None
    find_tokenizer(path, file.config, encoder.word_embeddings.num_embeddings, tokenizer).save(folder)
    own = Tokenizer.load(str(folder))  # with this encoder's length limit
    metadata = ModelMetadata(max_seq_len=own.max_length, tasks={name: head.metadata for name, head in heads.items()})
    model = MultiTaskModel(encoder, own, metadata)
    model.load_state_dict(_weights(file, model, heads))
    save_model(model, folder)

    left_out = {name: head for name, head in found.items() if isinstance(head, str)}
    for name, reason in left_out.items():
        log.warning("%s: leaving out task %r, which %s", path, name, reason)
    return {name: left_out.get(name) for name in found}


def _encoder_config(file: PtFile) -> str:
    """Upstream merges the encoder's configuration with its flags. Only the keys of the encoder's family are taken."""
    config = file.config
    try:
        family = config.get("model_type") or _FAMILIES[config.get("encoder_type", 1)]
        default = AutoConfig.for_model(family)
        keys = {*default.to_dict(), *_UNDECLARED} - set(PretrainedConfig().to_dict())
        taken = {key: config[key] for key in sorted(keys) if config.get(key) is not None}
        text = json.dumps(taken | {"model_type": family, "vocab_size": config["vocab_size"]})
    except (LookupError, TypeError, ValueError):
        raise file.error("its `config` describes no BERT-like encoder. Pass a .pt file that holds one.") from None
    if default.is_encoder_decoder:
        raise file.error(f"holds a {family} model, and generation is not supported. Use a BERT-like encoder.")
    return text


def _weights(file: PtFile, model: MultiTaskModel, heads: Mapping[str, PtHead]) -> dict[str, Tensor]:
    """Every weight of the model, from the file."""
    prefixes = {"encoder.hf.": "bert."} | {
        f"head:{name}.{ours}.": f"{theirs}." for name, head in heads.items() for ours, theirs in head.layers.items()
    }
    own = model.state_dict()
    names = {
        name: theirs + name.removeprefix(ours)
        for name in own
        for ours, theirs in prefixes.items()
        if name.startswith(ours)
    }
    for name, theirs in names.items():
        if theirs not in file.state:
            raise file.error(f"lacks the weight {theirs}. {_REMEDY}")
        if (shape := list(file.state[theirs].shape)) != (needed := list(own[name].shape)):
            raise file.error(f"{theirs} has the shape {shape}, not {needed}. Check --task_def, or restore the file.")
    for theirs in sorted(file.state.keys() - names.values()):
        if theirs.startswith("bert.") and not theirs.startswith(_UNUSED):
            raise file.error(f"has the weight {theirs}, which the encoder in its `config` lacks. {_REMEDY}")
    return {name: file.state[theirs] for name, theirs in names.items()}
