"""Who may talk to a server, and how much they may send. Both guards are plain ASGI middleware."""

import hmac
import ipaddress
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tabpilot.errors import TabpilotError

TOKEN_VARIABLE = "TABPILOT_TOKEN"
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,}")
_MAKE_ONE = 'To make one: python -c "import secrets; print(secrets.token_urlsafe())"'


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. No name is looked up, since DNS can be made to lie."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def token_for(host: str, token_file: Path | None = None) -> str | None:
    """The token from the file, or else from the environment. Only a server on loopback may go without."""
    try:
        token = token_file.read_text("utf-8-sig", "replace") if token_file else os.environ.get(TOKEN_VARIABLE)
    except OSError as error:
        raise TabpilotError(f"Cannot read the token file {token_file}: {error.strerror}.") from error
    if token is None and not is_loopback(host):
        raise TabpilotError(
            f"Other machines could reach {host!r}, so it needs a token. Set {TOKEN_VARIABLE}, or give --token-file. "
            + _MAKE_ONE
        )
    if token is not None and not _TOKEN.fullmatch(token := token.strip()):
        raise TabpilotError(
            f"The token in {token_file or TOKEN_VARIABLE} must be 16 or more letters, digits or marks from ._~+/=-. "
            + _MAKE_ONE
        )
    return token


def is_token(offered: str, token: str) -> bool:
    """Takes as long for a near miss as for a wild guess."""
    return hmac.compare_digest(offered.encode(errors="replace"), token.encode())


@dataclass
class Access:
    """Lets in the holders of `token`, in a bearer header, and anyone to `open_paths`.

    With no token the server is on loopback, where the danger is a web page in the user's own browser. The Host check
    stops a page whose name was pointed at this machine, and the Origin check stops one that posts across sites.
    """

    app: ASGIApp
    token: str | None = field(default=None, repr=False)
    open_paths: Collection[str] = ()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> JSONResponse | None:
        headers = request.headers
        if self.token is None and not is_loopback(re.sub(r":\d+$", "", headers.get("host", ""))):
            return _refuse(403, "Without a token this server answers only to localhost. Give it one to use a name.")
        if _crosses_sites(headers):
            return _refuse(403, "This server does not answer pages from other sites.")
        if (
            self.token is None
            or request.scope["path"].removeprefix(request.scope.get("root_path", "")) in self.open_paths
        ):
            return None
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and is_token(bearer.strip(), self.token):
            return None
        message = "The token is missing or wrong. Send the header 'Authorization: Bearer TOKEN'."
        return _refuse(401, message, {"WWW-Authenticate": "Bearer"})


@dataclass
class BodyLimit:
    """Answers 413 to a body of more than `most_bytes`: at once if it says so, and otherwise when it gets that far."""

    app: ASGIApp
    most_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        refusal, seen = f"The body is over this server's limit of {self.most_bytes:,} bytes. Send less at a time.", 0
        if int(Headers(scope=scope).get("content-length", 0)) > self.most_bytes:
            return await _refuse(413, refusal)(scope, receive, send)

        async def counted() -> Message:
            nonlocal seen
            message = await receive()
            seen += len(message.get("body", b""))
            if seen > self.most_bytes:
                raise HTTPException(413, refusal)
            return message

        return await self.app(scope, counted, send)


def _crosses_sites(headers: Headers) -> bool:
    """Only browsers send these headers. Sec-Fetch-Site still tells the truth behind a proxy that rewrites Host."""
    if "origin" not in headers or headers.get("sec-fetch-site") == "same-origin":
        return False
    return headers["origin"].partition("://")[2].lower() != headers.get("host", "").lower()


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
