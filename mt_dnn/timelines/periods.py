"""A date that is no finer than its words: a year, a season, a week, a day."""

from datetime import datetime
from typing import NamedTuple, Self

from dateutil.relativedelta import relativedelta

UNITS = {  # from the finest up
    "minute": relativedelta(minutes=1),
    "hour": relativedelta(hours=1),
    "day": relativedelta(days=1),
    "weekend": relativedelta(days=2),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "season": relativedelta(months=3),
    "year": relativedelta(years=1),
    "decade": relativedelta(years=10),
    "century": relativedelta(years=100),
}
SOME_YEAR = 2000  # stands in for a year that the text does not give. It has a 29 February
LAST_YEAR = 9900  # so that a period's end is a date too

_SEASONS = {3: "SP", 6: "SU", 9: "FA", 12: "WI"}
_ISO = {"minute": "-%m-%dT%H:%M", "hour": "-%m-%dT%H", "day": "-%m-%d", "month": "-%m", "year": ""}


class Period(NamedTuple):
    start: datetime
    unit: str
    has_year: bool = True

    @classmethod
    def around(cls, moment: datetime, unit: str, has_year: bool = True) -> Self:
        """The calendar's day, week or other unit that holds the moment."""
        day = datetime(moment.year, moment.month, moment.day)
        match unit:
            case "minute" | "hour":
                start = moment if unit == "minute" else moment.replace(minute=0)
            case "day":
                start = day
            case "week" | "weekend":
                start = day + relativedelta(days=(5 if unit == "weekend" else 0) - day.weekday())
            case "month" | "quarter" | "season":
                months = {"month": 0, "quarter": (day.month - 1) % 3, "season": day.month % 3}[unit]
                start = day - relativedelta(months=months, day=1)
            case _:
                start = datetime(day.year - day.year % UNITS[unit].years, 1, 1)
        return cls(start, unit, has_year)

    @property
    def end(self) -> datetime:
        """The first moment after it."""
        return self.start + UNITS[self.unit]

    def precedes(self, other: "Period") -> bool:
        return self.has_year == other.has_year and self.end <= other.start

    def is_within_a(self, unit: str) -> bool:
        return list(UNITS).index(self.unit) <= list(UNITS).index(unit)

    def shifted(self, count: int, unit: str) -> Self | None:
        """None if it is too coarse: two days after 1990 is no date."""
        if not self.is_within_a(unit) or not (self.has_year or unit in ("minute", "hour", "day", "month")):
            return None
        step = UNITS["week" if unit == "weekend" else unit]
        try:
            found = self.around(self.start + step * count, unit, self.has_year)
        except (ValueError, OverflowError):  # beyond the years 1 to 9999
            return None
        return found if found.start.year < LAST_YEAR else None

    def _written(self, moment: datetime, unit: str) -> str:
        return (f"{moment.year:04}" if self.has_year else "XXXX") + moment.strftime(_ISO[unit])

    def iso(self) -> str:
        """ISO 8601. A unit that it has no form for is an interval, from its first day, month or year to its last."""
        if self.unit == "week":
            return self.start.strftime("%G-W%V")
        if self.unit in _ISO:
            return self._written(self.start, self.unit)
        part = {"weekend": "day", "quarter": "month", "season": "month"}.get(self.unit, "year")
        return f"{self._written(self.start, part)}/{self._written(self.end - UNITS[part], part)}"

    def timex(self) -> str:
        """As TimeML writes a TIMEX3's value."""
        year = self._written(self.end - UNITS["day"], "year")
        match self.unit:
            case "weekend":
                return self.start.strftime("%G-W%V-WE")
            case "quarter":
                return f"{year}-Q{self.start.month // 3 + 1}"
            case "season":
                return f"{year}-{_SEASONS[self.start.month]}"
            case "decade" | "century":
                return year[: 3 if self.unit == "decade" else 2]
        return self.iso()
