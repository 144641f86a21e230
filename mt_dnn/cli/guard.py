"""Turning what a user can mend into one message and an exit status."""

import errno
import os
import sys
from collections.abc import Callable

from data_utils.errors import InputError
from data_utils.tables import printable
from mt_dnn.console.logs import is_main_process, logging_to_console
from mt_dnn.console.signals import Stopped


def _explained(error: BaseException) -> str | None:
    """The message for a failure that is not an error of this program."""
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
            print(f"error: {printable(message)}", file=sys.stderr)
        return 1
    return 0
