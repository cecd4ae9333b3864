"""The recipes here are our own, written to Driverless AI's interface."""

import subprocess
import sys
import textwrap

import numpy as np
import polars as pl
import pytest

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.experiment.recipe_checks import check_on
from tabpilot.recipes.loading import data_recipe
from tabpilot.search.workers import Workers

pytest.importorskip("datatable")

RECIPES = """
    import datatable as dt
    import numpy as np
    from h2oaicore.metrics import CustomScorer
    from h2oaicore.models import CustomModel
    from h2oaicore.mojo import MojoWriter
    from h2oaicore.transformer_utils import CustomTransformer

    class MonthTransformer(CustomTransformer):
        @staticmethod
        def get_default_properties():
            return dict(col_type="date", min_cols=1, max_cols=1)

        @staticmethod
        def get_parameter_choices():
            return {"shift": [0, 6]}

        def __init__(self, shift, **kwargs):
            super().__init__(**kwargs)
            self.shift, self.spelling = shift, self.datetime_formats[self.input_feature_names[0]]

        def fit_transform(self, X, y=None):
            return self.transform(X)

        def transform(self, X):
            import pandas as pd
            print("chatter")
            return (pd.to_datetime(X.to_pandas().iloc[:, 0], format=self.spelling).dt.month + self.shift) % 12

    class RateTransformer(CustomTransformer):
        _regression = _multiclass = False

        @staticmethod
        def get_default_properties():
            return dict(col_type="categorical", min_cols=1, max_cols=1)

        def fit_transform(self, X, y=None):
            keys = np.array(X.to_list()[0], object)
            self.rates = {key: np.mean(y[keys == key] == self.labels[1]) for key in set(keys)}
            return self.transform(X)

        def transform(self, X):
            return dt.Frame([self.rates.get(key) for key in X.to_list()[0]], stype=dt.float64)

    class LogitModel(CustomModel):
        _binary = True

        def set_default_params(self, accuracy=None, time_tolerance=None, interpretability=None, **kwargs):
            self.params = {"C": 0.1}

        def fit(self, X, y, sample_weight=None, eval_set=None, sample_weight_eval_set=None, **kwargs):
            from sklearn.linear_model import LogisticRegression
            from sklearn.pipeline import make_pipeline
            from sklearn.preprocessing import StandardScaler
            X.replace(None, 0.0)
            model = make_pipeline(StandardScaler(), LogisticRegression(**self.params)).fit(X.to_numpy(), y)
            self.set_model_properties(model=model, features=list(X.names), importances=[1] * X.ncols, iterations=0)

        def predict(self, X, **kwargs):
            X.replace(None, 0.0)
            return self.get_model_properties()[0].predict_proba(X.to_numpy())[:, 1]

    class SquaredScorer(CustomScorer):
        _binary, _maximize, _display_name = True, False, "Squared"

        def score(self, actual, predicted, sample_weight=None, labels=None):
            predicted -= actual == labels[1]
            return np.mean(predicted**2)
"""


@pytest.fixture(scope="module")
def worker():
    with Workers(1) as workers:
        yield workers


@pytest.fixture
def write(tmp_path):
    def run(text):
        (path := tmp_path / "odd@name.py").write_text(textwrap.dedent(text).lstrip())
        return path

    return run


def test_each_kind_passes_and_only_the_one_that_reads_the_target_is_cross_fitted(worker, write):
    results = check_on(worker, write(RECIPES))
    assert [result.status for result in results] == ["passed"] * 4, results
    assert [result.name for result in results if "cross-fitted" in result.message] == ["RateTransformer"]


def test_train_save_load_and_predict_when_the_positive_class_sorts_first(train, write, tmp_path):
    table, path = loans(1000), write(RECIPES)
    chosen = {"models": ["Logit"], "transformers": ["MonthTransformer", "RateTransformer"], "metric": "squared"}
    experiment = train(table, "default", recipes=[path], positive_class="no", **chosen)
    assert [entry["used"] for entry in experiment.record["recipes"]] == [True] * 3
    held = experiment.holdout_predictions
    errors = held["default.yes"] - (table["default"][held["row"]] == "yes").cast(pl.Float64)
    assert experiment.score.value == pytest.approx((errors**2).mean())
    assert experiment.score.value < experiment.score.baseline

    path.unlink()
    table.head(30).write_csv(tmp_path / "rows.csv")
    command = [sys.executable, "-m", "tabpilot", "predict", experiment.folder, tmp_path / "rows.csv", "--trust"]
    answers = pl.read_csv(subprocess.check_output(command))
    assert np.allclose(answers["default.yes"], experiment.model.predict(table.head(30))["default.yes"])


def test_a_recipe_may_adjust_a_complete_model(worker, write):
    path = write("""
        from h2oaicore.models import BaseCustomModel, LightGBMModel
        class MedianModel(BaseCustomModel, LightGBMModel):
            _binary = _multiclass = False
            def set_default_params(self, **kwargs):
                super().set_default_params(**kwargs)
                self.params["objective"] = "mae"
    """)
    assert [result.status for result in check_on(worker, path)] == ["passed"]


def test_gaps_are_filled_only_for_a_transformer_that_cannot_score_one_alone(worker, write):
    path = write("""
        from h2oaicore.transformer_utils import CustomTransformer
        class Flag(CustomTransformer):
            def fit_transform(self, X, y=None):
                return self.transform(X)
            def transform(self, X):
                return X.to_pandas().isna()
        class Filler(Flag):
            def transform(self, X):
                X.replace(None, float(X.mean1()))
                return X
    """)
    flag, filler = check_on(worker, path)
    assert flag.status == filler.status == "passed"
    assert "training means" in filler.message and "training means" not in flag.message


def test_a_data_recipe_gives_named_tables(write):
    path = write("""
        from h2oaicore.data import CustomData
        class Halves(CustomData):
            @staticmethod
            def create_data(X=None):
                return [] if X is None else {"head": X[:3, :], "tail": X[3:, :].to_pandas()}
    """)
    made = data_recipe(path)(loans(10))
    assert made["head"]["age"].to_list() + made["tail"]["age"].to_list() == loans(10)["age"].to_list()
    with pytest.raises(tp.TabpilotError, match="may need one as input"):
        data_recipe(path)(None)


def test_live_code_runs_and_its_faults_point_at_its_own_line(write):
    make = data_recipe(write('from datatable import *\nX[:, "twice"] = 2 * f.age\nreturn X\n'))
    assert make(pl.DataFrame({"age": [1, None]}))["twice"].to_list() == [2, None]
    with pytest.raises(tp.TabpilotError, match=r"odd@name.py, line 2"):
        make(pl.DataFrame({"size": [1]}))


def test_live_code_that_needs_a_column_of_its_own_is_only_loaded(worker, write):
    (result,) = check_on(worker, write('return X[:, "ticker"]\n'))
    assert result.status == "loaded" and "'ticker'" in result.message


def test_a_data_recipe_that_fails_on_missing_text_is_run_again_with_a_notice(write):
    make = data_recipe(write('X[:, "size"] = dt.Frame([len(text) for text in X["word"].to_list()[0]])\nreturn X\n'))
    with pytest.warns(tp.TabpilotWarning, match="empty text"):
        assert make(pl.DataFrame({"word": ["ab", None]})).rows() == [("ab", 2), (None, 0)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("from h2oaicore.systemutils import gpu_count", "does not supply (cannot import name 'gpu_count'"),
        ("import h2oaicore.keras", "does not supply (h2oaicore.keras)"),
        ("import absent, h2oaicore\n_global_modules_needed_by_name = ['absent==1.2']", "pip install absent==1.2"),
        ("from h2oaicore.models import CustomUnsupervisedModel as M\nclass Groups(M): pass", "unsupervised"),
    ],
)
def test_what_is_not_supported_gets_a_clear_message(worker, write, text, words):
    (result,) = check_on(worker, write(text))
    assert not result.passed and words in result.message
