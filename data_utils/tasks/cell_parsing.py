"""Numbers and lists as people write them in a table's cells."""

import ast
import json
import math
import re
import warnings

from data_utils.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Decimals:
    """Reads the numbers of one file, with a decimal point or a decimal comma."""

    def __init__(self) -> None:
        self._certain: set[str] = set()  # the signs that the file has shown to be decimal
        self._doubtful: dict[str, str] = {}

    def parse(self, text: str) -> float:
        text = text.replace("−", "-")
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise InputError(f"{text!r:.80} is not a number. Write it like 3.5, without units or thousands marks.")
        if sign := next((sign for sign in ".," if sign in text), None):
            if _MAYBE_THOUSANDS.fullmatch(text):
                self._doubtful.setdefault(sign, text)
            else:
                self._certain.add(sign)
        return value

    def doubts(self) -> list[str]:
        """The values, such as 1,234, that the rest of the file does not settle."""
        decimal = self._certain or {"."}
        return [text for sign, text in self._doubtful.items() if sign not in decimal]


def text_list(cell: str) -> list[str]:
    """A JSON or Python list of strings, or words with spaces between them."""
    cell = cell.strip()
    if not (cell.startswith("[") and re.match(r"\[\s*(['\"\]]|-?\d+\s*,|-?\d+\s*\]$)", cell)):
        return cell.split()
    try:
        try:
            items = json.loads(cell)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):  # about backslashes in the text
                items = ast.literal_eval(cell)  # reads literals only, and runs nothing
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        items = None
    if not isinstance(items, list) or not all(isinstance(item, str | int) for item in items):
        raise InputError(f"{cell!r:.80} is not a list of strings. Write it like ['We', 'met'].")
    return [str(item) for item in items]
