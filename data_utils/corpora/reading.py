"""Reading the published formats, with errors that name the file and the line."""

from collections.abc import Collection, Iterator
from pathlib import Path

from data_utils.errors import InputError, located


def damaged(path: Path, line: int | None, cause: str) -> InputError:
    return InputError(located(path, line, f"{cause}. Mend the file, or use the published one."))


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise damaged(path, data.count(b"\n", 0, error.start) + 1, "this is not UTF-8 text") from error
    if not text.strip():
        raise damaged(path, None, "the file is empty")
    return text


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    return ((number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip())


def read_table(path: Path, width: int, separator: str = "\t", header: str = "") -> Iterator[tuple[int, list[str]]]:
    """The line numbers and cells of a table without quoting. `header` is the first cell of a line to pass over."""
    for number, line in read_lines(path):
        cells = [cell.strip() for cell in line.split(separator)]
        if len(cells) != width:
            raise damaged(path, number, f"expected {width} columns separated by {separator!r}, found {len(cells)}")
        if not all(cells):
            raise damaged(path, number, f"column {cells.index('') + 1} is empty")
        if cells[0] != header:
            yield number, cells


def known_label(path: Path, line: int | None, label: str, labels: Collection[str]) -> str:
    if label not in labels:
        raise damaged(path, line, f"the label {label!r} is not one of {', '.join(labels)}")
    return label
