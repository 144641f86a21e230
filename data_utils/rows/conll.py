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
from data_utils.rows.conll_columns import Guess, counts_words, guess_tag, guess_word
from data_utils.rows.parts import Parts
from data_utils.rows.word_rows import names_sentence_id
from data_utils.tables import Line, as_text, casefold, text_lines
from data_utils.tasks.definition import Columns, TaskDef

log = logging.getLogger(__name__)

SUFFIXES = (".conll", ".conllu", ".conll03", ".bio", ".iob", ".iob2", ".bmes")

_TABLES = (".csv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
_WORD_NAMES = ("word", "words", "token", "tokens", "text", "form")
_TAG_NAMES = ("label", "labels", "ner", "ner_tag", "ner_tags", "entity", "bio", "tag", "tags")
LINES_JUDGED = 1000
_NO_WORD = re.compile(r"\d+[-.]\d+\s")  # among numbered words, a range such as 2-3 or an empty node such as 4.1


def _cells(text: str) -> list[str]:
    """Where there are tabs, a word may hold a space."""
    cells = [cell.strip(" ") for cell in re.split("\t+" if "\t" in text.strip() else " +", text.strip(" \t"))]
    return [] if not text.strip() or cells[0] == "-DOCSTART-" else cells


def _is_remark(text: str) -> bool:
    """Whether the line is a comment, unless its word is #."""
    return text.startswith(("# ", "#\t")) or text.rstrip() == "#"


def _top(path: Path, encoding: str | None) -> list[list[str]]:
    """The first lines, without any that could be comments."""
    return [_cells(text) for _, text in islice(text_lines(path, encoding), LINES_JUDGED) if not _is_remark(text)]


def count_columns(path: Path, encoding: str | None = None) -> int:
    """As most of its first lines have them."""
    widths = Counter(len(cells) for cells in _top(path, encoding) if cells)
    if not widths:
        raise InputError(located(path, None, "there are no words in it. Add some, or check the path."))
    return widths.most_common(1)[0][0]


def _heads_word_rows(cells: list[str], columns: Columns) -> bool:
    """Whether the line is the header of a table with a word and its sentence's id in each row."""
    names = set(map(casefold, cells))
    has_id = any(map(names_sentence_id, names)) or casefold(columns.group or "") in names
    return has_id and not names.isdisjoint(map(casefold, [*_WORD_NAMES, *columns.premises])) and len(names) > 2


def is_conll(path: Path, encoding: str | None, columns: Columns | None = None) -> bool:
    """By its extension, or by lines of single words in paragraphs."""
    if path.suffix.lower() in (*SUFFIXES, *_TABLES):
        return path.suffix.lower() in SUFFIXES
    top = _top(path, encoding)
    filled = [cells for cells in top if cells]
    if any(_heads_word_rows(cells, columns or Columns()) for cells in filled[:5]):
        return False
    single = sum(not any(re.search(r""" |^\[['"]""", cell) for cell in cells) for cells in filled)
    commonest = max(Counter(map(len, filled)).values(), default=0)
    return sum(key for key, _ in groupby(map(bool, top))) > 1 and min(single, commonest) >= 0.9 * len(filled)


def sentence_line(sentence: Sequence[Line], word: int, tag: int | None) -> Line:
    words = as_text([line.cells[word] for line in sentence])
    return Line(sentence[0].number, [words, "" if tag is None else as_text([line.cells[tag] for line in sentence])])


def sentence_parts(cells: list[str], index: int) -> Parts:
    return Parts(str(index), cells[1], words=json.loads(cells[0]))


class Conll:
    """The word's column and the tag's are those that `columns` or a header names, or else worked out."""

    delimiter = ""
    parts = staticmethod(sentence_parts)

    def __init__(self, path: Path, task: TaskDef, errors: Errors, *, need_labels: bool) -> None:
        self.path, self.encoding, self.errors, self.header = path, task.encoding, errors, ["words", "tags"]
        top, columns = _top(path, task.encoding), task.columns or Columns()
        self.width = count_columns(path, task.encoding)
        self._last_cells = {cells[-1] for cells in top if cells}
        self._first = first = [casefold(cell) for cell in next(filter(None, top))]
        given = [next(iter(columns.premises), None), columns.label]
        named = [
            next((first.index(x) for x in (casefold(own or ""), *usual) if x in first), None)
            for own, usual in zip(given, (_WORD_NAMES, _TAG_NAMES), strict=True)
        ]
        self.headed = None not in named or first[-1] == "prediction"
        word, tag = (self._place(own, at, need_labels=need_labels) for own, at in zip(given, named, strict=True))
        filled = [[cells for cells in own if len(cells) == self.width] for _, own in groupby(top, bool)]
        sentences = [own for own in filled if own]
        if self.headed:
            sentences[0] = sentences[0][1:]
        counted = [cells[0].isdecimal() for sentence in sentences for cells in sentence]
        self.counted = self.width > 1 and counts_words(sentences) and 2 * sum(counted) > len(counted) and word != 0
        width = len(list(dropwhile("prediction".__eq__, reversed(first)))) if "prediction" in first else self.width
        words = guess_word(sentences, width, task.label_names, tag) if word is None else Guess(word)
        tags = guess_tag(sentences, width, task.label_names, words.place) if tag is None else Guess(tag)
        self.word, self.tag = words.place, tags.place
        self.has_labels = self.word != self.tag < self.width
        if words.doubt:
            remedy = (
                "Give the word's and the tag's as `columns: {premise: 2, label: 1}`, or to fit as --text and --label."
            )
            raise InputError(located(path, None, f"{words.doubt}. {remedy}"))
        if tags.doubt:
            cause = (
                f"{tags.doubt}. To use its labels, say which are the gold ones, as in "
                f"`columns: {{label: {self.tag + 1}}}` in the task, or `--label {self.tag + 1}` for fit."
            )
            if need_labels:
                raise InputError(located(path, None, cause))
            log.info(located(path, None, cause))
            self.has_labels = False
        if self.word >= self.width or (need_labels and not self.has_labels):
            cause = f"has {self.width} column(s), too few for a word and its tag. Add the tags, or correct `columns`."
            raise InputError(located(path, None, cause))

    def _place(self, given: str | None, named: int | None, *, need_labels: bool) -> int | None:
        """The column that the task numbers, or that the header names."""
        if given and re.fullmatch("[1-9][0-9]{0,3}", given):
            return int(given) - 1
        if given and need_labels and self.width > 2 and not (self.headed and casefold(given) in self._first):
            cause = f"no header names the column {given!r}. In `columns`, give its number, counted from 1."
            raise InputError(located(self.path, None, cause))
        return named if self.headed else None

    def _is_comment(self, text: str, cells: list[str], *, within: bool) -> bool:
        if self.counted:
            return text.startswith("#")
        is_word = len(cells) == self.width and (cells[-1] in self._last_cells or not text.startswith("# "))
        return _is_remark(text) and not (within or is_word)

    def _numbered(self) -> Iterator[tuple[int, str, list[str] | None]]:
        """Each line with its cells, which are empty after a sentence and None where the line is no word."""
        header_ahead, within = self.headed, False
        for number, text in text_lines(self.path, self.encoding):
            cells = _cells(text)
            if self._is_comment(text, cells, within=within) or (self.counted and _NO_WORD.match(text)):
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
                yield sentence_line(sentence, self.word, self.tag if self.has_labels else None)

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
        if not text.strip() or text.startswith("#"):
            return None
        if cells is not None:  # -DOCSTART-
            return "O"
        return "_" if _NO_WORD.match(text) else "prediction"
