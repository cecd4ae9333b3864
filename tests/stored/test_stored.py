"""What each released format stored still opens."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.archive import FORMAT
from tabpilot.data.example import loans
from tabpilot.workspace.home import Workspace

TASKS = ["binary", "multiclass", "regression", "multilabel", "text", "forecast", "clustering", "anomaly"]


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("task", TASKS)
def test_a_model_predicts_as_it_did(stored, task):
    folder = stored / "models" / task
    answers = tp.load(folder).predict(folder / "rows.parquet")
    assert_frame_equal(answers, pl.read_parquet(folder / "answers.parquet"), rel_tol=1e-4, abs_tol=1e-6)


def test_an_experiment_can_be_read_resumed_and_refitted(stored):
    folder = stored / "workspace/experiments/1/experiment"
    experiment = tp.open_experiment(folder)
    assert len(experiment.holdout_predictions) == 300 and "amount" in experiment.model_for(1).columns
    assert tp.refit(folder, loans(600, seed=2), out=stored / "refit", n_jobs=1, quiet=True).score.value > 0.6
    assert len(tp.resume(folder, accuracy=2, n_jobs=1, quiet=True).leaderboard) > len(experiment.leaderboard)


def test_a_workspace_holds_all_that_it_did(stored):
    workspace = Workspace(stored / "workspace")
    assert_frame_equal(workspace.datasets.rows(2, count=100), loans(100, seed=1))
    assert [run["status"] for run in workspace.experiments.all()] == ["finished"]
    assert [batch["name"] for batch in workspace.evaluations.of(1)] == ["later loans #2"]
    assert workspace.evaluations.result(1) and len(workspace.recipes.usable("scorer")) == 1
