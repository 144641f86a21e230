"""Rows made by rule, for what the news corpora lack. They are model-labelled. `templates.yml` has the grammar."""

import calendar
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import yaml

from data_utils.corpora.corpus import Row, mark_events
from data_utils.corpora.events.annotations import Sentence
from data_utils.text.marks import Span

ORDER_PAIRS = {"train": 875, "dev": 100, "test": 200}
STATEMENTS = 1100

Grammar = dict[str, list[str]]

_SLOT = re.compile(r"\{(\w+) ?([^}]*)\}")
_CHOICE = re.compile(r"\[(.*?)\|(.*?)\]")
_STARRED = re.compile(r"\*(.+?)\*")
_MENTION = re.compile(r"<([^>]*)>(.+?)</>")
_JOINED = re.compile(r"</e1>[^.,;\"<]* (before|after) (?:\w+ ){0,3}<e2>")
_NUMBERS = {
    "Y": [str(year) for year in range(1850, 2036)] + [str(year) for year in range(2000, 2031)] * 6,
    "yy": [f"{year:02}" for year in range(100)],
    "m": [str(month) for month in range(1, 13)],
    "mm": [f"{month:02}" for month in range(1, 13)],
    "d": [str(day) for day in range(1, 29)],
    "dd": [f"{day:02}" for day in range(1, 29)],
    "Month": calendar.month_name[1:],
    "Mon": calendar.month_abbr[1:],
    "Weekday": calendar.day_name[:],
}


@cache
def _grammar(split: str) -> Grammar:
    written: dict[str, Any] = yaml.safe_load(Path(__file__).with_suffix(".yml").read_text(encoding="utf-8"))
    grammar: Grammar = _NUMBERS | written["all"] | written[split]
    for phrase in grammar.pop("verbs"):
        forms, _, rest = phrase.partition(" ")
        base, gerund, past, *participle = forms.split("/")
        for symbol, form in {"do": base, "doing": gerund, "did": past, "done": [past, *participle][-1]}.items():
            grammar.setdefault(symbol, []).append(f"*{form}* {rest}".strip())
    return grammar


def _expand(template: str, grammar: Grammar, rng: Random) -> str:
    """Fill the slots. A slot's notes go to the starred words that fill it: <notes>words</>."""

    def fill(slot: re.Match[str]) -> str:
        filled = _expand(rng.choice(grammar[slot[1]]), grammar, rng)
        return _STARRED.sub(rf"<{slot[2]}>\1</>", filled) if slot[2] else filled

    return _SLOT.sub(fill, template)


def _write(template: str, grammar: Grammar, seed: str) -> tuple[str, dict[Span, set[str]]]:
    """A text, and the notes on its events and times."""
    marked = " ".join(_STARRED.sub(r"<>\1</>", _expand(template, grammar, Random(seed))).split())
    marked = re.sub(r" (?=[,.])", "", marked)
    marked = re.sub(r"(^|(?<=[a-z>]\. ))(<[^>]*>)?([a-z])", lambda x: (x[2] or "") + x[3].upper(), marked)
    text, notes = "", {}
    while mention := _MENTION.search(marked):
        text += marked[: mention.start()]
        notes[len(text), len(text) + len(mention[2])] = set(mention[1].split())
        text, marked = text + mention[2], marked[mention.end() :]
    return text + marked, notes


def order_rows(split: str) -> list[Row]:
    """Pairs of rows that differ only in what decides their label. Each split has its own templates and verbs."""
    grammar, rows = _grammar(split), []
    for number in range(ORDER_PAIRS[split]):
        template, group = grammar["order"][number % len(grammar["order"])], f"order-{split}-{number}"
        for choice in (1, 2):
            text, notes = _write(_CHOICE.sub(rf"\{choice}", template), grammar, group)
            first, second = (span for span, own in notes.items() if own & {"x", "y"})
            label = "BEFORE" if ("x" in notes[first]) == (choice == 1) else "AFTER"
            rows.append(Row(f"{group}#{choice}", label, (mark_events(text, first, second),), group))
    return rows


def reversed_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows whose label is the word between their events, with the opposite word and label."""
    for row in rows:
        text = row.texts[0]
        if (joined := _JOINED.search(text)) and joined[1].upper() == row.label:
            other = "after" if joined[1] == "before" else "before"
            changed = text[: joined.start(1)] + other + text[joined.end(1) :]
            yield Row(f"{row.uid}-reversed", other.upper(), (changed,), row.group)


def statements() -> list[Sentence]:
    """Notes, list items and plain prose, with today's ways to write a date."""
    grammar, made = _grammar("train"), []
    for number in range(STATEMENTS):
        text, notes = _write(grammar["statement"][number % len(grammar["statement"])], grammar, f"statement-{number}")
        times = [span for span, own in notes.items() if "time" in own]
        events: dict[Span, str | None] = {
            span: min(own & {"denied", "planned", "possible"}, default="fact")
            for span, own in notes.items()
            if span not in times
        }
        links = {time: {event for event in events if notes[event] & notes[time]} for time in times}
        made.append(Sentence(f"statement-{number}#0", text, events, times, links))
    return made
