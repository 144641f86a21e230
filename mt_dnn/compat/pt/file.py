"""Reading an upstream .pt file without running anything that it holds."""

import re
import warnings
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from data_utils.errors import InputError, located
from mt_dnn.compat.paths import FAIRSEQ


class _Vocabulary:
    """Takes the attributes of upstream's class of that name."""


# What torch's restricted unpickler builds in place of upstream's classes. It refuses every other class.
_STAND_INS: list[Any] = [
    (OrderedDict, "experiments.exp_def.TaskDef"),
    (_Vocabulary, "data_utils.vocab.Vocabulary"),
    *((int, f"data_utils.task_def.{name}") for name in ("TaskType", "DataFormat", "EncoderModelType")),
    (int, "data_utils.metrics.Metric"),
    (int, "mt_dnn.loss.LossCriterion"),
]
_OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


@dataclass(frozen=True)
class PtFile:
    path: Path
    state: dict[str, Tensor]
    config: dict[str, Any]  # the flags of the run, and the encoder's configuration

    def has(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.state)

    def error(self, message: str) -> InputError:
        return InputError(located(self.path, None, message))


def _unpickled(path: Path) -> object:
    try:
        with torch.serialization.safe_globals(_STAND_INS), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # a damaged pickle or archive fails in many ways
        refused = re.search(r"GLOBAL (\S+)", str(error))
    if refused is None:
        cause = "is damaged, or is not a checkpoint. Restore it, or pass a model_{epoch}.pt that MT-DNN wrote."
    else:
        cause = (
            f"holds the pickled class or function {refused[1]}, which MT-DNN does not write. It is refused, and "
            "nothing in it was run. Pass a file that MT-DNN wrote; fairseq's own files are not supported."
        )
    raise InputError(located(path, None, cause))


def read_pt(path: Path) -> PtFile:
    content = _unpickled(path)
    state, config = (content.get(key) if isinstance(content, dict) else None for key in ("state", "config"))
    if not (
        isinstance(state, dict)
        and isinstance(config, dict)
        and all(isinstance(name, str) and isinstance(weight, Tensor) for name, weight in state.items())
    ):
        raise InputError(located(path, None, "has no `state` and `config`. Pass a .pt file that MT-DNN wrote."))
    if any(".sentence_encoder." in name for name in state):
        raise InputError(located(path, None, FAIRSEQ))
    for old, new in _OLD_NAMES.items():
        state = {name.replace(old, new): weight for name, weight in state.items()}
    return PtFile(path, state, config)
