"""Reading the stored formats, each of which carries a version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from data_utils.errors import InputError, located

M = TypeVar("M", bound=BaseModel)


def check_version(path: Path, found: object, known: object) -> None:
    if found != known:
        cause = f"has format version {found}, and this release reads {known}. Upgrade mt-dnn."
        raise InputError(located(path, None, cause))


def read_versioned(path: Path, model: type[M], version: int, remedy: str) -> M:
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format_version"], version)
        return model.model_validate(content)
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(located(path, None, f"missing or damaged. {remedy}")) from None
