import json

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.report.fragments import render_fragment

FRESH = loans(600, seed=1)


def codes(result):
    return {finding.code for finding in result.findings}


def made(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    tags = [["up"] * int(u > 0) + ["right"] * int(v > 0) for u, v in zip(a, b, strict=True)]
    kind = np.array(["low", "mid", "high"])[np.digitize(a + 0.3 * rng.normal(size=rows), [-0.5, 0.5])]
    amount = 2 * b + rng.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "kind": kind, "amount": amount, "w": rng.uniform(1, 9, rows), "tags": tags})


@pytest.fixture(scope="module")
def two_targets(train):
    return train(
        made(400).drop("tags"), ["kind", "amount"], weight_column="w", test=made(300, 1).with_columns(pl.col("b") + 2)
    )


def test_a_model_is_judged_on_its_own_predictions(loan_experiment):
    result, answers = tp.evaluate(loan_experiment.folder, FRESH), loan_experiment.model.predict(FRESH)
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(FRESH["default"] == "yes", answers["default.yes"]))
    assert result.metrics["accuracy"] == pytest.approx((answers["default"] == FRESH["default"]).mean())
    assert {"roc", "precision_recall", "gains", "lift", "ks", "calibration"} <= result.curves.keys()
    assert not result.findings


def test_an_unseen_class_is_an_error_and_a_blank_is_left_out_with_a_finding(loan_experiment):
    labels = FRESH["default"].clone().scatter(range(50), "unsure").scatter([70, 71], None)
    rows = FRESH.with_columns(labels)
    result, answers = tp.evaluate(loan_experiment.model, rows), loan_experiment.model.predict(rows)
    assert result.rows == 598 == result.confusion.drop("actual").to_numpy().sum()
    assert result.metrics["accuracy"] == pytest.approx((answers["default"] == labels).mean())
    messages = {finding.code: finding.message for finding in result.findings}
    assert "'unsure'" in messages["unseen-class"]
    assert "rows 71, 72" in messages["rows-dropped"]


def test_undefined_metrics_are_none_with_the_reason(loan_experiment):
    result = tp.evaluate(loan_experiment.model, FRESH.filter(default="no").head(20))
    assert result.metrics["auc"] is None and result.metrics["logloss"] > 0
    assert result.undefined["auc"] == "the rows hold only one class"
    assert "undefined-metric" in codes(result)
    undefined = tp.evaluate_predictions([0.0, -1.5, 2.5], [0.1, -1, 2]).undefined
    assert (undefined["mape"], undefined["rmsle"]) == ("an actual value is 0", "an actual value is negative")


def test_rows_that_were_trained_on_are_noticed_from_a_few_kilobytes(loan_experiment, tmp_path):
    loans(1500).head(60).vstack(FRESH.head(200)).write_csv(tmp_path / "mixed.csv")
    (finding,) = tp.evaluate(loan_experiment.model, tmp_path / "mixed.csv").findings
    assert finding.code == "trained-on" and "23%" in finding.message
    assert loan_experiment.model.sketches.fingerprint.hashes.nbytes <= 8192


def test_several_targets_come_alone_and_overall_with_the_training_weights(two_targets):
    rows = made(300, 2).with_columns(pl.col("kind").replace("mid", "new"))
    result, answers = tp.evaluate(two_targets.model, rows), two_targets.model.predict(rows)
    r2 = r2_score(rows["amount"], answers["amount"], sample_weight=rows["w"])
    assert result.targets["amount"].metrics["r2"] == result.metrics["r2"] == pytest.approx(r2)
    accuracy = np.average(answers["kind"] == rows["kind"], weights=rows["w"])
    assert result.targets["kind"].metrics["accuracy"] == pytest.approx(accuracy)
    assert "unseen-class" in codes(result)
    assert not tp.evaluate(two_targets.model, rows, require="kind:accuracy>90%").passed


def test_a_shifted_test_table_gets_a_drift_finding(two_targets):
    assert [finding.columns for finding in two_targets.findings if finding.code == "drift"] == [("b",)]


def test_tags_come_alone_and_overall(train):
    model, rows = train(made(300).select("a", "b", "tags"), "tags").model, made(200, 1)
    result = tp.evaluate(model, rows)
    same = [set(a) == set(b) for a, b in zip(model.predict(rows)["tags"], rows["tags"], strict=True)]
    assert result.metrics["exact_match"] == pytest.approx(np.mean(same))
    assert result.metrics["auc"] == pytest.approx(
        np.mean([result.targets[f"tags.{t}"].metrics["auc"] for t in ("up", "right")])
    )


def test_estimators_are_judged_from_frames_and_matrices():
    frame = made(200).select("a", "b", "amount", y=pl.col("amount") > 1).to_pandas()
    x = frame[["a", "b"]]
    result = tp.evaluate(line := LinearRegression().fit(x, frame["amount"]), frame, "amount")
    assert result.metrics["adjusted_r2"] == pytest.approx(1 - (1 - line.score(x, frame["amount"])) * 199 / 197)
    machine = LinearSVC().fit(x.to_numpy(), frame["y"])
    result = tp.evaluate(machine, x.to_numpy(), frame["y"])
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(frame["y"], machine.decision_function(x.to_numpy())))
    assert result.metrics["accuracy"] == pytest.approx(machine.score(x.to_numpy(), frame["y"]))
    assert "not probabilities" in result.undefined["logloss"]


@pytest.mark.parametrize("positive", [None, False])
@pytest.mark.parametrize(
    "estimator", [KNeighborsClassifier(4), FixedThresholdClassifier(LogisticRegression(), threshold=0.8)]
)
def test_an_estimator_is_judged_by_the_labels_that_it_gives(estimator, positive):
    rows = made(400)
    x, y = rows["a", "b"].to_numpy(), rows["amount"].to_numpy() > 0
    estimator.fit(x[:200], y[:200])
    result = tp.evaluate(estimator, x[200:], y[200:], positive_class=positive)
    assert result.metrics["accuracy"] == pytest.approx(estimator.score(x[200:], y[200:]))


@pytest.mark.parametrize(
    ("actual", "predicted", "options", "positive", "accuracy"),
    [
        (["no", "yes", "no", "yes"], [0.2, 0.9, 0.6, 0.7], {}, "yes", 0.75),
        (["ok", "bad", "ok", "ok"], [0.2, 0.9, 0.6, 0.1], {}, "bad", 0.75),
        (pd.Series([True, False]), [[0.2, 0.8], [0.9, 0.1]], {"positive_class": False}, "false", 1),
        (["a", "b", "b", "b"], ["a", "b", "b", "a"], {}, "a", 0.75),
        (["a", "b", "c", "c"], ["a", "b", "d", "c"], {}, None, 0.75),
        ([1, 2, 3, 3], [1, 2, 3, 1], {}, None, 0.75),
        ([0, 0], [0.1, 0.7], {}, "1", 0.5),
        ([1.0, np.nan, 0.0], [0.9, 0.5, 0.2], {}, "1", 1),
        (["a", "z"], np.eye(3)[:2], {"classes": ["a", "b", "c"]}, None, 0.5),
        (["a", "b", "c"], pl.DataFrame({"c": [0, 0, 1], "a": [1, 0, 0], "b": [0, 1, 0]}), {}, None, 1),
        ([0, 0, 1], [0, 0, 1], {"positive_class": 0}, "0", 1),
        ([True, False], [True, False], {"positive_class": False}, "false", 1),
        (["a", "b", "c"], pl.DataFrame({"p_c": [0, 0, 1], "p_a": [1, 0, 0], "p_b": [0, 1, 0]}), {}, None, 1),
        (pl.Series("y", ["no", "yes"]), pl.Series("y.no", [0.9, 0.2]), {}, "yes", 1),
        (pl.Series("input.y", ["ok", "ok", "bad"]), pl.Series("y.ok", [0.9, 0.8, 0.1]), {}, "bad", 1),
        (pl.Series("input.y", ["no", "yes"]), pl.DataFrame({"y.yes": [0.1, 0.8], "y.no": [0.9, 0.2]}), {}, "no", 1),
    ],
)
def test_bare_predictions_are_understood(actual, predicted, options, positive, accuracy):
    result = tp.evaluate_predictions(actual, predicted, **options)
    assert (result.positive_class, result.metrics["accuracy"]) == (positive, accuracy)


@pytest.mark.parametrize(("other", "doubtful"), [(0, False), (-1, False), (2, True)])
def test_taking_1_for_the_positive_class_is_reported_where_it_is_in_doubt(other, doubtful):
    result = tp.evaluate_predictions([1, other, other], [0.2, 0.9, 0.7])
    assert (result.positive_class, "assumed" in codes(result)) == ("1", doubtful)


def test_labels_of_0_and_1_are_not_taken_for_probabilities():
    metrics = tp.evaluate_predictions([0, 0, 1, 1], [0, 1, 1, 1]).metrics
    assert (metrics["accuracy"], metrics["logloss"], metrics["auc"]) == (0.75, None, None)


@pytest.mark.parametrize(
    ("predicted", "options", "words"),
    [
        ([0.5], {}, "2 actual values and 1 predictions"),
        ([0.5, np.nan], {}, r"blank, infinite or not numbers \(first: row 2\)"),
        ([[0.5, 0.9], [0.5, 0.5]], {}, "add up to 1"),
        ([0.5, 0.5], {"sample_weight": [1, -1]}, "negative"),
        ([0.5, 0.5], {"require": "auc=1"}, "Write it like"),
        ([0.5, 0.5], {"require": "acu>0.5"}, "Did you mean 'auc'"),
        ([0.5, 0.5], {"threshold": 50}, "from 0 to 1"),
    ],
)
def test_bad_input_is_refused_with_the_way_out(predicted, options, words):
    with pytest.raises(tp.TabpilotError, match=words):
        tp.evaluate_predictions([0, 1], predicted, **options)


def test_the_worst_slice_period_and_rows_are_found():
    rng = np.random.default_rng(0)
    y, shop, day = rng.normal(size=2000), rng.choice(list("abcde"), 2000), np.arange(2000)
    p = y + rng.normal(size=2000) * np.where(shop == "c", 3, 1) + 100 * (day == 1990)
    rows = pl.DataFrame({"y": y, "p": p, "shop": shop, "day": day})
    result = tp.evaluate(tp.Predictions("p"), rows, "y", time_column="day")
    assert result.slices.row(0)[:2] == ("shop", "'c'")
    assert result.costliest["row"][0] == 1990
    assert ">1,991<" in render_fragment(result.template, result=result), "pages count rows as findings and --row do"
    assert result.curves["by_period"].sort("rmse")["end"][-1] == 1999


def test_the_command_line_gates_on_requirements(loan_experiment, tmp_path, capsys):
    FRESH.with_columns(risk=FRESH["age"] / 100).write_csv(data := str(tmp_path / "rows.csv"))
    model = str(loan_experiment.folder)
    assert main(["evaluate", model, data, "--require", "auc.low>=0.55", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"] == tp.evaluate(model, FRESH).metrics
    assert main(["evaluate", model, data, "--require", "auc>=0.99"]) == 3
    assert "Not good enough" in capsys.readouterr().out
    assert main(["evaluate", data, "--target", "default", "--predicted", "risk", "--strict"]) == 3
    assert "no-better-than-baseline" in capsys.readouterr().err
    assert main(["evaluate", model, data, "--report", data]) == 2
    assert main(["compare", model, data, "--predicted", "risk"]) == 0
    assert "beyond chance (DeLong)" in capsys.readouterr().out
    estimator = LogisticRegression().fit(FRESH["age", "late_payments"].to_pandas(), FRESH["default"])
    joblib.dump(estimator, pickled := str(tmp_path / "model.joblib"))
    assert main(["evaluate", pickled, data, "--target", "default"]) == 2
    assert "--trust" in capsys.readouterr().err
    for command in ("evaluate", "criteria"):
        assert main([command, pickled, data, "--target", "default", "--trust"]) == 0


def test_a_model_with_no_columns_and_rows_with_no_times_are_judged(loan_experiment, tmp_path):
    constant, rows = loan_experiment.model_for(0), FRESH.with_columns(applied=None)
    result = tp.evaluate(constant, rows, time_column="applied")
    assert (result.metrics["auc"], result.slices, codes(result)) == (0.5, None, {"no-better-than-baseline"})
    watched = tp.monitor(constant, rows, tmp_path / "history")
    assert not watched.alarm and "No alarm" in watched._repr_html_()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mape<10", "ambiguous.*write 10% or 0.1"),
        ("wape<=1", "ambiguous"),
        ("rmse<10%", "rmse is not a share"),
        ("auc>=80", "from 0 to 1.*write 80% or 0.8"),
        ("error_rate<1", "write 1%"),
        ("f1_macro>=0", "tests nothing"),
        ("mcc_max>-1", "from -1 to 1"),
        ("r2<=120%", "tests nothing"),
        ("mae>-1", "tests nothing"),
    ],
)
def test_a_bound_that_would_not_test_what_is_meant_is_refused(text, cause):
    with pytest.raises(tp.TabpilotError, match=cause):
        tp.evaluate_predictions([10.0, 20.0, 30.5], [12.0, 24.0, 36.6], require=text)


def test_a_bound_is_a_number_or_a_percentage():
    wanted = {"mape<10%": False, "mape<0.25": True, "mape<150%": True, "mae<10": True, "r2>=1": False, "r2>-1": True}
    result = tp.evaluate_predictions([10.0, 20.0, 30.5], [12.0, 24.0, 36.6], require=[*wanted])
    assert result.requirements == wanted


def test_the_last_row_may_settle_how_the_actual_values_and_times_are_read(loan_experiment):
    actual = [*(f"{k},250" for k in range(100, 200))] * 11 + ["1,250,000"]
    exact = tp.evaluate_predictions(actual, [float(value.replace(",", "")) for value in actual])
    assert exact.metrics["rmse"] == 0
    rows = loans(1100, seed=1).with_columns(day=pl.Series(["01/02/2024"] * 1099 + ["13/02/2024"]))
    assert tp.evaluate(loan_experiment.model, rows, time_column="day").metrics["auc"] > 0.6
