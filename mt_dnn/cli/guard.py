"""Turning what a user can mend into one message and an exit status."""

import os
import sys
from collections.abc import Callable

from data_utils.errors import InputError
from data_utils.tables import printable
from mt_dnn.console.failures import explain
from mt_dnn.console.launch import is_main_process
from mt_dnn.console.logs import logging_to_console
from mt_dnn.console.signals import Stopped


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
        message = explain(error)
        if message is None:
            raise
        if is_main_process() or not isinstance(error, InputError):
            print(f"error: {printable(message)}", file=sys.stderr)
        return 1
    return 0
