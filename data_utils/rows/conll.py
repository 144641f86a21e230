"""CoNLL files: a word on each line with its tags, and an empty line after each sentence."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile, groupby, islice
from pathlib import Path

from data_utils.errors import Errors, InputError, located
from data_utils.files import replacing
from data_utils.rows.parts import Parts
from data_utils.tables import Line, casefold, text_lines
from data_utils.tasks.definition import Columns, TaskDef

log = logging.getLogger(__name__)

SUFFIXES = (".conll", ".conll03", ".bio", ".iob", ".iob2", ".bmes")

_TABLES = (".csv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
_WORD_NAMES = ("word", "words", "token", "tokens", "text", "form")
_TAG_NAMES = ("label", "labels", "ner", "ner_tag", "ner_tags", "entity", "bio", "tag", "tags")
_LINES_JUDGED = 1000


def _cells(text: str) -> list[str]:
    """Where there are tabs, a word may hold a space."""
    cells = [cell.strip(" ") for cell in re.split("\t+" if "\t" in text.strip() else " +", text.strip(" \t"))]
    return [] if not text.strip() or cells[0] == "-DOCSTART-" else cells


def _top(path: Path, encoding: str | None) -> list[list[str]]:
    """The first lines, without any that could be comments."""
    return [_cells(text) for _, text in islice(text_lines(path, encoding), _LINES_JUDGED) if not text.startswith("# ")]


def count_columns(path: Path, encoding: str | None = None) -> int:
    """As most of its first lines have them."""
    widths = Counter(len(cells) for cells in _top(path, encoding) if cells)
    if not widths:
        raise InputError(located(path, None, "there are no words in it. Add some, or check the path."))
    return widths.most_common(1)[0][0]


def is_conll(path: Path, encoding: str | None) -> bool:
    """By its extension, or by lines of single words in paragraphs."""
    if path.suffix.lower() in (*SUFFIXES, *_TABLES):
        return path.suffix.lower() in SUFFIXES
    top = _top(path, encoding)
    filled = [cells for cells in top if cells]
    single = sum(not any(re.search(r""" |^\[['"]""", cell) for cell in cells) for cells in filled)
    commonest = max(Counter(map(len, filled)).values(), default=0)
    return sum(key for key, _ in groupby(map(bool, top))) > 1 and min(single, commonest) >= 0.9 * len(filled)


class Conll:
    """The word is in the first column and the tag in the last, unless `columns` gives their numbers or names."""

    delimiter = ""

    def __init__(self, path: Path, task: TaskDef, errors: Errors, *, need_labels: bool) -> None:
        self.path, self.encoding, self.errors, self.header = path, task.encoding, errors, ["words", "tags"]
        filled, columns = [cells for cells in _top(path, task.encoding) if cells], task.columns or Columns()
        self.width = count_columns(path, task.encoding)
        self._last_cells = {cells[-1] for cells in filled}
        first = [casefold(cell) for cell in filled[0]]
        last = len(list(dropwhile("prediction".__eq__, reversed(first)))) if "prediction" in first else self.width
        wanted = ((columns.premise, _WORD_NAMES, 0), (columns.label, _TAG_NAMES, max(last - 1, 0)))
        named = [
            next((first.index(x) for x in (casefold(own or ""), *usual) if x in first), None)
            for own, usual, _ in wanted
        ]
        self.headed = None not in named or first[-1] == "prediction"
        places = []
        for (own, _, usual), place in zip(wanted, named, strict=True):
            if own and re.fullmatch("[1-9][0-9]{0,3}", own):
                places.append(int(own) - 1)
            elif own and need_labels and self.width > 2 and not (self.headed and casefold(own) in first):
                cause = f"no header names the column {own!r}. In `columns`, give its number, counted from 1."
                raise InputError(located(path, None, cause))
            else:
                places.append(place if self.headed and place is not None else usual)
        self.word, self.tag = places
        self.has_labels = self.word != self.tag < self.width
        numbered = bool(columns.label and columns.label.isdecimal())
        if not (self.headed or numbered) and self.tag - 1 > self.word and self._holds_tags(filled, self.tag - 1, task):
            cause = (
                f"columns {self.tag} and {self.tag + 1} both hold tags, as after a prediction. To use its labels, say "
                f"which are the gold ones, as in `columns: {{label: {self.tag}}}` in the task."
            )
            if need_labels:
                raise InputError(located(path, None, cause))
            log.info(located(path, None, cause))
            self.has_labels = False
        if self.word >= self.width or (need_labels and not self.has_labels):
            cause = f"has {self.width} column(s), too few for a word and its tag. Add the tags, or correct `columns`."
            raise InputError(located(path, None, cause))

    def _holds_tags(self, lines: list[list[str]], column: int, task: TaskDef) -> bool:
        """Whether most of a column's different values are tags of the task, or of the last column."""
        values = {cells[column] for cells in lines if len(cells) == self.width} - {"O"}
        return 2 * len(values & {*task.label_names, *self._last_cells}) >= len(values) > 0

    def _numbered(self) -> Iterator[tuple[int, str, list[str] | None]]:
        """Each line with its cells, which are empty after a sentence and None for a header or a comment."""
        header_ahead, within = self.headed, False
        for number, text in text_lines(self.path, self.encoding):
            cells = _cells(text)
            if text.startswith("# ") and not (within or (len(cells) == self.width and cells[-1] in self._last_cells)):
                yield number, text, None
            elif cells and header_ahead:
                header_ahead = False
                yield number, text, None
            else:
                within = bool(cells)
                yield number, text, cells

    def lines(self) -> Iterator[Line]:
        read = (Line(number, cells) for number, _, cells in self._numbered() if cells is not None)
        for sentence in (list(own) for filled, own in groupby(read, lambda line: bool(line.cells)) if filled):
            odd = [line for line in sentence if len(line.cells) != self.width]
            for number, cells in odd:
                cause = f"{len(cells)} column(s), where the other lines of this CoNLL file have {self.width}. Mend it."
                self.errors.add(self.path, number, cause)
            if not odd:
                places = [self.word, self.tag][: 1 + self.has_labels]
                listed = [json.dumps([line.cells[n] for line in sentence], ensure_ascii=False) for n in places]
                yield Line(sentence[0].number, [*listed, ""][:2])

    def parts(self, cells: list[str], index: int) -> Parts:
        return Parts(str(index), cells[1], words=json.loads(cells[0]))

    @contextmanager
    def writer(self, path: Path) -> Iterator[Callable[[Sequence[str]], None]]:
        """Yield a function that takes each sentence's tags. The file is this one, with one more column."""
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
            lines = self._numbered()

            def put(text: str, tag: str | None) -> None:
                separator = "\t" if "\t" in text.strip() or " " not in text.strip() else " "
                file.write(f"{text}\n" if tag is None else text.rstrip(" \t") + f"{separator}{tag}\n")

            def write(tags: Sequence[str]) -> None:
                for tag in tags:
                    for _, text, cells in lines:
                        if cells:
                            put(text, tag)
                            break
                        put(text, self._filler(text, cells))

            yield write
            for _, text, cells in lines:
                put(text, self._filler(text, cells))

    @staticmethod
    def _filler(text: str, cells: list[str] | None) -> str | None:
        """What the new column holds on a line that is no word."""
        return None if not text.strip() or text.startswith("# ") else "prediction" if cells is None else "O"
