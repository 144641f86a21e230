"""Timing a case in a process of its own, and the table of what was found."""

import logging
import os
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

from experiments.processes import process_context
from mt_dnn.modeling.encoder import quiet


class Timing(NamedTuple):
    rows_per_second: float
    peak_gb: float


class Case(NamedTuple):
    """`run` must be picklable. The case is set against the one of the same `work` that is named `against`."""

    work: str
    name: str
    against: str
    run: Callable[[], Timing]


class Figure(NamedTuple):
    work: str
    name: str
    against: str
    threads: int
    rows_per_second: float
    peak_gb: float


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def resident_gb(status: str) -> float:
    """The peak in a Linux process's /proc/self/status."""
    return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[-1]) * 1024 / 1e9


def timing(rows: float, took: float) -> Timing:
    """With this process's peak memory: on its GPU if it has used one."""
    if torch.cuda.is_initialized():
        return Timing(rows / took, torch.cuda.max_memory_allocated() / 1e9)
    return Timing(rows / took, resident_gb(Path("/proc/self/status").read_text()))


def _run(case: Case, threads: int) -> Timing:
    torch.set_num_threads(threads)
    os.environ["OMP_NUM_THREADS"] = str(threads)  # for an export, and for a new Python
    logging.disable(logging.WARNING)
    with quiet():
        return case.run()


def measure(case: Case, threads: int) -> Figure:
    """A new process keeps one case's memory, kernels and allocator settings from the next."""
    with ProcessPoolExecutor(1, process_context()) as pool:
        found = pool.submit(_run, case, threads).result()
    return Figure(case.work, case.name, case.against, threads, *found)


def table(figures: Sequence[Figure]) -> str:
    counts = sorted({figure.threads for figure in figures})
    rates = {(x.work, x.name, x.threads): x.rows_per_second for x in figures}
    columns = "".join(f" Rows/s, {count} thread(s) | Speed-up |" for count in counts)
    lines = [f"| Work | Case |{columns} Peak GB |", "|---|---|" + "--:|" * (2 * len(counts) + 1)]
    for work, name, against in dict.fromkeys(figure[:3] for figure in figures):
        cells = [work, name]
        for count in counts:
            rate, reference = rates.get((work, name, count)), rates.get((work, against, count))
            cells.append(f"{rate:,.{0 if rate >= 100 else 1 if rate >= 10 else 2}f}" if rate else "")
            cells.append(f"{rate / reference:.1f}×" if rate and reference and name != against else "")
        peak = max(x.peak_gb for x in figures if (x.work, x.name) == (work, name))
        lines.append(f"| {' | '.join(cells)} | {peak:.1f} |")
    return "\n".join(lines)
