"""What every format is read into: numbered rows of text."""

import datetime
import json
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

NO_VALUE = "#UNCALCULATED!"  # stands for a formula that was saved without its value

_ZERO_WIDTH = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_JOINERS = " \u200c\u200d"
_CONTROLS = re.compile("[\0-\b\v-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class JsonCell(str):
    """A cell that was a number, a list or an object in a JSON file, and can be written as one again."""

    __slots__ = ()


class Line(NamedTuple):
    """One row, with the 1-based line (or row of a sheet or Parquet file) on which it starts."""

    number: int
    cells: list[str]


@dataclass
class Table:
    """Column names, and rows that can be read once. With a header, every row has one cell for each name."""

    header: list[str]
    lines: Iterator[Line]
    delimiter: str = ""  # empty in formats that store numbers as numbers


def casefold(name: str) -> str:
    """The form in which header names and labels are compared: letter case and stray spaces do not count."""
    if name.isascii():
        return " ".join(name.lower().split())
    plain = unicodedata.normalize("NFKC", name.translate(_ZERO_WIDTH))
    return " ".join(unicodedata.normalize("NFKC", plain.casefold()).split()).strip(_JOINERS)


def printable(text: str, *, one_line: bool = False) -> str:
    """The text with escapes for what a terminal would obey or XML cannot hold, and if asked for tabs and line feeds."""
    text = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
    return text.replace("\t", r"\t").replace("\n", r"\n") if one_line else text


def is_prediction_column(name: str) -> bool:
    """A table that is predicted a second time gets `new_prediction`."""
    return casefold(name).replace("new_", "") == "prediction"


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def as_text(value: object) -> str:
    """The text that a person expects for a typed value. NaN is how data frames spell a missing value."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)
