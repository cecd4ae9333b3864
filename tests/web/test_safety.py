"""Who the app answers, and what it lets in."""

import httpx
import psutil
import pytest

from tabpilot.cli import main


def stranger(app):
    return httpx.Client(base_url=app.address, trust_env=False)


def test_it_listens_on_loopback_only(app):
    listening = [one.laddr.ip for one in psutil.Process(app.process.pid).net_connections() if one.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


@pytest.mark.parametrize("path", ["/", "/api/datasets", "/api/openapi.json", "/static/app.js", "/?token=wrong"])
def test_without_the_token_nothing_is_answered(app, path):
    assert stranger(app).get(path).status_code == 401
    assert stranger(app).get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_the_link_trades_its_token_for_a_cookie_that_scripts_cannot_read(app):
    client = stranger(app)
    answer = client.get(app.link)
    assert (answer.status_code, answer.headers["location"]) == (303, "/")
    assert "HttpOnly" in answer.headers["set-cookie"] and "SameSite" in answer.headers["set-cookie"]
    assert client.get("/api/datasets").status_code == 200
    assert client.get(f"{app.address}//localhost/x?token={app.token}").headers["location"] == "/localhost/x"


@pytest.mark.parametrize("headers", [{"Host": "elsewhere.test"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}])
def test_other_hosts_and_origins_are_refused_even_with_the_token(app, headers):
    app.refusal("POST", "/datasets/example", status=403, headers=headers)


def test_pages_allow_no_inline_script_and_a_report_is_sealed_off(app, opened):
    assert "script-src 'self';" in app.http.get("/").headers["content-security-policy"]
    sealed = app.http.get(f"/experiments/{opened}/framed").headers["content-security-policy"]
    assert sealed.startswith("sandbox allow-scripts; default-src 'none'")
    assert (
        app.http.get(f"/api/experiments/{opened}/download/report").headers["content-disposition"].startswith("attach")
    )


def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(app):
    chunks = (b"1,2\n" * 25_000 for _ in range(11))
    assert "1,000,000 bytes" in app.refusal("POST", "/datasets?name=x.csv", status=413, content=chunks)
    assert not [*(app.folder / "scratch").iterdir()]


@pytest.mark.parametrize("name", ["out", "recipes", "config", "test", "query"])
def test_settings_cannot_name_files(app, tmp_path, name):
    request = {"dataset": 1, "settings": {"target": "y", name: str(tmp_path)}}
    assert f"no setting of the web app {name!r}" in app.refusal("POST", "/experiments", request)


def test_a_port_in_use_is_a_plain_error(app, tmp_path, capsys):
    assert main(["ui", "--workspace", str(tmp_path), "--port", app.address.rpartition(":")[2]]) == 2
    assert "Choose another with --port" in capsys.readouterr().err
