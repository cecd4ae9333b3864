"""tabpilot in processes of its own: a command, the scoring server and the web app."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from run import memory_in_use

TABPILOT = [sys.executable, "-m", "tabpilot"]


def command(*arguments: object) -> int:
    """Run a command, and give the most bytes that its processes held together."""
    words, peak = [*TABPILOT, *map(str, arguments)], 0
    with psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while True:
            peak = max(peak, memory_in_use(process))
            with suppress(subprocess.TimeoutExpired):
                errors = process.communicate(timeout=0.1)[1]
                break
    assert process.returncode in (0, 3), errors  # 3 is an answer: a check that failed, such as drift.
    return peak


@contextmanager
def scoring_server(model: Path) -> Iterator[httpx.Client]:
    with _listening("stderr", "serve", model) as line, _client(re.search(r"http://\S+", line)[0]) as http:
        http.get("/health")
        yield http


@contextmanager
def web_app(workspace: Path) -> Iterator[httpx.Client]:
    with _listening("stdout", "ui", "--workspace", workspace) as line:
        address, _, token = line.partition("/?token=")
        with _client(address, Authorization=f"Bearer {token}") as http:
            http.get("/")
            yield http


def wait_for_run(http: httpx.Client, id: int, condition=lambda state: state["status"] == "finished") -> None:
    while not condition(state := http.get(f"/api/experiments/{id}").json()):
        assert state["active"], state["error"]
        time.sleep(0.1)


@contextmanager
def _listening(stream: str, *arguments: object) -> Iterator[str]:
    """The first line that a server writes to `stream`, which holds its address."""
    quiet = {"stderr": subprocess.DEVNULL, stream: subprocess.PIPE}
    with subprocess.Popen([*TABPILOT, *map(str, arguments), "--port", "0"], text=True, **quiet) as server:
        try:
            yield getattr(server, stream).readline().strip()
        finally:
            server.terminate()


def _client(address: str, **headers: str) -> httpx.Client:
    def check(response: httpx.Response) -> None:
        assert response.is_success, response.read()

    return httpx.Client(
        base_url=address, headers=headers, timeout=1800, trust_env=False, event_hooks={"response": [check]}
    )
