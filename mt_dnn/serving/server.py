"""Listening, and stopping."""

import logging
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from data_utils.errors import InputError
from mt_dnn.console.signals import stop_requests
from mt_dnn.inference.predictor import Predictor
from mt_dnn.serving.app import create_app
from mt_dnn.serving.batcher import Batcher
from mt_dnn.serving.gate import is_loopback
from mt_dnn.serving.settings import KEY_VARIABLE, ServeConfig

log = logging.getLogger(__name__)

SHORTEST_KEY = 16
SECONDS_TO_FINISH = 30  # so that a client which stalls cannot keep a stopped server alive
_MAKE_A_KEY = f'export {KEY_VARIABLE}=$(python -c "import secrets; print(secrets.token_urlsafe())")'


def _read_key(config: ServeConfig) -> str | None:
    """It is no flag, as other users of a machine can read its command lines."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key:
        return None
    if config.without_key:
        raise InputError(f"--without_key is given, but {KEY_VARIABLE} holds a key. Remove one of them.")
    if len(key) < SHORTEST_KEY or not re.fullmatch("[!-~]+", key):
        raise InputError(
            f"{KEY_VARIABLE} needs {SHORTEST_KEY} or more ASCII characters, and no space. Run: {_MAKE_A_KEY}"
        )
    return key


def _listen(config: ServeConfig, key: str | None) -> socket.socket:
    """A name is judged by the address that it stands for."""
    try:
        family, *_, address = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)[0]
    except (socket.gaierror, UnicodeError):
        raise InputError(f"--host {config.host!r} is no address or known name. Give one such as 127.0.0.1.") from None
    if not (is_loopback(str(address[0])) or key or config.without_key):
        raise InputError(
            f"--host {config.host} lets other machines in, so it needs a key. Run: {_MAKE_A_KEY}\n"
            "Or pass --without_key, to answer anyone who can reach it."
        )
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on {config.host}:{config.port}: {cause}. Change --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    return listener


def _limit_kernel_caches() -> None:
    """On a CPU, torch keeps a kernel for each shape of batch. The 1,024 that it allows take over 600 MB with MiniLM."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "128")


def run_server(config: ServeConfig) -> None:
    """Answer until Ctrl-C or SIGTERM, and then finish the requests that have begun."""
    key = _read_key(config)
    _limit_kernel_caches()
    with _listen(config, key) as listener, ThreadPoolExecutor(1, "model") as model_thread:
        loading = model_thread.submit(
            Predictor.load, config.checkpoint, device=config.device, precision=config.precision
        )
        predictor = loading.result()
        if not predictor.tasks:
            raise InputError(f"{config.checkpoint} has no task to answer. Pass a model that was trained on one.")
        settings = uvicorn.Config(
            create_app(predictor, Batcher(model_thread, config), config, key),
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,  # a URL can hold a user's text
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"
        with stop_requests():  # uvicorn raises the signal again once it has finished
            log.info("Serving %s (%s) at %s", ", ".join(predictor.tasks), predictor.description, url)
            uvicorn.Server(settings).run([listener])
    log.info("Stopped.")
