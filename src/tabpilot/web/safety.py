"""What a browser needs on top of the guards that any tabpilot server has: a way in, and limits on its pages."""

from dataclasses import dataclass, field
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tabpilot.serve.guards import is_token
from tabpilot.web.rendering import page

# Plotly writes styles inline. No script can be.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
SEALED = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; form-action 'none'; frame-ancestors 'self'"
)
"""For a saved report, which may come from anyone: its scripts run, but apart from the app and with no network."""
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


@dataclass
class SafeHeaders:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await self.app(scope, receive, with_headers)


@dataclass
class SignIn:
    """Trades the token in a link for a cookie, and passes that on as the bearer token that `Access` asks for.

    Cookies ignore ports, so the name holds the port, and two workspaces can be open at once.
    """

    app: ASGIApp
    token: str = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send)

    def _answer(self, request: Request) -> Response | None:
        cookie, path = f"tabpilot_token_{request.scope['server'][1]}", request.scope["path"]
        if request.method == "GET" and is_token(request.query_params.get("token", ""), self.token):
            rest = request.url.remove_query_params("token").query
            response = RedirectResponse(f"/{quote(path.lstrip('/'))}{'?' * bool(rest)}{rest}", 303)
            response.set_cookie(cookie, self.token, httponly=True, samesite="lax")
            return response
        if is_token(request.cookies.get(cookie, ""), self.token):
            MutableHeaders(scope=request.scope)["authorization"] = f"Bearer {self.token}"
        elif "authorization" not in request.headers and not path.startswith("/api/"):
            return page(request, "locked.html", 401)
        return None
