"""The command line. `--help` and faults in the settings come before torch is imported."""

import errno
import os
import sys
from collections.abc import Callable, Sequence

from data_utils.errors import InputError, one_of
from mt_dnn.cli.commands import COMMANDS
from mt_dnn.logs import is_main_process, logging_to_console
from mt_dnn.signals import Stopped

__all__ = ["main"]


def _usage() -> str:
    lines = [f"  {name:<9} {(command.__doc__ or '').splitlines()[0]}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: mt-dnn COMMAND [flags]", "", *lines, "", "`mt-dnn COMMAND --help` lists its flags."])


def _explained(error: BaseException) -> str | None:
    """The message for a failure that is not a fault of this program."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        place = f" while writing {error.filename}" if error.filename else ""
        return f"the disk is full{place}. What was saved before is whole. Free some space; a run goes on with --resume."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'a file'}: {error.strerror}. Check the path and its permissions."
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
        return (
            "out of memory. What was saved before is whole. Try --activation_checkpointing, a smaller --batch_size "
            "with more --grad_accumulation_step, a lower --max_seq_len, or a lower --tokens_per_batch_eval."
        )
    return None


def guarded(command: Callable[[], None]) -> int:
    """Run a command with the log on the console, and turn what the user can mend into a message and a status."""
    try:
        with logging_to_console():
            command()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as stop:
        if is_main_process():
            print(str(stop) or "Interrupted.", file=sys.stderr)
        return stop.exit_status if isinstance(stop, Stopped) else 130
    except Exception as error:
        message = _explained(error)
        if message is None:
            raise
        if is_main_process() or not isinstance(error, InputError):
            print(f"error: {message}", file=sys.stderr)
        return 1
    return 0


def _dispatch(name: str, flags: Sequence[str]) -> None:
    if name in ("-h", "--help"):
        print(_usage())
    elif name in COMMANDS:
        COMMANDS[name](flags)
    else:
        raise InputError(f"{name!r} is not a command. {one_of(name, COMMANDS)}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run `mt-dnn` with these arguments, and return its exit status."""
    name, *flags = (sys.argv[1:] if argv is None else argv) or ["--help"]
    return guarded(lambda: _dispatch(name, flags))
