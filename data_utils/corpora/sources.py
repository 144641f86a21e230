"""Getting the published files: from a folder of the user's, or by a checked and cached download."""

import os
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from data_utils.errors import InputError
from data_utils.files import sha256

GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Pinned:
    """A file at one commit of a GitHub repository."""

    revision: str  # owner/repository/commit
    path: str
    sha256: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    def url(self, base: str = GITHUB) -> str:
        return f"{base.rstrip('/')}/{self.revision}/{self.path}"


def download(file: Pinned) -> Path:
    """The cached copy of a file, fetched first if it is absent or damaged."""
    import pooch

    cache = Path(os.environ.get("MT_DNN_CACHE") or pooch.os_cache("mt-dnn")).expanduser()
    folder = (cache / "corpora" / file.revision / file.path).parent
    url = file.url(os.environ.get("MT_DNN_CORPUS_MIRROR") or GITHUB)
    remedy = "set MT_DNN_CORPUS_MIRROR to a mirror, or fetch the files yourself and name their folder with --source."
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the cache ({error.strerror}). Set MT_DNN_CACHE elsewhere.") from error
    try:
        return Path(pooch.retrieve(url, f"sha256:{file.sha256}", fname=file.name, path=folder))
    except OSError as error:
        raise InputError(f"{url}: the download failed ({error}). Try again, {remedy}") from error
    except ValueError as error:
        raise InputError(f"{url}: the download was refused ({error}) Try again, {remedy}") from error


class Sources:
    """Finds files anywhere under `folder`. Without a folder it downloads them."""

    def __init__(self, folder: Path | None) -> None:
        if folder is not None and not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give --source the folder that holds the published files.")
        self.folder = folder
        self.altered: list[Path] = []

    @cached_property
    def by_name(self) -> dict[str, list[Path]]:
        """Every file under the folder. Links to folders are followed, each folder once."""
        found = defaultdict(list)
        seen = set()
        for parent, folders, names in os.walk(self.folder, followlinks=True) if self.folder else ():
            seen.add(Path(parent).resolve())
            folders[:] = sorted(name for name in folders if Path(parent, name).resolve() not in seen)
            for name in sorted(names):
                if Path(parent, name).is_file():
                    found[name].append(Path(parent, name))
        return dict(found)

    def only(self, paths: list[Path]) -> Path | None:
        """The one file among `paths`, which may be copies of each other."""
        if len(paths) > 1 and len({sha256(path) for path in paths}) > 1:
            raise InputError(
                f"{self.folder}: cannot tell which of these to use: {', '.join(map(str, paths))}. "
                "Give --source a folder that holds only one of them."
            )
        return paths[0] if paths else None

    def find(self, file: Pinned) -> Path | None:
        """The published file, or failing that the user's own version of it."""
        if self.folder is None:
            return download(file)
        paths = self.by_name.get(file.name, [])
        for path in paths:
            if sha256(path) == file.sha256:
                return path
        in_place = [path for path in paths if path.parent.name == PurePosixPath(file.path).parent.name]
        altered = self.only(in_place or paths)
        if altered and altered not in self.altered:
            self.altered.append(altered)
        return altered

    def get(self, file: Pinned) -> Path:
        path = self.find(file)
        if path is None:
            raise InputError(
                f"{self.folder}: there is no {file.name} anywhere under this folder. "
                f"Get it from {file.url()}, or leave out --source to download it."
            )
        return path
