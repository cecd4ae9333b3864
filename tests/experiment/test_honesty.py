"""The reported score is what new rows will give."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import skew
from sklearn.metrics import roc_auc_score
from tables import codes, finding, numbers, with_target

import tabpilot as tp
from tabpilot.search.journal import Journal
from tabpilot.splits.folds import spaced

QUICK = {"models": "lightgbm"}


def test_wide_noise_scores_as_noise(train):
    table, rng = numbers(200, 2000)
    experiment = train(with_target(table, rng.integers(2, size=200)), accuracy=3)
    assert experiment.score.low < 0.5 < experiment.score.high and abs(experiment.score.value - 0.5) < 0.1
    assert "no-better-than-baseline" in codes(experiment)
    assert "no better than" in experiment.report.read_text(encoding="utf-8")


def test_a_category_with_many_levels_cannot_memorise_noise(train):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"who": [f"c{n}" for n in rng.integers(3000, size=9000)], "x": rng.normal(size=9000)})
    assert train(with_target(table, rng.integers(2, size=9000))).score.value == pytest.approx(0.5, abs=0.045)


def test_the_score_is_the_blends_on_the_audit_fold(train):
    table, rng = numbers(6000)
    table = with_target(table, table["x0"] + rng.normal(size=6000) > 0)
    experiment = train(table, **QUICK)
    audit = experiment.holdout_predictions.filter(pl.col("fold") == pl.col("fold").max())
    assert experiment.score.value == pytest.approx(roc_auc_score(table["y"][audit["row"]], audit["y.True"]))


def visits():
    patients, rng = numbers(100, 5)
    table = with_target(patients, rng.integers(2, size=100)).with_row_index("patient")[np.repeat(np.arange(100), 10)]
    return table.with_columns(pl.col(f"x{i}") + rng.normal(0, 0.01, 1000) for i in range(5))


def test_a_patient_is_never_on_both_sides(train):
    table = visits()
    experiment = train(table, group_column="patient")
    folds = experiment.holdout_predictions.with_columns(patient=table["patient"])
    assert folds.n_unique(["patient", "fold"]) == 100 and "patient" not in experiment.model.columns
    assert experiment.score.low < 0.5 < experiment.score.high


def test_a_group_column_is_suggested_where_rows_depend_on_it(train):
    assert finding(train(visits(), **QUICK), "dependent-rows").columns == ("patient",)


def test_a_time_column_is_suggested_where_the_target_wanders(train):
    table, rng = numbers(500)
    table = with_target(table, rng.normal(size=500).cumsum()).with_columns(day=pl.int_range(500).cast(pl.Date))
    assert "time_column" in finding(train(table, **QUICK), "dependent-rows").message


def test_exact_copies_stay_in_one_fold(train):
    table, rng = numbers(300, 5)
    experiment = train(pl.concat([with_target(table, rng.integers(2, size=300))] * 3))
    assert "600 of 900" in finding(experiment, "duplicate-rows").message
    assert experiment.score.low < 0.5 < experiment.score.high and len(experiment.holdout_predictions) == 900


def test_rows_that_repeat_naturally_are_not_copies(train):
    a, b = np.random.default_rng(0).integers(6, size=(2, 600))
    experiment = train(pl.DataFrame({"a": a, "b": b, "y": (a + b) % 2}), **QUICK)
    assert "duplicate-rows" not in codes(experiment) and experiment.score.value > 0.95


def test_time_windows_validate_on_later_rows_and_the_model_has_seen_the_latest(train):
    table, rng = numbers(800)
    table = with_target(table, np.where(np.arange(800) >= 740, 10.0, 0) + rng.normal(0, 0.1, 800))
    table = table.with_columns(day=pl.int_range(800).cast(pl.Date)).sample(fraction=1, shuffle=True, seed=0)
    experiment = train(table, time_column="day", keep_columns="day", models="lightgbm")
    assert experiment.score.value > 5
    held = experiment.holdout_predictions.with_columns(day=table["day"][experiment.holdout_predictions["row"]])
    assert held.sort("day")["fold"].is_sorted()
    assert experiment.model.predict(table.sort("day").tail(5))["y"].min() > 0.5


def test_the_users_folds_are_used(train):
    table, rng = numbers(300)
    table = with_target(table, table["x0"] + rng.normal(size=300)).with_columns(part=pl.Series([*"abc"] * 100))
    experiment = train(table, fold_column="part", **QUICK)
    assert experiment.holdout_predictions["fold"].to_list() == [0, 1, 2] * 100


def test_a_validation_table_is_all_that_is_validated_on_and_a_test_table_is_scored(train):
    def rows(count, seed, noise):
        table, rng = numbers(count, seed=seed)
        return with_target(table, table["x0"] + table["x1"] + rng.normal(0, noise, count))

    test = rows(300, 2, 1)
    experiment = train(rows(500, 0, 0.1), validation=rows(400, 1, 3), test=test, models="linear")
    assert len(experiment.holdout_predictions) == 400 and experiment.score.value == pytest.approx(3, abs=0.5)
    assert experiment.test_metrics["rmse"] == pytest.approx(tp.evaluate(experiment.model, test).metrics["rmse"])


def leaky():
    table, rng = numbers(600)
    y = (table["x0"] + rng.normal(size=600) > 0).to_numpy()
    table = with_target(table, y).with_columns(outcome_note=np.where(y, "won", "lost")).sort("y")
    return table.with_columns(row_number=pl.int_range(1, 601).cast(pl.Float64))


def test_an_identifier_and_a_leak_are_left_out_and_an_honest_measurement_stays(train):
    experiment = train(leaky(), **QUICK)
    assert finding(experiment, "identifier").columns == ("row_number",)
    assert finding(experiment, "leak").columns == ("outcome_note",)
    assert "x0" in experiment.model.columns and not {"row_number", "outcome_note"} & {*experiment.model.columns}
    assert 0.7 < experiment.score.value < 0.9


@pytest.mark.parametrize(("kept", "other"), [("outcome_note", "row_number"), ("row_number", "outcome_note")])
def test_keep_columns_overrules_each_guard(train, kept, other):
    assert train(leaky(), keep_columns=kept, drop_columns=other, **QUICK).score.value > 0.99


def test_a_near_perfect_column_stays_when_the_others_know_nothing(train):
    experiment = train(leaky().drop("x0"), **QUICK)
    assert "It is kept" in finding(experiment, "leak").message and experiment.score.value > 0.99


def test_a_merely_strong_column_stays(train):
    table, rng = numbers(600)
    experiment = train(with_target(table, 3 * table["x0"] + table["x1"] + rng.normal(0, 0.3, 600)), **QUICK)
    assert "leak" not in codes(experiment) and "x0" in experiment.model.columns


def test_a_row_counter_is_not_learnt_from_a_sample_of_sorted_rows(train):
    table, _ = numbers(40_000)
    experiment = train(with_target(table.with_row_index("line"), np.arange(40_000) >= 20_000), models="linear")
    assert finding(experiment, "identifier").columns == ("line",) and experiment.score.value < 0.56


def test_folds_that_differ_on_the_targets_skew_ship_the_model_that_was_scored(train):
    table, rng = numbers(1200)
    spread = np.exp(0.3 * table["x0"].to_numpy() + rng.normal(0, 0.05, 1200))
    y = min((spread**power for power in np.linspace(0.5, 2, 300)), key=lambda y: abs(skew(y) - 1))
    experiment = train(with_target(table, y), **QUICK, accuracy=3)
    journal = Journal(experiment.folder)
    assert {journal.step(journal.trials[1], [k]).link for k in range(5)} == {"identity", "exp"}
    assert tp.evaluate(experiment.model, with_target(table, y)).metrics["rmse"] < experiment.score.high


def test_a_column_that_only_tells_the_groups_apart_is_no_leak_but_a_copy_of_the_answer_is(train):
    patients, rng = numbers(60, 2)
    table = with_target(patients, np.arange(60) % 2).with_row_index("patient")[np.repeat(np.arange(60), 50)]
    table = table.with_columns(pulse=table["y"] + rng.normal(size=3000), bill=table["y"] + rng.normal(0, 0.01, 3000))
    experiment = train(table, group_column="patient", **QUICK)
    assert [one.columns for one in experiment.findings if one.code == "leak"] == [("bill",)]


def test_a_very_rare_class_does_not_make_every_column_a_leak(train):
    table, _ = numbers(60_000)
    y = np.isin(np.arange(60_000), np.setdiff1d(np.arange(60_000), spaced(60_000, 10_000))[::4000])
    assert "leak" not in codes(train(with_target(table, y), models="linear", transformers=[], accuracy=2))


@pytest.mark.parametrize(("start", "overlaps"), [(850, True), (1000, False)])
def test_a_validation_table_that_shares_rows_with_training_is_reported(train, start, overlaps):
    table, rng = numbers(1300)
    table = with_target(table, table["x0"] + rng.normal(size=1300))
    assert ("trained-on" in codes(train(table[:1000], validation=table[start:], models="linear"))) == overlaps


@pytest.mark.parametrize("rows", [50, 100, 200])
def test_a_copy_of_a_numeric_target_is_a_leak_in_a_small_table_too(train, rows):
    table, rng = numbers(rows)
    copied = train(with_target(table, -np.exp(table["x0"])), models="linear")
    assert finding(copied, "leak").columns == ("x0",)
    assert "leak" not in codes(train(with_target(table, table["x0"] + 0.3 * rng.normal(size=rows)), models="linear"))
