"""Where the log goes: news to standard output, warnings to standard error, and both to a run's file."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from data_utils.tables import printable
from mt_dnn.console.launch import is_main_process

_PACKAGES = ("mt_dnn", "data_utils")


class _Console(logging.Handler):
    def __init__(self, *, all_to_stderr: bool) -> None:
        super().__init__()
        self.all_to_stderr = all_to_stderr
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if record.levelno < logging.WARNING:
            print(message, file=sys.stderr if self.all_to_stderr else sys.stdout, flush=True)
        elif message not in self._warned:
            self._warned.add(message)
            print(f"warning: {message}", file=sys.stderr, flush=True)


class _FileFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@contextmanager
def logging_to_console(*, all_to_stderr: bool = False) -> Iterator[None]:
    """Under torchrun or srun, only the first process speaks."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does with what it cannot show
    handler = _Console(all_to_stderr=all_to_stderr)
    before = [(logger, logger.level, logger.handlers, logger.propagate) for logger in map(logging.getLogger, _PACKAGES)]
    for logger, *_ in before:
        logger.setLevel(logging.INFO if is_main_process() else logging.ERROR)
        logger.handlers, logger.propagate = [handler], False
    raising, logging.raiseExceptions = logging.raiseExceptions, False  # a full disk must not print the log's traceback
    try:
        yield
    finally:
        logging.raiseExceptions = raising
        for logger, level, logger.handlers, logger.propagate in before:
            logger.setLevel(level)


@contextmanager
def news_only_from(*modules: str) -> Iterator[None]:
    """Keep other modules' news off the console. Warnings still show, and a run's file gets everything."""

    def shown(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING or record.name.startswith(modules)

    consoles = [handler for handler in logging.getLogger(_PACKAGES[0]).handlers if isinstance(handler, _Console)]
    for console in consoles:
        console.addFilter(shown)
    try:
        yield
    finally:
        for console in consoles:
            console.removeFilter(shown)


@contextmanager
def silenced() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def console_unless_configured() -> AbstractContextManager[None]:
    """From Python, a run speaks as the command does, unless the program has set up logging itself."""
    return nullcontext() if logging.getLogger(_PACKAGES[0]).hasHandlers() else logging_to_console()


@contextmanager
def logging_to_file(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(_FileFormat("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    for name in _PACKAGES:
        logging.getLogger(name).addHandler(handler)
    try:
        yield
    finally:
        for name in _PACKAGES:
            logging.getLogger(name).removeHandler(handler)
        with suppress(OSError):  # a full disk has been reported already
            handler.close()
