import numpy as np
import polars as pl


def test_when_one_family_stops_gaining_the_others_get_the_rest_of_the_search(train, monkeypatch):
    monkeypatch.setattr("tabpilot.search.search._PATIENCE", 3)
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    experiment = train(pl.DataFrame({"x": x, "y": x + noise / 9}), models=["linear", "lightgbm"], accuracy=5)
    assert experiment.leaderboard["name"].str.ends_with("LightGBM, tuned").sum() >= 3
