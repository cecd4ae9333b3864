"""Settings that shape the model, and mistakes in them."""

import logging
import os
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from tables import codes, finding, numbers, with_target

import tabpilot as tp
from tabpilot.builtin import builtin_registry
from tabpilot.data.example import loans
from tabpilot.experiment.folder import load_tables
from tabpilot.experiment.limits import blend_limits
from tabpilot.experiment.plan import Plan
from tabpilot.experiment.study import Study
from tabpilot.recipes import registry
from tabpilot.search.blend import choose_blend
from tabpilot.search.journal import Journal

LOANS = loans(1000)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"time_limt": 5}, "Did you mean 'time_limit'"),
        ({"metric": "logloos"}, "Did you mean 'logloss'"),
        ({"metric": "rmse"}, "'default' must hold numbers|does not apply to a binary"),
        ({"target": "Defualt"}, "Did you mean 'default'"),
        ({"drop_columns": "incme"}, "Did you mean 'income'"),
        ({"models": "lightgmb"}, "Did you mean 'lightgbm'"),
        ({"accuracy": 11}, "accuracy cannot be 11"),
        ({"time_limit": 0}, "time_limit cannot be 0"),
        ({"weight_column": "default"}, "'default' two roles"),
        ({"time_column": "purpose"}, "'purpose' must hold dates or numbers"),
        ({"monotonic": {"purpose": 1}}, "'purpose' is a category"),
        ({"monotonic": {"age": 1}, "models": "mlp"}, "'mlp' cannot be held monotonic"),
        ({"validation": LOANS, "time_column": "applied"}, "validation cannot be combined with time_column"),
        ({"validation": LOANS.drop("age")}, "validation table lacks.*'age'"),
        ({"test": LOANS.drop("default")}, "test table lacks.*'default'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, given, message):
    with pytest.raises(tp.TabpilotError, match=message):
        tp.train(LOANS, **{"target": "default", "out": tmp_path / "run"} | given)
    assert not (tmp_path / "run").exists()


def test_an_experiment_is_never_overwritten(loan_experiment):
    with pytest.raises(tp.TabpilotError, match="never overwritten"):
        tp.train(LOANS, "default", out=loan_experiment.folder)


def test_an_experiment_records_how_it_was_made(loan_experiment):
    opened = tp.open_experiment(loan_experiment.folder)
    assert opened.settings.accuracy == 1 and opened.score == loan_experiment.score
    assert opened.record["model_id"] == opened.model.id and len(opened.record["data_sha256"]) == 64
    assert opened.record["versions"]["numpy"] == np.__version__
    assert opened.leaderboard["weight"].sum() == pytest.approx(1)


def test_a_run_repeats_exactly_on_any_number_of_workers_and_leaves_global_state_alone(train):
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), dict(os.environ), logging.root.handlers[:]  # noqa: NPY002

    before = state()
    one, two = (train(LOANS, "default", accuracy=3, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert state() == before
    assert one.model.predict(LOANS).equals(two.model.predict(LOANS))
    assert (one.model.id, one.record["data_sha256"]) == (two.model.id, two.record["data_sha256"])


def test_every_model_trains_on_awkward_names_and_shows_them_as_they_are(train):
    table, rng = numbers(300, 4)
    table.columns = ["size [m2]", "a:b", "a,b", "цена"]
    table = table.with_columns(pl.Series("age<30", rng.choice(["{x}", "a,b", "[y]"], 300)))
    table = with_target(table, table[:, :4].sum_horizontal() + 2 * (table["age<30"] == "a,b").to_numpy())
    experiment = train(table, models=list(builtin_registry().learners))
    assert experiment.leaderboard["failure"].is_null().all()
    assert set(experiment.leaderboard["recipe"]) == set(builtin_registry().learners)
    assert experiment.model.columns == table.columns[:-1]


def test_constant_and_repeated_columns_are_not_needed_for_scoring(train):
    experiment = train(LOANS.with_columns(same=1, amount_again="amount"), "default", models="linear")
    assert finding(experiment, "constant-column").columns == ("same", "amount_again")
    assert len(experiment.model.predict(LOANS)) == 1000


def test_monotonic_holds_for_the_final_prediction(train):
    table, rng = numbers(2000)
    y = table["x0"] + np.sin(4 * table["x0"]) + table["x0"] * table["x1"] + rng.normal(0, 0.1, 2000)
    model = train(with_target(table, y), monotonic={"x0": "increasing"}, accuracy=2).model
    sweep = np.array([model.predict(table[:100].with_columns(x0=value))["y"] for value in np.linspace(-4, 4, 60)])
    assert np.diff(sweep, axis=0).min() >= -1e-5 and (sweep[-1] - sweep[0]).mean() > 1


def test_from_interpretability_seven_clear_effects_are_monotonic(train):
    experiment = train(LOANS, "default", interpretability=7, accuracy=3)
    model = experiment.model
    sweep = [
        model.predict(LOANS[:100].with_columns(amount=value))["default.yes"] for value in np.geomspace(500, 9e4, 30)
    ]
    assert np.diff(sweep, axis=0).min() >= -1e-6 and (sweep[-1] - sweep[0]).mean() > 0.05
    assert (experiment.leaderboard["weight"] > 0).sum() <= 3 and "mlp" not in experiment.leaderboard["recipe"]


def test_interpretability_ten_gives_one_model_in_words(train):
    experiment = train(LOANS, "default", interpretability=10)
    (member,) = experiment.leaderboard.filter(pl.col("weight") > 0)["recipe"]
    assert member in ("linear", "tree") and any("amount" in rule for rule in experiment.record["rules"])


def test_accuracy_one_samples_a_large_table_and_says_so(train):
    experiment = train(loans(30_000), "default", models="linear")
    assert "of 30,000 rows" in finding(experiment, "sampled").message and experiment.record["rows"] < 11_000


def test_a_size_limit_steers_the_blend(train):
    table, rng = numbers(3000)
    table = with_target(table, np.sin(3 * table["x0"]) * table["x1"] + table["x2"] + rng.normal(0, 0.1, 3000))
    free, limited = (train(table, models=["lightgbm", "linear"], **given) for given in ({}, {"max_size_mb": 0.03}))
    assert limited.record["model_bytes"] <= 30_000 < free.record["model_bytes"]
    assert limited.score.value < limited.score.baseline


def test_a_latency_limit_keeps_a_slow_member_out_of_the_blend(loan_experiment):
    journal, settings = Journal(loan_experiment.folder), loan_experiment.settings
    study = Study.of(load_tables(loan_experiment.folder), settings, Plan(**loan_experiment.record["sizes"]))
    (problem,), (target,) = study.problems, study.data.targets
    best = max(journal.trials, key=lambda trial: trial.score)
    trials = [replace(trial, row_seconds=0.01 if trial is best else 1e-5) for trial in journal.trials]

    def slowest(max_latency_ms):
        limits = blend_limits(study.data, journal, settings.model_copy(update={"max_latency_ms": max_latency_ms}))
        blend = choose_blend(problem, target.metric, trials, problem.scheme.search, limits)
        return max(trial.row_seconds for trial in blend if trial is not trials[0])

    assert (slowest(None), slowest(1)) == (0.01, 1e-5)


def test_a_latency_limit_that_nothing_can_meet_is_reported(train):
    experiment = train(LOANS, "default", models="linear", max_latency_ms=0.001)
    assert "max_latency_ms" in finding(experiment, "baseline-only").message


def test_a_missing_extra_is_skipped_with_its_install_command(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    learners, (note,) = builtin_registry().choose_learners((), 1, False)
    assert "xgboost" not in [learner.name for learner in learners] and 'pip install ".[boosters]"' in note.message
    with pytest.raises(tp.TabpilotError, match="boosters"):
        builtin_registry().choose_learners(["catboost"], 1, False)


def test_a_few_rows_are_enough_to_train(train):
    experiment = train(pl.DataFrame({"x": [1.5, 2.5, 3.5, 4.5, 5.5, 6.5], "y": [0, 0, 0, 1, 1, 1]}))
    assert "recipe-failed" not in codes(experiment) and len(experiment.model.predict({"x": [1.0]})) == 1


def test_models_that_differ_only_in_their_threshold_have_different_ids(train):
    one, other = (train(LOANS, "default", models="linear", threshold=cut).model for cut in (0.3, 0.6))
    assert one.id != other.id
