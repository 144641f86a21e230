"""The temporary model folder that stands in for a .pt file while a command runs."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from data_utils.errors import InputError


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """An empty folder with the file's name. Errors that speak of the folder are made to name the file."""
    with tempfile.TemporaryDirectory(prefix="mt-dnn-") as parent:
        folder = Path(parent) / path.stem
        folder.mkdir()
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(path))) from None
