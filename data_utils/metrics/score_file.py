"""Writing upstream's score file, with the label names added, without holding its lists in memory."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from data_utils.errors import InputError, located
from data_utils.files import replacing
from data_utils.metrics.accumulator import Scores
from data_utils.tasks.base import Decoded

_LISTS = ("predictions", "uids", "scores", "labels")
_BUFFERED = 4096


def read_scores(path: Path) -> list[float]:
    try:
        return list(json.loads(path.read_bytes())["scores"])
    except (ValueError, LookupError, TypeError):
        raise InputError(located(path, None, "damaged. Restore it, or train again with --overwrite.")) from None


class ScoreFile(ExitStack):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._buffers: dict[str, list[object]] = {key: [] for key in _LISTS}

    def __enter__(self) -> Self:
        self._scratch = self.enter_context(replacing(self.path))
        beside = self._scratch.parent if self._scratch != self.path else None  # the temporary folder may be in memory
        self._spools = {key: self.enter_context(tempfile.TemporaryFile(dir=beside)) for key in _LISTS}  # noqa: SIM115
        return self

    def add(self, row: Decoded) -> None:
        lists: list[Iterable[object]] = [row.predictions, row.uids, row.scores, [row.prediction.label]]
        for key, values in zip(_LISTS, lists, strict=True):
            self._buffers[key] += values
        if len(self._buffers["labels"]) == _BUFFERED:
            self._flush()

    def _flush(self) -> None:
        for key, spool in self._spools.items():
            if self._buffers[key]:
                spool.write((b", " if spool.tell() else b"") + json.dumps(self._buffers[key])[1:-1].encode())
                self._buffers[key].clear()

    def finish(self, scores: Scores) -> None:
        self._flush()
        with self._scratch.open("wb") as file:
            file.write(f'{{"metrics": {json.dumps(scores.metrics)}'.encode())
            for key, spool in self._spools.items():
                file.write(f', "{key}": ['.encode())
                spool.seek(0)
                shutil.copyfileobj(spool, file)
                file.write(b"]")
            file.write(b"}\n")
