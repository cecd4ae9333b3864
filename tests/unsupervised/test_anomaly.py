from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from unlabelled import frame

import tabpilot as tp
from tabpilot.scoring.steps import Distances
from tabpilot.unsupervised.anomaly import isolation_forest

USUAL = {"spend": 20.0, "age": 25.0, "plan": "basic", "town": "town 1"}


def scores(model, rows):
    return model.predict(rows)["anomaly_score"].to_numpy()


def linked(rng, rows):
    return rng.normal(size=(rows, 1)) + 0.2 * rng.normal(size=(rows, 4))


@pytest.mark.parametrize("models", [[], ["isolation_forest"], ["distance"]])
def test_outliers_among_the_training_rows_score_highest(detect, models):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 5))
    x[:20] = rng.uniform(-7, 7, (20, 5))
    assert roc_auc_score(np.arange(1000) < 20, scores(detect(frame(x), models=models).model, frame(x))) > 0.98


def test_an_odd_combination_of_usual_values_is_found(detect):
    model = detect(frame(linked(np.random.default_rng(0), 1000))).model
    odd, usual = scores(model, frame([[1.0, -1, 1, -1], [1, 1, 1, 1]]))
    assert odd > 2 > usual


@pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")
@pytest.mark.parametrize(("column", "value"), [("age", 140.0), ("spend", 5e6), ("plan", "unheard of")])
def test_the_column_that_makes_a_new_row_odd_is_named(detector, table, column, value):
    rows = pl.DataFrame([USUAL | {column: value}, USUAL])
    odd, usual = scores(detector.model, rows)
    assert odd > np.quantile(scores(detector.model, table), 0.9) and usual < 0
    assert tp.reasons(detector, rows, direction="up")["column_1"][0] == column


def test_common_blanks_are_not_odd(detect):
    rng = np.random.default_rng(0)
    x, blank = linked(rng, 1500), rng.random(1500) < 0.2
    x[blank, 0] = np.nan
    found = scores(detect(frame(x)).model, frame(x))
    assert blank[found > np.quantile(found, 0.9)].mean() < 0.3


def test_later_dates_are_not_odd_unless_dates_are_kept(detect):
    rows = frame(linked(np.random.default_rng(0), 300))
    rows = rows.with_columns(day=pl.Series([date(2024, 1, 1) + timedelta(k // 2) for k in range(300)]))
    later = rows.with_columns(day=date(2026, 1, 1))
    assert scores(detect(rows).model, later).mean() == pytest.approx(0, abs=0.01)
    assert scores(detect(rows, keep_columns="day").model, later).mean() > 2


def test_the_report_lists_the_oddest_row_and_why(detect, table):
    rows = table.clone()
    rows[41, "age"] = 250.0
    page = detect(rows).report.read_text(encoding="utf-8").split("The oddest rows")[1]
    first = page.split("<tr>")[2]
    assert ">42<" in first and "<td>age is 250" in first


def test_the_score_is_stability_with_an_interval(detector):
    score = detector.score
    assert score.metric == "stability" and 0.7 < score.low < score.value < score.high and "not accuracy" in str(score)


def test_the_file_keeps_no_outlier(detect):
    x = np.random.default_rng(0).normal(size=(400, 3))
    x[0] = 30
    model = detect(frame(x), models="distance").model
    nearness = next(node.step for node in model.graph.nodes if hasattr(node.step, "steps")).steps[0].steps[0]
    assert isinstance(nearness, Distances) and np.abs(nearness.centres / nearness.scales.max()).max() < 6
    assert scores(model, frame(x)).argmax() == 0


def test_the_forest_scores_as_scikit_learn_does():
    x = np.random.default_rng(0).normal(size=(500, 4)).round(1).astype(np.float32)
    theirs = np.log2(-IsolationForest(n_estimators=20, random_state=0).fit(x).score_samples(x))
    usual_depth = 2 * (np.log(255) + np.euler_gamma) - 2 * 255 / 256
    np.testing.assert_allclose(isolation_forest(x, 20, 0).apply(x)[:, 0] / usual_depth, theirs, rtol=1e-5)
