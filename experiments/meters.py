"""Clocks and memory gauges for the benchmark."""

import ctypes
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor

from mt_dnn.modeling.encoder.onednn import linear
from mt_dnn.runtime import Runtime


def seconds(work: Callable[[], object], device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    began = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - began


def _status_bytes(key: str) -> int:
    found = re.search(rf"{key}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else 0


def extra_bytes(work: Callable[[], object], device: torch.device) -> float:
    """How far memory rose during `work`: allocated memory on a GPU, resident memory on Linux, otherwise NaN."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    except OSError:
        work()
        return float("nan")
    before = _status_bytes("VmRSS")
    work()
    return _status_bytes("VmHWM") - before


def held_bytes(weights: Iterable[Tensor], optimizer: torch.optim.Optimizer | None) -> int:
    """What stays between updates: the weights, and in training any kept gradients and the optimiser's state."""
    tensors = list(weights)
    if optimizer:
        tensors += [weight.grad for weight in tensors if weight.grad is not None]
        tensors += [value for slots in optimizer.state.values() for value in slots.values()]
    return sum(tensor.nbytes for tensor in tensors)


def matmul_rate(runtime: Runtime) -> float:
    """The best rate of floating-point operations a second in a large matrix product, at the run's precision."""
    size = 8192 if runtime.device.type == "cuda" else 2048
    matrix, layer = torch.randn(size, size, device=runtime.device), torch.nn.Linear(size, size, device=runtime.device)
    with torch.no_grad(), runtime.kernels(), runtime.autocast():
        matrix = layer(matrix)  # now in the run's precision
        products = [lambda: matrix @ matrix, lambda: linear(layer, matrix)] * 10
        return 2 * size**3 / min(seconds(product, runtime.device) for product in products)
