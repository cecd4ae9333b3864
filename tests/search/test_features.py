"""Features are found when there is evidence for them, and not when there is none."""

from dataclasses import replace

import numpy as np
import polars as pl
from tables import learning_rows, numbers, with_target

from tabpilot.recipes.views import strongest
from tabpilot.search.screening import earlier_means, z_score


def kept(experiment):
    return [feature["name"] for feature in experiment.record["features"]]


def test_with_no_signal_the_z_score_is_standard_normal():
    rng = np.random.default_rng(0)
    ends = np.arange(250, 2001, 250)
    groups, residuals = rng.integers(200, size=2000, dtype=np.int32), rng.normal(size=(400, 1, 2000)).astype(np.float32)
    z = [z_score(values, earlier_means(groups, ends, values, 20.0)) for values in residuals]
    assert abs(np.mean(z)) < 0.15 and 0.85 < np.std(z) < 1.15


def test_a_cross_of_integer_codes_is_found(train):
    rng = np.random.default_rng(0)
    a, b = rng.integers(40, size=(2, 9000))
    table = pl.DataFrame(
        {"shop": a * 7, "item": b * 3, "y": rng.normal(size=(40, 40))[a, b] + rng.normal(0, 0.3, 9000)}
    )
    experiment = train(table, models="lightgbm")
    assert {"mean y by shop × item", "mean y by item × shop"} & set(kept(experiment))
    assert experiment.score.value < 0.6


def test_a_difference_is_found(train):
    table, rng = numbers(6000, 4)
    experiment = train(
        with_target(table, np.sin(5 * (table["x1"] - table["x2"])) + rng.normal(0, 0.1, 6000)), models="lightgbm"
    )
    assert {"x1 - x2", "x2 - x1"} & set(kept(experiment))
    assert experiment.score.value < 0.2


def test_noise_gains_no_features(train):
    table, rng = numbers(2000, 8)
    assert kept(train(with_target(table, rng.normal(size=2000)), models="lightgbm")) == []


def test_the_strongest_features_include_curves_categories_and_missing_values():
    rows = learning_rows("regression", 2000)
    noise = np.random.default_rng(5).normal(size=(2000, 200)).astype(np.float32)
    noise[:, 7] = np.nan
    features = (*rows.features, *[rows.features[0]] * 200)
    wide = replace(rows, x=np.hstack([rows.x, noise]), y=rows.y + noise[:, 9] ** 2, features=features)
    assert strongest(wide, 5).tolist() == [0, 1, 2, 3, 13]


def test_a_wide_table_is_narrowed_inside_each_fit(train):
    table, rng = numbers(400, 900)
    experiment = train(with_target(table, table["x850"] + rng.normal(0, 0.5, 400) > 0), models="lightgbm")
    assert experiment.score.value > 0.85 and "x850" in experiment.model.columns and len(experiment.model.columns) < 900
