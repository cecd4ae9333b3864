import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import LinearSVC

import tabpilot as tp
from tabpilot.builtin import BASELINE, builtin_registry
from tabpilot.builtin.transformers.encoders import OneHot
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.experiment.recipe_checks import Bench, check_on, exercise
from tabpilot.recipes.checks import Broken, check_learner
from tabpilot.recipes.loading import data_recipe
from tabpilot.search.workers import Workers

EXAMPLES = Path(__file__).parents[2] / "examples" / "recipes"
REGISTRY = builtin_registry()


@pytest.fixture(scope="module")
def worker():
    with Workers(1) as workers:
        yield workers


@pytest.fixture
def check(worker, tmp_path):
    def run(text, **more):
        (tmp_path / "mine.py").write_text(textwrap.dedent(text).lstrip())
        (result,) = check_on(worker, tmp_path / "mine.py", **more)
        return result

    return run


@pytest.mark.parametrize("name", [name for name in [*REGISTRY.transformers, *REGISTRY.learners] if name != BASELINE])
def test_built_ins_pass_the_same_checks(name):
    recipe = (REGISTRY.transformers | REGISTRY.learners)[name]
    for module in recipe.modules:
        pytest.importorskip(module)
    exercise(recipe, Bench().problems())  # Raises for a fault, and also if the rows give it nothing to do.


def test_the_baseline_passes_them_with_no_features():
    for problem in Bench().problems():
        rows = problem.rows((), {}, problem.scheme.training)
        assert np.ptp(check_learner(REGISTRY.learners[BASELINE], rows, rows), axis=0).max() == 0


def test_a_built_in_that_writes_to_its_input_would_fail():
    @dataclass(frozen=True)
    class Scribbler(OneHot):
        def fit(self, rows):
            rows.x[0] = -7
            return super().fit(rows)

    with pytest.raises(Broken, match="changed its input"):
        exercise(Scribbler(), Bench().problems(("binary",)))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", "mine.py, line 3 (`return 1 / 0`): ZeroDivisionError"),
        ("return [float(value) for value in x.to_series()]", "line 3"),
        ("return x.to_series() - x.to_series().mean()", "alone and"),
        ("return x.to_series().drop_nulls()", "Return one row for each"),
        ("return None", "returned None"),
        ("return x.to_series().cast(str).str.extract_all('1')", "returned lists"),
        ("import numpy; return numpy.random.rand(len(x))", "differently the second time"),
        ("import threading; self.lock = threading.Lock(); return x", "cannot be saved"),
        ("import no_such_package", "pip install no_such_package"),
        ("import os; os.abort()", "process died"),
    ],
)
def test_a_faulty_transformer_fails_and_says_why(check, body, words):
    result = check(f"class Faulty:\n    def transform(self, x):\n        {body}\n")
    assert not result.passed
    assert words in result.message


def test_unseen_categories_are_tried(check):
    result = check("""
        class Codes:
            columns = ["colour"]
            def fit(self, x):
                self.codes = {level: i for i, level in enumerate(x["colour"].unique(maintain_order=True))}
            def transform(self, x):
                return [self.codes[level] for level in x["colour"]]
    """)
    assert result.status == "failed"
    assert "line 6" in result.message and "violet" in result.message


def test_state_that_is_lost_in_saving_is_found(check):
    result = check("""
        class Forgetful:
            def fit(self, x):
                self.shift = 1
            def __getstate__(self):
                return {"other": 0}
            def transform(self, x):
                return x + self.shift
    """)
    assert not result.passed and "shift" in result.message


def test_probabilities_must_add_up(check):
    result = check("""
        class Overconfident:
            tasks = "binary"
            def fit(self, x, y): pass
            def predict_proba(self, x): return [[0.9, 0.9]] * len(x)
    """)
    assert not result.passed and "add up to 1" in result.message


def test_a_scorer_with_the_wrong_direction_fails(check):
    result = check("""
        import tabpilot as tp
        @tp.recipe("scorer", greater_is_better=True, tasks="regression")
        def error(actual, predicted): return abs(actual - predicted).mean()
    """)
    assert not result.passed and "direction is wrong" in result.message


@pytest.mark.parametrize(("text", "words"), [("def broken(:\n", "line 1"), ("x = 1\n", "holds no recipe")])
def test_a_file_that_gives_no_recipe_fails(check, text, words):
    result = check(text)
    assert not result.passed and words in result.message


def test_examples_that_need_their_own_columns_are_only_loaded_until_given_them(worker):
    statuses = {result.name: result.status for result in check_on(worker, EXAMPLES)}
    assert statuses == {"by_year": "loaded", "LoanToIncome": "loaded", "Neighbours": "passed", "profit": "loaded"}
    assert {result.status for result in check_on(worker, EXAMPLES, loans(400), "default")} == {"passed"}
    assert {result.status for result in check_on(worker, EXAMPLES, loans(400))} == {"passed"}


def test_a_data_recipe_is_checked_on_a_file_with_the_types_that_wrangle_gives(check, tmp_path):
    loans(50).write_csv(tmp_path / "loans.csv")
    text = """
        import tabpilot as tp
        @tp.recipe("data")
        def dear(table): return table.filter(table["applied"].dt.year() > 2000, table["amount"] > 0)
    """
    assert check(text, data=tmp_path / "loans.csv").message == "It makes 50 rows × 9 columns."


def test_scikit_learn_objects_pass_as_they_are(worker):
    by_name = make_pipeline(make_column_transformer((StandardScaler(), ["price", "change2"])), LogisticRegression())
    things = [Ridge, LinearSVC(), PCA(2), KMeans(3), TfidfVectorizer(), OneHotEncoder(), TargetEncoder(), by_name]
    results = check_on(worker, things)
    assert [(result.status, result.kind) for result in results] == [
        ("passed", kind) for kind in ["model"] * 2 + ["transformer"] * 5 + ["model"]
    ], results
    assert [result.name for result in results if "cross-fitted" in result.message] == ["TargetEncoder"]


def test_an_installed_package_is_found_by_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "acme_recipes.py").write_text((EXAMPLES / "neighbours.py").read_text())
    (info := tmp_path / "acme-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[tabpilot.recipes]\nacme = acme_recipes\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert [(result.name, result.passed) for result in tp.check_recipes("acme")] == [("Neighbours", True)]


def test_a_data_recipe_becomes_a_function():
    made = data_recipe(EXAMPLES / "by_year.py")(loans(100))
    assert sum(map(len, made.values())) == 100
    assert np.unique(made["latest"]["applied"].dt.year()).tolist() == [2025]
    with pytest.raises(tp.TabpilotError, match="must hold one data recipe"):
        data_recipe(EXAMPLES / "profit.py")


def test_new_recipes_pass_and_a_failure_exits_with_3(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert [main(["recipes", "new", kind]) for kind in ("transformer", "model", "scorer", "data")] == [0] * 4
    assert main(["recipes", "new"]) == 2
    assert main(["recipes", "list", "my_model.py"]) == 0
    assert main(["recipes", "check", "."]) == 0
    printed = capsys.readouterr().out
    assert printed.count("\nok ") == 4 and "lightgbm" in printed and "From my_model.py" in printed
    Path("bad.py").write_text("raise RuntimeError('no')")
    assert main(["recipes", "check", "bad.py"]) == 3
    assert main(["recipes", "check", "absent.py"]) == 2


def test_the_command_line_starts_without_heavy_imports():
    code = "import sys, tabpilot.cli; print({'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
