import os
import shutil
import subprocess
import tempfile
from glob import glob
from pathlib import Path

import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def postgres():
    """A real server of our own on a loopback port, as (port, password), for the user "analyst"."""
    import socket

    found = shutil.which("initdb") or max(glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not found:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("These tests need PostgreSQL's server programs. On Debian: apt-get install postgresql")
    programs, password = Path(found).resolve().parent, "s3cr@t/w0rd"
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="tabpilot-pg-") as home:
        Path(home, "password").write_text(password)
        if user:
            shutil.chown(home, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "analyst",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        )
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {home} -F", "-w", "start")
        try:
            yield port, password
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
