"""CoNLL-U, the format of Universal Dependencies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELD_PARSERS, DEFAULT_FIELDS, parse_line

from data_utils.errors import Errors, InputError, located, one_of
from data_utils.files import replacing
from data_utils.rows.conll import LINES_JUDGED, sentence_line, sentence_parts
from data_utils.rows.conll_columns import counts_words
from data_utils.tables import Line, casefold, text_lines
from data_utils.tasks.definition import Columns, TaskDef

SUFFIX = ".conllu"

_AS_WRITTEN = {"id": DEFAULT_FIELD_PARSERS["id"]}  # a field is a tag as it stands, so only the id is parsed
_UNSET = "_"


def is_conllu(path: Path, encoding: str | None) -> bool:
    """By its extension, or by numbered words with its ten fields."""
    top = (text.strip() for _, text in islice(text_lines(path, encoding), LINES_JUDGED))
    words = [text.split("\t") for text in top if text and not text.startswith("#")]
    fits = all(len(cells) == len(DEFAULT_FIELDS) for cells in words) and counts_words([words])
    return path.suffix.lower() == SUFFIX or fits


class ConllU:
    """The word is FORM and the tag UPOS, unless `columns` names or numbers other fields."""

    delimiter = ""
    parts = staticmethod(sentence_parts)

    def __init__(self, path: Path, task: TaskDef, errors: Errors, *, need_labels: bool) -> None:
        self.path, self.encoding, self.errors, self.header = path, task.encoding, errors, ["words", "tags"]
        columns = task.columns or Columns()
        self.word = self._field(next(iter(columns.premises), None), "form", strict=False)
        self.tag = self._field(columns.label, "upos", strict=need_labels)
        top = [cells[self.tag] for _, _, cells in islice(self._numbered(Errors()), LINES_JUDGED) if cells]
        self.has_labels = set(top) != {_UNSET}
        if need_labels and not self.has_labels:
            cause = f"its field {DEFAULT_FIELDS[self.tag].upper()} is not filled in. Name another in `columns`."
            raise InputError(located(path, None, cause))

    def _field(self, given: str | None, usual: str, *, strict: bool) -> int:
        places = {name: n for n, field in enumerate(DEFAULT_FIELDS) for name in (field, str(n + 1))}
        name = casefold(given or usual)
        if strict and name not in places and name not in self.header:
            raise InputError(located(self.path, None, f"CoNLL-U has no field {name!r}. {one_of(name, DEFAULT_FIELDS)}"))
        return places.get(name, places[usual])

    def _numbered(self, errors: Errors) -> Iterator[tuple[int, str, list[str] | None]]:
        """Each line with its fields. They are empty after a sentence, and None where the line is no word."""
        for number, text in text_lines(self.path, self.encoding):
            cells: list[str] | None = None
            if not text.strip():
                cells = []
            elif not text.lstrip().startswith("#"):
                try:
                    cells = _word_fields(text.strip())
                except ParseException as error:
                    cause = f"this is not CoNLL-U ({error!s:.100}). Give a word ten fields, with tabs between them."
                    errors.add(self.path, number, cause)
            yield number, text, cells

    def lines(self) -> Iterator[Line]:
        read = (Line(number, cells) for number, _, cells in self._numbered(self.errors) if cells is not None)
        for sentence in (list(own) for filled, own in groupby(read, lambda line: bool(line.cells)) if filled):
            ids = [int(line.cells[0]) for line in sentence]
            if odd := next((n for n, own in enumerate(ids) if n and own <= ids[n - 1]), None):
                cause = "the words are counted anew here. Put an empty line after each sentence."
                self.errors.add(self.path, sentence[odd].number, cause)
            elif ids[0] > 1:
                cause = f"a sentence starts with word {ids[0]}. Remove the empty line above it, or add its first words."
                self.errors.add(self.path, sentence[0].number, cause)
            unset = DEFAULT_FIELDS[self.tag] in ("upos", "deprel") and {x.cells[self.tag] for x in sentence} == {_UNSET}
            yield sentence_line(sentence, self.word, self.tag if self.has_labels and not unset else None)

    @contextmanager
    def writer(self, path: Path) -> Iterator[Callable[[Sequence[str]], None]]:
        """Yield a function that takes each sentence's tags. The file is this one, with them in the tag's field."""
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
            lines = self._numbered(Errors())

            def write(tags: Sequence[str]) -> None:
                for tag in tags:
                    for _, text, cells in lines:
                        if cells:
                            cells[self.tag] = tag
                            file.write("\t".join(cells) + "\n")
                            break
                        file.write(f"{text}\n")

            yield write
            file.writelines(f"{text}\n" for _, text, _ in lines)


def _word_fields(text: str) -> list[str] | None:
    """None for a range such as 2-3 and for an empty node such as 4.1."""
    token = parse_line(text, (*DEFAULT_FIELDS, "surplus"), _AS_WRITTEN)
    if len(token) != len(DEFAULT_FIELDS):
        raise ParseException("it has too few or too many fields")
    return [str(value).strip() for value in token.values()] if isinstance(token["id"], int) else None
