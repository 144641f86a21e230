"""`mt-dnn serve` in a thread of the test's process, on a free port of the loopback address."""

import http.client
import json
import queue
import threading
from contextlib import closing, contextmanager
from typing import NamedTuple
from unittest import mock

import uvicorn

from mt_dnn.cli import main

PATIENCE = 60  # seconds, after which a test that hangs fails


class Reply(NamedTuple):
    status: int
    json: dict
    headers: dict


class Served(NamedTuple):
    server: uvicorn.Server
    port: int

    def call(self, path, content=None, headers=()):
        """GET, or POST the content: a dict as JSON, bytes as they are, and an iterator in chunks."""
        body = json.dumps(content).encode() if isinstance(content, dict) else content
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            headers = {"Content-Type": "application/json"} | dict(headers)
            connection.request("GET" if content is None else "POST", path, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, json.loads(reply.read()), dict(reply.headers))


@contextmanager
def serving(*flags):
    started, run = queue.Queue(), uvicorn.Server.run

    def announce(server, sockets):
        started.put(Served(server, sockets[0].getsockname()[1]))
        run(server, sockets)

    thread = threading.Thread(target=lambda: started.put(main(["serve", *map(str, flags), "--port", "0"])))
    with mock.patch.object(uvicorn.Server, "run", announce):
        thread.start()
        served = started.get(timeout=PATIENCE)
    assert isinstance(served, Served), "the command ended before it served"
    try:
        yield served
    finally:
        served.server.should_exit = True
        thread.join()
    assert started.get_nowait() == 0
