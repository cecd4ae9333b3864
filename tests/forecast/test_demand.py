"""What a retailer's data brings: returns, promotions, new shops and a weekly routine."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import tabpilot as tp
from tabpilot.data.example import demand
from tabpilot.findings import collecting
from tabpilot.forecasting.floor import infer_floor
from tabpilot.report.fragments import render_fragment
from tabpilot.settings import make_settings

TODAY, week = date(2026, 4, 20), pl.col("week")
ROLES = {"time_column": "week", "series_columns": ["shop", "product"], "known_columns": ["promotion", "price"]}


@pytest.fixture(scope="module")
def ahead():
    return demand(20).filter(week.is_between(TODAY, TODAY + timedelta(weeks=7)))


@pytest.fixture(scope="module")
def retail(train):
    return train(demand(20).filter(week < TODAY), "units", **ROLES, horizon=8, models=["lightgbm", "linear"])


def test_returns_do_not_let_forecasts_go_below_zero(retail, ahead):
    assert retail.model.forecast(ahead)["units.lower"].min() == 0
    assert "negative-values" in {finding.code for finding in retail.findings}


@pytest.mark.parametrize(
    ("name", "changes", "given", "floor"),
    [
        ("Menge", {5: -1, 50: -2}, None, 0),
        ("Menge", {5: -1, 50: -2}, False, None),
        ("profit", {5: -1, 50: -2}, None, None),
        ("Menge", {5: -500}, None, None),
        ("Menge", {5: -1, 6: -2, 7: -1}, None, None),
        ("Menge", {99: -1}, None, None),
        ("Menge", {5: -500}, True, 0),
    ],
)
def test_only_small_passing_negatives_count_as_returns(name, changes, given, floor):
    y = np.full((1, 100), 20.0)
    y[0, list(changes)] = list(changes.values())
    settings = make_settings(target=name, time_column="t", horizon=1, non_negative=given)
    assert infer_floor(name, y, settings, []) == floor


def test_intervals_widen_for_promotions(retail):
    rows = demand(20).filter(week < TODAY)[retail.holdout_predictions["row"]]
    inside = rows["units"].is_between(*retail.holdout_predictions[["units.lower", "units.upper"]])
    assert inside.filter((rows["promotion"] == "yes") & (rows["product"] != "kettle")).mean() > 0.82


def test_a_new_shops_products_start_at_their_level_in_other_shops(retail, ahead):
    new = ahead.filter(shop="S01").with_columns(shop=pl.lit("S99"))
    with pytest.warns(tp.TabpilotWarning, match="new-series"):
        together, alone = retail.model.predict(pl.concat([new, ahead])), retail.model.predict(new.tail(1))
    means = dict(new.with_columns(together["units"][: len(new)]).group_by("product").agg(pl.mean("units")).rows())
    assert 120 < means["milk"] < 220 and 8 < means["soup"] < 18 and means["kettle"] < 2
    assert alone.row(0) == together.row(len(new) - 1)


def test_history_that_skips_weeks_is_noticed(retail, ahead):
    for given, expected in [(ahead.filter(week == date(2026, 5, 4)), 1), (ahead.filter(week <= date(2026, 5, 4)), 0)]:
        with collecting() as findings:
            retail.model.forecast(ahead, given)
        said = [finding.message for finding in findings if finding.code == "skipped-periods"]
        assert len(said) == expected and all("2 of the periods" in one and "2026-04-20" in one for one in said)


def test_weeks_dated_by_another_day_than_in_training_are_noticed(retail, ahead):
    with pytest.warns(tp.TabpilotWarning, match="irregular-times.*row 1 has 2026-04-26, taken as 2026-04-27"):
        retail.model.predict(ahead.head(1).with_columns(week + timedelta(6)))


def test_a_saved_forecast_is_judged_as_it_stands(retail, ahead, tmp_path):
    model, path = retail.model, tmp_path / "saved.csv"
    saved, replayed = model.forecast(ahead), tp.evaluate(model, ahead).metrics
    saved.reverse().write_csv(path, separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    judged = tp.evaluate(model, ahead.drop("price", "promotion"), forecast=path)
    assert judged.metrics == pytest.approx(replayed) and "the seasonal naive by" in judged.verdict
    early, wrong = ahead.filter(week == TODAY), saved.with_columns(units=0)
    partly = tp.evaluate(model, early, forecast=wrong)
    assert partly.metrics["mae"] == pytest.approx(early["units"].abs().mean())
    assert any("665 of the forecast's 760 rows" in finding.message for finding in partly.findings)


def test_a_forecast_from_before_the_model_was_trained_can_be_judged(retail):
    old = retail.holdout_predictions.filter(pl.col("fold") == pl.col("fold").max())
    judged = tp.evaluate(retail.model, demand(20), forecast=old).metrics
    assert judged["mae"] == pytest.approx(retail.score.value)
    assert judged["naive_mae"] == pytest.approx(retail.score.baseline)


def test_a_forecast_is_set_beside_the_seasonal_naive_throughout(retail):
    old = retail.holdout_predictions.filter(pl.col("fold") == pl.col("fold").max())
    result = tp.evaluate(retail.model, demand(20), forecast=old)
    for name in ("mae", "rmse", "wape", "smape"):
        assert result.baselines[name] == pytest.approx(retail.record["baseline_metrics"][name])
    page = render_fragment(result.template, result=result)
    assert "the seasonal naive scores" in result.verdict and "constant guess" not in page.lower()


def test_what_is_no_saved_forecast_is_refused(retail, ahead, loan_experiment):
    saved = retail.model.forecast(ahead)
    for model, table, message in [
        (retail.model, ahead, "saved forecast lacks 'units.lower'"),
        (retail.model, pl.concat([saved, saved]), "one at a time"),
        (retail.model, saved.with_columns(shop=pl.col("shop") + "x"), "No row of the saved forecast"),
        (loan_experiment.model, saved, "needs a model that forecasts"),
    ]:
        with pytest.raises(tp.TabpilotError, match=message):
            tp.evaluate(model, ahead, forecast=table)


def test_a_shock_that_breaks_the_intervals_is_reported(train, retail):
    shocked = demand().with_columns(pl.col("units") * pl.when(week > date(2026, 5, 1)).then(3).otherwise(1))
    findings = train(shocked, "units", **ROLES, horizon=8, models="seasonal_naive").findings
    assert [finding.code for finding in [*findings, *retail.findings]].count("low-coverage") == 1
    assert any("intervals held only" in finding.message for finding in findings)
