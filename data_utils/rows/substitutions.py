"""A list of words, each with what may stand in its place."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from data_utils.errors import Errors, InputError, located
from data_utils.tables import text_lines
from data_utils.text.edits import in_case_of
from data_utils.text.spared import WORD, is_spared

Substitutions = Mapping[str, Sequence[str]]  # by `list_key`


def list_key(word: str) -> str:
    return unicodedata.normalize("NFC", word.lower().replace("’", "'"))


def _pairs(line: str) -> list[list[str]]:
    if "|||" in line:  # PPDB: [NN] ||| word ||| paraphrase ||| features
        return [line.split("|||")[1:3]]
    if "->" in line:  # codespell: misspelling->word, or misspelling->word, word, and perhaps a remark
        wrong, _, right = line.partition("->")
        return [[word, wrong] for word in right.split(",")[:-1] or [right]]
    delimiter = next((sign for sign in "\t,;" if sign in line), None)
    cells = [text for cell in line.split(delimiter) if (text := cell.strip().strip('"'))]
    return [cells] if cells else []  # a spreadsheet saves its empty rows and columns too


def read_substitutions(path: Path) -> Substitutions:
    """Entries for phrases are passed over."""
    errors, found = Errors(), dict[str, dict[str, None]]()
    for number, line in text_lines(path):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        for pair in _pairs(line.strip()):
            if len(pair) != 2 or not all(map(str.strip, pair)):
                errors.add(path, number, f"{line!r:.60} is not a pair. Write a word, a tab and its replacement.")
                break
            word, other = list_key(pair[0].strip()), pair[1].strip()
            if WORD.fullmatch(word) and list_key(other) != word and "<" not in other:  # < could spell a mark
                found.setdefault(word, {})[other] = None
    errors.check()
    if all(map(is_spared, found)):
        cause = "it has no word that may be replaced, as phrases, numbers, negations and words of time are not"
        raise InputError(located(path, None, f"{cause}. Write a word, a tab and its replacement on each line."))
    return {word: list(others) for word, others in found.items()}


def replacements(word: str, substitutions: Substitutions) -> list[str]:
    """In the word's own letter case. A spared word is neither changed nor made."""
    if is_spared(word):
        return []
    return [in_case_of(word, other) for other in substitutions.get(list_key(word), ()) if not is_spared(other)]
