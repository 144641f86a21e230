"""Translating a command line for one of upstream's scripts into ours."""

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from data_utils.errors import InputError
from mt_dnn.compat.scripts import Script

log = logging.getLogger(__name__)

_TORCHRUN = " Several GPUs are used when torchrun starts the command."


@dataclass
class Flags:
    """A command line in three parts: our flags, those that the command acts on itself, and those without effect."""

    argv: list[str] = field(default_factory=list)
    extras: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)

    def report_unused(self) -> None:
        """One line for the flags without effect, among them the extras that the command has not taken."""
        if names := list(dict.fromkeys([*self.unused, *self.extras])):
            hint = _TORCHRUN if "multi_gpu_on" in names else ""
            log.warning("These MT-DNN flags have no effect: %s.%s", ", ".join(f"--{name}" for name in names), hint)


def _upstream_name(script: Script, spelled: str) -> str | None:
    """The flag of upstream's that is meant, if any. As in argparse, a prefix stands for the one flag that has it."""
    name = spelled[2:].replace("-", "_")
    if not (spelled.startswith("--") and name):
        return None
    current = {*script.shared, *script.rewrites, *script.extras, *script.unused, *script.switches} - {*script.older}
    if name in current or name in script.older:
        return name
    ours = {*script.settings.model_fields, "model"}
    if name in ours or not any(flag.startswith(name) for flag in current):
        return None
    matches = sorted(flag for flag in current | ours if flag.startswith(name))
    if len(matches) > 1:
        raise InputError(f"{spelled} could mean {', '.join(f'--{flag}' for flag in matches)}. Write it in full.")
    return matches[0]


def translate(script: Script, argv: Sequence[str]) -> Flags:
    """Words that are not upstream's pass through, for the parser to take or refuse."""
    flags, words = Flags(), deque(argv)
    while words:
        word = words.popleft()
        spelled, equals, value = word.partition("=")
        name = _upstream_name(script, spelled)
        if name is None or name in script.shared:
            flags.argv.append(f"--{name}{equals}{value}" if name else word)
            continue
        if not equals and name not in script.switches:
            if words and not words[0].startswith("--"):
                value = words.popleft()
            elif name == "cuda" or name in script.older:  # these are also met as switches
                value = "1"
            else:
                raise InputError(f"--{name} needs a value. Give it one, or remove it.")
        rewrite = script.rewrites.get(name) or script.older.get(name)
        if name in script.extras:
            flags.extras[name] = value
        elif rewrite and (ours := rewrite(value)) is not None:
            flags.argv = ours + flags.argv if name in script.older else flags.argv + ours  # a current flag wins
        else:
            flags.unused.append(name)
    return flags
