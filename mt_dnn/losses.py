"""The losses that users have registered. Each task type has its own loss, which needs no name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from data_utils.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Loss:
    function: Callable[["Tensor", "Tensor"], "Tensor"]  # from outputs and labels to a value for each unit
    task_types: tuple[str, ...]


LOSSES = Registry[Loss]("loss", {})
