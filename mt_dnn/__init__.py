"""Multi-task, adversarial fine-tuning of transformer encoders.

The names in `__all__` are the public interface. They load on first use, so that `--help` does not wait for torch.
"""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from data_utils.errors import InputError
    from data_utils.tasks.base import Prediction
    from mt_dnn.adversarial.huggingface import AdversarialTeacher
    from mt_dnn.adversarial.huggingface_trainer import AdversarialTrainer
    from mt_dnn.api import train
    from mt_dnn.config import TrainConfig
    from mt_dnn.fitting.api import FitResult, fit
    from mt_dnn.inference.entities import Entity
    from mt_dnn.inference.explanation import Explanation, Word
    from mt_dnn.inference.predictor import Predictor
    from mt_dnn.plugins import register_divergence, register_edit, register_loss, register_metric, register_rule
    from mt_dnn.timelines.reading import Timeline, timeline
    from mt_dnn.training.run import TrainResult

__all__ = [
    "AdversarialTeacher",
    "AdversarialTrainer",
    "Entity",
    "Explanation",
    "FitResult",
    "InputError",
    "Prediction",
    "Predictor",
    "Timeline",
    "TrainConfig",
    "TrainResult",
    "Word",
    "fit",
    "register_divergence",
    "register_edit",
    "register_loss",
    "register_metric",
    "register_rule",
    "timeline",
    "train",
]

_HOMES = {
    "AdversarialTeacher": "mt_dnn.adversarial.huggingface",
    "AdversarialTrainer": "mt_dnn.adversarial.huggingface_trainer",
    **dict.fromkeys(("FitResult", "fit"), "mt_dnn.fitting.api"),
    "Entity": "mt_dnn.inference.entities",
    **dict.fromkeys(("Explanation", "Word"), "mt_dnn.inference.explanation"),
    "InputError": "data_utils.errors",
    "Prediction": "data_utils.tasks.base",
    "Predictor": "mt_dnn.inference.predictor",
    **dict.fromkeys(("Timeline", "timeline"), "mt_dnn.timelines.reading"),
    "TrainConfig": "mt_dnn.config",
    "TrainResult": "mt_dnn.training.run",
    **dict.fromkeys((name for name in __all__ if name.startswith("register_")), "mt_dnn.plugins"),
    "train": "mt_dnn.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def _refuse_other_data_utils() -> None:
    spec = importlib.util.find_spec("data_utils")
    found = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    if found and not Path(found).with_name("task_loading.py").is_file():
        raise ImportError(
            f"{found} hides the `data_utils` package that mt_dnn needs. Rename it, work in another folder, "
            "or start Python with -P, which keeps the working folder off the import path."
        )


_refuse_other_data_utils()
