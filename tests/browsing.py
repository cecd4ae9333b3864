"""The real web app in a process of its own, and a real browser to use it with."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
from playwright.sync_api import sync_playwright

PATIENCE = 180


def until(condition):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return value


class App:
    def __init__(self, folder, *flags):
        self.folder, self.flags = folder, flags
        self.start()

    def start(self):
        command = [sys.executable, "-m", "tabpilot", "ui", "--port", "0", "--workspace", self.folder, *self.flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        with self.process.stdout:
            self.link = self.process.stdout.readline().strip()
        self.address, _, self.token = self.link.partition("/?token=")
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.address, headers=headers, timeout=PATIENCE, trust_env=False)

    def call(self, method, path, body=None, **options):
        response = self.http.request(method, f"/api{path}", json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, method, path, body=None, status=422, **options):
        response = self.http.request(method, f"/api{path}", json=body, **options)
        assert response.status_code == status, response.text
        return response.json()["detail"]

    def upload(self, table, name="rows.csv"):
        return self.call("POST", "/datasets", params={"name": name}, content=table.write_csv())["id"]

    def ended(self, id):
        return until(lambda: not (state := self.call("GET", f"/experiments/{id}"))["active"] and state)

    def kill(self):
        self.http.close()
        self.process.kill()
        self.process.wait()

    def close(self):
        """Runs outlive the app, so they are ended first."""
        with suppress(httpx.HTTPError):
            for row in reversed(self.call("GET", "/experiments?active=true")):
                self.http.post(f"/api/experiments/{row['id']}/cancel")
        self.kill()


@contextmanager
def chromium():
    """The system's own if there is one, and otherwise the one that `playwright install chromium` fetches."""
    with sync_playwright() as playwright:
        if not (path := shutil.which("chromium") or shutil.which(playwright.chromium.executable_path)):
            pytest.skip("Chromium is not installed.")
        with playwright.chromium.launch(executable_path=path) as browser:
            yield browser
