import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import metrics as sk

import tabpilot as tp
from tabpilot.metrics.catalogue import METRICS
from tabpilot.metrics.clustering import cluster_metrics
from tabpilot.metrics.panel import meaning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@st.composite
def samples(draw):
    """A generator, a number of rows, weights or none, and how many decimals to keep, so that scores tie."""
    rng, rows = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(4, 60))
    return rng, rows, rng.uniform(0.1, 3, rows) if draw(st.booleans()) else None, draw(st.sampled_from([1, 9]))


def assert_matches(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@given(samples())
def test_binary_metrics_match_scikit_learn(sample):
    rng, rows, w, decimals = sample
    y, p = rng.integers(2, size=rows), rng.uniform(0.06, 0.94, rows).round(decimals)
    labels, by = p >= 0.5, {"sample_weight": w}
    assume(np.ptp(y) and labels.any())
    result = tp.evaluate_predictions(y, p, costs={"false_negative": 4}, **by)
    fpr, tpr, _ = sk.roc_curve(y, p, drop_intermediate=False, **by)
    matrix = sk.confusion_matrix(y, labels, **by)
    expected = {
        "auc": sk.roc_auc_score(y, p, **by),
        "gini": 2 * sk.roc_auc_score(y, p, **by) - 1,
        "aucpr": sk.average_precision_score(y, p, **by),
        "ks": abs(tpr - fpr).max(),
        "logloss": sk.log_loss(y, p, **by),
        "brier": sk.brier_score_loss(y, p, **by),
        "accuracy": sk.accuracy_score(y, labels, **by),
        "error_rate": sk.zero_one_loss(y, labels, **by),
        "balanced_accuracy": sk.balanced_accuracy_score(y, labels, **by),
        "precision": sk.precision_score(y, labels, **by),
        "recall": sk.recall_score(y, labels, **by),
        "specificity": sk.recall_score(y, labels, pos_label=0, **by),
        "mcc": sk.matthews_corrcoef(y, labels, **by),
        "expected_cost": (matrix[0, 1] + 4 * matrix[1, 0]) / matrix.sum(),
        **{name: sk.fbeta_score(y, labels, beta=b, **by) for name, b in [("f05", 0.5), ("f1", 1), ("f2", 2)]},
    }
    assert_matches(result.metrics, expected)
    arrays = (y, p[:, None], np.ones(rows) if w is None else w)
    assert_matches(
        {n: m(*arrays, 0.5) for n, m in METRICS.items()}, {n: expected[n] for n in expected.keys() & METRICS}
    )
    np.testing.assert_allclose(result.curves["roc"].select("fpr", "tpr"), np.c_[fpr, tpr], atol=1e-12)
    np.testing.assert_allclose(result.confusion.drop("actual"), matrix, atol=1e-9)
    precision = sk.precision_recall_curve(y, p, **by)[0][-2::-1]
    np.testing.assert_allclose(result.curves["precision_recall"]["precision"], precision)
    for name in ("f05", "f1", "f2", "mcc", "accuracy", "balanced_accuracy"):
        assert result.metrics[f"{name}_max"] == pytest.approx(max(METRICS[name](*arrays, t) for t in [*p, 2]))
    assert all(meaning(name) for name in result.metrics)


@given(samples())
def test_multiclass_metrics_match_scikit_learn_when_a_class_is_empty(sample):
    rng, rows, w, decimals = sample
    y, p = rng.integers(3, size=rows), rng.uniform(0.1, 1, (rows, 4)).round(decimals)
    assume(np.ptp(y))
    p /= p.sum(axis=1, keepdims=True)
    labels, by = p.argmax(axis=1), {"sample_weight": w}
    expected = {
        "logloss": sk.log_loss(y, p, labels=range(4), **by),
        "brier": np.average(((p - np.eye(4)[y]) ** 2).sum(axis=1), weights=w),
        "auc": np.mean([sk.roc_auc_score(y == k, p[:, k], **by) for k in set(y)]),
        "accuracy": sk.accuracy_score(y, labels, **by),
        "balanced_accuracy": sk.balanced_accuracy_score(y, labels, **by),
    }
    if np.ptp(labels):
        expected["mcc"] = sk.matthews_corrcoef(y, labels, **by)
    for how in ("macro", "micro", "weighted"):
        rates = sk.precision_recall_fscore_support(y, labels, average=how, zero_division=0, **by)
        expected |= {f"{name}_{how}": rate for name, rate in zip(("precision", "recall", "f1"), rates, strict=False)}
    result = tp.evaluate_predictions(y, p, classes=range(4), **by)
    assert_matches(result.metrics, expected)
    assert result.per_class["recall"][3] is None


@given(samples())
def test_regression_metrics_match_scikit_learn_or_their_definitions(sample):
    rng, rows, w, decimals = sample
    y, p = rng.uniform(1, 3, (2, rows)).round(decimals)
    assume(np.ptp(y))
    by, pairs = {"sample_weight": w}, np.subtract.outer(y, y) * (1 if w is None else np.outer(w, w))
    expected = {
        "mse": sk.mean_squared_error(y, p, **by),
        "rmse": sk.root_mean_squared_error(y, p, **by),
        "mae": sk.mean_absolute_error(y, p, **by),
        "rmsle": sk.root_mean_squared_log_error(y, p, **by),
        "mape": sk.mean_absolute_percentage_error(y, p, **by),
        "smape": np.average(2 * abs(y - p) / (y + p), weights=w),
        "r2": sk.r2_score(y, p, **by),
        "gini": (pairs * np.sign(np.subtract.outer(p, p))).sum() / abs(pairs).sum(),
    }
    assert_matches(tp.evaluate_predictions(y, p, task="regression", **by).metrics, expected)


@pytest.mark.parametrize("spread", [1, 1e-13])
@pytest.mark.parametrize("centre", [0.5, -3])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_fast_sorts_are_exact_on_scores_that_differ_in_their_last_bits(spread, centre, weighted):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    p, w = centre + spread * (rng.random(5000) + 0.3 * y), rng.random(5000) if weighted else np.ones(5000)
    assert METRICS["auc"](y, p[:, None], w) == pytest.approx(sk.roc_auc_score(y, p, sample_weight=w), abs=1e-12)


@given(samples())
def test_silhouette_and_dunn_match_their_definitions(sample):
    rng, rows, _, decimals = sample
    x, labels = rng.random((rows, 3)).round(decimals), rng.integers(3, size=rows)
    assume(np.ptp(labels))
    distances, same = cdist(x, x), labels[:, None] == labels
    expected = {"silhouette": sk.silhouette_score(x, labels), "dunn": distances[~same].min() / distances[same].max()}
    assert cluster_metrics(x, labels, np.ones(rows)) == pytest.approx(expected, abs=1e-6)
    assert tp.evaluate_clusters(x, labels).metrics == pytest.approx(expected, abs=1e-6)


def test_finding_80_of_100_and_195_of_200_reads_as_it_should():
    result = tp.evaluate_predictions([1] * 100 + [0] * 200, [0.9] * 80 + [0.1] * 215 + [0.9] * 5)
    assert_matches(result.metrics, {"recall": 0.8, "specificity": 0.975, "accuracy": 275 / 300})
    assert all(share in result.verdict for share in ("80.0%", "97.5%", "91.7%"))
    assert result.intervals["recall"] == pytest.approx(stats.binomtest(80, 100).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("counts", "loss"), [((5, 5), 0.693), ((4, 4, 4), 1.099), ((9, 1), 0.325)])
def test_the_log_loss_baseline_is_that_of_guessing_the_class_shares(counts, loss):
    y = np.repeat(range(len(counts)), counts)
    result = tp.evaluate_predictions(y, np.random.default_rng(0).dirichlet(np.ones(len(counts)), len(y)))
    assert result.baselines["logloss"] == pytest.approx(loss, abs=5e-4)
    assert result.metrics["logloss_skill"] == pytest.approx(1 - result.metrics["logloss"] / loss, abs=0.01)


def test_lift_shares_out_tied_scores_whatever_their_order():
    for y in ([1] * 10 + [0] * 90, [0] * 10 + [1] * 10 + [0] * 80):
        curves = tp.evaluate_predictions(y, [0.8] * 20 + [0.1] * 80).curves
        assert curves["lift"]["share"].to_list()[:4] == [0.01, 0.02, 0.05, 0.1]
        assert curves["lift"]["lift"].to_list()[:5] == pytest.approx([5] * 5)
        assert curves["calibration"].select("rows", "actual").rows() == [(20, 0.5), (80, 0)]
        assert curves["score_bands"]["gain"].to_list() == [1, 1]
