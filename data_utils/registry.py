"""Tables of named things that users may add to: metrics, losses, divergences, rules and edits."""

import re
from collections.abc import Mapping
from typing import TypeVar

from data_utils.errors import InputError, one_of

T = TypeVar("T")


class Registry(dict[str, T]):
    def __init__(self, kind: str, built_in: Mapping[str, T]) -> None:
        super().__init__(built_in)
        self.kind, self._built_in = kind, frozenset(built_in)

    def __missing__(self, name: str) -> T:
        raise InputError(f"the {self.kind} {self.unknown(name)}")

    @property
    def added(self) -> dict[str, T]:
        return {name: entry for name, entry in self.items() if name not in self._built_in}

    def register(self, name: str, entry: T) -> None:
        """A name of the user's may be registered again, as a notebook does when a cell is run twice."""
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w@.-]*", name):
            raise InputError(f"{name!r:.60} cannot name a {self.kind}. Use letters, digits and _ - . @ only.")
        if name.lower() in map(str.lower, self._built_in):
            raise InputError(f"the {self.kind} {name!r} is built in. Register yours under another name.")
        self[name] = entry

    def unknown(self, name: str) -> str:
        """What to say of a name that is not here."""
        others = f" {one_of(name, self)}" if self else ""
        return f"{name!r:.80} is neither built in nor registered. If a plug-in defines it, pass --plugin FILE.{others}"
