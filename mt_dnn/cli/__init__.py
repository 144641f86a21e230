"""The command line. `--help` and errors in the settings come before torch is imported."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version

from data_utils.errors import InputError, one_of
from mt_dnn.cli.guard import guarded
from mt_dnn.console.launch import refuse_several_processes

__all__ = ["main"]

# Each command's module. Only that of the command which runs is imported.
COMMANDS = {
    "demo": "demo",
    "fit": "fit",
    "corpus": "corpus",
    "prepro": "pipeline",
    "train": "pipeline",
    "predict": "pipeline",
    "serve": "serve",
    "score": "score",
    "timeline": "timeline",
    "sweep": "study",
    "report": "study",
    "robustness": "study",
    "info": "models",
    "export": "models",
    "convert": "models",
}


def _command(name: str) -> Callable[[Sequence[str]], None]:
    command: Callable[[Sequence[str]], None] = getattr(import_module(f"mt_dnn.cli.{COMMANDS[name]}"), name)
    return command


def _usage() -> str:
    lines = [f"  {name:<11} {(_command(name).__doc__ or '').splitlines()[0]}" for name in COMMANDS]
    return "\n".join(
        [
            "usage: mt-dnn COMMAND [flags], or mt-dnn --version",
            "",
            *lines,
            "",
            "`mt-dnn COMMAND --help` lists its flags.",
        ]
    )


def _dispatch(name: str, flags: Sequence[str]) -> None:
    if name in ("-h", "--help"):
        print(_usage())
    elif name == "--version":
        print(f"mt-dnn {version('mt-dnn-adversarial')}")
    elif name in COMMANDS:
        if name not in ("train", "predict"):
            refuse_several_processes(name)
        _command(name)(flags)
    else:
        raise InputError(f"{name!r} is not a command. {one_of(name, COMMANDS)}")


@contextmanager
def _without_full_collections() -> Iterator[None]:
    """The imports make some 400,000 lasting objects. Walking them, also at exit, was a third of a short command."""
    before = gc.get_threshold()
    gc.set_threshold(*before[:2], 200)  # the imports come to about 90 of these
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `mt-dnn` with these arguments, and return its exit status.

    Example:
        >>> from mt_dnn.cli import main
        >>> status = main(["info", "runs/first"])
    """
    name, *flags = (sys.argv[1:] if argv is None else argv) or ["--help"]
    with _without_full_collections():
        return guarded(lambda: _dispatch(name, flags))
