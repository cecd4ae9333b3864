"""Listening on an address until told to stop."""

import logging
import socket

import uvicorn
from starlette.types import ASGIApp

from tabpilot.errors import TabpilotError

log = logging.getLogger("tabpilot.serve")


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise TabpilotError(f"Cannot listen on port {port} of {host}: {error}. Choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer's body waits 40 ms for an ACK.
    return listener


def run(app: ASGIApp, host: str, port: int) -> None:
    """On Ctrl-C or SIGTERM, the requests that are under way are answered first."""
    listener = listen(host, port)
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=30)
    uvicorn.Server(config).run([listener])
