"""The one exception for bad input, and a collector that reports several errors together."""

import difflib
import importlib.util
from collections.abc import Iterable
from pathlib import Path

ERRORS_SHOWN = 20


class InputError(ValueError):
    """Something that the user can mend. The message names the place, the cause and the remedy.

    Example:
        >>> try:
        ...     predictor.predict("duration", ["No event is marked here."])
        ... except mt_dnn.InputError as error:
        ...     print(error)
        rows[0]: the task has events, so the text must hold <e1>...</e1> exactly once.
    """


def located(path: Path | str, line: int | None, message: str) -> str:
    return f"{path}: {message}" if line is None else f"{path}, line {line}: {message}"


def one_of(given: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, and the choices."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(given.casefold(), by_folded, n=1)
    choices = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return (f"Did you mean {by_folded[near[0]]!r}? " if near else "") + f"Use one of: {choices}."


def require_packages(packages: Iterable[str], feature: str) -> None:
    if missing := [name for name in packages if not importlib.util.find_spec(name)]:
        raise InputError(f"{feature} needs packages that are not installed. Run: pip install {' '.join(missing)}")


class Errors:
    """Gathers errors, so that one run shows the user all that there is to mend."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self.count = 0

    def add(self, path: Path | str, line: int | None, message: str) -> None:
        self.note(located(path, line, message))

    def note(self, message: str) -> None:
        """Add an error whose message already says where it is."""
        if message in self.messages:
            return
        self.count += 1
        if len(self.messages) < ERRORS_SHOWN:
            self.messages.append(message)

    def extend(self, other: "Errors") -> None:
        for message in other.messages:
            self.note(message)
        self.count += other.count - len(other.messages)

    def check(self) -> None:
        """Raise what has been gathered, if anything."""
        if self.count == 1:
            raise InputError(self.messages[0])
        if self.count:
            rest = [f"... and {self.count - len(self.messages):,} more"] if self.count > len(self.messages) else []
            raise InputError("\n  ".join([f"{self.count:,} problems:", *self.messages, *rest]))
