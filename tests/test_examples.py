"""The manual's examples run. A page that needs more than a table of loans is run by its own package's tests."""

import math
import re
import sqlite3
from contextlib import closing

import pytest
from manual import BLOCK, ROOT, read, run_page

import tabpilot as tp
from tabpilot.data.example import loans


@pytest.fixture
def folder(loan_experiment, tmp_path):
    """The files that the examples take a reader to have."""
    loan_experiment.model.save(tmp_path / "loans.tabpilot")
    loans(600).write_csv(tmp_path / "loans.csv")
    loans(1000, seed=1).write_csv(tmp_path / "holdout.csv")
    loans(200, seed=2).drop("default").write_csv(tmp_path / "new.csv")
    return tmp_path


def test_the_readmes_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(next(code for language, _, code in BLOCK.findall(read("README.md")) if language == "python"), names := {})
    assert names["experiment"].score.value > 0.7


def test_training(tmp_path):
    assert run_page("docs/training.md", tmp_path)[0]["experiment"].score.value > 0.7


def test_settings(folder):
    run_page("docs/settings.md", folder)
    model = tp.load(folder / "run")
    assert model.heads[0].task.threshold == pytest.approx(1 / 6) and "branch" not in model.columns


def test_scoring(folder):
    assert len(run_page("docs/scoring.md", folder)[0]["answers"]) == len(tp.read(folder / "scores.parquet")) == 200


def test_evaluation_gives_one_auc_from_the_model_and_from_its_predictions(folder):
    names, printed = run_page("docs/evaluation.md", folder)
    assert printed.count(f"auc is {names['evaluation'].metrics['auc']:.5g}") == 3


def test_monitoring(folder):
    history = run_page("docs/monitoring.md", folder)[0]["state"].history
    assert history.select("batch", "labelled").rows() == [("May", 0), ("June", 1000)]


def test_moving(folder):
    assert run_page("docs/moving.md", folder)[0]["comparison"].winner == "tabpilot"


def test_format(folder):
    assert "('amount', 'NumberColumn')" in run_page("docs/format.md", folder)[1]


def test_data(folder):
    rows = loans(300)
    rows.write_excel(folder / "loans.xlsx", "2024")
    with closing(sqlite3.connect(folder / "bank.sqlite")) as database:
        rows.to_pandas().to_sql("applications", database)
    assert run_page("docs/data.md", folder)[0]["experiment"].record["rows"] == 300


def test_wrangling(folder):
    loans(600).unique("branch").select("branch", region="purpose").write_excel(folder / "branches.xlsx")
    names, printed = run_page("docs/wrangling.md", folder)
    assert names["result"].table.shape == tp.read(folder / "ready.csv").shape == (600, loans(1).width + 1)
    assert ",burden" in printed


def test_the_recipes_that_are_shown_are_those_of_the_examples_folder():
    files = "".join(map(read, ROOT.glob("examples/recipes/*.py")))
    blocks = [code for language, _, code in BLOCK.findall(read("docs/recipes.md")) if language == "python"]
    assert blocks and not [line for code in blocks for line in code.splitlines() if line not in files]


def test_the_worked_numbers_of_log_loss(tmp_path):
    page = read("docs/concepts.md")

    def row(name):
        return [*map(float, re.search(rf"^\| {re.escape(name)} \|(.*)\|$", page, re.MULTILINE)[1].split("|"))]

    tables = [[0, 1, 2], [0, 1], [1] + [0] * 9, [1] + [0] * 99]
    guesses = [tp.evaluate_predictions(actual, actual).baselines["logloss"] for actual in tables]
    assert row("A constant guess") == [round(guess, 3) for guess in guesses]
    assert row("Loss") == [round(-math.log(p), 3) for p in row("*p*")]
    assert f"removes {1 - 0.3 / guesses[1]:.0%} " in page and f"only {1 - 0.3 / guesses[2]:.0%} " in page
    assert f"/ 4 = {run_page('docs/concepts.md', tmp_path)[1]}" in page
