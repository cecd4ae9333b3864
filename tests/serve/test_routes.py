import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from serving import wait_for
from tables import numbers, with_target
from unlabelled import customers

import tabpilot as tp
from tabpilot.serve.app import create_app


def client_of(path, **options):
    return TestClient(create_app(path, watch=False, **options), base_url="http://localhost")


@pytest.fixture(scope="module")
def client(loan_experiment):
    with client_of(loan_experiment.folder, max_body=1) as client:
        yield client


def post(client, rows, path="/predict"):
    return client.post(path, content=json.dumps({"rows": rows}))


@pytest.mark.parametrize("count", [1, 2, 200])
def test_answers_are_those_of_predict(client, old, rows, count):
    predictions = old.predict(rows[:count]).to_dicts()
    assert post(client, rows[:count]).json() == {"model": old.id, "predictions": predictions, "findings": []}


def test_no_rows_get_no_predictions(client):
    assert post(client, []).json()["predictions"] == []


def test_each_row_may_spell_its_names_and_values_as_a_file_would(client, rows):
    loose = [rows[0], {name.upper(): value for name, value in rows[1].items()}, rows[2] | {"age": f" {rows[2]['age']}"}]
    assert post(client, loose).json() == post(client, rows[:3]).json()


@pytest.mark.parametrize("blank", [None, "", "N/A", float("nan"), float("inf"), 10**400])
@pytest.mark.parametrize("count", [1, 3])
def test_blanks_and_numbers_past_any_size_are_missing(client, old, rows, blank, count):
    answer = post(client, [rows[0] | {"income": blank}, *rows[1:count]]).json()
    assert answer["predictions"][0] == pytest.approx(old.predict_row(rows[0] | {"income": None}))


@pytest.mark.parametrize("path", ["/predict", "/explain"])
@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    ("column", "value"),
    [("income", "plenty"), ("applied", "03/04/2025"), ("income", [1]), ("purpose", {"a": 1}), ("income", ...)],
)
def test_a_bad_row_is_refused_with_its_place_and_column(client, rows, path, place, column, value):
    bad = {name: held for name, held in (rows[place] | {column: value}).items() if held is not ...}
    answer = post(client, [*rows[:place], bad], path)
    assert (answer.status_code, answer.json()["row"], answer.json()["column"]) == (422, place, column)
    assert repr(column) in answer.json()["detail"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b'{"rows": {}}', b'{"rows": [1]}', b"\xff\xfe", b"[" * 100_000])
def test_a_body_of_the_wrong_shape_is_told_the_right_one(client, body):
    answer = client.post("/predict", content=body)
    assert answer.status_code == 422 and '{"rows": [' in answer.json()["detail"]


@given(st.lists(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), min_size=1, max_size=3), st.data())
def test_any_value_gets_an_answer_in_strict_json_or_a_refusal(client, old, values, data):
    column = data.draw(st.sampled_from(old.columns))
    answer = post(client, [dict.fromkeys(old.columns) | {column: value} for value in values])
    content = json.loads(answer.content, parse_constant=pytest.fail)
    assert len(content["predictions"]) == len(values) if answer.is_success else content["column"] == column


def test_too_many_bytes_or_rows_get_413(client, rows):
    for answer in (
        client.post("/predict", content=b" " * 1_000_001),
        client.post("/predict", content=iter([b" " * 600_000] * 2)),
        post(client, [{}] * 100_001),
        post(client, rows[:101], "/explain"),
    ):
        assert answer.status_code == 413 and "limit" in answer.json()["detail"]


def test_explanations_are_those_of_explain(client, old, rows):
    answer = post(client, rows[:2], "/explain?reasons=2").json()
    assert answer["model"] == old.id and answer["explanations"] == tp.explain(old, rows[:2], reasons=2).to_dicts()
    raising = post(client, rows[:9], "/explain?direction=up").json()["explanations"]
    assert raising == tp.explain(old, rows[:9], reasons=3, direction="up").to_dicts()
    for option in ("reasons=-1", "reasons=many", "direction=left", "output=nothing"):
        refusal = post(client, rows[:1], f"/explain?{option}")
        assert refusal.status_code == 422 and option.partition("=")[0] in refusal.json()["detail"]


def test_findings_reach_the_client_and_the_metrics(file, old, rows):
    client = client_of(file)
    (finding,) = post(client, [rows[0] | {"purpose": "yacht"}, rows[1]]).json()["findings"]
    assert (finding["code"], finding["columns"]) == ("unseen-category", ["purpose"])
    post(client, [{}])
    families = text_string_to_metric_families(client.get("/metrics").text)
    counts = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert counts["tabpilot_requests_total", "/predict", "200"] == 1
    assert counts["tabpilot_requests_total", "/predict", "422"] == 1
    assert counts["tabpilot_rows_total", "/predict"] == counts["tabpilot_seconds_count", "/predict"] == 2
    assert counts["tabpilot_findings_total", "unseen-category", "purpose"] == counts["tabpilot_model_info", old.id] == 1


def test_openapi_describes_the_model_and_its_example_works(client, old):
    api = client.get("/openapi.json").json()
    assert api["components"]["schemas"]["Row"]["required"] == old.columns
    example = api["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]["example"]
    answer = client.post("/predict", json=example).json()
    assert list(answer["predictions"][0]) == api["components"]["schemas"]["Prediction"]["required"]
    assert not answer["findings"]


def test_a_token_guards_all_but_health_and_the_empty_docs_page(file):
    client = client_of(file, token="0123456789abcdef")
    closed = [client.post(path) for path in ("/predict", "/explain", "/reload")]
    assert {answer.status_code for answer in [*closed, client.get("/metrics"), client.get("/openapi.json")]} == {401}
    assert client.get("/health").is_success and "income" not in client.get("/docs").text


def test_a_large_request_holds_up_neither_health_nor_one_row(client, rows, monkeypatch):
    started, release, predict = threading.Event(), threading.Event(), tp.Model.predict

    def held_back(model, rows):
        started.set()
        assert release.wait(60)
        return predict(model, rows)

    monkeypatch.setattr(tp.Model, "predict", held_back)
    with ThreadPoolExecutor() as pool:
        large = pool.submit(post, client, rows)
        started.wait(60)
        assert client.get("/health").is_success and post(client, rows[:1]).is_success and not large.done()
        release.set()
        assert large.result().is_success


def test_a_bad_file_leaves_the_old_model_serving_until_a_good_one_comes(file, old, new, rows):
    client = client_of(file)
    for spoil in (lambda: file.write_bytes(file.read_bytes()[:1000]), file.unlink):
        spoil()
        refusal = client.post("/reload")
        assert refusal.status_code == 409 and f"{old.id} is still serving" in refusal.json()["detail"]
        assert client.get("/health").json() == {"status": "ok", "model": old.id, "stale": True}
        assert post(client, rows[:1]).json()["model"] == old.id
    new.save(file)
    assert client.post("/reload").json() == {"status": "ok", "model": new.id, "stale": False}
    assert client.get("/openapi.json").json()["info"]["version"] == new.id


def test_an_app_that_is_mounted_in_another_watches_its_file(file, old, new):
    outer = FastAPI()
    outer.mount("/loans", create_app(file))
    with TestClient(outer, base_url="http://localhost") as client:
        assert client.get("/loans/health").json()["model"] == old.id
        new.save(file)
        wait_for(lambda: client.get("/loans/health").json()["model"] == new.id)


def test_a_swap_runs_no_code_that_the_server_was_not_told_to_trust(file, old, custom_model):
    client = client_of(file)
    custom_model.save(file)
    assert "--trust" in client.post("/reload").json()["detail"] and client.get("/health").json()["model"] == old.id
    assert post(client_of(file, trust=True), [dict.fromkeys(custom_model.columns, 1)]).is_success


def test_a_model_that_reads_no_column_still_answers_each_row(train):
    table, rng = numbers(60)
    client = client_of(train(with_target(table, rng.normal(size=60)), models=["constant"]).folder)
    assert [len(post(client, [{}] * count).json()["predictions"]) for count in (1, 3)] == [1, 3]
    assert client.get("/openapi.json").is_success


def test_clusters_are_served(train):
    table = customers(np.random.default_rng(0), 300)[0]
    experiment, rows = train(table, None, task="clustering"), json.loads(table.head(3).write_json())
    assert post(client_of(experiment.folder), rows).json()["predictions"] == experiment.model.predict(rows).to_dicts()


def test_a_forecaster_answers_for_its_horizon_and_has_no_onnx_form(train, tmp_path):
    table, rng = numbers(160, 1)
    days = np.datetime64("2030-01-01") + np.tile(np.arange(80), 2)
    table = with_target(table, rng.poisson(50, 160)).with_columns(day=days, shop=np.repeat([3, 7], 80))
    experiment = train(table, time_column="day", horizon=3, series_columns="shop", known_columns="x0")
    client, rows = client_of(experiment.folder), [{"shop": shop, "day": "2030-03-23", "x0": 0.5} for shop in (7, 3)]
    for asked in (rows, rows[:1]):
        assert post(client, asked).json()["predictions"] == experiment.model.predict(asked).to_dicts()
    assert "past the horizon" in post(client, [rows[0] | {"day": "2031-01-01"}]).json()["detail"]
    assert post(client, [rows[0], rows[1] | {"day": "soon"}]).json()["row"] == 1
    refusal = post(client, rows, "/explain")
    assert refusal.status_code == 422 and "forecast" in refusal.json()["detail"]
    assert client.get("/openapi.json").is_success
    with pytest.raises(tp.TabpilotError, match="it is a forecaster"):
        tp.export_onnx(experiment, tmp_path / "model.onnx")
