"""Time evaluation beside the matching scikit-learn calls: python benchmarks/evaluation.py [ROWS]."""

import sys
import time

import numpy as np
from sklearn import metrics
from sklearn.calibration import calibration_curve

from tabpilot import evaluate_predictions
from tabpilot.metrics.catalogue import METRICS

TARGET = 10


def with_scikit_learn(y, p, w):
    """Gains, lift, K-S, score bands and the best thresholds have no call there, so it is not charged for them."""
    labels, weighted = (p >= 0.5).astype(int), {"sample_weight": w}
    metrics.roc_curve(y, p, **weighted)
    metrics.precision_recall_curve(y, p, **weighted)
    calibration_curve(y, p, n_bins=10)
    metrics.confusion_matrix(y, labels, **weighted)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, labels, average="binary", **weighted)
    return {
        "auc": metrics.roc_auc_score(y, p, **weighted),
        "aucpr": metrics.average_precision_score(y, p, **weighted),
        "logloss": metrics.log_loss(y, p, **weighted),
        "brier": metrics.brier_score_loss(y, p, **weighted),
        "accuracy": metrics.accuracy_score(y, labels, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, labels, **weighted),
        "mcc": metrics.matthews_corrcoef(y, labels, **weighted),
        "f05": metrics.fbeta_score(y, labels, beta=0.5, **weighted),
        "f2": metrics.fbeta_score(y, labels, beta=2, **weighted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }


def timed(call, *arguments, repeats=1, **keywords):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call(*arguments, **keywords)
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)), result


def main(rows):
    rng = np.random.default_rng(0)
    p = rng.beta(2, 4, rows)
    y, ratios = (rng.random(rows) < p).astype(int), {}
    for name, w in [("unweighted", None), ("weighted", rng.uniform(0.5, 2, rows))]:
        ours, evaluation = timed(evaluate_predictions, y, p, sample_weight=w, repeats=3)
        theirs, expected = timed(with_scikit_learn, y, p, w)
        np.testing.assert_allclose([evaluation.metrics[metric] for metric in expected], [*expected.values()], 1e-7)
        ratios[name] = theirs / ours
        print(f"{rows:,} rows, {name}: tabpilot {ours:.2f} s, scikit-learn {theirs:.2f} s, {ratios[name]:.1f}x")
        some = (y[:30_000], p[:30_000, None], np.ones(rows)[:30_000] if w is None else w[:30_000])
        print(f"  AUC alone on {len(some[0]):,} rows: {1e3 * timed(METRICS['auc'], *some, repeats=50)[0]:.2f} ms")
    print(f"Target of {TARGET}x: {'met' if min(ratios.values()) >= TARGET else 'missed'}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000)
