"""Tasks, labels and weights."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import balanced_accuracy_score
from tables import codes, finding, numbers, with_target

import tabpilot as tp
from tabpilot.experiment.study import Study
from tabpilot.settings import make_settings
from tabpilot.tasks.infer import infer_task

TABLE, RNG = numbers(400)
FAULTY = (TABLE["x0"] + RNG.normal(0, 0.5, 400) > 1.4).to_numpy()
QUICK = {"models": "linear"}


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([1, 2] * 20, "binary"),
        ([1, 2, 3] * 20, "multiclass"),
        ([0.5, 1, 2] * 20, "regression"),
        (range(40), "regression"),
        ([*"abc"] * 9, "multiclass"),
    ],
)
def test_the_task_is_inferred(values, task):
    assert infer_task(pl.Series("y", values)).name == task


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (FAULTY, True),
        (FAULTY.astype(np.float32), 1.0),
        (FAULTY.astype(np.int8), 1),
        (np.where(FAULTY, "faulty", "sound"), "faulty"),
    ],
)
def test_labels_come_back_in_their_own_type_and_the_positive_class_is_stated(train, labels, positive):
    table = with_target(TABLE, labels)
    experiment = train(table, **QUICK)
    answers = experiment.model.predict(table)
    assert answers["y"].dtype == table["y"].dtype and (answers["y"] == table["y"]).mean() > 0.85
    assert answers[f"y.{positive}"].filter(FAULTY).mean() > 0.4
    assert f"{positive!r} as the positive class" in experiment.record["plan"][0]


def test_the_positive_class_can_be_chosen():
    labels = pl.Series("y", np.where(FAULTY, "faulty", "sound"))
    assert infer_task(labels, positive="sound").positive_class == "sound"
    assert infer_task(pl.Series("y", ["yes"] * 9 + ["no"])).positive_class == "yes"
    with pytest.raises(tp.TabpilotError, match="'fine'.*'faulty', 'sound'"):
        infer_task(labels, positive="fine")


def test_a_class_of_two_rows_is_named_and_still_has_a_column(train):
    table = with_target(TABLE[:302].sort("x0"), ["big"] * 200 + ["mid"] * 100 + ["tiny"] * 2)
    experiment = train(table)
    answers = experiment.model.predict(table)
    assert "'tiny'" in finding(experiment, "rare-class").message
    np.testing.assert_allclose(answers["y.big", "y.mid", "y.tiny"].sum_horizontal(), 1, atol=1e-6)
    assert np.isfinite([experiment.score.value, experiment.score.low, experiment.score.high]).all()


def test_blank_and_infinite_targets_are_left_out_and_counted(train):
    y = TABLE["x0"].to_numpy() + RNG.normal(size=400)
    y[:10], y[10:12] = np.nan, np.inf
    experiment = train(with_target(TABLE, y, "price"), "price", **QUICK)
    assert finding(experiment, "rows-dropped").message.startswith("12 of 400")
    assert finding(experiment, "rows-dropped").columns == ("price",)
    assert experiment.holdout_predictions["row"].to_list() == list(range(12, 400))
    with pytest.raises(tp.TabpilotError, match="'y'.*blank"):
        train(TABLE.with_columns(y=pl.lit(None, pl.Float64)))


def test_weights_steer_the_fit_and_the_score_and_are_not_a_feature(train):
    heavy = np.arange(400) % 2
    table = with_target(with_target(TABLE, heavy * 10.0), 1 + 8 * heavy, "w")
    experiment = train(table, task="regression", weight_column="w")
    assert experiment.model.predict(TABLE)["y"].mean() == pytest.approx(9, abs=0.3)
    assert experiment.score.value == pytest.approx(3, abs=0.2)
    with pytest.raises(tp.TabpilotError, match="'w' is negative"):
        train(table.with_columns(w=-pl.col("w")), weight_column="w")


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e10), (1e12, 0)])
def test_the_size_of_a_target_does_not_matter(train, scale, offset):
    y = (TABLE["x0"] + TABLE["x1"] + RNG.normal(0, 0.1, 400)) * scale + offset
    assert train(with_target(TABLE, y), models="lightgbm").score.value < 0.4 * scale


def test_intervals_cover_new_rows_and_widen_with_the_noise(train):
    def table(seed):
        rows, rng = numbers(3000, seed=seed)
        size = np.exp(rows["x0"] / 2 + rows["x1"] / 2)
        return with_target(rows, 10 * size + size * rng.normal(size=3000))

    new = table(1)
    answers = train(table(0), models="lightgbm").model.predict(new)
    assert new["y"].is_between(answers["y.lower"], answers["y.upper"]).mean() == pytest.approx(0.9, abs=0.035)
    assert np.corrcoef(answers["y"], answers["y.upper"] - answers["y.lower"])[0, 1] > 0.7


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    margin = rng.normal(0, 1.5, (20_000, 1))
    y = (rng.logistic(size=20_000) < margin[:, 0]).astype(int)
    too_sure = 1 / (1 + np.exp(-2 * margin))
    from tabpilot.metrics.catalogue import METRICS
    from tabpilot.settings import Settings

    task = infer_task(pl.Series("y", y)).tuned(y, too_sure, np.ones(20_000), METRICS["auc"], Settings(target="y"))
    np.testing.assert_allclose(task.finish(too_sure), 1 / (1 + np.exp(-margin)), atol=0.02)


@pytest.mark.parametrize(("given", "expected"), [({"threshold": 0.8}, 0.8), ({"costs": {"false_negative": 9}}, 0.1)])
def test_the_threshold_follows_the_setting_or_the_costs(train, given, expected):
    answers = train(with_target(TABLE, FAULTY), **QUICK, **given).model.predict(TABLE)
    assert answers["y"].to_list() == (answers["y.True"] >= expected).to_list()


def test_a_rare_class_gets_the_threshold_that_suits_the_metric(train):
    table, rng = numbers(8000)
    table = with_target(table, table["x0"] + rng.normal(0, 1.5, 8000) > 3.4)
    experiment = train(table[:4000], **QUICK, metric="balanced_accuracy")
    result = tp.evaluate(experiment.model, table[4000:])
    assert result.threshold < 0.1 and result.metrics["balanced_accuracy"] > 0.7
    assert "threshold" in finding(experiment, "imbalance").message


def test_rare_ones_of_several_classes_are_labelled_as_suits_the_metric(train):
    table, rng = numbers(8000)
    table = with_target(table, np.digitize(table["x0"] + rng.normal(0, 1, 8000), [-3, 3]))
    plain, balanced = (train(table[:4000], **QUICK, metric=name) for name in ("accuracy", "balanced_accuracy"))
    answers, fresh = plain.model.predict(table), table[4000:]
    assert (answers["y"].to_numpy() == answers.drop("y").to_numpy().argmax(axis=1)).all()
    recall = balanced_accuracy_score(fresh["y"], balanced.model.predict(fresh)["y"])
    assert recall > 0.75 and balanced.score.low < recall < balanced.score.high
    assert tp.evaluate(balanced.model, fresh).metrics["balanced_accuracy"] == pytest.approx(recall)
    assert tp.evaluate(balanced.model, fresh.with_columns(pl.col("y").replace(2, 7))).metrics["accuracy"] < 0.8
    assert "imbalance" in codes(plain)


@pytest.mark.parametrize(("metric", "best"), [("rmse", np.exp(0.5)), ("mae", 1), ("mape", np.exp(-1))])
def test_the_loss_matches_the_metric(train, metric, best):
    table, rng = numbers(3000)
    experiment = train(with_target(table, rng.lognormal(size=3000)), **QUICK, metric=metric)
    assert experiment.model_for(1).predict(table)["y"].median() == pytest.approx(best, rel=0.15)


def test_several_targets_make_one_model(train):
    table = with_target(with_target(TABLE, FAULTY, "broken"), TABLE["x1"] + TABLE["x2"], "cost")
    experiment = train(table, ["broken", "cost"], **QUICK)
    assert experiment.scores["broken"].value > 0.9 and experiment.scores["cost"].value < 0.3
    assert experiment.model.predict(TABLE).columns == [
        "broken",
        "broken.False",
        "broken.True",
        "cost",
        "cost.lower",
        "cost.upper",
    ]


@pytest.mark.parametrize("as_text", [False, True])
def test_tags(train, as_text):
    tags = [["hot"] * (a + c / 2 > 0) + ["wet"] * (b + c / 2 > 0.5) for a, b, c in TABLE.rows()]
    table = with_target(TABLE, [", ".join(row) for row in tags] if as_text else tags, "tags")
    experiment = train(table, "tags", **QUICK, **({"task": "multilabel"} if as_text else {}))
    answers = experiment.model.predict(TABLE)
    assert answers.columns == ["tags", "tags.hot", "tags.wet"] and "no-better-than-baseline" not in codes(experiment)
    assert np.mean([given == actual for given, actual in zip(answers["tags"].to_list(), tags, strict=True)]) > 0.93
    assert experiment.model.predict_row({"x0": 3, "x1": 3, "x2": 0})["tags"] == ["hot", "wet"]


@pytest.mark.parametrize(("third", "count", "merged"), [("T", 3, []), ("F", 3, []), ("yes", 2, [("y",), ("fold",)])])
def test_a_code_beside_yes_and_no_stays_apart_and_a_merge_is_reported(third, count, merged):
    answers = np.array(["Y", "Y", "N", third])
    table = TABLE.with_columns(y=np.tile(answers, 100), fold=np.repeat(answers, 100))
    study = Study.of({"training": table}, make_settings(target="y", fold_column="fold"))
    assert len(study.data.targets[0].task.classes) == len(set(study.data.folds)) == count
    assert [one.columns for one in study.findings if one.code == "merged-spellings"] == merged
