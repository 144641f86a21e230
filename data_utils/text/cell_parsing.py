"""Numbers and lists as people write them in a table's cells."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from data_utils.errors import InputError
from data_utils.tables import NO_VALUE

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"(-?\d+)[.,]0+")
_ITEM = r"""u?'(?:[^'\\\n]|\\.)*+'|u?"(?:[^"\\\n]|\\.)*+"|-?\d+(?:\.\d*)?"""
_WRAPPED_ITEM = rf"np\.\w+\((?:{_ITEM})\)|{_ITEM}"  # NumPy 2 prints the items of a list as np.str_('We')
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_WRAPPED_ITEM})(?:\s*,\s*|\s+|(?=\])))*+\]")
_ITEMS = re.compile(rf"(?:np\.\w+\()?({_ITEM})")
_MEANT_AS_LIST = re.compile(
    r"""\[\s*([ub]?['"]|\]|np\.|-?\d+\s*,|-?\d[-\d.\s]*\]$|[^\s,]+(,\s*[^\s,]+)+\]$)|array\(\[|\((['"])\S*\3,.*\)$"""
)
_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|(?<=['"\d.)\]}])\s+(?=['"\d(\[{a])""")  # for a comma
_MARKS = dict.fromkeys(("1", "true", "yes", "y", "x"), True) | dict.fromkeys(("0", "false", "no", "n", ""), False)
_SPREADSHEET_ERRORS = frozenset(
    (
        *("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
        *("#NV", "#BEZUG!", "#WERT!", "#ZAHL!", "#VALEUR!", "#NOM?", "#N/D", "#¡REF!", "#¡VALOR!", "#¿NOMBRE?"),
    )
)


def whole(text: str) -> str:
    """`1` for `1.0`, which is how a data frame writes a whole number once its column has had a gap."""
    return match[1] if (match := _WHOLE.fullmatch(text)) else text


def no_error(cell: str) -> str:
    if cell == NO_VALUE:
        raise InputError("a formula here was saved without its value. Open the workbook in Excel, and save it again.")
    if cell in _SPREADSHEET_ERRORS:
        raise InputError(f"{cell} is a spreadsheet's error, not a value. Mend the formula, or remove the row.")
    return cell


def is_marked(name: str, cell: str) -> bool:
    """A cell of the 0/1 column for the label `name`."""
    if (marked := _MARKS.get(whole(cell.lower()))) is None:
        raise InputError(
            f"the column {name!r} holds {cell!r:.40}. Write 1 where the row has that label, and otherwise 0."
        )
    return marked


class Decimals:
    """Reads the numbers of one file, with a decimal point or a decimal comma."""

    def __init__(self) -> None:
        self._certain: set[str] = set()  # the signs that the file has shown to be decimal
        self._doubtful: dict[str, str] = {}
        self._whole_digits = 0  # of the longest number without a sign
        self._padded = False  # whether a doubtful number ends in 0

    def parse(self, cell: str) -> float:
        """A percentage is a share of 1, as in a workbook."""
        if cell.endswith("%") and _NUMBER.fullmatch(number := cell[:-1].rstrip().replace("−", "-")):
            return self.parse(number) / 100
        text = cell.replace("−", "-")
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise InputError(f"{text!r:.80} is not a number. Write it like 3.5, without units or thousands marks.")
        if not (sign := next((sign for sign in ".," if sign in text), None)):
            self._whole_digits = max(self._whole_digits, len(text.lstrip("+-")))
        elif _MAYBE_THOUSANDS.fullmatch(text):
            self._doubtful.setdefault(sign, cell)
            self._padded |= text.endswith("0")
        else:
            self._certain.add(sign)
        return value

    def doubts(self, delimiter: str) -> Iterator[tuple[str, str]]:
        """The values, such as 1,234, that the rest of the file does not settle, each with its message.

        A point is decimal unless something speaks against it: semicolons between the cells, 1.250 beside a number
        that is not padded to three decimals, or 1.234 beside one in the hundreds.
        """
        odd = delimiter == ";" or (self._padded and self._whole_digits) or (delimiter and self._whole_digits == 3)
        for sign, text in self._doubtful.items():
            if sign not in (self._certain or ("" if odd else ".")):
                remedy = f"Remove any thousands marks. If it has decimals, write it as {text}0."
                yield text, f"{text!r} could have decimals or thousands. {remedy}"


def text_list(cell: str) -> list[str]:
    """A list of strings as JSON, Python or NumPy prints it, or words with spaces between them."""
    cell = cell.strip()
    if not _MEANT_AS_LIST.match(cell):
        return cell.split()
    with suppress(ValueError, RecursionError):
        items = json.loads(cell)
        if all(isinstance(item, str | int) for item in items):
            return list(map(str, items))
    if _PRINTED_LIST.fullmatch(cell):
        with suppress(ValueError, SyntaxError):
            return list(map(_item, _ITEMS.findall(cell)))
    raise InputError(f"{cell!r:.80} is not a list of strings. Write it in full, like ['We', 'met'].")


def structure(cell: str) -> Any:
    """The lists and objects in a cell as JSON, Python or NumPy prints them, or None. Tuples and sets become lists."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell, strict=False)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about backslashes that escape nothing
        commas = _GAP.sub(lambda match: match[1] or ",", cell)
        value = ast.literal_eval(_Plain().visit(ast.parse(commas, mode="eval")))  # reads literals, and runs nothing
        return json.loads(json.dumps(value))
    return None


class _Plain(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> Any:
        """`array([3], dtype=int32)` and `np.int64(3)` are what they wrap."""
        if node.args and re.fullmatch(r"array|list|np\.\w+", ast.unparse(node.func)):
            return self.visit(node.args[0])
        return node

    def visit_Set(self, node: ast.Set) -> ast.List:
        return ast.List([self.visit(item) for item in node.elts])


def _item(printed: str) -> str:
    if printed[-1] not in "'\"":
        return whole(printed.removesuffix("."))
    if "\\" not in printed:
        return printed.removeprefix("u")[1:-1]
    with warnings.catch_warnings(action="ignore"):  # about backslashes that escape nothing
        return str(ast.literal_eval(printed))  # reads a literal only, and runs nothing
