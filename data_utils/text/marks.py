"""The marks that tasks may declare in their text: events and a question."""

import re
from dataclasses import dataclass

from data_utils.errors import InputError

# What the encoder sees around an event. Signs that every vocabulary has need no new embeddings.
EVENT_SIGNS = {"e1": "@", "e2": "#"}

MARK = re.compile(r"<(/?)(e1|e2|q)>")

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Marked:
    """A text without its marks, and the characters that each mark enclosed."""

    text: str
    spans: dict[str, Span]

    def part(self, name: str) -> str:
        start, end = self.spans.get(name, (0, 0))
        return self.text[start:end]


def unmark(text: str, names: tuple[str, ...], *, signs: bool) -> Marked:
    """Take out the marks called `names`, leaving event signs in their place if `signs` is set."""
    out, done = "", 0
    opened: dict[str, int] = {}
    spans: dict[str, Span] = {}
    for match in MARK.finditer(text) if names else ():
        closing, name = match.groups()
        if name not in names:
            continue
        out += text[done : match.start()]
        done = match.end()
        sign = EVENT_SIGNS.get(name) if signs else None
        if name in spans or bool(closing) != (name in opened):
            raise InputError(f"{match.group()} is repeated or out of place. Write <{name}>...</{name}> once.")
        if not closing:
            out += f"{sign} " if sign else ""
            opened[name] = len(out)
            continue
        start = opened.pop(name)
        inside = out[start:]
        if not inside.strip():
            raise InputError(f"<{name}></{name}> holds no text. Put the words between the two marks.")
        spans[name] = (len(out) - len(inside.lstrip()), start + len(inside.rstrip()))
        out += f" {sign}" if sign else ""
    for name in opened:
        raise InputError(f"<{name}> is never closed. Add </{name}>.")
    return Marked(out + text[done:], spans)


def second_comes_first(text: str) -> bool:
    return text.find("<e2>") < text.find("<e1>")


def swap_events(text: str) -> str:
    return re.sub(r"<(/?)e([12])>", lambda mark: f"<{mark[1]}e{3 - int(mark[2])}>", text)


def declared(events: int, question: bool) -> tuple[str, ...]:
    return (*tuple(EVENT_SIGNS)[:events], *(("q",) if question else ()))
