"""SQuAD's JSON, as a table with a row for each question."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_utils.errors import InputError, located
from data_utils.rows.parts import Parts
from data_utils.tables import Line, read_text

MAX_BYTES = 256 << 20

_FILLED = re.compile(r"\S")


def is_squad(path: Path) -> bool:
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return False
    with path.open("rb") as file:
        return bool(re.search(rb'"(paragraphs|qas)"\s*:\s*\[\s*[]{]', file.read(1 << 20).replace(b"\0", b"")))


def _articles(text: str) -> Iterator[Any]:
    """The file may wrap them in `data`, list them or have one a line. A paragraph without an article is its own."""
    decoder, position = json.JSONDecoder(strict=False), 0
    while start := _FILLED.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        for item in value if isinstance(value, list) else value.get("data", [value]):
            yield item | {"paragraphs": [item]} if "qas" in item else item


class Squad:
    """The file is often one line, so a row's number is that of its question. Its group is its article."""

    delimiter = ""
    has_labels = True

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.header, self.rows = ["uid", "title", "context", "question", "answer"], list[list[str]]()
        try:
            for number, article in enumerate(_articles(read_text(path, MAX_BYTES, encoding))):
                for paragraph in article["paragraphs"]:
                    for asked in paragraph["qas"]:
                        given = [] if asked.get("is_impossible") else asked.get("answers")
                        answers = {key: [x.get(key) for x in given or ()] for key in ("text", "answer_start")}
                        cells = [
                            asked.get("id", len(self.rows)),
                            article.get("title", number),
                            paragraph["context"] or "",
                            asked["question"] or "",
                        ]
                        self.rows.append(
                            [*map(str, cells), "" if given is None else json.dumps(answers, ensure_ascii=False)]
                        )
                        "".join(self.rows[-1]).encode()
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"not SQuAD's JSON ({error!s:.100}). A paragraph needs context, qas and their question."
            raise InputError(located(path, getattr(error, "lineno", None), cause)) from None

    def lines(self) -> Iterator[Line]:
        return (Line(number, cells) for number, cells in enumerate(self.rows, 1))

    def parts(self, cells: list[str], index: int) -> Parts:
        return Parts(cells[0], cells[4], cells[2], [cells[3].strip()], group=cells[1])
