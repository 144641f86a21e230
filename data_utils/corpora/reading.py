"""Reading the published formats, with errors that name the file and the line."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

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


def read_csv(path: Path, columns: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line numbers and records of a quoted CSV file whose header holds `columns`."""
    reader = csv.reader(io.StringIO(read_text(path), newline=""), strict=True)
    try:
        header = next(reader)
        if missing := [column for column in columns if column not in header]:
            raise damaged(path, 1, f"the header lacks {', '.join(missing)}")
        for cells in filter(None, reader):
            if len(cells) != len(header):
                raise damaged(path, reader.line_num, f"expected {len(header)} columns, found {len(cells)}")
            yield reader.line_num, dict(zip(header, cells, strict=True))
    except csv.Error as error:
        raise damaged(path, reader.line_num, f"this is not valid CSV ({error})") from error


def read_json_lines(path: Path, keys: Collection[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The line numbers and objects of a JSON lines file. Every object holds `keys`."""
    for number, line in read_lines(path):
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise damaged(path, number, f"this is not valid JSON ({error.msg})") from error
        if missing := [key for key in keys if not isinstance(record, dict) or key not in record]:
            raise damaged(path, number, f"expected an object with {', '.join(missing)}")
        yield number, record


def read_xml(path: Path) -> Element:
    try:
        root: Element = ElementTree.fromstring(path.read_bytes())
    except ParseError as error:
        raise damaged(path, error.position[0], f"this is not well-formed XML ({error})") from error
    except DefusedXmlException as error:
        raise damaged(path, None, "XML that declares entities is not read") from error
    return root


def known_label(path: Path, line: int | None, label: str, labels: Collection[str]) -> str:
    if label not in labels:
        raise damaged(path, line, f"the label {label!r} is not one of {', '.join(labels)}")
    return label
