import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from unittest import mock

import jsonschema
import pytest

from mt_dnn import Predictor
from mt_dnn.inference.pipeline import Pipeline
from tests.support.helpers import ROOT
from tests.support.serving import PATIENCE, serving

MODEL = ROOT / "tests/release/324ee38/finished"  # it has a task of each type
ROWS = {
    "lasts": ["the man blinked", {"text": "a dog reigned", "uid": "mine"}],
    "agrees": [["the old road", "good"], {"premise": "a cat", "hypothesis": "bad"}],
    "order": ["a man <e1>left</e1> before the dog <e2>came</e2>"],
    "amount": ["built a house"],
    "choice": [["the road", ["good dog", "bad cat", "a man"]]],
    "times": [["we", "left", "monday"], "the man came today"],
    "topics": ["good dog", "the old road"],
    "asks": [["the man left on monday", "what day"]],
}
KEY = "a-key-of-some-length"
SECRET = "my-private-text"


def ask(*rows):
    return {"task": "lasts", "rows": list(rows)}


def near(value):
    if isinstance(value, dict):
        return {key: near(x) for key, x in value.items()}
    if isinstance(value, list):
        return list(map(near, value))
    return pytest.approx(value, abs=1e-5) if isinstance(value, float) else value


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("MT_DNN_API_KEY", raising=False)


@pytest.fixture(scope="module")
def predictor():
    return Predictor.load(MODEL)


def described(served, headers=()):
    """`served.call`, which also holds each reply, and each request that succeeds, against the OpenAPI description."""
    description = served.call("/openapi.json", headers=headers).json

    def check(value, part):
        schema = part["content"]["application/json"]["schema"] | {"components": description["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    def call(path, content=None, headers=()):
        reply = served.call(path, content, headers)
        operation = description["paths"][path]["get" if content is None else "post"]
        check(reply.json, operation["responses"][str(reply.status)])
        if reply.status == 200 and content:
            check(content, operation["requestBody"])
        return reply

    return call


def test_every_task_is_answered_as_by_predictor_and_as_described(predictor):
    with serving("--checkpoint", MODEL) as served:
        call = described(served)
        info = call("/info").json
        assert {name: task["labels"] for name, task in info["tasks"].items()} == predictor.tasks
        assert info["tasks"].keys() == ROWS.keys() and info["tasks"]["agrees"]["columns"] == ["text", "hypothesis"]
        for task, rows in ROWS.items():
            expected = [asdict(answer) for answer in predictor.predict(task, rows)]
            assert call("/predict", {"task": task, "rows": rows}).json == {"predictions": near(expected)}
        texts = ["We left on monday, today.", "", "zzq monday"]
        expected = [[entity._asdict() for entity in own] for own in predictor.entities("times", texts)]
        assert any(expected) and call("/entities", {"task": "times", "rows": texts}).json["entities"] == near(expected)
        assert call("/predict", ask()).json == {"predictions": []}
        assert call("/predict", ask({"text": "a", "uid": "\ud83d"})).json["predictions"][0]["uid"] == "\ud83d"
        assert call("/health").json == {"status": "ok", "queued_rows": 0}


def test_each_fault_gets_its_status_and_no_text_is_logged(capfd):
    with serving("--checkpoint", MODEL, "--max_rows", 3, "--max_body_bytes", 4000) as served:
        call = described(served)
        for content, headers, status, cause in [
            (ask("a", [SECRET, SECRET]), {}, 422, "rows[1]: ['my-private-text'"),
            (ask("\ud83d"), {}, 422, "surrogate"),
            (ask({"\ud83d": SECRET}), {}, 422, "there is no 'text'"),
            ({"rows": ["a"]}, {}, 422, "several tasks"),
            ({"task": "last", "rows": ["a"]}, {}, 422, "Did you mean 'lasts'"),
            ({"task": "lasts", "text": SECRET}, {}, 422, "rows: Field required"),
            (b'{"rows": ["' + SECRET.encode(), {}, 422, "JSON"),
            (b'{"rows": ["\xff"]}', {}, 400, "body"),
            (ask(*"abcd"), {}, 413, "limit of 3"),
            (ask("a" * 4000), {}, 413, "4,000 bytes"),
            (iter([b" " * 3000] * 2), {}, 413, "4,000 bytes"),
            (ask("a"), {"Content-Type": "text/plain"}, 415, "application/json"),
            (ask("a"), {"Host": "localhost.example:8000"}, 403, "Host"),
        ]:
            reply = call("/predict", content, headers)
            assert reply.status == status and cause in reply.json["detail"], reply
        bad_rows = call("/predict", ask(" ", "a", None)).json["bad_rows"]
        assert [x["row"] for x in bad_rows] == [0, 2] and bad_rows[0]["cause"].startswith("the text is empty")
        assert "SequenceLabeling" in call("/entities", ask("a")).json["detail"]
        for host in ("localhost", "LOCALHOST:80", "[::1]:8000"):
            assert call("/predict", ask(SECRET), {"Host": host}).status == 200
        assert served.call(f"/{SECRET}").status == 404
        with mock.patch.object(Pipeline, "predict", side_effect=KeyError(SECRET)):
            assert call("/predict", ask(SECRET)).status == 500
    logged = "".join(capfd.readouterr())
    assert "failed with KeyError" in logged and SECRET not in logged


def test_waiting_requests_share_a_batch_fail_alone_and_outlast_a_stop(predictor, monkeypatch):
    batches, threads, go_on, predict = [], set(), threading.Event(), Pipeline.predict

    def held(pipeline, records):
        batches.append([record["uid"] for record in records])
        threads.add(threading.current_thread())
        assert go_on.wait(PATIENCE)
        if "huge" in batches[-1]:
            raise MemoryError
        return predict(pipeline, records)

    def wait_until(condition):
        assert any(condition() or go_on.wait(0.005) for _ in range(200 * PATIENCE))

    requests = [ask("dog"), ask("cat", "man"), ask(" "), ask("road"), ask("old"), ask({"text": "a", "uid": "huge"})]
    monkeypatch.setattr(Pipeline, "predict", held)
    flags = ["--checkpoint", MODEL, "--max_rows", 4, "--max_queued_rows", 7]
    with serving(*flags) as served, ThreadPoolExecutor(len(requests)) as clients:
        replies = []
        for request, queued in zip(requests, (1, 3, 4, 5, 6, 7), strict=True):
            replies.append(clients.submit(served.call, "/predict", request))
            wait_until(lambda queued=queued: batches and served.call("/health").json["queued_rows"] == queued)
        refused = described(served)("/predict", ask("new"))
        assert (refused.status, refused.headers["retry-after"]) == (503, "1")
        served.server.should_exit = True
        wait_until(lambda: not served.server.servers[0].is_serving())
        go_on.set()
    assert batches == [["0"], ["0", "1", "0"], ["0", "huge"], ["0"], ["huge"]] and len(threads) == 1
    assert [reply.result().status for reply in replies] == [200, 200, 422, 200, 200, 500]
    monkeypatch.undo()
    for n in (0, 1, 3, 4):
        expected = [asdict(answer) for answer in predictor.predict("lasts", requests[n]["rows"])]
        assert replies[n].result().json["predictions"] == near(expected)


@pytest.fixture
def asked_addresses(monkeypatch):
    """What the server asks to listen on. It gets the loopback address, whatever that is."""
    asked, create = [], socket.create_server

    def on_loopback(address, **_):
        asked.append(address[0])
        return create(("127.0.0.1", 0))

    monkeypatch.setattr(socket, "create_server", on_loopback)
    return asked


def test_another_address_needs_a_key_or_a_flag(run, asked_addresses, monkeypatch):
    for host in ("0.0.0.0", "::", "0"):
        assert "needs a key" in run("serve", "--checkpoint", MODEL, "--host", host, fails=True).err
    assert not asked_addresses
    with serving("--checkpoint", MODEL, "--host", "0.0.0.0", "--without_key") as served:
        assert served.call("/predict", ask("a"), {"Host": "models.example"}).status == 200

    monkeypatch.setenv("MT_DNN_API_KEY", "short")
    assert "16 or more" in run("serve", "--checkpoint", MODEL, fails=True).err
    monkeypatch.setenv("MT_DNN_API_KEY", KEY)
    assert "Remove one" in run("serve", "--checkpoint", MODEL, "--without_key", fails=True).err
    with serving("--checkpoint", MODEL, "--host", "0.0.0.0") as served:
        right = {"Authorization": f"Bearer {KEY}", "Host": "models.example"}
        call = described(served, right)
        assert call("/predict", ask("a"), right).status == call("/health").status == 200
        for wrong in ("", KEY, f"Bearer {KEY}x", "Bearer é"):
            assert call("/predict", ask("a"), {"Authorization": wrong}).status == 401
        assert call("/info").status == served.call("/openapi.json").status == 401
    assert asked_addresses == ["0.0.0.0"] * 2


def test_a_used_port_and_a_missing_model_get_one_message(run):
    with socket.create_server(("127.0.0.1", 0)) as used:
        assert "Change --port" in run("serve", "--checkpoint", MODEL, "--port", used.getsockname()[1], fails=True).err
    assert "nothing" in run("serve", "--checkpoint", "./nothing", "--port", 0, fails=True).err
