"""What can be shown without a GPU: when one is asked for, how it is shared, and what happens when it fails."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from tables import learning_rows

from tabpilot.builtin.models import gpu
from tabpilot.builtin.models.catboost import CatBoost
from tabpilot.builtin.models.xgboost import XGBoost
from tabpilot.recipes.contracts import Control
from tabpilot.search.workers import Workers


@pytest.fixture
def claimed(monkeypatch):
    """The driver claims a GPU, and 500 rows are enough for it."""
    monkeypatch.setattr(gpu, "has_gpu", lambda: True)
    monkeypatch.setattr(gpu, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(gpu, "_failed", set())


def timed(seconds=600):
    return Control(0, deadline=time.time() + seconds)


def on_gpu(rows, control):
    return gpu.fit_where_fastest(bool, learning_rows("binary", rows), control, RuntimeError)


def test_only_a_large_fit_with_a_time_limit_uses_the_gpu(claimed):
    assert on_gpu(500, timed()) and not on_gpu(499, timed()) and not on_gpu(500, Control(0))


def test_a_fit_uses_the_cpu_while_another_has_the_card(claimed):
    def meanwhile(first):
        with ThreadPoolExecutor(1) as other:
            return first, other.submit(on_gpu, 500, timed()).result()

    assert gpu.fit_where_fastest(meanwhile, learning_rows("binary"), timed(), RuntimeError) == (True, False)
    assert on_gpu(500, timed())


def test_hiding_the_devices_turns_the_gpu_off(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with Workers(1) as workers:
        assert workers.submit(gpu.has_gpu).result() is False


@pytest.mark.skipif(gpu.has_gpu(), reason="The GPU would work.")
@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_catboost_accepts_the_options_and_falls_back_when_the_card_fails(kind, claimed, capsys):
    rows, learner = learning_rows(kind), CatBoost(rounds=10)
    assert (learner.fit(rows, timed()).step.apply(rows.x) == learner.fit(rows, Control(0)).step.apply(rows.x)).all()
    assert "catboost/cuda/cuda_lib" in capsys.readouterr().err  # Options are checked before this is reached.
    learner.fit(rows, timed())
    assert not capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*(GPU|CUDA)")
@pytest.mark.parametrize("learner", [XGBoost(rounds=40), CatBoost(rounds=40)])
def test_a_fit_that_asks_for_the_gpu_gives_a_forest_that_scores_here(learner, claimed, monkeypatch):
    monkeypatch.setattr("xgboost.build_info", lambda: {"USE_CUDA": True})
    rows = learning_rows("binary")
    assert ((learner.fit(rows, timed()).step.apply(rows.x)[:, 0] > 0.5) == rows.y).mean() > 0.85
