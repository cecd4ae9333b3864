"""Putting the app together, and serving it on loopback."""

import gc
import math
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect

from tabpilot import __version__
from tabpilot.errors import TabpilotError
from tabpilot.serve.guards import Access, BodyLimit, token_for
from tabpilot.serve.running import listen
from tabpilot.web import api, pages
from tabpilot.web.rendering import compile_pages, page
from tabpilot.web.safety import SafeHeaders, SignIn
from tabpilot.workspace.database import Missing
from tabpilot.workspace.home import Workspace

HOST = "127.0.0.1"


def serve(folder: Path, port: int, max_upload_mb: float) -> None:
    if not 0 < max_upload_mb < math.inf:
        raise TabpilotError(f"--max-upload-mb must be above 0, not {max_upload_mb}.")
    workspace, token = Workspace(folder), token_for(HOST) or secrets.token_urlsafe()
    listener = listen(HOST, port)
    app = make_app(workspace, token, int(max_upload_mb * 1e6))
    gc.freeze()  # Otherwise a page now and then waits while the collector walks every imported module.
    print(f"Workspace: {workspace.folder}\nOpen this link. Ctrl-C closes the app, and a run goes on.", file=sys.stderr)
    print(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}", flush=True)
    # Below this level the token would be logged with the first request.
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


def make_app(workspace: Workspace, token: str, upload_limit: int) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        workspace.sweep()
        with workspace.queue.working():
            yield
        workspace.aside.close()

    guards = [
        Middleware(SafeHeaders),
        Middleware(Access),  # With no token, it checks Host and Origin.
        Middleware(SignIn, token),
        Middleware(Access, token),
        Middleware(BodyLimit, upload_limit),
    ]
    described: dict[str, Any] = {"openapi_url": "/api/openapi.json", "docs_url": None, "redoc_url": None}
    app = FastAPI(title="tabpilot", version=__version__, lifespan=lifespan, middleware=guards, **described)
    app.state.workspace, app.state.upload_limit = workspace, upload_limit
    for router in api.ROUTERS:
        app.include_router(router, prefix="/api")
    for router in pages.ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (TabpilotError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
    compile_pages()
    return app


def _refuse(request: Request, error: Exception) -> Response:
    """JSON for a program, and a page for a browser. What was sent is not repeated, since it may hold a password."""
    match error:
        case TabpilotError():
            status, message = 404 if isinstance(error, Missing) else 422, str(error)
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            status, message = 422, " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in error.errors())
        case ClientDisconnect():
            status, message = 400, "The upload was cut off."
        case _:
            status, message = 500, "tabpilot met a fault of its own. The terminal that started it has the details."
    if request.url.path.startswith("/api/") and "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": message}, status)
    return page(request, "error.html", status, message=message)
