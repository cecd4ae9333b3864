"""A real server in a process of its own."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager

SERVE = [sys.executable, "-m", "tabpilot", "serve"]


@contextmanager
def running(command, log, **options):
    """Give the server's address, and then stop it as a container's manager would."""
    with log.open("w") as output:
        server = subprocess.Popen([*map(str, command), "--port", "0"], stdout=output, stderr=output, **options)
    try:
        wait_for(lambda: server.poll() is not None or "Listening" in log.read_text())
        assert server.poll() is None, log.read_text()
        yield "http://127.0.0.1:" + re.search(r"Listening on \S+:(\d+)", log.read_text())[1]
    finally:
        server.terminate()
        server.wait()


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
