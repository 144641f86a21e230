"""Servers in processes of their own, and clients that take little of the CPU from them."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HOST = "127.0.0.1"


class Reply(NamedTuple):
    status: int
    body: bytes
    seconds: float


class Server(NamedTuple):
    port: int
    pid: int
    seconds_to_first_answer: float

    def resident_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s+(\d+) kB", status)[0]) * 1024 / 1e6


def post(content: object, path: str = "/predict", media_type: str = "application/json") -> bytes:
    """A whole request. `content` is sent as JSON, unless it is bytes."""
    body = content if isinstance(content, bytes) else json.dumps(content).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: {media_type}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def send(port: int, requests: Iterable[bytes], clients: int) -> list[Reply]:
    """Each client keeps a connection, and takes the next request once it has its reply."""
    numbered, replies = enumerate(requests), dict[int, Reply]()

    async def client() -> None:
        reader, writer = await asyncio.open_connection(HOST, port)
        for number, request in numbered:
            began = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            replies[number] = Reply(int(head.split()[1]), body, time.perf_counter() - began)
        writer.close()

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(all_clients())
    return [replies[number] for number in range(len(replies))]


@contextmanager
def started(arguments: Sequence[str]) -> Iterator[Server]:
    """Run Python with these arguments and then a free port, until the block ends."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments, str(port)], stdout=subprocess.DEVNULL) as process:
        try:
            _wait_for_an_answer(process, port)
            yield Server(port, process.pid, time.perf_counter() - began)
        finally:
            process.terminate()


def _wait_for_an_answer(process: subprocess.Popen[bytes], port: int) -> None:
    while process.poll() is None:
        try:
            (reply,) = send(port, [post({"rows": ["Where is my card?"]})], 1)
        except ConnectionError:
            time.sleep(0.01)
        else:
            assert reply.status == 200, reply.body
            return
    raise RuntimeError(f"{process.args!r} ended before it answered")
