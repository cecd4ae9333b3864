"""The names of `h2oaicore.metrics`, and the one of `h2o4gpu` that scorers use."""

from typing import Any

import numpy as np
import pandas as pd

from tabpilot.driverless.bases import NO_UNSUPERVISED, HostedRecipe
from tabpilot.metrics.catalogue import METRICS
from tabpilot.metrics.classification import sweep


class CustomScorer(HostedRecipe):
    _maximize = _supports_sample_weight = True
    _needs_X = False
    _perfect_score = 1.0

    def __init__(self, **_: Any) -> None:
        pass


class CustomUnsupervisedScorer(CustomScorer):
    _unsupported = NO_UNSUPERVISED


class RmseScorer(CustomScorer):
    _regression, _maximize = True, False

    def score(self, actual: Any, predicted: Any, sample_weight: Any = None, labels: Any = None, **_: Any) -> float:
        return self._value(np.ravel(actual), np.ravel(predicted).astype(float), _weights(actual, sample_weight))

    def _value(self, y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
        return METRICS["rmse"](y, p[:, None], w)


class R2Scorer(RmseScorer):
    """The squared correlation, which is not the R2 of tabpilot or scikit-learn."""

    _maximize = True

    def _value(self, y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
        if not (np.ptp(y) and np.ptp(p)):
            return 0.0
        (spread, both), (_, other) = np.cov(y, p, aweights=w, bias=True)
        return both**2 / (spread * other)


class MccScorer(RmseScorer):
    _regression, _binary, _maximize = False, True, True

    def _value(self, y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
        return float(np.nan_to_num(METRICS["mcc"](y.astype(int), p[:, None], w, 0.5)))


def prep_actual_predicted(actual: Any, predicted: Any, labels: Any) -> tuple[np.ndarray, np.ndarray, list[int]]:
    return np.searchsorted(labels, actual), np.reshape(predicted, (len(actual), -1)), list(range(len(labels)))


def label_binarize(*arguments: Any, **keywords: Any) -> np.ndarray:
    from sklearn import preprocessing

    return preprocessing.label_binarize(*arguments, **keywords)


def threshold_scorer() -> str:
    return "f1"


def confusion_matrices(actual: Any, predicted: Any, sample_weight: Any = None) -> pd.DataFrame:
    """One row for each threshold."""
    cuts, counts = sweep(np.ravel(actual).astype(int), np.ravel(predicted), _weights(actual, sample_weight))
    columns = {"p": cuts, **{name: getattr(counts, name) for name in ("tp", "fp", "tn", "fn")}}
    with np.errstate(all="ignore"):
        merits = {name: np.nan_to_num(metric.merit(counts)) for name, metric in METRICS.items() if metric.merit}
    return pd.DataFrame(columns | merits)


def _weights(actual: Any, given: Any) -> np.ndarray:
    return np.ones(len(actual)) if given is None else np.ravel(given).astype(float)
