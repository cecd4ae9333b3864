import json
import re
import sys

import httpx
import polars as pl
import pytest
from manual import read, run_page
from serving import running

PAGE = "docs/guides/ticket-tagging.md"


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    return folder, *run_page(PAGE, folder)


def test_the_recipe_passes_and_is_what_finds_outages(followed):
    _, names, printed = followed
    assert "ok     transformer FailedService" in printed
    assert re.search(r"FailedService gives the model 'FailedService\(body\)', for .*'tags.outage'", printed)
    best = dict(names["outage"].group_by("custom_recipes").agg(pl.max("score")).rows())
    assert best["FailedService"] > 0.98 > best[""]


def test_each_tag_is_evaluated_and_new_tickets_are_tagged(followed):
    folder, _, printed = followed
    columns = [f"tags.{tag}" for tag in ("billing", "delivery", "login", "outage", "refund")]
    assert re.findall(r"^(tags\.\w+) +500 ", printed, re.MULTILINE) == columns
    assert pl.read_csv(folder / "tagged.csv").columns == ["ticket_id", "tags", *columns]
    assert "['billing', 'outage']" in printed


def test_the_server_answers_the_guides_request(followed):
    folder, (command, body) = followed[0], re.search(r"(tabpilot serve .*) &\ncurl .* -d '(.*)'", read(PAGE)).groups()
    with running([sys.executable, "-m", *command.split()], folder / "server.log", cwd=folder) as address:
        answer = httpx.post(f"{address}/predict", json=json.loads(body), timeout=60, trust_env=False).json()
    assert answer["predictions"][0]["tags"] == ["login"]
