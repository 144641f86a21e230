"""Ctrl-C and SIGTERM as a request to stop at the next safe point."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait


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


def stop_when_closed(pipe: Connection) -> None:
    """Give this process SIGTERM once the other end of a pipe closes, as it also does when its holder is killed.

    The process raises the signal itself, since on Windows one from outside cannot be caught.
    """

    def watch() -> None:
        wait([pipe])
        while True:  # a request that comes after a run's last safe point is not acted on
            signal.raise_signal(signal.SIGTERM)
            time.sleep(1)

    threading.Thread(target=watch, daemon=True).start()
