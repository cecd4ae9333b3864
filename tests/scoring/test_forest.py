"""Every converted forest matches its library, through the block kernel and through the walker."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from tables import awkward_block, learning_rows

from tabpilot.builtin.models.catboost import forest_from_catboost
from tabpilot.builtin.models.lightgbm_text import forest_from_text
from tabpilot.builtin.models.trees import Tree, forest_of
from tabpilot.scoring.steps import Forest

KINDS = [("binary", "sigmoid"), ("multiclass", "softmax"), ("regression", "identity"), ("skewed", "exp")]


def new_rows(forest):
    """Unseen categories, values missing where training had none, and values exactly at and beside thresholds."""
    x, rng = awkward_block(1300, seed=9, levels=70), np.random.default_rng(0)
    x[rng.random(len(x)) < 0.1, :2] = np.nan
    usable = np.flatnonzero((forest.category_set < 0) & (np.abs(forest.threshold) < 1e30))
    for row, split in enumerate(rng.choice(usable, 600)):
        cut = forest.threshold[split]
        x[row, forest.feature[split]] = [cut, np.nextafter(cut, np.float32(9e9)), np.nextafter(cut, np.float32(-9e9))][
            row % 3
        ]
    return np.where(np.abs(x) < 1e-30, np.float32(0), x)


def assert_matches(forest, predict):
    x = new_rows(forest)
    expected = np.reshape(predict(x), (len(x), -1))
    np.testing.assert_allclose(forest.apply(x), expected, rtol=2e-5, atol=2e-6)
    one_by_one = np.vstack([forest.apply(x[i : i + 1]) for i in range(0, len(x), 5)])
    np.testing.assert_allclose(one_by_one, forest.apply(x)[::5], rtol=1e-6)


def lightgbm_pair(kind, link, seed=0, rows=3000, **given):
    data = learning_rows(kind, rows, seed)
    data.x[:, 3] = awkward_block(rows, seed, levels=60)[:, 3] // 10 * 10 + data.x[:, 3]
    objective = {"regression": "l2", "skewed": "poisson"}.get(kind, kind)
    parameters = {"objective": objective, "num_class": data.task.width, "min_data_per_group": 5, "verbosity": -1}
    parameters |= {"num_threads": 1} | given
    booster = lightgbm.train(parameters, lightgbm.Dataset(data.x, data.y, categorical_feature=[3]), 25)
    return forest_from_text(booster.model_to_string(), data.task.width, link), lambda x: booster.predict(
        x, num_threads=1
    )


@pytest.mark.parametrize(("kind", "link"), KINDS)
def test_lightgbm(kind, link):
    forest, predict = lightgbm_pair(kind, link)
    assert (forest.category_set >= 0).any()
    assert_matches(forest, predict)


def test_lightgbm_with_large_trees_and_more_thresholds_than_a_byte_holds():
    forest, predict = lightgbm_pair("regression", "identity", num_leaves=400, min_data_in_leaf=2, max_bin=2000)
    assert forest.sizes.max() > 255
    assert_matches(forest, predict)
    forest, predict = lightgbm_pair("regression", "identity", num_leaves=256, min_data_in_leaf=2, max_bin=2000)
    assert forest.sizes.max() == 255 and len(np.unique(forest.threshold[forest.feature == 0])) > 510
    assert_matches(forest, predict)


def test_a_forest_with_no_splits_gives_its_constant():
    forest, predict = lightgbm_pair("binary", "sigmoid", min_data_in_leaf=5000, feature_pre_filter=False)
    x = awkward_block(50, 1)
    assert not len(forest.feature)
    np.testing.assert_allclose(forest.apply(x)[:, 0], predict(x), rtol=1e-6)
    np.testing.assert_allclose(forest.apply(x[:1])[:, 0], predict(x[:1]), rtol=1e-6)


def test_merged_folds_give_the_mean_of_their_forests():
    pairs = [lightgbm_pair("regression", "identity", seed) for seed in range(3)]
    assert_matches(Forest.mean([forest for forest, _ in pairs]), lambda x: np.mean([p(x) for _, p in pairs], axis=0))


@pytest.mark.parametrize("leaf_rows", [1, 10])
def test_scikit_learn(leaf_rows):
    data = learning_rows("regression", 1500)
    model = ExtraTreesRegressor(8, min_samples_leaf=leaf_rows, random_state=0).fit(data.x, data.y)
    trees = [Tree.from_sklearn(one.tree_, one.tree_.value[:, 0] / 8) for one in model.estimators_]
    assert_matches(forest_of(trees, np.zeros(1)), model.predict)

    data = learning_rows("multiclass", 1500)
    model = RandomForestClassifier(8, min_samples_leaf=leaf_rows, random_state=0).fit(data.x, data.y)
    trees = [Tree.from_sklearn(one.tree_, one.tree_.value[:, 0] / 8) for one in model.estimators_]
    assert_matches(forest_of(trees, np.zeros(3)), model.predict_proba)


@pytest.mark.parametrize(("kind", "link"), KINDS)
def test_xgboost(kind, link):
    from tabpilot.builtin.models.xgboost import forest_from_booster

    data = learning_rows(kind)
    objective = {"binary": "binary:logistic", "multiclass": "multi:softprob", "skewed": "count:poisson"}
    parameters = {"objective": objective.get(kind, "reg:squarederror"), "nthread": 1}
    parameters |= {"num_class": 3} if kind == "multiclass" else {}
    base = np.linspace(0.1, 0.3, data.task.width)

    def matrix(x, y=None):
        return xgboost.DMatrix(x, y, base_margin=np.tile(base, (len(x), 1)), nthread=1)

    booster = xgboost.train(parameters, matrix(data.x, data.y), 20)
    assert_matches(forest_from_booster(booster, base, link), lambda x: booster.predict(matrix(x)))


@pytest.mark.parametrize(("kind", "link"), KINDS[:3])
def test_catboost(kind, link):
    data = learning_rows(kind)
    loss = {"binary": "Logloss", "multiclass": "MultiClass", "regression": "RMSE"}[kind]
    options = {"loss_function": loss, "iterations": 20, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoost(options).fit(data.x, data.y, silent=True)

    def predict(x):
        return model.predict(x) if kind == "regression" else model.predict(x, "Probability")[:, -data.task.width :]

    assert_matches(forest_from_catboost(model, link), predict)
