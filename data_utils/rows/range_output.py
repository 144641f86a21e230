"""Predicted entities as JSON that the tool which exported their texts can load again."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from data_utils.files import replacing
from data_utils.tables import SKIPPED, JsonCell

SUFFIXES = (".json", ".jsonl", ".ndjson")

Write = Callable[[Sequence[object], list[object], list[float]], None]  # a row's cells, entities and their probabilities


def _values(header: Sequence[str], cells: Sequence[object]) -> dict[str, object]:
    filled = ((name, cell) for name, cell in zip(header, cells, strict=True) if cell != "")
    return {name: json.loads(cell) if isinstance(cell, JsonCell) else cell for name, cell in filled}


@contextmanager
def rows_writer(path: Path, header: Sequence[str], added: Sequence[str], fill: str | None) -> Iterator[Write]:
    """JSON lines with the input's own values, and two `added` keys. The key `fill` gets the entities too."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="\n") as file:

        def write(cells: Sequence[object], entities: list[object], shares: list[float]) -> None:
            row = _values(header, cells)
            if fill:
                row[fill] = entities
            file.write(json.dumps(row | dict(zip(added, (entities, shares), strict=True)), ensure_ascii=False) + "\n")

        yield write


@contextmanager
def tasks_writer(path: Path, header: Sequence[str], text: str, label: str) -> Iterator[Write]:
    """Label Studio's array of tasks with predictions. Its form must name the text and the labels as the columns do."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        separator = "["

        def write(cells: Sequence[object], entities: list[object], shares: list[float]) -> None:
            nonlocal separator
            data = {name: x for name, x in _values(header, cells).items() if name not in (label, "prediction", SKIPPED)}
            result = [
                {"from_name": label, "to_name": text, "type": "labels", "value": entity, "score": share}
                for entity, share in zip(entities, shares, strict=True)
            ]
            task = {"data": data, "predictions": [{"result": result}]}
            file.write(f"{separator}\n{json.dumps(task, ensure_ascii=False)}")
            separator = ","

        yield write
        file.write("\n]\n")
