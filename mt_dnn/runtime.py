"""The hardware that a command runs on: its device, its precision and its fellow processes."""

import ctypes
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from data_utils.errors import InputError
from mt_dnn.config import Hardware

T = TypeVar("T")

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def cpu_name() -> str:
    capabilities: Mapping[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return str(capabilities.get("cpu_name", "")).strip()


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str = "fp32"
    rank: int = 0
    world_size: int = 1
    host_group: Any = None  # for Python objects, which then never wait for the GPU
    rows_per_batch: int | None = None  # limits of a batch in evaluation
    tokens_per_batch: int = 2048

    @classmethod
    def alone(cls, hardware: Hardware) -> "Runtime":
        if hardware.device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                "--device cuda was asked for, but torch sees no GPU. Use --device cpu, or check the driver."
            )
        if hardware.fp16 and hardware.precision not in ("auto", "fp16"):
            raise InputError(f"--fp16 contradicts --precision {hardware.precision}. Pass one of them.")
        precision = "fp16" if hardware.fp16 else hardware.precision
        if hardware.device == "cpu" or not torch.cuda.is_available():
            device, best, budget = torch.device("cpu"), "fp32", 2048
        else:
            device, budget = torch.device("cuda", torch.cuda.current_device()), 32768
            best = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
        return cls(
            device,
            best if precision == "auto" else precision,
            rows_per_batch=hardware.batch_size_eval,
            tokens_per_batch=hardware.tokens_per_batch_eval or budget,
        )

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def describe(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = f"{cpu_name() or 'CPU'}, {torch.get_num_threads()} thread(s)"
        return f"{self.world_size} × " * (self.world_size > 1) + f"{name}, {self.precision}"

    def autocast(self) -> AbstractContextManager[object]:
        if self.precision == "fp32":
            return nullcontext()
        return torch.autocast(self.device.type, _DTYPES[self.precision])

    def gather(self, value: T) -> list[T]:
        """Every process's `value`, by rank."""
        if self.world_size == 1:
            return [value]
        values: list[Any] = [None] * self.world_size
        dist.all_gather_object(values, value, self.host_group)
        return values

    @contextmanager
    def together(self) -> Iterator[None]:
        """Wait for all processes at the end of a block. If one of them met bad input there, all raise its error."""
        try:
            yield
        except (InputError, OSError) as error:
            self.gather(error)
            raise
        for other in self.gather(None):
            if other is not None:
                raise other


def keep_freed_memory() -> None:
    """Stop glibc handing freed memory back after each pass, only to fault it in again during the next.

    This holds for the whole process, so the commands call it and the Python interface does not.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


@contextmanager
def started(hardware: Hardware) -> Iterator[Runtime]:
    """The runtime of this process, joined with the others if torchrun started it."""
    world_size = int(os.environ.get("WORLD_SIZE", "1"))
    if world_size > 1 and hardware.device != "cpu" and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    runtime = Runtime.alone(hardware)
    if runtime.device.type == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32
    if world_size == 1:
        yield runtime
        return
    joining = not dist.is_initialized()
    if joining:
        dist.init_process_group("nccl" if runtime.device.type == "cuda" else "gloo")
    try:
        group = dist.new_group(backend="gloo", timeout=timedelta(hours=2))
        yield replace(runtime, rank=dist.get_rank(), world_size=world_size, host_group=group)
    finally:
        if joining:
            dist.destroy_process_group()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw random numbers from `seed` in a block, and leave the generators as they were."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng([device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.default_generators[device.index].manual_seed(seed)
        yield


def new_seed() -> int:
    """A seed from torch's CPU generator."""
    return int(torch.randint(2**62, (), device="cpu"))
