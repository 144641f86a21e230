"""The hardware that a command runs on: its device, its precision and its fellow processes."""

import ctypes
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch.nn.attention import SDPBackend, sdpa_kernel

from data_utils.errors import InputError
from data_utils.settings import Scope
from mt_dnn.console.launch import launch_variables, process_count
from mt_dnn.hardware import Hardware, PredictionHardware

log = logging.getLogger(__name__)

T = TypeVar("T")

_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def cpu_name() -> str:
    return str(torch.cpu.get_capabilities().get("cpu_name", "")).strip()


def cpu_has_bf16() -> bool:
    """Whether it has the instructions, and torch uses its AVX-512 kernels."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _cuda_runs(*, required: bool) -> bool:
    """torch also counts a GPU as available for which its build has no kernels."""
    if not torch.cuda.is_available():
        return False
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        cause = f"this build of torch cannot run on the GPU ({str(error).strip().splitlines()[0]})"
        if required:
            raise InputError(f"{cause}. Install one that supports it, or use --device cpu.") from None
        log.warning("Using the CPU, as %s.", cause)
        return False
    return True


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str = "fp32"
    rank: int = 0
    world_size: int = 1
    host_group: Any = None  # for Python objects, which then never wait for the GPU
    rows_per_batch: int | None = None  # limits of a batch in evaluation
    tokens_per_batch: int = 2048
    update_precision: str | None = None  # that of training's updates, where `auto` chose one for them alone

    @classmethod
    def alone(cls, hardware: Hardware) -> "Runtime":
        if hardware.device in ("cuda", "mps") and not getattr(torch, hardware.device).is_available():
            raise InputError(
                f"--device {hardware.device} was asked for, but torch sees no such GPU. "
                "Use --device cpu, or check the driver."
            )
        if hardware.fp16 and hardware.precision not in ("auto", "fp16"):
            raise InputError(f"--fp16 contradicts --precision {hardware.precision}. Pass one of them.")
        precision: str = "fp16" if hardware.fp16 else hardware.precision
        if precision == "int8" and hardware.device not in ("auto", "cpu"):
            raise InputError(f"--precision int8 runs on a CPU. Leave out --device {hardware.device}.")
        if hardware.device == "mps":
            log.warning("--device mps is untried. Compare a short run's losses with those of --device cpu.")
            device, best, budget = torch.device("mps"), "fp32", 8192
        elif hardware.device == "cpu" or precision == "int8" or not _cuda_runs(required=hardware.device == "cuda"):
            device, best, budget = torch.device("cpu"), "fp32", 512 if precision == "int8" else 2048
            if precision == "fast" and cpu_has_bf16():
                best = "bf16"
        else:
            device, budget = torch.device("cuda", torch.cuda.current_device()), 32768
            best = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
        if precision == "tf32" and device.type != "cuda":
            raise InputError("--precision tf32 needs an NVIDIA GPU. Use fp32.")
        update_precision = None
        if precision == "auto" and device.type == "cpu" and not isinstance(hardware, PredictionHardware):
            update_precision = "bf16" if cpu_has_bf16() else "fp32"
        return cls(
            device,
            best if precision in ("auto", "fast") else precision,
            rows_per_batch=hardware.batch_size_eval,
            tokens_per_batch=hardware.tokens_per_batch_eval or budget,
            update_precision=update_precision,
        )

    def for_updates(self) -> "Runtime":
        return replace(self, precision=self.update_precision or self.precision)

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    @property
    def dtype(self) -> torch.dtype:
        """That of the encoder's matrix products."""
        return _HALVES.get(self.precision, torch.float32)

    def describe(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        elif self.device.type == "mps":
            name = "Apple GPU"
        else:
            name = f"{cpu_name() or 'CPU'}, {torch.get_num_threads()} thread(s)"
        if self.world_size > 1:
            name = f"{self.world_size} × {name}"
        return f"{name}, {self.for_updates().precision}"

    def autocast(self) -> AbstractContextManager[object]:
        """For forward passes only."""
        return torch.autocast(self.device.type, _HALVES[self.precision]) if self.precision in _HALVES else nullcontext()

    @contextmanager
    def kernels(self) -> Iterator[None]:
        """Choose a GPU's kernels for a block of passes, forward and backward, and leave the program's choice as it was.

        cuDNN's attention plans anew for each shape, and can give NaN under a mask (pytorch#196678).
        """
        if self.device.type != "cuda":
            yield
            return
        matmul = torch.backends.cuda.matmul
        before, matmul.fp32_precision = matmul.fp32_precision, "tf32" if self.precision == "tf32" else "ieee"
        try:
            with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
                yield
        finally:
            matmul.fp32_precision = "none"  # follow torch.backends.fp32_precision again, if that is where it came from
            if matmul.fp32_precision != before:
                matmul.fp32_precision = before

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
    """Stop glibc handing freed memory back after each pass, only to page it in again during the next.

    This holds for the whole process, so the commands call it and the Python interface does not.
    """
    if _HAS_GLIBC:
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def release_freed_memory() -> None:
    """Have glibc hand back the gaps in its heap, such as weights leave when they change their form."""
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def started(hardware: Hardware) -> Iterator[Runtime]:
    """The runtime of this process, joined with the others if torchrun or srun started it."""
    os.environ.update(launch_variables())
    world_size = process_count()
    if world_size == 1 and os.environ.get("SLURM_NTASKS", "1") != "1" and "SLURM_STEP_ID" not in os.environ:
        log.warning("This Slurm job has several tasks, but the command runs in one. Put srun before it to use them.")
    if world_size > 1 and hardware.device == "mps":
        raise InputError("--device mps runs in one process. Start the command without torchrun or srun.")
    if world_size > 1 and hardware.device != "cpu" and torch.cuda.is_available():
        # With --gpus-per-task, Slurm shows each process only its own.
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    runtime = Runtime.alone(hardware)
    if world_size == 1:
        yield runtime
        return
    joining = not dist.is_initialized()
    if joining:
        dist.init_process_group("nccl" if runtime.device.type == "cuda" and dist.is_nccl_available() else "gloo")
    try:
        group = dist.new_group(backend="gloo", timeout=timedelta(hours=2))
        runtime = replace(runtime, rank=dist.get_rank(), world_size=world_size, host_group=group)
        if len(set(runtime.gather(hardware.model_dump_json(exclude=hardware.marked(Scope.PATH))))) > 1:
            raise InputError(
                f"the {world_size} processes share one piece of work, but their settings differ. Give them the same, "
                "or set WORLD_SIZE=1 so that srun's tasks each work alone."
            )
        yield runtime
    finally:
        if joining:
            dist.destroy_process_group()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw random numbers from `seed` in a block, and leave the generators as they were."""
    on_gpu = device.type in ("cuda", "mps")
    with torch.random.fork_rng([device] if on_gpu else [], device_type=device.type if on_gpu else "cuda"):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    """For heads, and for backward passes, which take each operation's precision from its forward pass."""
    available = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if available else nullcontext()


def product_dtype(x: torch.Tensor) -> torch.dtype:
    """The type in which a matrix product with `x` is computed here."""
    kind = x.device.type
    is_cast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if is_cast else x.dtype


def new_seed() -> int:
    """A seed from torch's CPU generator."""
    return int(torch.randint(2**62, (), device="cpu"))
