"""A table with a word in each row, and a column that says which sentence it belongs to."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from data_utils.errors import Errors, InputError, located
from data_utils.rows.named import Named, NamedRows
from data_utils.rows.parts import Parts
from data_utils.tables import Line, as_text, casefold
from data_utils.text.cell_parsing import whole

ROWS_JUDGED = 1000
FEWEST_LONE_WORDS = 20  # rows, from which one word in each is no accident

_SENTENCE_ID = re.compile(r"sent(ence)?([ _.-]?(id|idx|index|no|nr|num|number|#))?")


def names_sentence_id(name: str) -> bool:
    return bool(_SENTENCE_ID.fullmatch(casefold(name)))


def sentence_column(table: Named, lines: Iterable[Line], source: Path | str, *, need_labels: bool) -> int | None:
    """The column that joins the rows into sentences, or None if each row is a sentence already."""
    if table.premise is None or (table.ranges and table.ranges.has_entities):
        return None
    top = [line.cells for line in islice(lines, ROWS_JUDGED)]
    single = [not re.search(r"\S\s+\S|^\s*\[.+\]", cells[table.premise]) for cells in top]
    if sum(single) < 0.9 * len(top):
        return None
    named = [n for n, name in enumerate(table.header) if names_sentence_id(name) and n != table.premise]
    for place in (*named, table.uid, table.group):
        if place is not None and len({cells[place] for cells in top} - {""}) < len(top):
            return place
    if need_labels and len(top) >= FEWEST_LONE_WORDS:
        cause = (
            "each row has one word, and no column says which sentence it is in. Call that column sentence_id, or name "
            "it as `group` under `columns` or as --group. If the words stand alone, write each like ['Oslo']."
        )
        raise InputError(located(source, None, cause))
    return None


class WordRows:
    """Each of its lines is a sentence, and each cell lists the values of that sentence's rows."""

    def __init__(self, table: NamedRows, sentence: int, source: Path | str, errors: Errors) -> None:
        self.table, self.sentence, self.source, self.errors = table, sentence, source, errors
        self.header, self.delimiter, self.has_labels = table.header, table.delimiter, table.has_labels

    def lines(self) -> Iterator[Line]:
        for rows in self._sentences():
            yield Line(rows[0].number, [as_text(column) for column in zip(*(row.cells for row in rows), strict=True)])

    def _sentences(self) -> Iterator[list[Line]]:
        """An empty id goes on with the sentence above, as some tables give it only beside the first word."""
        rows, key, seen = list[Line](), ("", ""), dict[tuple[str, str], int]()
        for line in self.table.lines():
            name = whole(casefold(line.cells[self.sentence]))
            group = "" if self.table.group is None else whole(casefold(line.cells[self.table.group]))
            if name and (name, group) != key:
                if rows:
                    yield rows
                rows, key = [], (name, group)
                if seen.setdefault(key, line.number) != line.number:
                    cause = (
                        f"the sentence {name!r:.40} began on line {seen[key]}, and others came between. Keep its words "
                        "together. If each document counts anew, name their column as `group` under `columns`."
                    )
                    self.errors.add(self.source, line.number, cause)
            if self.table.premise is not None and not line.cells[self.table.premise].strip():
                self.errors.add(self.source, line.number, "the word is empty. Fill it in or remove the row.")
            else:
                rows.append(line)
        if rows:
            yield rows

    def parts(self, cells: list[str], index: int) -> Parts:
        table, first = self.table, [json.loads(cell)[0] for cell in cells]
        for place in (table.premise, table.label):
            if place is not None:
                values = [value.strip() for value in json.loads(cells[place])]
                first[place] = as_text(values) if any(values) else ""
        parts = table.parts(first, index)
        return parts if table.uid == self.sentence else replace(parts, uid=str(index))

    @staticmethod
    def rows(cells: Sequence[object]) -> Iterator[tuple[str, ...]]:
        """A sentence's rows as the table had them."""
        return zip(*(json.loads(str(cell)) for cell in cells), strict=True)
