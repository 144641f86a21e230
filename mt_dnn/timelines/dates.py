"""The dates of a whole text: its anchor, the years that it leaves out, and how it writes day and month."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import zip_longest
from typing import NamedTuple

from data_utils.text.marks import Span
from mt_dnn.timelines.expressions import DAY_AND_MONTH, Context, exact_length, is_only_a_clock, length_of, meaning_of
from mt_dnn.timelines.periods import Period

LONGEST_DATELINE = 80  # characters on either side of its date

_NAME = r"[A-Z][\w.'’-]*"
_PLACE = rf"(?:{_NAME},? (?:(?:de|del|do|la|am|upon) )?){{0,4}}{_NAME}"
_OF_THE_TEXT = "(?:writing|report|issue|publication|letter|note|visit|service|meeting)"
_ISSUED = "(?:first |last )?(?:published|posted|updated|sent|written)"
_LABEL = rf"(?i:(?:{_OF_THE_TEXT} )?dated?|date of {_OF_THE_TEXT}|{_ISSUED})(?: on)?[:*]*"
_AGENCY = r"(?: \([\w ]+\)| /[\w -]+/)?"
_DATELINE = re.compile(  # the date is at the @
    rf"(?!\s*[-*•]\s(?!\W*{_LABEL}))\W*(?:"  # a list item needs a label
    rf"(?:(?:{_LABEL}|{_PLACE}(?:,| [|·])) *)?(?:\w+day,? )?@(?:,? (?:at )?\d\d?[:.]\d\d[\w .:+]{{0,12}})?\W*$"
    rf"|(?!(?:On )?\w+day,){_PLACE}(?:{_AGENCY}(?:, | \(| [-–—] )| \(\w+\) )@\)?{_AGENCY} ?[-–—_:])"
)
_RUNS_ON = re.compile(r"(?::|\b(?:on|in|of|by|from|to|and|since|until|before|after))$")
_TO_ITS_DAY = re.compile(r",?\s+(?:on\s+)?")
_TO_ITS_END = re.compile(r"\s*(?:to|and|until|[-–])\s*")


class Mention(NamedTuple):
    """A time expression in the text."""

    span: Span
    block: int  # the number of its paragraph or list item
    future: bool | None  # whether its event is still to come, if it has one


class Reading(NamedTuple):
    value: str | None
    period: Period | None
    uncertain: bool = False
    orders: bool = True  # whether it can be trusted to order events
    is_dateline: bool = False
    lies_ahead: bool = False  # of the day on which the text was written

    @property
    def date(self) -> str | None:
        return self.period.iso() if self.period else None


def separate_times(text: str, span: Span) -> list[Span]:
    """The tagger may run a date and a length of time together, as in "Monday, two days after"."""
    date_words, comma, rest = text[slice(*span)].rpartition(", ")
    if date_words and length_of(rest):
        return [(span[0], span[0] + len(date_words)), (span[0] + len(date_words + comma), span[1])]
    return [span]


def _is_dateline(text: str, span: Span) -> bool:
    """Whether a date stands alone on its line, or after a label, or between a place and a dash.

    A date that goes on from the line above is read together with it.
    """
    above, before = ["", *text[max(span[0] - LONGEST_DATELINE, 0) : span[0]].split("\n")][-2:]
    above, after = above.rstrip(), text[span[1] : span[1] + LONGEST_DATELINE].partition("\n")[0]
    ends_a_sentence = after.startswith(".") and above[-1:].islower()
    if not before.strip() and (_RUNS_ON.search(above) or ends_a_sentence):
        before = f"{above} {before}"
    return bool(_DATELINE.match(f"{before}@{after}"))


def words_before(text: str, span: Span) -> list[str]:
    """The last two."""
    return ["", "", *re.findall(r"\w+|[^\w\s]", text[max(span[0] - 20, 0) : span[0]].lower())][-2:]


def _completed(text: str, span: Span, following: Span, context: Context) -> Context:
    """In "at 10:30 on Monday" and in "from March to May 2020", the second time has what the first lacks."""
    words, gap, rest = text[slice(*span)], text[span[1] : following[0]], text[slice(*following)]
    bare = Context(day_first=context.day_first)
    if _TO_ITS_DAY.fullmatch(gap) and is_only_a_clock(words):
        value, day = meaning_of(rest, context)
        if value is None or (day and day.unit == "day"):
            return replace(bare, anchor=day)
    elif _TO_ITS_END.fullmatch(gap) and meaning_of(words, bare).period:
        end = meaning_of(rest, bare).period
        if end and end.has_year and end.is_within_a("month"):
            return replace(bare, anchor=end, future=False)
    return context


def _read(text: str, mentions: Sequence[Mention], written: date | None, day_first: bool) -> list[Reading]:
    anchor = Period.around(datetime(written.year, written.month, written.day), "day") if written else None
    readings: list[Reading] = []
    previous = last_with_month = None
    in_block: dict[int, Period] = {}  # the last date there that needs no other
    is_first = True
    for (span, block, future), following in zip_longest(mentions, mentions[1:]):
        words = text[slice(*span)]
        alone = meaning_of(words, Context(day_first=day_first)).period
        stated = alone if alone and alone.has_year else None
        is_dateline = stated is not None and stated.is_within_a("day") and _is_dateline(text, span)
        if stated and is_dateline and not written:
            anchor = stated.shifted(0, "day")
        nearby = in_block.get(block)
        if not anchor:
            nearby = nearby or last_with_month
        elif nearby and (future or not nearby.is_within_a("month") or nearby.start.year + 1 >= anchor.start.year):
            nearby = None  # news, which looks back from its own day
        context = Context(anchor, previous, nearby, future, day_first, words_before(text, span)[-1], is_first)
        if following and following.block == block:
            context = _completed(text, span, following.span, context)
        value, period = meaning_of(words, context)
        lies_ahead = bool(period and anchor and period.start.date() > anchor.start.date())
        readings.append(Reading(value, period, is_dateline=is_dateline, lies_ahead=lies_ahead))
        if is_dateline and stated and stated.shifted(0, "day") == anchor:
            previous, is_first = None, True
        elif period or value is None or re.search(r"\b(later|earlier|ago)$", words):
            previous, is_first = period, False  # "the next day" cannot count past a date that is unknown
        if period and alone and period.is_within_a("month"):
            last_with_month = period
        if period and (stated or (alone and nearby)):
            in_block[block] = period
    return readings


def _ways_to_write(text: str, mentions: Sequence[Mention]) -> set[bool]:
    """Whether the day comes first, by each date in digits that shows it."""
    found = (DAY_AND_MONTH.search(text[slice(*mention.span)]) for mention in mentions)
    numbers = [(int(x[1]), int(x[2] or x[3]), "." in x[0]) for x in found if x]
    return {first > 12 or dots > (second > 12) for first, second, dots in numbers if max(first, second) > 12 or dots}


def _ranking(readings: Sequence[Reading]) -> list[int]:
    return [n for _, n in sorted((reading.period, n) for n, reading in enumerate(readings) if reading.period)]


def read_dates(text: str, mentions: Sequence[Mention], written: date | None) -> list[Reading]:
    """Where nothing shows how to read 03/04, it is an uncertain March. It orders events if April would do so alike."""
    ways = _ways_to_write(text, mentions)
    if len(ways) == 1:
        return _read(text, mentions, written, ways.pop())
    month_first, day_first = (_read(text, mentions, written, way) for way in (False, True))
    agree = _ranking(month_first) == _ranking(day_first)
    return [
        one if one == other else one._replace(uncertain=True, orders=agree)
        for one, other in zip(month_first, day_first, strict=True)
    ]


def date_by_gap(text: str, gap: Span, events: dict[int, Span], dates: dict[int, Reading]) -> tuple[int, Reading] | None:
    """In "she left on Monday, two days after he came", the date of the one event gives that of the other."""
    length, way = exact_length(text[slice(*gap)]), re.compile(r"\s+(after|before)\s").match(text, gap[1])
    earlier, later = [n for n, x in events.items() if x < gap], [n for n, x in events.items() if x > gap]
    if not (length and way and earlier and later):
        return None
    count, unit = length
    main, other, sign = earlier[-1], later[0], -1 if way[1] == "after" else 1
    for known, unknown, step in ((main, other, sign * count), (other, main, -sign * count)):
        base = dates[known].period if known in dates and unknown not in dates else None
        if base and (period := base.shifted(step, unit)):
            return unknown, Reading(period.timex(), period, uncertain=True, orders=dates[known].orders)
    return None
