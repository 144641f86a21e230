"""Writing each duration in its largest unit, so that "120 minutes" becomes "2 hours"."""

import re

DAY = 86_400
YEAR = 365 * DAY
SECONDS_IN = {
    "second": 1,
    "minute": 60,
    "hour": 3_600,
    "day": DAY,
    "week": 7 * DAY,
    "month": YEAR / 12,
    "year": YEAR,
    "century": 100 * YEAR,
}
PLURAL = {unit: f"{unit}s" for unit in SECONDS_IN} | {"century": "centuries"}
SINGULAR = {form: unit for unit, plural in PLURAL.items() for form in (unit, plural)}
UNIT = "|".join(SINGULAR)
DURATION = re.compile(
    rf"""
    (?P<range>\d\ (?:to|or|and|-)\ )?
    (?<![\w.,:/-])(?P<amount>(?:\d{{1,3}}(?:,\d{{3}})+|\d*)\.?\d*(?<=\d))\ (?P<unit>{UNIT})\b
    (?P<rate>\ (?:an?|per|each|every)\ (?:{UNIT})\b)?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def restate(match: re.Match[str]) -> str:
    given = SINGULAR[match["unit"].lower()]
    seconds = float(match["amount"].replace(",", "")) * SECONDS_IN[given]
    amounts = {unit: round(seconds / length, 1) for unit, length in SECONDS_IN.items()}
    unit = next((unit for unit in reversed(amounts) if amounts[unit] >= 1), given)
    if unit == given or match["range"] or match["rate"]:
        return match[0]
    return f"{amounts[unit]:.1f}".removesuffix(".0") + f" {unit if amounts[unit] == 1 else PLURAL[unit]}"


def normalize(text: str) -> str:
    """Restate amounts written in digits. Ranges ("30 to 90 minutes") and rates ("7 days a week") stay."""
    return DURATION.sub(restate, text)
