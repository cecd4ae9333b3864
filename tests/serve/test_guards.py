import pytest
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient

from tabpilot import TabpilotError
from tabpilot.serve.guards import TOKEN_VARIABLE, Access, BodyLimit, token_for

TOKEN = "0123456789abcdef-token"


def guarded(token=None):
    app = FastAPI()

    @app.post("/{page}")
    async def size(request: Request):
        return len(await request.body())

    app.add_middleware(BodyLimit, most_bytes=100)
    app.add_middleware(Access, token=token, open_paths=["/open"])
    return TestClient(app, base_url="http://localhost:8000")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "127.0.0.1:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "shop.example"}, 403),
        ({"host": "localhost.shop.example:8000"}, 403),
        ({"origin": "http://localhost:8000"}, 200),
        ({"origin": "http://localhost:9000"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "https://shop.example", "sec-fetch-site": "cross-site"}, 403),
    ],
)
def test_without_a_token_only_this_machines_own_pages_and_programs_get_in(headers, status):
    assert guarded().post("/page", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"authorization": f"Bearer {TOKEN}", "host": "models.example"}, 200),
        ({"authorization": f"Bearer {TOKEN[:-1]}"}, 401),
        ({"authorization": "Bearer é".encode()}, 401),
        ({"authorization": f"Bearer {TOKEN}", "origin": "https://shop.example"}, 403),
    ],
)
def test_a_token_comes_in_a_header(headers, status):
    assert guarded(TOKEN).post("/page", headers=headers).status_code == status


def test_an_open_path_needs_no_token():
    assert guarded(TOKEN).post("/open").status_code == 200


@pytest.mark.parametrize("send", [bytes, lambda size: iter([b"x"] * size)], ids=["whole", "chunked"])
def test_the_body_limit_is_exact(send):
    assert guarded().post("/page", content=send(100)).json() == 100
    refusal = guarded().post("/page", content=send(101))
    assert refusal.status_code == 413 and "100 bytes" in refusal.json()["detail"]


def test_only_loopback_may_go_without_a_token(monkeypatch, tmp_path):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert token_for("127.0.0.1") is token_for("::1") is token_for("localhost") is None
    for host in ["0.0.0.0", "::", "", "models.example"]:
        with pytest.raises(TabpilotError, match="needs a token"):
            token_for(host)
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    assert token_for("0.0.0.0", tmp_path / "token") == TOKEN


@pytest.mark.parametrize("weak", ["", "hunter2"])
def test_a_weak_token_is_refused_and_not_repeated(monkeypatch, weak):
    monkeypatch.setenv(TOKEN_VARIABLE, weak)
    with pytest.raises(TabpilotError, match="16 or more") as refusal:
        token_for("127.0.0.1")
    assert "hunter2" not in str(refusal.value)
