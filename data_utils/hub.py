"""A model's files, from a folder or from one commit of a repository on the Hugging Face hub."""

import json
import re
from functools import cache
from http import HTTPStatus
from pathlib import Path

from data_utils.errors import InputError

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_JSON_LINES_FILE = re.compile(r"\..*|(?!(config|tokenizer|mt_dnn)\.json).*\.json")
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")


def is_local(name: str) -> bool:
    """Whether a name stands for a path here. A folder of JSON lines that is named after a hub model does not."""
    path = Path(name)
    if not _HUB_NAME.fullmatch(name):
        return True
    if not path.is_dir():
        return path.exists()
    return not all(_JSON_LINES_FILE.fullmatch(file.name) for file in path.iterdir())


def revision(name: str) -> str | None:
    """The hub commit that all of a model's files come from, or None for a local model.

    The hub is asked once in a process. If it cannot be reached, the cache answers.
    """
    return None if is_local(name) else _resolve(name)


@cache
def _resolve(name: str) -> str:
    from huggingface_hub import resolve_revision

    try:
        return resolve_revision(name).resolved
    except Exception as error:  # the hub client has many types for one cause
        raise unavailable(name, error) from None


def fetch(name: str, file: str, commit: str | None = None) -> Path | None:
    """One of a model's files, or None if it has no such file. `commit` takes the place of `revision(name)`."""
    if is_local(name):
        return Path(name) / file if (Path(name) / file).is_file() else None
    from huggingface_hub import errors, hf_hub_download

    commit = commit or revision(name)
    try:
        return Path(hf_hub_download(name, file, revision=commit))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.LocalEntryNotFoundError as error:
        cause = error.__cause__ or error
        failed = isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code != HTTPStatus.NOT_FOUND
        if failed or file == "config.json":
            raise unavailable(name, cause) from None
        return None  # a mirror answers with a plain 404, and offline the model is what the cache holds
    except Exception as error:  # the hub client has many types for one cause
        raise unavailable(name, error) from None


def config_folder(name: str, commit: str | None = None) -> Path:
    """The folder here that holds a model's config.json, and each further file that has been fetched."""
    config = fetch(name, "config.json", commit)
    if config is None and is_local(name) and not Path(name).exists():
        raise InputError(f"cannot load the model {name!r}: there is no such folder. Check the path.")
    if config is None:
        raise InputError(f"{name} has no config.json, so it is not a model. Pass a model's folder or hub name.")
    return config.parent


def weights_folder(name: str, commit: str | None = None) -> Path:
    """The folder here that holds a model's config.json and weights, for `from_pretrained`."""
    folder = config_folder(name, commit)
    for file in _WEIGHTS:
        if path := fetch(name, file, commit):
            if path.suffix == ".json":
                for shard in set(json.loads(path.read_bytes())["weight_map"].values()):
                    fetch(name, shard, commit)
            break
    return folder


def unavailable(name: str, error: BaseException) -> InputError:
    """The message for a model that the hub or transformers could not load."""
    from huggingface_hub import errors

    if isinstance(error, InputError):
        return error
    if "trust_remote_code" in str(error):
        return InputError(
            f"{name} comes with Python code of its own, and such code is never run. "
            "Use a model of a family that transformers has, such as RoBERTa or ModernBERT."
        )
    if isinstance(error, errors.RepositoryNotFoundError):
        return InputError(
            f"cannot load the model {name!r}: there is no such folder, and the hub shows no such model. "
            "Check the name. For a private or gated model, log in with `hf auth login`."
        )
    cause = re.sub(r"\s*\(Request ID:.*", "", str(error).strip().splitlines()[0] if str(error).strip() else "")
    return InputError(
        f"cannot load the model {name!r} ({cause or type(error).__name__}). "
        "Check the name and the network, or pass a folder that holds the model."
    )
