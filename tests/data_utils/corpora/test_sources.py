"""Finding the published files under a folder, and downloading them from a local server."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from data_utils.corpora import write_corpus
from data_utils.corpora.commonsense import tea
from data_utils.corpora.events import tempeval
from data_utils.corpora.sources import Pinned, Sources
from data_utils.errors import InputError

CONTENT = b"Al has left,Al left,1,tense,aspect\n"
FILE = Pinned("owner/repository/commit", "data/pairs.txt", hashlib.sha256(CONTENT).hexdigest())
URL_PATH = "/owner/repository/commit/data/pairs.txt"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200 if self.path in self.server.files else 404)
        self.end_headers()
        self.wfile.write(self.server.files.get(self.path, b""))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = {URL_PATH: CONTENT}, []
        monkeypatch.setenv("MT_DNN_CORPUS_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("MT_DNN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_a_corpus_is_downloaded_once(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tea, "PAIRS", FILE)
    for _ in range(2):
        write_corpus("tea", tmp_path / "data")
    assert server.requests == [URL_PATH]
    assert (tmp_path / "data" / "tea_train.tsv").read_text().endswith("\tentailment\tAl has left\tAl left\n")


def test_a_damaged_cache_is_fetched_again(server):
    Sources(None).get(FILE).write_bytes(b"damaged")
    assert Sources(None).get(FILE).read_bytes() == CONTENT


@pytest.mark.parametrize(("files", "message"), [({URL_PATH: b"other"}, "SHA256"), ({}, "404")])
def test_a_bad_download_is_not_kept(server, tmp_path, files, message):
    server.files = files
    with pytest.raises(InputError, match=f"pairs.txt: .*{message}.*--source"):
        Sources(None).get(FILE)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_cache_that_cannot_be_made(server, tmp_path):
    put(tmp_path / "cache", b"")
    with pytest.raises(InputError, match="MT_DNN_CACHE"):
        Sources(None).get(FILE)


def test_the_checksum_picks_among_files_of_one_name(tmp_path):
    put(tmp_path / "data" / "pairs.txt", b"edited")
    published = put(tmp_path / "z" / "deep" / "pairs.txt", CONTENT)
    sources = Sources(tmp_path)
    assert (sources.get(FILE), sources.altered) == (published, [])


def test_among_edited_files_only_the_published_folder_name_decides(tmp_path):
    put(tmp_path / "a" / "pairs.txt", b"one")
    put(tmp_path / "b" / "pairs.txt", b"two")
    with pytest.raises(InputError, match="cannot tell which"):
        Sources(tmp_path).get(FILE)
    edited = put(tmp_path / "data" / "pairs.txt", b"three")
    sources = Sources(tmp_path)
    assert (sources.get(FILE), sources.altered) == (edited, [edited])


def test_links_to_folders_are_followed_once(tmp_path):
    put(tmp_path / "elsewhere" / "pairs.txt", CONTENT)
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "source")
    assert Sources(tmp_path / "source").by_name == {"pairs.txt": [tmp_path / "source" / "link" / "pairs.txt"]}


def test_every_timebank_aquaint_and_platinum_document_is_pinned():
    assert len({file.name for file in tempeval.pinned_documents()}) == 183 + 73 + 20
