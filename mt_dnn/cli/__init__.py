"""The command line. `--help` and errors in the settings come before torch is imported."""

import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from data_utils.errors import InputError, one_of
from mt_dnn.cli import corpus, demo, fit, models, pipeline, score, study, timeline
from mt_dnn.cli.guard import guarded

__all__ = ["main"]

COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    command.__name__: command
    for command in (
        *(demo.demo, fit.fit, corpus.corpus, pipeline.prepro, pipeline.train, pipeline.predict, score.score),
        *(timeline.timeline, study.sweep, study.report, study.robustness, models.info, models.export, models.convert),
    )
}


def _usage() -> str:
    lines = [f"  {name:<11} {(command.__doc__ or '').splitlines()[0]}" for name, command in COMMANDS.items()]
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
        COMMANDS[name](flags)
    else:
        raise InputError(f"{name!r} is not a command. {one_of(name, COMMANDS)}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run `mt-dnn` with these arguments, and return its exit status.

    Example:
        >>> from mt_dnn.cli import main
        >>> status = main(["info", "runs/first"])
    """
    name, *flags = (sys.argv[1:] if argv is None else argv) or ["--help"]
    return guarded(lambda: _dispatch(name, flags))
