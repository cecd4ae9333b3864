"""An analyst's jobs, done in a real browser."""

import re
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

import tabpilot as tp
from tabpilot.data.example import loans

RECIPE = Path(__file__).parents[2] / "examples/recipes/loan_to_income.py"
HOSTILE = """<img src=x onerror="throw 1">'{{7*7}}"""
UNLABELLED = """[...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
    .filter((field) => !field.labels.length && !field.ariaLabel).map((field) => field.outerHTML)"""


def as_file(name, table):
    return {"name": name, "mimeType": "text/csv", "buffer": table.write_csv().encode()}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit(page, name):
    with page.expect_event("load"):
        press(page, name)


def follow(page, name):
    with page.expect_event("load"):
        page.get_by_role("link", name=name, exact=True).click()


def upload(page, name, table):
    page.goto("/datasets")
    page.get_by_label("Upload a table").set_input_files(as_file(name, table))
    submit(page, "Upload")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def train(page, *models):
    page.get_by_label("Accuracy").fill("0")
    page.get_by_text("More settings").click()
    page.get_by_label("Number of jobs").fill("1")
    page.get_by_role("group", name="Models").locator("summary").click()
    for model in models:
        page.get_by_label(model, exact=True).check()
    expect(page.locator("#preview")).to_contain_text("on 1 worker")
    press(page, "Start training")
    expect(page.locator("#state")).to_have_text(re.compile("Finished|Failed|Stopped"))
    assert page.locator("#state").inner_text() == "Finished", page.locator("main").text_content()
    expect(page.locator("#clock")).to_have_count(0)
    page.wait_for_load_state()
    return int(page.url.rpartition("/")[2])


def download(page, link, folder):
    if not link.startswith("Download"):
        page.locator("summary", has_text="Download").click()
    with page.expect_download() as started:
        page.locator("a[href*=download]").get_by_text(link, exact=True).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_from_an_upload_to_evaluating_new_rows(page, tmp_path, monkeypatch):
    upload(page, "loans.csv", loans(800))
    with page.expect_response("**/kinds"):
        page.get_by_label("Kind of late_payments").select_option("category")
    follow(page, "Train on this")
    page.get_by_label("Target", exact=True).select_option("default")
    expect(page.locator("#preview")).to_contain_text("1 date, 3 number, 3 category")
    train(page, "linear")
    expect(page.locator("#search .main-svg").first).to_be_visible()
    model = tp.load(download(page, "Model", tmp_path))
    assert page.locator("#tiles b").first.inner_text() == f"{model.heads[0].score.value:.4g}"
    assert "Predicting default" in download(page, "Report", tmp_path).read_text(encoding="utf-8")

    follow(page, "Report")
    report = page.frame_locator("#report")
    press(page, "Threshold")
    report.get_by_label("Threshold").press("Home")
    recalls = {report.locator("[data-show=recall]").inner_text()}
    report.get_by_label("Threshold").press("End")
    assert "100.0%" in recalls ^ {report.locator("[data-show=recall]").inner_text()}

    follow(page, "Explain")
    page.get_by_label("amount", exact=True).fill("90000")
    page.keyboard.press("Enter")
    changed = model.predict_row(loans(800).row(0, named=True) | {"amount": 90000})
    expect(page.locator("#what-if")).to_contain_text(f"to {changed['default.yes']:.1%}")

    new = loans(400, seed=1)
    follow(page, "Predict")
    snippet = page.locator("#python").inner_text()
    page.get_by_label("Upload a file").set_input_files(as_file("new.csv", new.drop("default")))
    submit(page, "Predict")
    expect(page.get_by_role("heading", level=1)).to_have_text("new.csv (predictions)")
    predicted = pl.read_csv(download(page, "CSV", tmp_path))
    monkeypatch.chdir(tmp_path)
    new.write_csv("new-rows.csv")
    exec(snippet, names := {})
    assert predicted["default.yes"].to_list() == pytest.approx(names["predictions"]["default.yes"].to_list())

    page.go_back()
    follow(page, "Evaluate")
    for name, rows in [("march.csv", new), ("april.csv", new.with_columns(pl.col("amount") * 3))]:
        page.get_by_label("Upload a file").set_input_files(as_file(name, rows))
        submit(page, "Evaluate")
        expect(page.locator("#batch > h2")).to_contain_text(name)
    auc = roc_auc_score(new["default"] == "yes", predicted["default.yes"])
    expect(page.get_by_role("row", name="march.csv")).to_contain_text(re.compile(rf"{auc:.4g}\s+None"))
    expect(page.get_by_role("row", name="april.csv")).to_contain_text(re.compile(r"Alarm\s+amount"))
    follow(page, "Drift and history")
    expect(page.locator("#batch")).to_contain_text("Batches with an alarm so far: 1 of 2")


def test_a_recipe_is_checked_mended_and_switched_on(page, app):
    page.goto("/recipes")
    page.get_by_label("Or write it here").fill("import os\nos._exit(7)")
    submit(page, "Check and add")
    expect(page.locator("main")).to_contain_text("died with status 7")
    expect(page.get_by_role("link", name="Use in an experiment")).to_have_count(0)

    dataset = app.upload(loans(600, seed=3), "for a recipe")
    page.get_by_label("Upload a Python file").set_input_files(RECIPE)
    expect(page.get_by_label("Or write it here")).to_have_value(RECIPE.read_text())
    submit(page, "Save and check")
    follow(page, "Use in an experiment")
    expect(page.get_by_label("Learn from")).to_have_value(str(dataset))
    page.get_by_label("Target", exact=True).select_option("default")
    id = train(page, "linear")
    expect(page.locator("#findings")).to_contain_text("The transformer LoanToIncome")
    assert app.call("POST", f"/experiments/{id}/predictions", {"dataset": dataset})["height"] == 600


def test_a_forecast(page, tmp_path):
    days = [date(2030, 1, 1) + timedelta(n) for n in range(127)]
    shops = {"north": 100, "south": 40}
    rows = [(shop, day, level + 10 * day.weekday()) for day in days for shop, level in shops.items()]
    sales = pl.DataFrame(rows, ["shop", "day", "sold"], orient="row")
    upload(page, "sales.csv", sales.head(240))
    follow(page, "Train on this")
    page.get_by_role("radio", name="Forecast").check()
    page.get_by_label("Target", exact=True).select_option("sold")
    page.locator("#forecast-time_column").select_option("day")
    page.get_by_label("Horizon").fill("7")
    series = page.get_by_role("group", name="Series columns")
    series.locator("summary").click()
    series.get_by_label("shop").check()
    train(page, "seasonal_naive")

    follow(page, "Predict")
    press(page, "Forecast")
    expect(page.locator("#forecast figure h3")).to_have_text([*shops])
    forecast = pl.read_csv(download(page, "Download CSV", tmp_path), try_parse_dates=True).sort("day", "shop")
    assert forecast["day"].to_list() == sales["day"][240:].to_list()
    assert forecast["sold"].to_list() == pytest.approx(sales["sold"][240:].to_list(), abs=0.01)

    follow(page, "Evaluate")
    page.get_by_label("Upload a file").set_input_files(
        as_file("next.csv", sales[240:].with_columns(pl.col("sold") + 2))
    )
    submit(page, "Evaluate")
    expect(page.locator("#batch .verdict")).to_contain_text("On 14 rows, mae is 2")


def test_users_text_stays_text_on_every_page_and_each_fits_a_phone(page, app):
    level = pl.when(pl.col("purpose") == "car").then(pl.lit(HOSTILE)).otherwise("purpose")
    table = loans(300).select("default", "age", level.alias(f"{HOSTILE}.x")).rename({"default": HOSTILE})
    dataset = app.upload(table, f"../{HOSTILE}\r\nX-Sent: yes")
    settings = {"target": HOSTILE, "accuracy": 1, "n_jobs": 1, "models": ["tree"], "transformers": []}
    id = app.call("POST", "/experiments", {"dataset": dataset, "settings": settings})["id"]
    assert app.ended(id)["status"] == "finished"
    app.call("POST", f"/experiments/{id}/evaluations", {"dataset": dataset})

    page.set_viewport_size({"width": 380, "height": 700})
    paths = ["/", "/datasets", f"/experiments/new?like={id}"]
    paths += [f"/datasets/{dataset}{tab}" for tab in ("", "/profile", "/split", "/wrangle")]
    paths += [f"/experiments/{id}{tab}" for tab in ("", "/predict", "/evaluate?part=monitoring", "/explain")]
    for path in paths:
        page.goto(path)
        expect(page.locator("[aria-busy=true], .chart:not(.js-plotly-plot)")).to_have_count(0)
        assert HOSTILE in page.locator("main").text_content(), path
        assert not page.locator("main img, [data-kind=error], .error").count(), path
        assert not page.evaluate(UNLABELLED), path
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, path

    headers = app.http.get(f"/api/datasets/{dataset}/download").headers
    assert re.fullmatch(r'attachment; filename="[\w-]+\.csv"', headers["content-disposition"])
    assert not [path for path in app.folder.parent.rglob("*") if "img" in path.name]


def test_deleting_asks_first_and_works_from_the_keyboard(page, app):
    dataset = app.upload(loans(30))
    page.goto(f"/datasets/{dataset}")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    keys("Tab", "Enter", "Tab", "Enter", "Tab", "Tab", "Enter")  # Skip to the content, More, Delete.
    expect(page.get_by_role("dialog")).to_contain_text("for good")
    keys("Enter")  # The safe answer has the focus.
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert app.call("GET", f"/datasets/{dataset}")["height"] == 30
    keys("Enter", "Tab", "Enter")
    page.wait_for_url("/datasets")
    app.refusal("GET", f"/datasets/{dataset}", status=404)


def test_mistakes_are_shown_where_they_are_made(page, app):
    page.goto("/datasets")
    page.get_by_label("Upload a table").set_input_files(as_file("large.csv", loans(30_000)))
    press(page, "Upload")
    expect(page.locator("form [data-kind=error]")).to_contain_text("the limit is 1 MB")

    dataset = app.upload(loans(50))
    page.goto(f"/datasets/{dataset}")
    page.get_by_label("Kind of purpose").select_option("number")
    expect(page.locator("#notice")).to_contain_text("'purpose' cannot be read as numbers")
    expect(page.get_by_label("Kind of purpose")).to_have_value("category")

    page.goto(f"/datasets/{dataset}/wrangle")
    page.get_by_label("SQL").fill("select wage from data")
    press(page, "Make the data set")
    expect(page.locator("form [data-kind=error]")).to_contain_text("wage")
    expect(page.get_by_label("SQL")).to_have_value("select wage from data")
