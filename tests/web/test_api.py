"""The JSON API, on a real server."""

import io
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.workspace.experiments import OFFERED

ROOT = Path(__file__).parents[2]


def table_of(app, dataset):
    return pl.read_parquet(io.BytesIO(app.http.get(f"/api/datasets/{dataset}/download?format=parquet").content))


def test_an_upload_is_read_as_the_library_reads_it(app, tmp_path):
    (path := tmp_path / "Preise.csv").write_bytes(
        "Stadt;PLZ;Preis\r\nKöln;01234;1,5\r\nGießen;99999;2,25\r\n".encode("cp1252")
    )
    dataset = app.call("POST", "/datasets?name=Preise.csv&encoding=cp1252", content=path.read_bytes())["id"]
    assert tp.read(table_of(app, dataset)).rows() == [("Köln", "01234", 1.5), ("Gießen", "99999", 2.25)]


def test_an_unreadable_upload_is_refused_under_the_users_own_name(app):
    message = app.refusal("POST", "/datasets?name=broken.parquet", content=b"PAR1\x15 and no more")
    assert "broken.parquet" in message and str(app.folder) not in message


def test_a_csv_download_holds_no_formula(app):
    dataset = app.upload(pl.DataFrame({"note": ["=1+2", "plain"], "n": [1, 2]}))
    assert app.http.get(f"/api/datasets/{dataset}/download").text == "note,n\n'=1+2,1\nplain,2\n"


def test_a_database_is_copied_and_its_password_is_neither_kept_nor_shown(app, tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as bank:
        bank.executescript("create table loans (amount); insert into loans values (5), (7)")
    address = f"sqlite:///{tmp_path}/bank.db?password=hunter22"
    made = app.call("POST", "/datasets/database", {"address": address, "query": "select 2 * amount as n from loans"})
    assert app.call("GET", f"/datasets/{made['id']}/rows") == [{"n": 10}, {"n": 14}]
    said = [made["origin"], app.refusal("POST", "/datasets/database", {"address": address, "table": "absent"})]
    said += [app.refusal("POST", "/datasets/database", {"address": [address]})]
    assert "hunter22" not in str(said)
    assert not [path for path in app.folder.glob("workspace.*") if b"hunter22" in path.read_bytes()]


def test_a_split_keeps_every_row_and_the_corrected_kinds(app):
    dataset = app.upload(loans(200))
    app.call("POST", f"/datasets/{dataset}/kinds", {"column": "age", "kind": "category"})
    parts = app.call("POST", f"/datasets/{dataset}/split", {"shares": [75, 25], "target": "default"})
    assert [part["height"] for part in parts] == [150, 50]
    assert pl.concat(table_of(app, part["id"]) for part in parts)["loan_id"].n_unique() == 200
    assert app.call("GET", f"/datasets/{parts[1]['id']}")["columns"]["age"] == "category"


def test_wrangling_joins_and_runs_code_outside_the_server(app):
    first, second = app.upload(pl.DataFrame({"k": [1, 1, 2]})), app.upload(pl.DataFrame({"k": [1, 2], "v": [5, 6]}))
    steps = {
        "tables": {"other": second},
        "sql": "select k + v as total from data join other using (k) order by 1",
        "code": "import os\ndf.with_columns(process=os.getpid())",
        "drop_duplicates": True,
    }
    table = table_of(app, app.call("POST", f"/datasets/{first}/wrangle", steps)[0]["id"])
    assert table["total"].to_list() == [6, 8] and table["process"][0] != app.process.pid
    reading = {"sql": f"select * from read_text('{app.folder}/workspace.sqlite')"}
    assert "not files" in app.refusal("POST", f"/datasets/{first}/wrangle", reading)


def test_the_form_has_a_field_for_each_setting_and_sends_none_by_itself(app, page):
    dataset = app.upload(loans(100))
    page.goto(f"/experiments/new?dataset={dataset}")
    names = page.locator("#new [name^='settings.']").evaluate_all("fields => fields.map((field) => field.name)")
    assert {name.removeprefix("settings.") for name in names} == {*OFFERED}

    page.get_by_text("More settings").click()
    page.get_by_role("group", name="Costs").locator("summary").click()
    page.get_by_label("false_negative").fill("5")
    with page.expect_request("**/preview") as sent:
        page.get_by_label("Target", exact=True).select_option("default")
    dials = {"accuracy": 5, "time_limit": 600, "interpretability": 1}
    assert sent.value.post_data_json["settings"] == {"target": ["default"], "costs": {"false_negative": 5}, **dials}


def test_a_target_corrected_to_a_category_is_classified(app):
    dataset = app.upload(loans(300).with_columns(code=pl.col("age") // 4))
    app.call("POST", f"/datasets/{dataset}/kinds", {"column": "code", "kind": "category"})
    plan = app.call("POST", "/experiments/preview", {"dataset": dataset, "settings": {"target": "code"}})["plan"]
    assert "classification" in plan[0]


def test_a_mistake_in_the_settings_is_named_by_the_preview(app):
    request = {"dataset": app.upload(loans(100)), "settings": {"target": "defualt"}}
    assert "Did you mean 'default'?" in app.refusal("POST", "/experiments/preview", request)


def test_an_experiment_from_python_shows_its_score_and_explains_itself(app, opened, loan_experiment):
    state = app.call("GET", f"/experiments/{opened}")
    assert state["status"] == "finished" and state["summary"]["scores"][0]["value"] == loan_experiment.score.value
    assert [one["name"] for one in state["leaderboard"]] == loan_experiment.leaderboard["name"].to_list()
    assert state["trials"][-1]["best"] == loan_experiment.leaderboard["score"].max()

    row = app.call("POST", f"/experiments/{opened}/explanation", {"row": 3})
    expected = loan_experiment.model.predict(loans(1500)[2])["default.yes"].item()
    assert sum(row["contributions"].values()) == pytest.approx(expected, abs=1e-5)
    assert "from 1 to 1,500" in app.refusal("POST", f"/experiments/{opened}/explanation", {"row": 1501})
    fresh = app.upload(loans(300, seed=4))
    for view, columns in [("importance", []), ("surrogate", []), ("fairness", ["purpose"])]:
        result = app.call("POST", f"/experiments/{opened}/views", {"view": view, "dataset": fresh, "columns": columns})
        assert result["verdict"] and 'class="report"' in result["html"]


def test_a_model_is_never_judged_against_its_own_predictions(app, opened):
    made = app.call("POST", f"/experiments/{opened}/predictions", {"dataset": app.upload(loans(100, seed=6))})["id"]
    assert "holds a model's predictions" in app.refusal("POST", f"/experiments/{opened}/evaluations", {"dataset": made})
    part = app.call("POST", f"/datasets/{made}/split", {})[0]["id"]
    assert "holds a model's predictions" in app.refusal("POST", f"/experiments/{opened}/evaluations", {"dataset": part})
    assert "default.no" in app.http.get(f"/datasets/{made}/profile").raise_for_status().text.partition("Related")[2]


def test_predictions_keep_corrected_kinds_and_are_profiled_on_demand(app, opened):
    rows = app.upload(loans(100, seed=6))
    app.call("POST", f"/datasets/{rows}/kinds", {"column": "default", "kind": "text"})
    made = app.call("POST", f"/experiments/{opened}/predictions", {"dataset": rows})["id"]
    kinds = app.call("GET", f"/datasets/{made}")["columns"]
    assert (kinds["input.default"], kinds["default"], kinds["default.no"]) == ("text", "category", "number")
    profile = app.call("GET", f"/datasets/{made}/profile")
    assert profile["rows"] == 100 and [(name, one["kind"]) for name, one in profile["columns"].items()] == [
        *kinds.items()
    ]


def test_recipes_from_elsewhere_run_only_when_trusted_and_removal_spares_the_folder(app, opened, train):
    recipe = ROOT / "examples/recipes/neighbours.py"
    theirs = train(loans(300), "default", recipes=recipe, models=["neighbours"], transformers=[])
    id, rows = app.call("POST", "/experiments/open", {"folder": str(theirs.folder)})["id"], app.upload(loans(200, 5))
    assert "If you trust" in app.refusal("POST", f"/experiments/{id}/predictions", {"dataset": rows})
    assert "trust" in app.refusal("POST", f"/experiments/{id}/resume")

    assert app.call("POST", "/experiments/open", {"folder": str(theirs.folder), "trust": True})["id"] == id
    compared = app.call("POST", "/comparisons", {"experiments": [opened, id], "dataset": rows})
    assert tp.evaluate(theirs.model, loans(200, 5)).metrics["auc"] in [one["auc"] for one in compared["models"]]
    assert f"{theirs.score.value:.4g}" in app.http.get(f"/compare?id={opened}&id={id}").text

    before = sorted(theirs.folder.rglob("*"))
    app.call("POST", f"/experiments/{id}/evaluations", {"dataset": rows})
    app.call("DELETE", f"/experiments/{id}")
    assert sorted(theirs.folder.rglob("*")) == before
    assert not (app.folder / "experiments" / str(id)).exists()


def test_a_folder_that_has_gone_is_reported_and_can_be_removed(app, loan_experiment, tmp_path):
    (tmp_path / "experiment.json").write_text('{"from": "another program"}')
    assert "not an experiment's folder" in app.refusal("POST", "/experiments/open", {"folder": str(tmp_path)})
    copy = shutil.copytree(loan_experiment.folder, tmp_path / "copy")
    id = app.call("POST", "/experiments/open", {"folder": str(copy)})["id"]
    shutil.rmtree(copy)
    for tab in ("", "/report", "/explain", "/predict", "/evaluate"):
        assert "no longer holds the experiment" in app.http.get(f"/experiments/{id}{tab}").text
    app.call("DELETE", f"/experiments/{id}")


def test_the_manual_lists_each_route_and_its_example_runs(app, tmp_path, monkeypatch):
    manual = (ROOT / "docs/web.md").read_text(encoding="utf-8")
    paths = {path.removeprefix("/api") for path in app.call("GET", "/openapi.json")["paths"]}
    assert paths == {*re.findall(r"^\| `(/[^`?]+)`", manual, re.MULTILINE)}

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TABPILOT_TOKEN", app.token)
    loans(300).write_csv("loans.csv")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1].replace("http://127.0.0.1:8800", app.address), {})
    assert tp.load("groups.tabpilot").predict(loans(300))["cluster"].n_unique() == 3


def test_one_row_is_explained_as_its_column_is_read(app, opened):
    rows = loans(2, seed=6).with_columns(applied=pl.Series(["25/03/2025", "01/07/2025"]))
    explained = app.call("POST", f"/experiments/{opened}/explanation", {"dataset": app.upload(rows), "row": 2})
    assert next(one["value"] for one in explained["inputs"] if one["name"] == "applied").startswith("2025-07-01")
