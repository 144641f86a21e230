"""Lines to cells, with spreadsheet quoting.

The standard `csv` module cannot pick up again after a quote that is never closed, and its limit on the size of a
cell is global to the process.
"""

import re
from collections.abc import Iterator

from data_utils.tables.text import MAX_LINE_CHARS

Record = tuple[int, list[str], str]  # the first line's number, the cells (none if a quote is broken), the text

_BODY = '[^"]*(?:""[^"]*)*'


def _opening(delimiter: str) -> str:
    return '"' if delimiter == "\t" else ' *"'


def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    """A delimiter, then one of three groups: the inside of a quoted cell, a quote that has no match, a plain cell."""
    opening = _opening(delimiter)
    return re.compile(f'{delimiter}(?:{opening}({_BODY})" *(?={delimiter}|\\Z)|({opening})|([^{delimiter}]*))')


def records(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    """Split lines into rows. The lines that a broken quote ran into are read again as rows of their own."""
    cell = _cell_pattern(delimiter)
    still_open = re.compile(f"{delimiter}{_opening(delimiter)}{_BODY}")
    unread: list[tuple[int, str]] = []

    def take() -> tuple[int, str] | None:
        return unread.pop() if unread else next(lines, None)

    def run_on(number: int, first: str) -> Record:
        cells: list[str] = []
        parts, size = [first], len(first)
        text, position = delimiter + first, 0
        while match := cell.match(text, position):
            if match[2]:
                if not still_open.fullmatch(text, position):
                    return number, [], first
                taken = []
                while size <= MAX_LINE_CHARS and (line := take()):
                    taken.append(line)
                    size += len(line[1]) + 20  # so that a run of short lines is bounded too
                    if '"' in line[1].replace('""', ""):
                        break
                more = [part for _, part in taken]
                text = "\n".join([text[position:], *more])
                match = cell.match(text)
                if not match or match[2]:
                    unread.extend(reversed(taken))
                    return number, [], first
                parts += more
            cells.append(match[3] or (match[1] or "").replace('""', '"'))
            position = match.end()
        return number, cells, "\n".join(parts)

    for number, text in iter(take, None):
        if '"' not in text:
            yield number, text.split(delimiter), text
            continue
        found = cell.findall(delimiter + text)
        cells = [plain or quoted.replace('""', '"') for quoted, broken, plain in found if not broken]
        yield (number, cells, text) if len(cells) == len(found) else run_on(number, text)


def as_separate_rows(text: str, delimiter: str, width: int) -> list[list[str]]:
    """The lines of a record as rows, if there are several and each would be a whole row with quotes ignored."""
    rows = [line.split(delimiter) for line in text.split("\n") if line.strip()]
    return rows if width > 1 and len(rows) > 1 and all(len(row) >= width for row in rows) else []


def uses_quoting(rows: Iterator[Record]) -> bool:
    """Whether quotes in tab-separated rows, header first, are a spreadsheet's quoting or part of the text.

    A spreadsheet quotes each cell that holds a quote, a tab or a line break, and Excel those with a comma too. Other
    programs quote every cell of a column. So quotes that were needed speak for quoting, and bare ones against it.
    """
    delimiter = "\t"
    cell = _cell_pattern(delimiter)
    _, _, header = next(rows)
    if any(quoted for quoted, _, _ in cell.findall(delimiter + header)):
        return True
    needed = bare = needless = quoted_commas = bare_commas = unquoted_rows = 0
    for _, cells, text in rows:
        if '"' not in text:
            bare_commas += "," in text
            unquoted_rows += bool(text.strip())
        elif not cells or ("\n" in text and as_separate_rows(text, delimiter, len(cells))):
            bare += 1
        else:
            for quoted, _, plain in cell.findall(delimiter + text):
                bare += '"' in plain
                bare_commas += "," in plain
                if '"' in quoted or "\t" in quoted or "\n" in quoted:
                    needed += 1
                elif "," in quoted:
                    quoted_commas += 1
                elif not plain:
                    needless += 1
    # Quoting wins unless bare quotes far outnumber needed ones, because a wrong guess that way shows up as faults.
    return needed * 10 > bare or (quoted_commas > bare and not bare_commas) or (needless > bare and not unquoted_rows)
