"""The routes of the scoring server."""

import copy
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tabpilot.errors import TabpilotError
from tabpilot.serve.answers import Answer, explanations, predictions
from tabpilot.serve.guards import Access, BodyLimit
from tabpilot.serve.meters import Meters
from tabpilot.serve.openapi import describe
from tabpilot.serve.rows import Refusal
from tabpilot.serve.slot import Slot, Watching

_SMALL_BODY = 20_000


def create_app(
    path: str | Path, *, token: str | None = None, max_body: float = 10, watch: bool = True, trust: bool = False
) -> FastAPI:
    """The server for the model at `path`, as an ASGI app. With no `token` it answers only to localhost.

    `max_body` is in megabytes. With `watch`, the model is swapped when its file changes.
    """
    if not 0 < max_body < float("inf"):
        raise TabpilotError(f"The largest body must be a number of megabytes above 0, not {max_body}.")
    slot, meters = Slot(Path(path), trust), Meters()
    app = FastAPI(title="tabpilot", openapi_url=None)
    if watch:
        app.add_middleware(Watching, slot=slot)
    app.add_middleware(BodyLimit, most_bytes=int(max_body * 1e6))
    app.add_middleware(Access, token=token, open_paths=("/", "/docs", "/health"))
    _add_scoring(app, slot, meters)
    _add_upkeep(app, slot, meters)
    _add_docs(app, slot, token is not None)
    return app


def _add_scoring(app: FastAPI, slot: Slot, meters: Meters) -> None:
    # Each has its own threads, so that slow explanations never hold up predictions.
    predicting, explaining = (CapacityLimiter(pl.thread_pool_size() + 1) for _ in range(2))

    async def respond(path: str, request: Request, work: Callable[[bytes], Awaitable[Answer]]) -> Response:
        start, status = time.perf_counter(), 500
        try:
            answer = await work(await request.body())
            meters.count_answer(path, answer)
            return Response(answer.body, status := 200, media_type="application/json")
        except (TabpilotError, HTTPException, ClientDisconnect) as error:
            refusal = _refusal(error)
            return JSONResponse(refusal.content, status := refusal.status)
        finally:
            meters.count_request(path, status, time.perf_counter() - start)

    @app.post("/predict", operation_id="predict")
    async def predict(request: Request) -> Response:
        """A prediction for each row. Every column must be there, with null for a missing value."""

        async def work(body: bytes) -> Answer:
            ready = slot.ready
            if ready.quick and len(body) < _SMALL_BODY and body.count(b"{") <= 2:  # One row costs less than a thread.
                return predictions(ready.model, body)
            return await to_thread.run_sync(predictions, ready.model, body, limiter=predicting)

        return await respond("/predict", request, work)

    @app.post("/explain", operation_id="explain")
    async def explain(
        request: Request, reasons: int = 3, direction: str = "both", output: str | None = None
    ) -> Response:
        """Each row's Shapley values, which sum to its prediction, and its strongest reasons in words.

        A direction of up gives only reasons that raise the prediction, and down only those that lower it.
        """
        work = partial(explanations, slot.ready.model, reasons=reasons, direction=direction, output=output)
        return await respond("/explain", request, partial(to_thread.run_sync, work, limiter=explaining))

    @app.exception_handler(RequestValidationError)
    async def refuse_option(request: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        return JSONResponse(Refusal(f"{fault['loc'][-1]}: {fault['msg']}.").content, 422)


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, HTTPException):
        return Refusal(error.detail, status=error.status_code)
    if isinstance(error, ClientDisconnect):
        return Refusal("The body was cut short.", status=400)
    return error if isinstance(error, Refusal) else Refusal(str(error))


def _add_upkeep(app: FastAPI, slot: Slot, meters: Meters) -> None:
    @app.get("/health", operation_id="health")
    async def health() -> dict[str, Any]:
        """The model that is serving. It is stale if the last swap failed."""
        return {"status": "ok", "model": slot.ready.model.id, "stale": slot.stale}

    @app.get("/metrics", operation_id="metrics", response_class=Response)
    async def metrics() -> Response:
        """Counts and times, for Prometheus."""
        return Response(meters.report(slot), media_type=CONTENT_TYPE_LATEST)

    @app.post("/reload", operation_id="reload", responses={409: {"description": "The old model is still serving."}})
    async def reload() -> dict[str, Any]:
        """Swap in the model that is now in the file that the server was started with."""
        try:
            await slot.swap()
        except TabpilotError as error:
            raise HTTPException(409, str(error)) from error
        return await health()


def _add_docs(app: FastAPI, slot: Slot, needs_token: bool) -> None:
    @app.get("/openapi.json", include_in_schema=False)
    def openapi() -> Response:
        return JSONResponse(describe(copy.deepcopy(app.openapi()), slot.ready.model, needs_token))

    @app.get("/docs", include_in_schema=False)
    @app.get("/", include_in_schema=False)
    async def docs() -> Response:
        """FastAPI's own page takes its script from the internet. This one holds nothing of the model until asked."""
        return FileResponse(Path(__file__).with_name("docs.html"), headers={"X-Frame-Options": "DENY"})
