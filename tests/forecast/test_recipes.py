import numpy as np
import polars as pl
import pytest

import tabpilot as tp

SHOPS = {"time_column": "day", "horizon": 7, "series_columns": "shop"}
RECIPES = """
import numpy as np
from h2oaicore.models import CustomTimeSeriesModel
from h2oaicore.transformer_utils import CustomTimeSeriesTransformer


class LastValues(CustomTimeSeriesModel):
    _regression = _can_handle_non_numeric = True

    def fit(self, X, y, sample_weight=None, **kwargs):
        assert self.params_base["tgc"] == ["shop", "day"] and self.params_base["pred_periods"] == 7
        self.last = X.to_pandas().assign(y=y).sort_values(self.params_base["time_column"]).groupby("shop").y.last()

    def predict(self, X, **kwargs):
        return X.to_pandas()["shop"].map(self.last).to_numpy()


class Memory(CustomTimeSeriesTransformer):
    # Gives back the target of any row that it has seen, which would ruin a model that trained on that.
    def keys(self, X):
        times = self.encoder.transform(X[:, self.time_column].to_pandas()).iloc[:, 0]
        assert (times == self.time_column_to_datetime(X).astype("int64")).all()
        return zip(X.to_pandas()[self.tgc[0]], times)

    def fit_transform(self, X, y=None):
        self.seen = dict(zip(self.keys(X), y))
        return self.transform(X)

    def transform(self, X):
        return np.array([self.seen.get(key, 0.0) for key in self.keys(X)])
"""
POOLED = """
import os
import uuid

import numpy as np
from h2oaicore.models import CustomTimeSeriesModel
from h2oaicore.systemutils import load_obj, max_threads, remove, save_obj, small_job_pool, user_dir
from h2oaicore.transformer_utils import CustomTimeSeriesTransformer


def summarise(shop, path, how):
    values = load_obj(path)
    remove(path)
    return shop, how(values)


def by_shop(X, y, how):
    found, shops = {}, X.to_pandas().assign(y=y).sort_values("day").groupby("shop").y
    pool = small_job_pool(logger=None, processor=lambda out, one: out.update([one]), max_workers=max_threads())
    for shop, values in shops:
        save_obj(values.to_numpy(), path := os.path.join(user_dir(), str(uuid.uuid4())))
        pool.submit_tryget(None, summarise, args=(shop, path), kwargs={"how": how}, out=found)
    pool.finish()
    return found


class PooledLast(CustomTimeSeriesModel):
    _regression = _can_handle_non_numeric = True

    def fit(self, X, y, sample_weight=None, **kwargs):
        self.last = by_shop(X, y, lambda values: values[-1])

    def predict(self, X, **kwargs):
        return X.to_pandas()["shop"].map(self.last).to_numpy()


class PooledMean(CustomTimeSeriesTransformer):
    def fit_transform(self, X, y=None):
        self.means = by_shop(X, y, np.mean)
        assert sorted(self.means) == ["A", "B", "C"]
        return self.transform(X)

    def transform(self, X):
        return X.to_pandas()["shop"].map(self.means).to_numpy()
"""


def test_driverless_recipes_may_fit_each_series_in_a_pool_and_pass_it_through_files(train, earlier, tmp_path):
    pytest.importorskip("datatable")
    (path := tmp_path / "pooled.py").write_text(POOLED)
    experiment = train(earlier, "sales", **SHOPS, recipes=path, models=["PooledLast", "naive", "lightgbm"])
    scores = {name.split(" ", 1)[1]: score for name, score in experiment.leaderboard[["name", "score"]].rows()}
    assert scores["PooledLast"] == pytest.approx(scores["Naive"])
    assert scores["LightGBM with PooledMean"] == pytest.approx(scores["LightGBM"], rel=0.15)


def test_driverless_time_series_recipes_take_part(train, earlier, week, tmp_path):
    pytest.importorskip("datatable")
    (path := tmp_path / "series.py").write_text(RECIPES)
    experiment = train(earlier, "sales", **SHOPS, recipes=path, models=["LastValues", "naive", "lightgbm"])
    scores = {name.split(" ", 1)[1]: score for name, score in experiment.leaderboard[["name", "score"]].rows()}
    assert scores["LastValues"] == pytest.approx(scores["Naive"])
    assert scores["LightGBM with Memory"] == pytest.approx(scores["LightGBM"], rel=0.15)
    assert [result.status for result in tp.check_recipes(path)] == ["loaded"] * 2

    path.write_text(RECIPES.split("class Memory")[0])
    folder = train(earlier, "sales", **SHOPS, recipes=path, models="LastValues").folder
    with pytest.raises(tp.TabpilotError, match="trust=True"):
        tp.load(folder)
    with pytest.warns(tp.TabpilotWarning, match="lacks 'visits'"):
        ahead = tp.load(folder, trust=True).forecast(history=week.drop("visits"))
    assert ahead["sales"].to_list() == np.repeat(week.filter(pl.col("day") == week["day"].max())["sales"], 7).tolist()


def test_chronos_agrees_with_its_authors_code_and_travels_in_the_model_file(forecast):
    pytest.importorskip("safetensors")
    pytest.importorskip("huggingface_hub")
    t = np.arange(420)
    y = 100 + t / 4 + 10 * np.sin(t * 2 * np.pi / 12)
    model = forecast(t[40:320], y[40:320], horizon=70, models="chronos").model
    ahead = model.forecast()["y"].to_numpy()
    # The medians that chronos-forecasting 2.3.2 gives for amazon/chronos-bolt-tiny.
    assert ahead[[0, 5, 63]] == pytest.approx([172.835, 185.374, 188.572], abs=0.05)
    assert np.abs(ahead - y[320:390]).max() < 12
    with pytest.raises(tp.TabpilotError, match="chronos is 'huge'"):
        forecast(t, y, chronos="huge")


def test_any_regressor_can_learn_from_the_features_and_other_recipes_are_refused(train, earlier):
    from sklearn.linear_model import Ridge

    experiment = train(earlier, "sales", **SHOPS, recipes=Ridge(30), models="Ridge", known_columns="promotion")
    assert experiment.score.value < 0.8 * experiment.score.baseline
    with pytest.raises(tp.TabpilotError, match="scorer .* cannot take part in a forecast"):
        train(earlier, "sales", **SHOPS, metric=lambda actual, predicted: 0.0)
