"""The settings that choose a device and a precision. `mt_dnn.runtime` acts on them."""

from typing import Annotated, Literal

from pydantic import Field

from data_utils.settings import Scope, Settings

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "fast", "fp32", "tf32", "bf16", "fp16"]
PredictionPrecision = Literal["auto", "fast", "fp32", "tf32", "bf16", "fp16", "int8"]


class Hardware(Settings):
    """The device and its precision."""

    device: Annotated[Device, Scope.FREE] = "auto"
    """auto uses CUDA when it is present. mps, for Apple GPUs, is untried."""
    precision: Precision = "auto"
    """auto is bf16 on a GPU that has it, otherwise fp16. On a CPU it is fp32, but training's updates are in bf16 if the
    CPU has instructions for it. fast evaluates in bf16 there too. tf32 is fp32 with the faster and coarser matrix
    products of NVIDIA GPUs."""
    fp16: bool = False
    """Short for --precision fp16."""
    batch_size_eval: Annotated[int | None, Scope.FREE] = Field(default=None, ge=1)
    """The most rows in an evaluation batch. Unset, only the token budget limits it."""
    tokens_per_batch_eval: Annotated[int | None, Scope.FREE] = Field(default=None, ge=1)
    """The token budget of an evaluation batch, padding included. Unset: 2,048 on a CPU, 512 there in int8, and
    32,768 on a GPU."""


class PredictionHardware(Hardware):
    precision: PredictionPrecision = "auto"  # type: ignore[assignment]
    """auto is fp32 on a CPU, and on a GPU bf16 where it has that, otherwise fp16. int8 is the fastest on a CPU, and
    needs the `onnx` extra."""
