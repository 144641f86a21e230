"""Ctrl-C and SIGTERM as a request to stop at the next safe point."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


class Stopped(KeyboardInterrupt):
    """A run has saved itself after a signal."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Yield a list that gets the number of each signal. A second Ctrl-C interrupts at once."""
    received: list[int] = []
    times: list[float] = []

    def note(number: int, _: object) -> None:
        times.append(time.monotonic())
        # torchrun repeats the terminal's signal at once.
        if received and number == signal.SIGINT and times[-1] - times[0] > 0.5:
            raise KeyboardInterrupt
        received.append(number)

    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM) if in_main}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def stop_on_warning(warning: int) -> Iterator[None]:
    """Make SIGTERM end a block with `Stopped`. A `warning` does so too, and gets its former handler only then."""
    warnings: list[int] = []

    def stop(number: int, _: object) -> None:
        raise Stopped("Stopped.", number)

    def warn(number: int, _: object) -> None:
        warnings.append(number)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, stop)
    handler = signal.signal(warning, warn)
    try:
        yield
    except Stopped:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if warnings and callable(handler):
            handler(warning, None)
        raise


def stop_when_released(lock: Path) -> None:
    """Give this process SIGTERM once another has let go of a lock, as it also does when it is killed."""

    def watch() -> None:
        with FileLock(lock):
            pass
        while True:  # a request that comes after a run's last safe point is not acted on
            signal.raise_signal(signal.SIGTERM)
            time.sleep(10)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def shielding_children() -> Iterator[None]:
    """The processes that start in this block never get the terminal's Ctrl-C."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
