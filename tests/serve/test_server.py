import os
import re
import shutil
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from serving import SERVE, running, wait_for

from tabpilot.cli import main
from tabpilot.serve.guards import TOKEN_VARIABLE

TOKEN = "0123456789abcdef-token"


def test_32_clients_get_only_right_answers_across_a_bad_file_and_a_swap(file, old, new, rows, tmp_path):
    expected = {model.id: model.predict(rows).to_dicts() for model in (old, new)}
    done, answered = threading.Event(), [Counter() for _ in range(32)]

    def ask(number, address):
        size = 40 if number % 8 == 0 else 1
        with httpx.Client(base_url=address, timeout=120, verify=False) as client:
            while not done.is_set():
                start = (number * 5 + answered[number].total()) % (len(rows) - size)
                answer = client.post("/predict", json={"rows": rows[start : start + size]}).raise_for_status().json()
                assert answer["predictions"] == expected[answer["model"]][start : start + size]
                assert answer["model"] == new.id or not answered[number][new.id]
                answered[number][answer["model"]] += 1

    with running([*SERVE, file], tmp_path / "log") as address, ThreadPoolExecutor(32) as pool:
        clients = [pool.submit(ask, number, address) for number in range(32)]

        def each_hears_from(model):
            wait_for(lambda: all(one[model.id] > 3 for one in answered) or any(one.done() for one in clients))

        try:
            each_hears_from(old)
            file.write_bytes(b"half a file")
            wait_for(lambda: httpx.get(f"{address}/health", timeout=120).json()["stale"])
            new.save(file)
            each_hears_from(new)
        finally:
            done.set()
        for client in clients:
            client.result()


@pytest.fixture(scope="module")
def guarded(loan_experiment, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with running([*SERVE, loan_experiment.folder], log, env=os.environ | {TOKEN_VARIABLE: TOKEN}) as address:
        yield address
    assert TOKEN not in log.read_text() and "Traceback" not in log.read_text()


def test_the_guides_request_works(guarded):
    guide = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    body, headers = re.search(r"-d '(.*?)'", guide, re.DOTALL)[1], {"Authorization": f"Bearer {TOKEN}"}
    assert httpx.post(f"{guarded}/predict", content=body, headers=headers).json()["predictions"][0]["default.yes"] > 0


def test_an_endless_body_is_cut_off_at_the_limit(guarded):
    chunks = (b" " * 100_000 for _ in range(150))
    answer = httpx.post(f"{guarded}/predict", content=chunks, headers={"Authorization": f"Bearer {TOKEN}"})
    assert answer.status_code == 413


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_docs_page_takes_a_token_and_scores_with_nothing_from_elsewhere(guarded):
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        page, asked = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{guarded}/docs")
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Open").click()
        page.get_by_role("button", name="Send").first.click()
        playwright.expect(page.locator("pre").first).to_contain_text("default.yes")
        playwright.expect(page.locator("#Row")).to_contain_text("income")
    assert all(url.startswith(guarded) for url in asked)


def test_mistakes_at_the_start_get_a_message(file, capsys, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, words in [
            (["--host", "0.0.0.0"], "needs a token"),
            (["--port", str(taken.getsockname()[1])], "Choose another with --port"),
            (["--port", "70000"], "Choose another with --port"),
            (["--max-body", "0"], "above 0"),
            (["--token-file", "absent"], "Cannot read the token file"),
        ]:
            assert main(["serve", str(file), *flags]) == 2 and words in capsys.readouterr().err
