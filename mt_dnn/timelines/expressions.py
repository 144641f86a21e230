"""What one time expression means, given the dates around it."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from dateutil import parser
from text_to_num import alpha2digit

from mt_dnn.timelines.names import MONTH, SEASONS
from mt_dnn.timelines.periods import SOME_YEAR, UNITS, Period
from mt_dnn.timelines.ranges import TO_THEIR_STARTS

DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)(?:/(\d\d?)(?:/(?:\d\d){1,2})?|[.-](\d\d?)[.-](?:\d\d){1,2})(?![\d/])")
OVER_NEW_YEAR = timedelta(days=120)  # a date takes the year of the one before it, unless another brings it this near

_ONE_UNIT = "(minute|hour|day|weekend|week|month|quarter|year|decade|century)"
_UNIT = rf"{_ONE_UNIT}s?\b"
_COUNTED = re.compile(rf"(?<![\d/.,])(\d+) (?:[a-z]+ )?{_UNIT}")
_WEEKDAYS = [name.lower() for name in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")]
_WEEKDAY = re.compile(rf"\b({'|'.join(_WEEKDAYS)})(?:s|nes|rs|r|ur)?(?:day)?\b")
_CLOCK = re.compile(r"\b\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b\.?|\b\d\d?:\d\d(?::\d\d(?:\.\d+)?)?z?\b")
_HOLIDAY = r"(?:easter|good|holy|palm|ash|shrove|maundy|whit|black|cyber|super|bloody|holiday) \w+day"
_NO_ONE_DAY = re.compile(
    rf"\b(?:{_HOLIDAY}|(?:1 |a )(?:morning|afternoon|evening|night)|\w+day \w+(?:ing|noon|ight)s)\b"
)
_PARTS_OF_DAY = {"morning": "TMO", "afternoon": "TAF", "evening": "TEV", "night": "TNI"}
_FROM_ANCHOR = {"last": -1, "past": -1, "latest": -1, "this": 0, "current": 0, "next": 1, "coming": 1}
_FROM_PREVIOUS = {"the previous": -1, "the prior": -1, "that": 0, "same": 0, "the following": 1, "the next": 1}
_VAGUE = {
    "PRESENT_REF": r"\b(now|current|currently|present|these days|moment|today)\b",
    "PAST_REF": r"\b(recent|recently|past|previously|once|earlier|ago|the time)\b",
    "FUTURE_REF": r"\b(future|soon|later|term)\b",
}
_DURATIONS = {"minute": "PT{}M", "hour": "PT{}H", "weekend": "P{}WE", "decade": "P{}DE", "century": "P{}CE"}


def _with_colon(digits: re.Match[str]) -> str:
    """In "1900 GMT Tuesday" the digits are a time, and in "3 May 2020 GMT" a year."""
    is_year = digits[1] in ("19", "20") and re.search(rf"{MONTH}[\s.,]*(?:\d\d?\D+)?$", digits.string[: digits.start()])
    return digits[0] if is_year else f"{digits[1]}:{digits[2]} "


_REWORDINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"(?<=[a-z])-|-(?=[a-z])": " ",
    r"(?<=\d)t(?=\d\d:)": " ",
    r"(?<=\d),(?=\d{3}\b)": "",
    r"\b([01]\d|2[0-3])([0-5]\d) ?(?=gmt|utc|bst|[cemp][ds]?t\b|hrs|local)": _with_colon,
    r"\bfy ?(?=\d{4})": "",
    rf"(?:\bfy ?|(?<=\bq[1-4] )|\b({'|'.join(SEASONS)})(?: of)? )(?=\d\d$)": r"\1 '",
    r"['’]([0-4]\d)(?!\d)": r"20\1",
    r"['’]([5-9]\d)(?!\d)": r"19\1",
    **TO_THEIR_STARTS,
    r"(winter (?:of )?)(\d{4})[-–/]\d+$": lambda x: f"{x[1]}{int(x[2]) + 1}",  # it goes by its January
    r"\b(\d{4})[-/](\d\d)$": lambda x: x[1] if (int(x[1]) + 1) % 100 == int(x[2]) else x[0],  # 2011-12
    r"\bcenturies\b": "centurys",
    r"\bhalf an hour": "30 minutes",
    r"\bhalf a year": "6 months",
    r"\bhalf a century": "50 years",
    r"\b(?:a|one) year and a half": "18 months",
    r"\b(?:a )?fortnight": "two weeks",
    r"\bth(?:e|is) coming weekend": "this weekend",
    r"\bthis past weekend": "last weekend",
    r"\bthis coming\b": "coming",
    r"^the (\w+) before$": r"the previous \1",
    r"^the (\w+) after$": r"the next \1",
    r"\b(?:a )?couple(?: of)?\b": "two",
    rf"\ban? (?=(?:additional )?{_UNIT}|hundred)": "one ",
    r"\b(noon|midday)\b": "12:00",
    r"\b(?:the )?day before yesterday": "two days ago",
    r"\b(?:the )?day after tomorrow": "two days from now",
    r"\byesterday\b": "last day",
    r"\btomorrow\b": "next day",
    r"\btoday\b": "this day",
    r"\b(to|over)night\b": "this night",
    r"\bdaily\b": "every day",
    r"\bannual(ly)?\b": "every year",
    r"\b(hour|week|month|quarter|year)ly\b": r"every \1",
}


@dataclass(frozen=True)
class Context:
    anchor: Period | None = None  # the day on which the text was written
    previous: Period | None = None  # the last date before this one, for "the next day"
    nearby: Period | None = None  # a date that lends its year, in place of the anchor
    future: bool | None = None  # whether its event is still to come, if it has one
    day_first: bool = False
    word_before: str = ""
    is_first: bool = True  # whether no date has come since the dateline

    @property
    def latest(self) -> Period | None:
        """The date that the text has reached."""
        return self.anchor if self.is_first else self.previous


class Meaning(NamedTuple):
    value: str | None  # as in TimeML
    period: Period | None = None


class _Calendar(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """dateutil would read a year of two digits by today's date."""
        if year >= 100 or century_specified:
            return year
        return year + (2000 if year < 50 else 1900)


def _reworded(words: str) -> str:
    """In lower case, with numbers as digits, and with one wording for each meaning."""
    words = " ".join(words.lower().split())
    for pattern, replacement in _REWORDINGS.items():
        words = re.sub(pattern, replacement, words)
    return re.sub(r"\b(19|20) (\d\d)$", r"\1\2", alpha2digit(words, "en", threshold=0))


def _seen_from(words: str, context: Context, noun: str = "") -> tuple[Period | None, int | None]:
    """The date from which a word such as "next" counts, and its step. Without such a word there is no step."""
    for steps, base in ((_FROM_PREVIOUS, context.previous), (_FROM_ANCHOR, context.anchor)):
        for word, step in steps.items():
            if re.search(rf"\b{word} (?:fiscal )?{noun}", words):
                return base, step
    return context.nearby or context.anchor, None


def length_of(words: str) -> tuple[int, str] | None:
    """The count and the unit of "three days"."""
    counted = _COUNTED.search(_reworded(words))
    return (int(counted[1]), counted[2]) if counted else None


def exact_length(words: str) -> tuple[int, str] | None:
    """None for "two or three days", "two days and a half" and "a year and two months", which one count would belie."""
    words = _reworded(words)
    several = len(_COUNTED.findall(words)) > 1 or re.search(r"\d ?(?:-|–|to|or) ?\d|\bhalf\b", words)
    return None if several else length_of(words)


def _counted_from(words: str, context: Context) -> Period | None:
    """Three days ago, a year later, in two weeks."""
    length, base, sign = exact_length(words), None, 1
    if re.search(r"\bago\b", words):
        base, sign = context.anchor, -1
    elif re.search(r"\b(earlier|before)$", words):
        base, sign = context.latest, -1
    elif re.search(r"\b(later|after|afterwards?)$", words):
        base = context.latest if context.future else context.previous
    elif words.endswith("from now") or (context.future and "in" in (context.word_before, words.split()[0])):
        base = context.anchor
    return base.shifted(sign * length[0], length[1]) if base and length else None


def _pointed_at(words: str, unit: str, context: Context) -> Period | None:
    """Last week, the next day, that year."""
    if re.search(rf"\b(the last|past) {unit}", words):
        return None  # a length of time
    base, step = _seen_from(words, context, rf"{unit}\b")
    if step is not None and words != "this weekend":
        return base.shifted(step, unit) if base else None
    if not (anchor := context.anchor):
        return None
    if re.search(rf"\b(end|start|beginning|earlier|later) (of|in) (the )?{unit}|{unit}('s)? end", words):
        return anchor.shifted(0, unit)
    if words in ("this weekend", "the weekend", "the quarter"):
        future = context.future if words == "this weekend" else bool(context.future)
        return _nearest([anchor.shifted(n, unit) for n in (-1, 0, 1)], anchor, None, future)
    return None


def _nearest(candidates: list[Period | None], base: Period, step: int | None, future: bool | None) -> Period | None:
    """The Friday or the March that is meant, of those around `base`. A word such as "last" decides, or the tense."""
    periods = [period for period in candidates if period]
    if step == 1:
        return next((x for x in periods if x.start > base.start), None)
    if step == -1:
        return next((x for x in reversed(periods) if x.end <= base.start), None)
    if step == 0 or future is None:
        return min(periods, key=lambda period: abs(period.start - base.start), default=None)
    if future:
        return next((x for x in periods if x.end > base.start), None)
    return next((x for x in reversed(periods) if x.start <= base.start), None)


def _in_its_year(month: int, day: int, unit: str, words: str, context: Context) -> Period | None:
    """A part of the year, with the year that the words give, or else the one that fits the text."""

    def in_year(year: int, has_year: bool = True) -> Period | None:
        if day > calendar.monthrange(year, month)[1]:
            return None
        return Period.around(datetime(year, month, day), unit, has_year)

    if stated := re.search(r"\b\d{4}\b", words):
        return in_year(int(stated[0]))
    if said := re.search(r"(\d+ )?\b(years?\b(?: ago| earlier| before| later| after)?)", words):
        year = _pointed_at(words, "year", context) or _counted_from(f"{said[1] or '1 '}{said[2]}", context)
        return in_year(year.start.year) if year else None
    base, step = _seen_from(words, context)
    if base is None:
        return in_year(SOME_YEAR, has_year=False) if step is None else None
    if not base.is_within_a("season"):
        return in_year(base.start.year + (step or 0)) if base.unit == "year" else None
    if step == 0 and unit != "season":
        return in_year(base.start.year, base.has_year)
    candidates = [in_year(base.start.year + n, base.has_year) for n in (-1, 0, 1)]
    if base == context.anchor:
        return _nearest(candidates, base, step, context.future)
    nearest = _nearest(candidates, base, step, None)
    is_far = step is None and nearest and abs(nearest.start - base.start) > OVER_NEW_YEAR
    return candidates[1] if is_far else nearest


def _weekday(number: int, words: str, context: Context) -> Period | None:
    if re.search(r"\bweek\b", words):
        week = _pointed_at(words, "week", context)
        return Period(week.start + timedelta(days=number), "day") if week else None
    base, step = _seen_from(words, context)
    if not (base and base.has_year):
        return None
    if step == 0 and base == context.anchor and context.future is not None:
        step = None  # the tense says which is "this Friday"
    ahead = (number - base.start.weekday()) % 7
    return _nearest([base.shifted(ahead + days, "day") for days in (-7, 0, 7)], base, step, bool(context.future))


def _calendar_date(words: str, context: Context) -> Period | None:
    """A date that names its month. What does not change with dateutil's default is what the words state."""
    digits = DAY_AND_MONTH.search(words)
    day_first = digits is not None and (context.day_first or int(digits[1]) > 12)
    words = re.sub(r"\b(?:\d\w\w|last) (?:\d+ )?(?:weeks?|weekend|half|days|\w+day) (?:of|in)\b", "", words)
    bare = re.sub(rf"[,']|\b\d+ (?:o.clock|(?=[a-z]+s\b|year){_UNIT})|\bat \d\d?$", " ", _WEEKDAY.sub("", words))
    one, other = (
        parser.parse(bare, _Calendar(dayfirst=day_first), default=default, fuzzy=True, ignoretz=True)
        for default in (datetime(SOME_YEAR, 1, 1), datetime(SOME_YEAR + 4, 3, 2))
    )
    unit = "day" if one.day == other.day else "month"
    if one.month != other.month:
        return None
    if one.year == other.year:
        return Period.around(one, unit)
    return _in_its_year(one.month, one.day, unit, words, context)


def _period(words: str, context: Context) -> Period | None:
    if re.search(rf"{MONTH}|\d[/.-]\d\d?[/.-]\d|\d/\d+\b(?! {_UNIT})|\b\d{{4}}-(0\d|1[0-2])\b", words):
        return _calendar_date(words, context)
    if quarter := re.search(r"\bq([1-4])\b|\b([1-4])(?:st|nd|rd|th) (?:fiscal )?quarter", words):
        return _in_its_year(3 * int(quarter[1] or quarter[2]), 1, "quarter", words, context)
    if season := re.search(rf"\b({'|'.join(SEASONS)})\b", words):
        return _in_its_year(SEASONS[season[1]], 1, "season", words, context)
    if decade := re.search(r"\b(\d{3}0)'?s\b", words):
        return Period.around(datetime(int(decade[1]), 1, 1), "century" if re.match(r"1\d00", decade[1]) else "decade")
    if century := re.search(r"\b(\d\d?)(?:st|nd|rd|th) century", words):
        return Period.around(datetime(100 * int(century[1]) - 100, 1, 1), "century")
    if year := re.search(rf"\b[12]\d{{3}}\b(?! {_UNIT})", words):
        return Period.around(datetime(int(year[0]), 1, 1), "year")
    if weekday := _WEEKDAY.search(words):
        plain = not re.search(r"\d", words)
        return _weekday(_WEEKDAYS.index(weekday[1]), words, replace(context, nearby=None)) if plain else None
    if unit := re.search(rf"\b{_UNIT}", words):
        return _counted_from(words, context) or _pointed_at(words, unit[1], context)
    return None


def _at_clock(clock: str, day: Period, part: str | None, previous: Period | None) -> Period:
    """`previous` is the date that gave the day, if the words did not."""
    moment = parser.parse(re.sub(r"^(\d+)\.", r"\1:", clock), default=day.start, ignoretz=True)
    late_before = previous is not None and previous.unit == "minute" and previous.start.hour >= 18
    if part == "night" and moment.hour == 12:
        moment = moment.replace(hour=0)
    if moment.hour < 6 and (part == "night" or (late_before and part in (None, "morning"))):
        moment += timedelta(days=1)  # the small hours
    elif part not in (None, "morning") and moment.hour < 12 and "m" not in clock:
        moment += timedelta(hours=12)
    return Period(moment.replace(second=0, microsecond=0), "minute", day.has_year)


def _dated(words: str, context: Context) -> Meaning | None:
    """A period, with the time of day if the words give one."""
    clock, part = _CLOCK.search(words), re.search(rf"\b({'|'.join(_PARTS_OF_DAY)})\b", words)
    rest = _CLOCK.sub("", words)
    if part:
        rest = rest.replace(part[0], "day")
    period, previous = _period(rest, context), None
    if (clock or part) and not (period or _WEEKDAY.search(rest) or _seen_from(rest, context)[1] is not None):
        previous = context.latest
        period = previous.shifted(0, "day") if previous else None
    if period is None:
        return None
    if clock and period.unit == "day":
        period = _at_clock(clock[0], period, part[0] if part else None, previous)
    if part and period.unit == "day":
        return Meaning(period.timex() + _PARTS_OF_DAY[part[0]], period)
    return Meaning(period.timex(), period)


def _undated(words: str) -> str | None:
    """A length of time, or a vague one such as "recently"."""
    unit, length = re.search(rf"\b{_UNIT}", words), length_of(words)
    if not length and (not unit or words.endswith("ago")):
        return next((value for value, pattern in _VAGUE.items() if re.search(pattern, words)), None)
    _, pointer = _seen_from(words, Context(), rf"{_ONE_UNIT}\b")
    if not unit or re.search(r"(ago|earlier|later)$", words) or (pointer is not None and not words.startswith("the")):
        return None  # a date that lacks its anchor
    count, name = length or ("X" if unit[0].endswith("s") else 1, unit[1])
    if name in ("decade", "century") and isinstance(count, int):
        count, name = count * UNITS[name].years, "year"
    return _DURATIONS.get(name, "P{}" + name[0].upper()).format(count)


def is_only_a_clock(words: str) -> bool:
    return bool(_CLOCK.fullmatch(_reworded(words)))


def meaning_of(words: str, context: Context) -> Meaning:
    words = _reworded(words)
    if _NO_ONE_DAY.search(words) and not re.search(rf"{MONTH}|\d{{4}}", words):
        return Meaning(None)
    if re.search(r"\b(every|each|bce?|b\.c)\b", words):
        return Meaning(_undated(words))
    try:
        return _dated(words, context) or Meaning(_undated(words))
    except (ValueError, OverflowError):  # no such day, or none that a calendar of four digits has
        return Meaning(None)
