import json
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from manual import run_page
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.cli import main

SHOPS = {"time_column": "day", "horizon": 7, "series_columns": "shop"}
ANSWERS = ["sales", "sales.lower", "sales.upper"]


def codes(findings):
    return {finding.code for finding in findings}


def test_gappy_shops_are_forecast_for_real_dates_and_beat_the_seasonal_naive(shops, week):
    assert "Period: 1 day; seasons: 7" in shops.record["plan"] and {"gaps", "past-only"} <= codes(shops.findings)
    assert shops.score.metric == "mae" and shops.score.value < 0.6 * shops.score.baseline
    ahead = shops.model.forecast(week.drop("sales", "visits", "region"))
    assert ahead.columns == ["shop", "day", *ANSWERS] and ahead[["shop", "day"]].equals(week[["shop", "day"]])
    error = (ahead["sales"] - week["sales"]).abs().mean()
    assert error == pytest.approx(shops.test_metrics["mae"]) and error < 0.15 * week["sales"].mean()
    assert {"mase", "wape", "smape", "pinball", "coverage", "naive_mae"} <= shops.test_metrics.keys()


def test_lags_count_days_and_not_rows(forecast):
    days = np.flatnonzero(np.random.default_rng(0).random(100) > 0.15)
    model = forecast(np.datetime64("2030-01-07") + days, days % 7 * 10, horizon=7, models="seasonal_naive").model
    ahead = model.forecast()
    assert ahead["y"].to_list() == ((ahead["t"].dt.weekday() - 1) * 10).to_list()


def test_a_row_is_answered_alike_in_any_order_company_or_form(shops, week, tmp_path):
    model, order = shops.model, np.random.default_rng(0).permutation(len(week))
    answers = model.predict(week)
    assert answers.columns == ANSWERS and model.predict(week[order]).equals(answers[order])
    assert model.predict_row(week.row(12, named=True)) == pytest.approx(answers.row(12, named=True), rel=1e-5)
    frame = week.to_pandas().set_axis(order)
    assert model.predict(frame).index.equals(frame.index)
    written = week.with_columns(pl.col("day").dt.strftime("%d.%m.%Y"), pl.col("shop").str.to_lowercase())
    written.rename(str.upper).write_csv(tmp_path / "week.csv", separator=";")
    model.save(tmp_path / "model")
    assert tp.load(tmp_path / "model").predict(tmp_path / "week.csv").equals(answers)
    assert model.predict(week.clear()).shape == (0, 3)


def test_new_shops_get_a_finite_forecast_and_are_named(shops, week):
    future = pl.concat([week, *(week.filter(shop="A").with_columns(shop=pl.lit(name)) for name in "DE")])
    one_day = pl.DataFrame({"shop": "D", "day": date(2030, 7, 25), "sales": 1000, "promotion": 0, "visits": 3000})
    with pytest.warns(tp.TabpilotWarning) as noticed:
        ahead = shops.model.forecast(future, one_day)
    said = {warning.message.finding.code: warning.message.finding.message for warning in noticed}
    assert "'E'" in said["new-series"] and "fallback" in said["new-series"] and "'D'" in said["short-series"]
    assert len(ahead) == 35 and np.isfinite(ahead[ANSWERS].to_numpy()).all()
    assert ahead.filter(shop="D")["sales"].mean() > 600 and 40 < ahead.filter(shop="E")["sales"].mean() < 400
    assert_frame_equal(ahead.head(21), shops.model.forecast(week), rel_tol=1e-5)


def test_newer_history_moves_the_forecast_on_without_changing_the_model(shops, later, week):
    model, following = shops.model, later.filter(pl.col("day") > week["day"].max())
    before, ahead = model.predict(week), model.forecast(following, history=week)
    assert ahead["day"].min() == date(2030, 8, 2) and model.predict(week).equals(before)
    doubled = model.forecast(following, history=week.with_columns(pl.col("sales") * 2))
    assert doubled["sales"].sum() > 1.1 * ahead["sales"].sum()
    errors = pl.concat([before["sales"] - week["sales"], ahead["sales"] - following["sales"]]).abs()
    assert tp.evaluate(model, later).metrics["mae"] == pytest.approx(errors.mean(), rel=1e-5)


def test_a_calendar_with_no_series_holds_for_all_and_is_cut_to_the_horizon(shops, later):
    with pytest.warns(tp.TabpilotWarning, match="Left out of the future.*21 rows"):
        assert len(shops.model.forecast(later.filter(shop="A")[["day", "promotion"]])) == 21


def test_what_a_forecaster_cannot_answer_is_refused(shops, earlier, later, week, loan_experiment):
    model = shops.model
    for call, message in [
        (model.forecast, "needs the future values of 'promotion'.*2030-07-26 to 2030-08-01"),
        (lambda: model.predict(later), "Row 8 is for 2030-08-02.*past the horizon"),
        (lambda: model.predict(earlier), "history already reaches"),
        (lambda: model.predict(week.drop("promotion")), "lack columns.*'promotion'"),
        (lambda: model.predict(week.with_columns(day=pl.lit("soon"))), "Row 1 has 'soon' in 'day'"),
        (lambda: model.forecast(week, week.drop("sales")), "history lack columns.*'sales'"),
        (lambda: tp.evaluate(model, earlier), "trained up to 2030-07-25"),
        (lambda: tp.drift(model, week), "forecaster"),
        (lambda: shops.model_for(1), "keeps only its blend"),
        (loan_experiment.model.forecast, "does not forecast"),
    ]:
        with pytest.raises(tp.TabpilotError, match=message):
            call()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weight_column": "visits"}, "no use for the setting 'weight_column'"),
        ({"monotonic": {"visits": 1}, "interpretability": 8}, "'interpretability', 'monotonic'"),
        ({"time_column": None}, "horizon counts periods, so it needs time_column"),
        ({"horizon": None}, "needs horizon"),
        ({"horizon": 199}, "span 200 periods of 1 day.*at least 203"),
        ({"task": "binary"}, "cannot be combined with the task binary"),
        ({"known_columns": "sales"}, "'sales' two roles"),
        ({"known_columns": "promo"}, "Did you mean 'promotion'"),
        ({"models": "catboost"}, "no forecasting model 'catboost'"),
        ({"metric": "auc"}, "'auc' does not apply"),
        ({"target": "region"}, "must hold numbers for a forecast"),
        ({"target": ["sales", "visits"]}, "one target"),
    ],
)
def test_mistakes_are_refused_before_a_folder_is_made(earlier, tmp_path, given, message):
    with pytest.raises(tp.TabpilotError, match=message):
        tp.train(earlier, **{"target": "sales", "n_jobs": 1, "out": tmp_path / "run"} | SHOPS | given)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("year", [1930, 2039])
def test_a_mistyped_year_is_refused_by_its_row(forecast, year):
    days = [*pl.date_range(date(2030, 1, 1), date(2030, 3, 1), eager=True), date(year, 1, 1)]
    with pytest.raises(tp.TabpilotError, match=f"Row 61 is for {year}-01-01"):
        forecast(days, np.arange(61.0))


def test_the_shortest_series_trains_every_model(forecast):
    experiment = forecast(range(7), np.arange(7.0), horizon=3, models=[])
    assert not experiment.leaderboard["failure"].count() and experiment.model.forecast()["t"].to_list() == [7, 8, 9]


def test_repeated_times_are_averaged_and_reported(forecast):
    experiment = forecast([*range(30), 29], [*[5] * 29, 4, 8], models="seasonal_naive")
    assert "duplicate-times" in codes(experiment.findings) and experiment.model.forecast()["y"].to_list() == [6] * 4


@pytest.mark.parametrize(
    ("name", "whole", "given", "crosses"),
    [
        ("y", True, {}, False),
        ("demand", False, {}, False),
        ("balance", True, {}, True),
        ("y", False, {}, True),
        ("y", False, {"non_negative": True}, False),
    ],
)
def test_amounts_stop_at_zero_and_balances_cross_it(forecast, name, whole, given, crosses):
    y = 610 - 10 * np.arange(60) + np.random.default_rng(0).normal(size=60)
    ahead = forecast(range(60), y.round() if whole else y, horizon=8, name=name, **given).model.forecast()
    assert ahead[name][-1] == pytest.approx(-60 if crosses else 0, abs=5)
    assert (ahead[f"{name}.lower"].min() < 0) == crosses


def test_boosted_trees_follow_a_trend_past_anything_seen(forecast):
    y = 1e9 + 5 * np.arange(150) + np.random.default_rng(0).normal(size=150)
    ahead = forecast(range(150), y, horizon=10, models="lightgbm").model.forecast()
    assert ahead["y"].to_numpy() - 1e9 == pytest.approx(5 * np.arange(150, 160), abs=8)


def test_a_gap_is_skipped_in_the_forecast_and_in_the_backtests(forecast):
    experiment = forecast(range(80), np.arange(80.0), gap=3)
    ahead = experiment.model.forecast()
    assert ahead["t"].to_list() == [83, 84, 85, 86] and ahead["y"].to_list() == pytest.approx(ahead["t"], abs=0.1)
    assert set(experiment.holdout_predictions["step"]) == {4, 5, 6, 7}


def test_sparse_constant_late_and_ended_series_train_together(train):
    rng = np.random.default_rng(0)
    spans = {1: range(80), 2: range(80), 3: range(80), 4: range(78, 80), 5: range(30)}
    values = {1: rng.poisson(0.3, 80), 2: np.zeros(80), 3: np.full(80, 7), 4: [3, 4], 5: rng.poisson(20, 30)}
    table = pl.concat(pl.DataFrame({"item": k, "t": spans[k], "y": np.array(values[k], int)}) for k in spans)
    experiment = train(table, time_column="t", horizon=5, series_columns="item", metric="rmse")
    assert {"intermittent", "unequal-series"} <= codes(experiment.findings)
    assert not experiment.leaderboard["failure"].count()
    with pytest.warns(tp.TabpilotWarning, match="series ha(s|ve)"):
        means = dict(experiment.model.forecast().group_by("item").agg(pl.mean("y")).rows())
    assert 0.05 < means[1] < 0.7 and means[2] == 0 and means[3] == pytest.approx(7, abs=0.3) and 15 < means[5] < 25


def test_holidays_are_found_and_forecast(forecast):
    from holidays import country_holidays

    days = pl.date_range(date(2027, 1, 1), date(2030, 7, 1), eager=True)
    closed = days.is_in(list(country_holidays("US", years=range(2027, 2031)))).to_numpy()
    y = 100 - 70 * closed + np.random.default_rng(0).normal(size=len(days))
    experiment = forecast(days, y, horizon=7, models=["ets", "lightgbm"], accuracy=2)
    assert "holidays: US" in " ".join(experiment.record["plan"])
    assert (experiment.model.forecast()["y"] < 70).to_list() == [False, False, True, False, False, False, False]


def test_the_folder_is_an_experiments(shops, earlier):
    opened, holdout = tp.open_experiment(shops.folder), shops.holdout_predictions
    assert opened.record["status"] == "finished" and opened.leaderboard["weight"].sum() == pytest.approx(1)
    assert "the seasonal naive scores" in str(opened.score)
    assert earlier[holdout["row"]][["shop", "day"]].equals(holdout[["shop", "day"]])
    assert holdout["day"].max() == earlier["day"].max()
    lines = [json.loads(line) for line in (shops.folder / "journal.jsonl").read_text().splitlines()]
    assert {line["recipe"] for line in lines} >= {"seasonal_naive", "ets", "theta", "lightgbm", "linear"}
    page = shops.report.read_text()
    assert all(text in page for text in ["Error by horizon", "Error by series", '"name": "Forecast"', "pinball"])


def test_a_run_repeats_exactly_on_more_workers(shops, train, earlier):
    again = train(earlier, "sales", **SHOPS, known_columns="promotion", accuracy=2, n_jobs=2)
    assert again.model.id == shops.model.id


def test_an_interrupted_run_keeps_a_model_and_can_be_resumed_and_refitted(forecast, monkeypatch, tmp_path):
    def interrupt(self, trial, *_):
        if trial.number == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("tabpilot.report.progress.Lines.trial", interrupt)
        stopped = forecast(range(60), np.arange(60.0), models=["ets", "theta"])
    assert "interrupted" in codes(stopped.findings) and len(stopped.model.forecast()) == 4
    resumed = tp.resume(stopped.folder)
    assert sorted(resumed.leaderboard["name"]) == ["0 Seasonal naive", "1 ETS", "2 Theta"]
    refitted = tp.refit(resumed.folder, pl.DataFrame({"t": range(90), "y": np.arange(90.0)}), out=tmp_path / "new")
    assert refitted.model.forecast()["y"].to_list() == pytest.approx([90, 91, 92, 93], abs=0.1)


def test_too_little_time_gives_a_labelled_baseline(forecast):
    assert "baseline-only" in codes(forecast(range(60), np.arange(60.0), time_limit=0.01).findings)


def test_the_command_forecasts_and_needs_no_training_library(shops, later, week, tmp_path, capsys):
    week.write_csv(tmp_path / "history.csv")
    later.filter(pl.col("day") > week["day"].max()).drop("sales").write_csv(tmp_path / "future.csv")
    files = ["--future", str(tmp_path / "future.csv"), "--history", str(tmp_path / "history.csv")]
    script = (
        f"import sys; from tabpilot.cli import main; main({['forecast', str(shops.folder), *files]!r});"
        "assert not {'lightgbm', 'sklearn', 'holidays', 'tabpilot.forecasting'} & sys.modules.keys()"
    )
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert lines[0] == "shop,day,sales,sales.lower,sales.upper" and lines[1].startswith("A,2030-08-02,")
    assert main(["forecast", str(shops.folder)]) == 2 and "'promotion'" in capsys.readouterr().err
    assert main(["evaluate", str(shops.folder), files[-1], "--report", str(tmp_path / "report.html")]) == 0
    assert "mase" in capsys.readouterr().out
    assert main(["predict", str(shops.folder), files[-1], "--out", str(tmp_path / "out.csv")]) == 0
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv"), shops.model.predict(week))


def test_a_forecaster_is_served(shops, week):
    pytest.importorskip("httpx")
    from fastapi.testclient import TestClient

    from tabpilot.serve.app import create_app

    with TestClient(create_app(shops.folder), base_url="http://localhost") as client:
        answer = client.post("/predict", json={"rows": json.loads(week.write_json())})
        assert client.get("/openapi.json").status_code == 200
    assert_frame_equal(pl.DataFrame(answer.json()["predictions"]), shops.model.predict(week))


def test_the_references_example_runs(tmp_path):
    names, _ = run_page("docs/forecasting.md", tmp_path)
    assert names["ahead"]["day"].max() == names["sales"]["day"].max() + timedelta(14)


def test_a_flag_that_is_blank_until_late_is_no_attribute(train, earlier):
    late = earlier.with_columns(closing=pl.when(pl.col("day") > date(2030, 7, 1)).then(pl.lit("yes")))
    layout = train(late, "sales", **SHOPS, models="seasonal_naive").model.layout
    assert "closing" not in [column.name for column in layout.static]


def test_two_scenarios_for_one_period_are_refused_and_not_averaged(shops, week):
    with pytest.raises(tp.TabpilotError, match="each scenario"):
        shops.model.predict(pl.concat([week, week.with_columns(promotion=1 - pl.col("promotion"))]))


def test_a_repeated_period_keeps_a_real_level(train, earlier):
    twice = pl.concat([earlier.with_columns(sky=pl.lit(sky)) for sky in ("sun", "rain")])
    model = train(twice, "sales", **SHOPS, known_columns="sky", models="seasonal_naive").model
    assert not np.nansum(model.history.known % 1)


def test_a_row_with_no_time_costs_an_evaluation_only_itself(shops, week):
    blank = pl.concat([week, week.head(1).with_columns(day=None)], how="vertical_relaxed")
    evaluation = tp.evaluate(shops.model, blank)
    assert evaluation.metrics["mae"] == pytest.approx(shops.test_metrics["mae"])
    assert "rows-dropped" in codes(evaluation.findings)


def test_a_mistyped_year_in_newer_history_is_refused(shops, week):
    typed = pl.concat([week, week.head(1).with_columns(day=date(2040, 7, 26))])
    with pytest.raises(tp.TabpilotError, match="Row 22 is for 2040-07-26"):
        shops.model.forecast(week, history=typed)
