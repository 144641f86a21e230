"""Choosing a checkpoint's back end. torch is imported only for a model folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from data_utils.errors import require_packages
from mt_dnn.console.launch import refuse_several_processes
from mt_dnn.hardware import PredictionHardware
from mt_dnn.inference.backend import Backend
from mt_dnn.modeling.onnx_folder import is_onnx_export


def load_backend(checkpoint: str, hardware: PredictionHardware) -> Backend:
    if is_onnx_export(checkpoint):
        require_packages(["onnxruntime"], "An ONNX export")
        from mt_dnn.inference.onnx_backend import OnnxBackend

        return OnnxBackend(Path(checkpoint), hardware)
    from mt_dnn.inference.torch_backend import TorchBackend
    from mt_dnn.runtime import Runtime

    return TorchBackend.load(checkpoint, Runtime.alone(hardware))


@contextmanager
def started_backends(checkpoints: Sequence[str], hardware: PredictionHardware) -> Iterator[list[Backend]]:
    """For a command, which torchrun may have started."""
    if any(map(is_onnx_export, checkpoints)):
        refuse_several_processes("an ONNX export")
        yield [load_backend(name, hardware) for name in checkpoints]
        return
    from mt_dnn.inference.torch_backend import TorchBackend
    from mt_dnn.runtime import keep_freed_memory, started

    keep_freed_memory()
    with started(hardware) as runtime:
        with runtime.together():
            backends: list[Backend] = [TorchBackend.load(name, runtime) for name in checkpoints]
        yield backends
