"""Stored files. Each is written so that a crash leaves the old content or the new, and read by its version."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from data_utils.errors import InputError, located
from data_utils.migration import migrate

M = TypeVar("M", bound=BaseModel)


def sync(path: Path) -> None:
    """Have the content of a file on disk before a rename makes it visible."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _scratch(path: Path) -> Path:
    return path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends without an error."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():  # a pipe or a device such as /dev/stdout cannot be replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch(path)
    try:
        yield scratch
        sync(scratch)
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def _previous(folder: Path) -> Path:
    return folder.parent / f".{folder.name}.previous"


def recover(folder: Path) -> Path:
    """The folder, or its previous content if a crash came between the two renames of `replacing_folder`."""
    return _previous(folder) if not folder.exists() and _previous(folder).is_dir() else folder


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` if the block ends without an error.

    It is for one writer at a time, such as the holder of a run's lock.
    """
    scratch, previous = folder.parent / f".{folder.name}.partial", _previous(folder)
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for path in scratch.iterdir():
            sync(path)
        if folder.exists():
            shutil.rmtree(previous, ignore_errors=True)
            folder.rename(previous)
        scratch.rename(folder)
        shutil.rmtree(previous, ignore_errors=True)
    except OSError as error:
        error.filename = error.filename or str(folder)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def refuse_used(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is already there. Name a new folder, or remove this one.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `folder`. Of two commands that race for one name, the later is refused."""
    target = folder.resolve()
    scratch = _scratch(target)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for path in filter(Path.is_file, scratch.rglob("*")):
            sync(path)
        with suppress(FileNotFoundError):
            target.rmdir()  # Windows renames nothing onto a folder, even an empty one
        scratch.rename(target)
    except OSError as error:
        refuse_used(folder)
        error.filename = error.filename or str(folder)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def refuse_overwriting(inputs: Sequence[Path], outputs: Sequence[Path | None]) -> None:
    seen = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in seen:
            raise InputError(f"{path} is named twice, and writing it would lose its content. Pick another name.")
        seen.append(path.resolve())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_version(path: Path, found: object, newest: int) -> None:
    if str(found) not in map(str, range(1, newest + 1)):
        cause = f"has format version {found}, and this release reads up to {newest}. Upgrade mt-dnn."
        raise InputError(located(path, None, cause))


def read_versioned(path: Path, model: type[M], version: int, remedy: str) -> M:
    """A JSON file of this version or an earlier one, as this version has it."""
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format_version"], version)
        migrate(path.name, content)
        return model.model_validate(content | {"format_version": version})
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(located(path, None, f"missing or damaged. {remedy}")) from None
