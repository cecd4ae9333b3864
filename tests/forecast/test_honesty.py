from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tabpilot.metrics.forecast import forecast_panel, seasonal_scales
from tabpilot.scoring.forecast.features import Cells, Features
from tabpilot.scoring.forecast.question import Question
from tabpilot.search.journal import Journal
from tabpilot.splits.scheme import expanding_windows


@pytest.mark.parametrize(("horizon", "gap", "seasons"), [(7, 0, (7,)), (30, 2, (7, 14))])
def test_nothing_after_the_origin_moves_a_feature(shops, horizon, gap, seasons):
    layout, panel = replace(shops.model.layout, horizon=horizon, gap=gap, seasons=seasons), shops.model.history
    series, places = np.repeat(np.arange(3), horizon), np.tile(150 + layout.steps, 3)
    for anchor in ["level", "seasonal"]:
        before, after = (
            Features(anchor).table(Cells(layout, its, series, np.full(len(series), 150), places))
            for its in (panel, scrambled(panel, 150))
        )
        assert "[visits]" in before.names and "[region]" in before.names
        for part in ("block", "base", "scale"):
            np.testing.assert_array_equal(getattr(before, part), getattr(after, part))


def scrambled(panel, origin):
    rng, y, past = np.random.default_rng(0), panel.y.copy(), panel.past.copy()
    for values in (y[:, origin + 1 :], past[..., origin + 1 :]):
        values[:] = np.where(rng.random(values.shape) < 0.2, np.nan, rng.normal(0, 1e4, values.shape))
    return replace(panel, y=y, past=past)


def test_nothing_after_the_origin_moves_a_forecast(shops, week):
    model, journal = shops.model, Journal(shops.folder)
    question = Question(model.layout, model.history, np.arange(3), np.full(3, 150))
    changed = replace(question, panel=scrambled(model.history, 150))
    for member in map(journal.step, journal.trials):
        np.testing.assert_array_equal(question.answered_by(member), changed.answered_by(member))
    np.testing.assert_array_equal(*(model.intervals.widths(one, np.ones((3, 7))) for one in (question, changed)))
    other = week.with_columns(sales=-5, visits=10**6, region=pl.lit("south"))
    assert model.forecast(other).equals(model.forecast(week))
    np.testing.assert_array_equal(model.replay(other, []), model.replay(week, []))
    assert not model.forecast(week.with_columns(promotion=1)).equals(model.forecast(week))


def test_the_last_window_plays_no_part_in_any_backtest_or_choice(shops, train, earlier):
    late = pl.col("day") > pl.col("day").max() - pl.duration(days=7)
    changed = earlier.with_columns(pl.when(late).then(pl.col(name) * 9).otherwise(name) for name in ["sales", "visits"])
    again = train(changed, **{k: v for k, v in shops.record["settings"].items() if k != "out"})
    assert again.holdout_predictions.equals(shops.holdout_predictions)
    assert again.leaderboard[["name", "weight"]].equals(shops.leaderboard[["name", "weight"]])
    assert again.score.value > 5 * shops.score.value


def test_random_walks_are_not_beaten_and_intervals_cover(train):
    walks = np.random.default_rng(0).normal(size=(300, 90)).cumsum(axis=1) * np.linspace(1, 5, 300)[:, None]
    days = np.datetime64("2030-01-01") + np.tile(np.arange(80), 300)
    table = pl.DataFrame({"walk": np.repeat(np.arange(300), 80), "t": days, "y": walks[:, :80].ravel()})
    experiment = train(table, time_column="t", horizon=10, series_columns="walk")
    score, naive = experiment.score, np.abs(walks[:, 70:80] - walks[:, [69]]).mean()
    assert 0.98 < score.value / naive < 1.05 and score.low < naive < score.high
    assert any("no better than the last value" in finding.message for finding in experiment.findings)
    _, lower, upper = experiment.model.forecast()[:, 2:].to_numpy().T.reshape(3, 300, 10)
    covered = (lower <= walks[:, 80:]) & (walks[:, 80:] <= upper)
    assert 0.87 < covered.mean() < 0.93 and 0.84 < covered.mean(axis=0).min() < covered.mean(axis=0).max() < 0.96
    assert 0.86 < experiment.record["audit_metrics"]["coverage"] < 0.94


def test_the_metrics_match_sums_done_by_hand():
    scales = seasonal_scales(np.array([[1, 2, 3, np.nan, 7], [5, 5, 5, 5, 5]]), 2)
    assert scales[0] == 3 and np.isnan(scales[1])
    panel = forecast_panel(np.array([10.0, 30]), np.array([[16.0, 12, 20], [28, 20, 40]]), scales, 0.8)
    expected = {"mae": 4, "rmse": 20**0.5, "mase": 2, "wape": 0.2, "smape": 6 / 26 + 2 / 58, "coverage": 0.5}
    assert panel == pytest.approx(expected | {"pinball": (3 + 1.8 + 1 + 1 + 1 + 1) / 6})


def test_a_gap_keeps_the_rows_before_each_window_out_of_its_training():
    days = (np.datetime64("2020-01") + np.arange(48).repeat(3)).astype("datetime64[D]").astype(float)
    *windows, final = expanding_windows(days, None, "t", gap=2).repeats[0]
    assert [window.held[0] - window.train[-1] - 1 for window in windows] == [6] * 3 and len(final.train) == len(days)
