"""A hub that answers from folders, inside the process. The real client and its cache run against it."""

import hashlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http

from data_utils import hub


@dataclass
class Hub:
    folders: dict[str, Path] = field(default_factory=dict)  # any other name is private
    reachable: bool = True
    mirror: bool = False  # it does not say why it answers 404

    def commit(self, name):
        return hashlib.sha1(b"".join(path.read_bytes() for path in sorted(self.folders[name].iterdir()))).hexdigest()

    def answer(self, request):
        if not self.reachable:
            raise _http.OfflineModeIsEnabled("no network")
        owner, model, *rest = request.url.path.removeprefix("/api/models").strip("/").split("/")
        if (name := f"{owner}/{model}") not in self.folders:
            return httpx2.Response(401, headers={"X-Error-Code": "RepoNotFound"})
        if request.url.path.startswith("/api/"):
            return httpx2.Response(200, json={"id": name, "sha": self.commit(name)})
        path, headers = self.folders[name] / rest[-1], {"X-Repo-Commit": self.commit(name)}
        if not path.is_file() and self.mirror:
            return httpx2.Response(404)
        if not path.is_file():
            return httpx2.Response(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        content = path.read_bytes()
        return httpx2.Response(200, content=content, headers=headers | {"ETag": hashlib.sha1(content).hexdigest()})

    @staticmethod
    def new_process():
        hub._resolve.cache_clear()


@contextmanager
def serving(cache):
    served = Hub()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(served.answer)))
        try:
            yield served
        finally:
            huggingface_hub.set_client_factory(_http.default_client_factory)
            served.new_process()
