"""What every request passes before its body is read."""

import ipaddress
import logging
import secrets
import traceback

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mt_dnn.serving.messages import Refusal, respond
from mt_dnn.serving.settings import KEY_VARIABLE, ServeConfig

log = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Gate:
    """Without a key, two checks keep out the web pages that a browser on this machine shows.

    A page cannot send JSON to another site without its consent. It can point its own name at this address, but then
    the Host header has that name.
    """

    def __init__(self, app: ASGIApp, config: ServeConfig, key: str | None) -> None:
        self.app, self.config, self.key = app, config, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        try:
            self._check(Request(scope))
            await self.app(scope, receive_within_limit, send)
        except HTTPException as error:
            await respond(Refusal(detail=error.detail), error.status_code, error.headers)(scope, receive, send)
        except Exception as error:
            frames = "".join(traceback.format_tb(error.__traceback__))  # the error's message could quote a user's text
            log.error("a request failed with %s at:\n%s", type(error).__name__, frames)
            await respond(Refusal(detail="the server failed. Its log has the place."), 500)(scope, receive, send)

    def _check(self, request: Request) -> None:
        if self.key:
            if request.scope["path"] != "/health" and not _has_key(request.headers, self.key):
                remedy = "Send the header `Authorization: Bearer KEY`."
                raise HTTPException(401, f"the key is missing or wrong. {remedy}", {"WWW-Authenticate": "Bearer"})
        elif not self.config.without_key and not is_loopback(_host_name(request.headers)):
            remedy = f"Call it as localhost, or start it with a key in {KEY_VARIABLE} or with --without_key."
            raise HTTPException(403, f"the Host header does not name this machine. {remedy}")
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if request.method == "POST" and media_type != "application/json":
            raise HTTPException(415, "the body must be JSON. Send the header `Content-Type: application/json`.")
        self._check_size(int(request.headers.get("content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > (limit := self.config.max_body_bytes):
            raise HTTPException(413, f"the body is over the limit of {limit:,} bytes. Send fewer or shorter rows.")


def _has_key(headers: Headers, key: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), key.encode())


def _host_name(headers: Headers) -> str:
    """The Host header without its port, and an IPv6 address without its brackets."""
    host = headers.get("host", "").lower()
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0]
