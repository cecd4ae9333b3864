from dataclasses import replace

import numpy as np
import pytest
from tables import learning_rows

from tabpilot.builtin import BASELINE, builtin_registry
from tabpilot.builtin.models.kernel import Kernel
from tabpilot.builtin.models.lightgbm import LightGBM
from tabpilot.builtin.models.optimiser import Optimiser
from tabpilot.builtin.models.readable import RuleList, SingleTree
from tabpilot.recipes.contracts import Brief, Control
from tabpilot.scoring.steps import Distances, Mean

LEARNERS = builtin_registry().learners | {"head start": LightGBM(head_start=True)}
REAL = [name for name in LEARNERS if name != BASELINE]


def fit(name, rows, **control):
    proposal = next(iter(LEARNERS[name].propose(Brief(rows.task, len(rows), rows.features, 0.5, pace=8))))
    return proposal.recipe.fit(rows, Control(0, **control))


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression", "skewed"])
@pytest.mark.parametrize("name", REAL)
def test_each_learner_clearly_beats_the_baseline_on_new_rows(name, kind):
    rows, stop, new = (learning_rows(kind, seed=seed) for seed in (0, 10, 20))
    output = fit(name, rows, stop=stop).step.apply(new.x)
    guess = LEARNERS[BASELINE].fit(rows, Control(0)).step.apply(new.x[:, :0])
    assert output.shape == guess.shape
    assert rows.task.losses(new.y, output).mean() < 0.8 * rows.task.losses(new.y, guess).mean()


@pytest.mark.parametrize("name", REAL)
def test_weights_reach_every_learner(name):
    rows = learning_rows("regression")
    y = np.arange(len(rows)) % 2 * 2.0 - 1
    rows = replace(rows, y=y, weight=np.where(y > 0, 1.8, 0.2))
    assert fit(name, rows, iterations=2).step.apply(learning_rows("regression", seed=3).x).mean() == pytest.approx(
        0.8, abs=0.17
    )


@pytest.mark.parametrize("name", REAL)
def test_a_class_that_is_absent_from_the_fold_still_has_a_column(name):
    rows = learning_rows("multiclass")
    output = fit(name, rows.take(np.flatnonzero(rows.y != 1)), iterations=20).step.apply(rows.x)
    np.testing.assert_allclose(output.sum(axis=1), 1, atol=1e-4)
    assert output.shape[1] == 3 and output[:, 1].mean() < min(output[:, 0].mean(), output[:, 2].mean())


@pytest.mark.parametrize("name", ["lightgbm", "head start", "xgboost", "catboost", "mlp", "linear"])
def test_the_absolute_loss_finds_the_median(name):
    rows = learning_rows("regression", 2000)
    rows = replace(rows, y=np.where(np.random.default_rng(0).random(2000) < 0.2, 5.0, 0.0) - 0.01)
    assert abs(np.median(fit(name, rows, loss="absolute").step.apply(rows.x))) < 0.2


@pytest.mark.parametrize("kind", ["binary", "regression"])
@pytest.mark.parametrize("name", [name for name in REAL if LEARNERS[name].monotonic])
def test_a_monotonic_learner_obeys_a_direction_that_the_data_contradict(name, kind):
    rows = learning_rows(kind)
    rows = replace(rows, features=(replace(rows.features[0], direction=-1), *rows.features[1:]))
    step, sweep = fit(name, rows).step, []
    for value in np.linspace(-4, 4, 25):
        x = rows.x[:50].copy()
        x[:, 0] = value
        sweep.append(step.apply(x))
    assert np.diff(sweep, axis=0).max() <= 1e-6


def test_the_kernel_model_keeps_no_training_row():
    rows = learning_rows("regression")
    basis, kernel, _ = fit("kernel", rows.take(np.tile(np.arange(200), 3))).step.steps
    assert Distances(kernel.centres, scales=kernel.scales).apply(basis.apply(rows.x)).min() > 1e-4


@pytest.mark.parametrize("learner", [SingleTree(), RuleList()])
def test_readable_models_say_what_they_do(learner):
    rows = learning_rows("regression")
    rows = replace(rows, y=np.where(np.isin(rows.x[:, 3], [2, 7]), 5.0, 0.0))
    fitted = learner.fit(rows, Control(0))
    np.testing.assert_allclose(fitted.step.apply(rows.x)[:, 0], rows.y, atol=0.05)
    assert "If x3 is in [level 3, level 8]: y is about 5" in fitted.rules


@pytest.mark.parametrize("name", ["linear", "kernel"])
def test_a_row_that_is_large_in_every_way_is_not_predicted_past_every_target(name):
    rows = learning_rows("skewed")
    assert rows.y.mean() < fit(name, rows).step.apply(np.float32([[3, 3, np.nan, 0]])).item() <= rows.y.max()


def test_a_head_start_helps_trees_with_a_smooth_trend():
    def trend(seed):
        rows = learning_rows("regression", 200, seed=seed)
        return replace(rows, y=np.nan_to_num(rows.x[:, :3]).sum(axis=1))

    rows, stop, new = map(trend, range(3))
    steps = [fit(name, rows, stop=stop).step for name in ("lightgbm", "head start")]
    plain, ahead = (np.std(step.apply(new.x)[:, 0] - new.y) for step in steps)
    assert ahead < 0.6 * plain


def test_fold_models_with_a_head_start_merge_by_their_margins():
    folds = [fit("head start", learning_rows("skewed", seed=seed), iterations=20).step for seed in (0, 1)]
    x = learning_rows("skewed", seed=2).x
    np.testing.assert_allclose(Mean.of(folds).apply(x), np.sqrt(folds[0].apply(x) * folds[1].apply(x)), rtol=1e-5)


def test_the_kernel_model_stays_unsure_of_a_rare_class_that_its_few_rows_separate():
    rows, new = (learning_rows("binary", 4000, seed=seed) for seed in (0, 1))
    rng = np.random.default_rng(0)
    rows, new = (replace(r, y=((r.x[:, 0] > 2) ^ (rng.random(4000) < 0.002)).astype(r.y.dtype)) for r in (rows, new))
    assert Kernel(process_rows=100).fit(rows, Control(0)).step.apply(new.x).min() > 1e-6


@pytest.mark.parametrize("inputs", [20, 200])
def test_the_optimiser_solves_a_layer_whose_inputs_are_all_but_copies(inputs):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(500, 1)) + 0.05 * rng.normal(size=(500, inputs))).astype(np.float32)
    truth = rng.normal(0, 0.2, (inputs, 3)).astype(np.float32)
    optimiser = Optimiser(truth.size, lambda flat: [flat.reshape(truth.shape)], 300)
    for _ in range(300):
        slope = (x @ optimiser.now.reshape(truth.shape) - x @ truth) / len(x)
        optimiser.gradient[:] = (x.T @ slope).ravel()
        optimiser.step([x], [slope], rate=0.02, decay=0)
    assert np.std(optimiser.average - truth.ravel()) < 0.02


def test_xgboost_learns_from_all_rows_when_its_bins_come_from_some(monkeypatch):
    monkeypatch.setattr("tabpilot.builtin.models.xgboost._BINNING_ROWS", 400)
    rows = learning_rows("regression")
    rows.x[::2, 2] = np.nan  # All that the sample sees of this feature.
    assert np.corrcoef(fit("xgboost", rows).step.apply(rows.x)[:, 0], rows.y)[0, 1] > 0.9


@pytest.mark.parametrize("kind", ["binary", "multiclass", "skewed"])
def test_more_threads_give_the_very_same_trees(kind, monkeypatch):
    monkeypatch.setattr("tabpilot.builtin.models.lightgbm._CELLS_A_THREAD", 1)
    rows, stop = learning_rows(kind, 5000), learning_rows(kind, 3000, seed=1)
    one, three = (LightGBM(rounds=15).fit(rows, Control(0, stop=stop, threads=n)).step.apply(stop.x) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("name", ["linear", "mlp", "xgboost"])
def test_a_column_that_alternates_from_row_to_row_is_learnt(name, monkeypatch):
    monkeypatch.setattr("tabpilot.builtin.models.xgboost._BINNING_ROWS", 20_000)
    rows = learning_rows("regression", 30_000)
    rows.x[:, 0] = np.arange(len(rows)) % 2
    rows = replace(rows, y=2.0 * rows.x[:, 0] - 1)
    assert np.abs(fit(name, rows).step.apply(rows.x)[:, 0] - rows.y).mean() < 0.2


@pytest.mark.parametrize("name", ["linear", "kernel", "head start"])
def test_a_target_that_is_nearly_always_zero_is_not_predicted_as_zero(name):
    rows = learning_rows("skewed", 1000)
    rows = replace(rows, y=250.0 * (rows.x[:, 0] >= np.sort(rows.x[:, 0])[-4]))
    assert fit(name, rows, iterations=5).step.apply(rows.x).mean() > 0.3
