import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans, tickets
from tabpilot.experiment import machine
from tabpilot.scoring.steps.custom import Code, Custom
from tabpilot.search.journal import Journal

EXAMPLES = Path(__file__).parents[2] / "examples" / "recipes"


def messages(experiment, code):
    return " ".join(finding.message for finding in experiment.findings if finding.code == code)


def amounts(rows=400, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, 3))
    return pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 1000 + 50 * x[:, 0] + 10 * x[:, 2]})


@pytest.fixture(scope="module")
def custom(train, tmp_path_factory):
    """The example transformer, model and scorer, from files that are gone once it is trained."""
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("mine") / "recipes")
    given = {"recipes": folder, "models": ["neighbours"], "metric": "profit", "test": loans(300, seed=1)}
    experiment = train(loans(900), "default", **given)
    shutil.rmtree(folder)
    return experiment


def test_the_run_says_what_each_recipe_contributed(custom):
    best = custom.leaderboard.row(0, named=True)
    assert best["custom_recipes"] == "LoanToIncome, Neighbours"
    assert "LoanToIncome gives the model 'LoanToIncome(amount, income)'" in messages(custom, "custom-recipe")
    assert "of the weight in the blend" in custom.report.read_text(encoding="utf-8")


def test_a_scorer_reads_the_right_rows(custom):
    held, table = custom.holdout_predictions, loans(900)
    earned = np.where(table["default"] == "yes", -0.5, 0.2) * table["amount"].to_numpy()
    assert custom.score.value == pytest.approx(np.mean(earned[held["row"]] * (held["default.yes"] < 0.28).to_numpy()))
    assert custom.score.low < custom.score.value < custom.score.high  # Though the scorer takes no weights.
    assert custom.test_metrics["profit"] > 0


def test_loading_needs_trust_and_then_scores_without_the_files(custom, tmp_path, capsys):
    rows, path = loans(20, seed=2), tmp_path / "model.tabpilot"
    custom.model.save(path)
    rows.write_csv(tmp_path / "rows.csv")
    with pytest.raises(tp.TabpilotError, match=r"runs Python code from the file.*trust=True"):
        tp.load(path)
    command = ["predict", str(path), str(tmp_path / "rows.csv")]
    assert main(command) == 2 and "--trust" in capsys.readouterr().err
    printed = subprocess.check_output([sys.executable, "-m", "tabpilot", *command, "--trust"])
    expected = custom.model.predict(rows)["default.yes"]
    assert pl.read_csv(printed)["default.yes"].to_list() == pytest.approx(expected.to_list())
    assert custom.model.predict_row(rows.row(3, named=True))["default.yes"] == pytest.approx(expected[3])


def test_resume_refit_and_model_for_use_the_stored_recipes_only_with_trust(custom, tmp_path):
    folder, quick = shutil.copytree(custom.folder, tmp_path / "copy"), {"n_jobs": 1, "quiet": True}
    entry = custom.leaderboard["name"][0]
    for attempt in (tp.resume, lambda f: tp.refit(f, loans(500)), lambda f: tp.open_experiment(f).model_for(entry)):
        with pytest.raises(tp.TabpilotError, match="trust=True"):
            attempt(folder)
    assert tp.open_experiment(folder, trust=True).model_for(entry).heads[0].score.metric == "profit"
    refitted = tp.refit(folder, loans(700, seed=3), trust=True, out=tmp_path / "refit", **quick)
    assert refitted.leaderboard["custom_recipes"][0] == "LoanToIncome, Neighbours"
    assert len(tp.resume(folder, trust=True, accuracy=2, **quick).leaderboard) > len(custom.leaderboard)


def test_a_journal_with_code_is_refused_even_without_its_recipes_file(custom, tmp_path):
    folder = shutil.copytree(custom.folder, tmp_path / "copy")
    (folder / "recipes.tabpilot").unlink()
    with pytest.raises(tp.TabpilotError, match="trust=True"):
        tp.open_experiment(folder).model_for(1)


def test_an_encoder_that_memorises_the_target_does_not_raise_the_score_on_noise(train):
    class Memoriser:
        def fit(self, table, y=None):
            self.known = dict(zip(table.to_series(), y == "heads", strict=True))

        def transform(self, table):
            return [self.known.get(value, 0.5) for value in table.to_series()]

    rng = np.random.default_rng(0)
    table = pl.DataFrame({"a": rng.normal(size=600), "y": rng.choice(["heads", "tails"], 600)})
    experiment = train(table, recipes=[Memoriser], transformers=["Memoriser"], models=["lightgbm", "linear"])
    assert "Memoriser" in experiment.leaderboard["custom_recipes"]
    assert experiment.score.low < 0.5 < experiment.score.high


@pytest.mark.parametrize("cross_fitted", [False, True])
def test_text_from_a_transformer_is_a_category_with_the_same_codes_in_every_fit(train, cross_fitted):
    class Parts:
        columns, reads_target = ["body"], cross_fitted

        def transform(self, table):
            body = pl.col("body").str
            return table.select(service=body.extract(r"E\d\d(\d\d)"), letters=body.len_chars())

    table, new = (
        tickets(600, seed).select("body", y=pl.col("tags").str.contains("outage").fill_null(False)) for seed in (0, 1)
    )
    experiment = train(table, recipes=[Parts], transformers=["Parts"], models=["linear"])
    (made,) = Journal(experiment.folder, trust=True).derived
    assert [feature.kind for feature in made.outputs] == ["category", "number"]
    assert experiment.score.value > 0.97 and tp.evaluate(experiment.model, new).metrics["auc"] > 0.97


def test_recipes_see_the_targets_own_units_and_a_useless_one_is_screened_out(train):
    class Witness(Ridge):
        def fit(self, x, y):
            assert 900 < y.mean() < 1100
            return super().fit(x, y)

    experiment = train(amounts(), recipes=[Witness(), lambda table: table * 0 + 1], models=["Witness"])
    assert experiment.model.predict_row({"a": 1.0, "b": 0.0})["y"] == pytest.approx(1050, abs=3)
    assert "lambda was rejected by the screen" in messages(experiment, "custom-recipe")


def test_profit_and_cost_from_a_notebook_drive_selection_and_leave_no_code_in_the_model(train):
    def cost(actual, predicted):
        return np.mean((predicted - 1000) ** 2) + 1e-3 * np.mean((actual - predicted) ** 2)

    @tp.recipe("scorer", greater_is_better=True)
    def profit(actual, predicted):
        return 5 - np.mean(np.abs(actual - predicted))

    costly, profitable = (train(amounts(), metric=f, n_jobs=2, models=["linear"]) for f in (cost, profit))
    # This cost is least for a constant, so a search that obeys it must pass over the good model.
    assert costly.leaderboard["recipe"][0] == "constant" and costly.score.value > 0
    assert "lower is taken as better" in messages(costly, "metric-direction")
    assert profitable.leaderboard["recipe"][0] == "linear" and -5 < profitable.score.value < 0
    code = "import sys, tabpilot; print(tabpilot.load(sys.argv[1]).heads[0].score.metric)"
    assert subprocess.check_output([sys.executable, "-c", code, profitable.folder], text=True).strip() == "profit"


def test_a_metric_that_always_fails_is_named_before_the_search(train):
    def broken(actual, predicted):
        raise KeyError("margin")

    with pytest.raises(tp.TabpilotError, match=r"broken failed .*line \d+.*margin"):
        train(amounts(), metric=broken)


def test_a_metric_that_fails_for_one_model_is_named_and_never_scores_zero(train):
    def picky(actual, predicted):
        assert np.std(predicted) > 5
        return np.mean(np.abs(actual - predicted))

    experiment = train(amounts(), metric=picky, models=["linear"])
    assert experiment.leaderboard.filter(recipe="constant")["score"].to_list() == [None]
    assert "picky failed" in messages(experiment, "metric-failed")
    assert 5 < experiment.score.value < 11


def test_a_weighted_scorer_gets_the_users_weights_and_a_model_without_them_is_skipped(train):
    def weighted_error(actual, predicted, sample_weight, rows):
        assert np.allclose(sample_weight, rows["w"]) and np.allclose(actual, rows["copy"])
        return np.average(np.abs(actual - predicted), weights=sample_weight)

    table, later = (amounts(seed=seed).with_columns(w=pl.col("b").abs() + 0.1, copy="y") for seed in (0, 1))
    given = {"weight_column": "w", "drop_columns": "copy", "validation": later, "models": ["linear", "Neighbours"]}
    experiment = train(table, metric=weighted_error, recipes=EXAMPLES / "neighbours.py", **given)
    assert not messages(experiment, "metric-failed") and experiment.score.value < 11
    assert "takes no sample_weight" in messages(experiment, "recipe-failed")


class Faulty:
    def predict(self, x):
        return x[:, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit on a worker's memory.")
def test_a_recipe_that_raises_crashes_or_exhausts_memory_costs_one_trial(train, monkeypatch):
    class Raises(Faulty):
        def fit(self, x, y):
            raise RuntimeError("no")

    class Crashes(Faulty):
        def fit(self, x, y):
            os.abort()

    class Greedy(Faulty):
        def fit(self, x, y):
            np.empty(2 * 10**9, np.uint8)  # Never touched, so it takes no real memory if the limit is not there.

    def exits(table):
        sys.exit(1)

    monkeypatch.setattr(machine, "memory", lambda: 2 * 10**9)
    experiment = train(amounts(), recipes=[Raises, Crashes, Greedy, exits])
    failures = dict(experiment.leaderboard.drop_nulls("failure")[["recipe", "failure"]].rows())
    assert "RuntimeError: no" in failures["Raises"]
    assert "process died" in failures["Crashes"]
    assert "more memory than its share" in failures["Greedy"]
    assert "transformer exits failed" in messages(experiment, "recipe-failed")
    assert experiment.score.value < 15


def test_a_recipe_that_hangs_costs_one_trial(train):
    class Hangs(Faulty):
        def fit(self, x, y):
            time.sleep(600)

    experiment = train(amounts(), recipes=[Hangs], models=["Hangs", "linear"], time_limit=20, n_jobs=2)
    assert "seemed to hang" in messages(experiment, "recipe-failed")
    assert experiment.score.value < 15


def test_a_step_that_crashes_on_the_test_table_does_not_end_this_process(train):
    class Brittle(Ridge):
        def predict(self, x):
            return os.abort() if np.abs(x).max() > 4.5 else super().predict(x)

    test = amounts(50, seed=1).with_columns(a=100.0)
    experiment = train(amounts(), recipes=[Brittle()], models=["Brittle"], test=test)
    assert "The model is saved" in messages(experiment, "recipe-failed")
    assert experiment.score.value < 15


@pytest.mark.parametrize(
    ("recipe", "words"), [("absent.py", "no recipe file"), (7, "not a recipe"), (EXAMPLES / "by_year.py", "wrangle")]
)
def test_what_is_not_a_recipe_for_training_is_refused(train, recipe, words):
    with pytest.raises(tp.TabpilotError, match=words):
        train(amounts(), recipes=[recipe])


def test_when_every_model_fails_the_clock_is_not_blamed(train):
    class Raises(Faulty):
        def fit(self, x, y):
            raise RuntimeError("no")

    experiment = train(amounts(), recipes=[Raises], models=["Raises"], time_limit=60, accuracy=None)
    assert "tried failed" in messages(experiment, "baseline-only") and not messages(experiment, "time-limit")


def test_bytecode_of_another_python_is_refused_and_recipes_from_files_load_on_any(custom):
    stored = [node.step.code for node in custom.model.graph.nodes if isinstance(node.step, Custom)]
    assert stored and all(callable(replace(code, python="3.11").load()) for code in stored)
    code = Code.of("twice", lambda x: 2 * x)
    assert code.load()(2) == 4
    with pytest.raises(tp.TabpilotError, match="twice is stored as bytecode of Python 3.11"):
        replace(code, python="3.11").load()
