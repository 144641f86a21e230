"""A table in memory, which stands in for a task's file."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from data_utils.errors import InputError
from data_utils.rows.named import NamedRows
from data_utils.tables import Line, check_columns, table_writer
from data_utils.tasks.definition import Columns, TaskDef


@dataclass(frozen=True)
class Frame:
    name: str  # what its user knows it as
    header: list[str]
    lines: list[Line]

    def checksum(self) -> str:
        content = repr((self.header, [line.cells for line in self.lines]))
        return hashlib.sha256(content.encode(errors="replace")).hexdigest()

    def write(self, path: Path) -> None:
        with table_writer(path, self.header) as write:
            for line in self.lines:
                write(line.cells)


Source = Path | Frame


def source_name(source: Source) -> Path | str:
    return source.name if isinstance(source, Frame) else source


class FrameLayout(NamedRows):
    def __init__(self, frame: Frame, task: TaskDef, *, need_labels: bool) -> None:
        try:
            super().__init__(frame.header, task)
        except InputError as error:
            raise InputError(f"{frame.name}: {error}") from None
        self._lines, columns = frame.lines, task.columns or Columns()
        required = [self.missing(), columns.question]
        if need_labels:
            required += [columns.uid, columns.group]
        if need_labels and not self.has_labels:
            required += columns.labels or [columns.label or "label"]
        check_columns(Path(frame.name), None, frame.header, [name for name in required if name])

    def lines(self) -> Iterator[Line]:
        return iter(self._lines)
