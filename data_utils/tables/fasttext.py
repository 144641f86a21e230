"""fastText's lines, in which a word that starts with `__label__` is a label and the rest is the text."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from data_utils.tables.cells import Line, Table, as_text
from data_utils.tables.header import check_columns
from data_utils.tables.text import text_lines

_LABEL = re.compile(r"(?<!\S)__label__(\S+)", re.IGNORECASE)
_LINES_JUDGED = 50


def is_fasttext(path: Path, encoding: str | None) -> bool:
    """Its first line starts or ends with a label. In a table, a header or a uid would stand there."""
    if path.suffix.lower() == ".csv":
        return False
    top = (text.split() for _, text in islice(text_lines(path, encoding), _LINES_JUDGED))
    words = next(filter(None, top), [""])
    return bool(_LABEL.match(words[0]) or _LABEL.match(words[-1]))


def read_fasttext(path: Path, required: Collection[str], encoding: str | None) -> Table:
    header = ["label", "text"]
    check_columns(path, None, header, required)
    return Table(header, _rows(path, encoding))


def _rows(path: Path, encoding: str | None) -> Iterator[Line]:
    for number, text in text_lines(path, encoding):
        if text.strip():
            labels = _LABEL.findall(text)
            yield Line(number, [as_text(labels) if labels else "", _LABEL.sub("", text).strip()])
