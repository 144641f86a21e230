"""A range is dated by its start, which takes from its end what it lacks: the month, the year, or a.m. and p.m."""

import re
from collections.abc import Callable

from mt_dnn.timelines.names import MONTH, MONTHS, SEASONS

_TO = r"(?: ?[-–—] ?| (?:to|and|until|till|through) )"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_HOUR = r"(?:1[0-2]|0?[1-9])(?:[:.]\d\d)?"
_PARTS_OF_YEAR = [
    rf"(?<![\d:]){_DAY} (?:of )?{MONTH}\.?|{MONTH}\.?(?: {_DAY})?",
    rf"\b(?:{'|'.join(SEASONS)})\b",
    r"\bq[1-4]\b",
]


def _on_the_dial(clock: str) -> tuple[int, int]:
    hour, minute, *_ = map(int, [*re.split("[:.]", clock), "0"])
    return hour % 12, minute


def _first_clock(found: re.Match[str]) -> str:
    """9-11 pm starts in the evening, and 11-1 pm in the morning. In "May 3 - 9 pm" the 3 is a day."""
    start, end, half = found.groups()
    if re.fullmatch(rf"\D*{MONTH}\.? ", found.string[: found.start()]):
        return f"{start}, {end} {half}m"
    if _on_the_dial(start) > _on_the_dial(end):
        half = "a" if half == "p" else "p"
    return f"{start} {half}m"


def _place_in_year(part: str) -> int:
    if month := re.search(MONTH, part):
        return MONTHS.index(month[0][:3])
    return SEASONS.get(part) or int(part.removeprefix("q"))


def _first_part(found: re.Match[str]) -> str:
    """November to February 2020 starts in 2019. Winter lies on both sides of New Year, so it shows no such turn."""
    start, own_year, end, year = found.groups()
    if own_year or not year:
        return start + (own_year or "")
    turns = end != "winter" and _place_in_year(start) > _place_in_year(end)
    return f"{start} {int(year) - turns}"


def _between(part: str) -> str:
    """A hyphen beside a letter has become a space."""
    return rf"({part})(,? \d{{4}})?(?:{_TO}|[ /])(?:the |early |mid |late )?({part})(?:,? (\d{{4}})(?![-–/]?\d))?"


TO_THEIR_STARTS: dict[str, str | Callable[[re.Match[str]], str]] = {
    rf"(?<![\d/.:-])({_HOUR}){_TO}({_HOUR}) ?([ap])\.?m\b\.?": _first_clock,
    **{_between(part): _first_part for part in _PARTS_OF_YEAR},
    rf"({MONTH}\.? {_DAY}){_TO}{_DAY}(?!:| ?[ap]\.?m\b)": r"\1",
    rf"\b({_DAY}){_TO}{_DAY}((?: of)? {MONTH})": r"\1\2",
    r"(\b\d{4}) (?:-|–|to|until|and) .*[a-z].*\d{4}$": r"\1",
}
