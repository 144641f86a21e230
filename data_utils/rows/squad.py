"""SQuAD's JSON, as a table with a row for each question."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from data_utils.errors import InputError, located
from data_utils.rows.parts import Parts
from data_utils.tables import Line, read_text

MAX_BYTES = 256 << 20


def is_squad(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".json" and bool(
            re.search(rb'"data"\s*:\s*\[', file.read(4096).replace(b"\0", b""))
        )


class Squad:
    """The file is often one line, so a row's number is that of its question. Its group is its article."""

    delimiter = ""
    has_labels = True

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.header, self.rows = ["uid", "title", "context", "question", "answer"], list[list[str]]()
        try:
            for number, article in enumerate(json.loads(read_text(path, MAX_BYTES, encoding), strict=False)["data"]):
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
            cause = f"not SQuAD's JSON ({error!s:.100}). It needs data, paragraphs, context, qas and question."
            raise InputError(located(path, getattr(error, "lineno", None), cause)) from None

    def lines(self) -> Iterator[Line]:
        return (Line(number, cells) for number, cells in enumerate(self.rows, 1))

    def parts(self, cells: list[str], index: int) -> Parts:
        return Parts(cells[0], cells[4], cells[2], [cells[3].strip()], group=cells[1])
