"""Choosing a checkpoint's back end. torch is imported only for a model folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mt_dnn.hardware import PredictionHardware
from mt_dnn.inference.backend import Backend


def load_backend(checkpoint: str, hardware: PredictionHardware) -> Backend:
    from mt_dnn.inference.torch_backend import TorchBackend
    from mt_dnn.runtime import Runtime

    return TorchBackend.load(checkpoint, Runtime.alone(hardware))


@contextmanager
def started_backends(checkpoints: Sequence[str], hardware: PredictionHardware) -> Iterator[list[Backend]]:
    """For a command, which torchrun may have started."""
    from mt_dnn.inference.torch_backend import TorchBackend
    from mt_dnn.runtime import keep_freed_memory, started

    keep_freed_memory()
    with started(hardware) as runtime:
        with runtime.together():
            backends: list[Backend] = [TorchBackend.load(name, runtime) for name in checkpoints]
        yield backends
