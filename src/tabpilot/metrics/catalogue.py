"""The metrics by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.metrics import classification as c
from tabpilot.metrics.ranking import mid_ranks

Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], float]
Loss = Literal["squared", "absolute", "relative", "log"]
BINARY, CLASSES, REGRESSION = ("binary",), ("binary", "multiclass"), ("regression",)


@dataclass(frozen=True)
class Metric:
    """A metric is a `formula` of (y, p, w), or a `merit` of the counts at a threshold.

    With several classes such a metric is `overall` of the confusion matrix, or else the classes' mean `merit`.
    `loss` is what regression models should minimise to do well on it.
    """

    name: str
    meaning: str
    tasks: tuple[str, ...]
    greater_is_better: bool
    formula: Formula | None = None
    merit: Callable[[c.Counts], np.ndarray] | None = None
    loss: Loss = "squared"
    bounds: tuple[float, float] = (0, 1)
    overall: Callable[[np.ndarray], float] | None = None

    @property
    def smooth(self) -> bool:
        """Whether a small change in a prediction makes a small change in the metric, unlike a rank or a label."""
        return not np.isfinite(self.bounds).all()

    def __call__(self, y: np.ndarray, p: np.ndarray, w: np.ndarray, threshold: c.Threshold | None = None) -> float:
        """The metric's value. With no `threshold`, a metric that needs one takes its best."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.merit and p.shape[1] == 1:
                threshold = c.best_threshold(y, p, w, self.merit) if threshold is None else threshold
                value = self.merit(c.class_counts(c.confusion(y, p, w, threshold)))[1]
            elif self.merit:
                matrix = c.confusion(y, p, w, self.class_thresholds(y, p, w) if threshold is None else threshold)
                counts = c.class_counts(matrix)
                present = counts.tp + counts.fp + counts.fn > 0
                value = self.overall(matrix) if self.overall else np.nan_to_num(self.merit(counts))[present].mean()
            else:
                assert self.formula
                value = self.formula(y, p, w)
        return float(value) if np.isfinite(value) else np.nan

    def class_thresholds(self, y: np.ndarray, p: np.ndarray, w: np.ndarray) -> np.ndarray:
        """For several classes, the power of their shares that does best. The likeliest class is best for accuracy."""
        if not self.merit or self.name == "accuracy":
            return np.ones(p.shape[1])
        shares = w @ p / w.sum() + 1e-9
        return max((shares**power for power in (0, 0.25, 0.5, 0.75, 1)), key=lambda one: self(y, p, w, one))

    def error(self, value: float) -> float:
        """The value turned so that lower is better and, where the metric has a best value, that is zero."""
        if not self.greater_is_better:
            return value
        return self.bounds[1] - value if np.isfinite(self.bounds[1]) else -value


def _mean_of(term: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Formula:
    return lambda y, p, w: term(y, p[:, 0]) @ w / w.sum()


def _root(formula: Formula) -> Formula:
    return lambda y, p, w: np.sqrt(formula(y, p, w))


_mse = _mean_of(lambda y, p: (y - p) ** 2)
_msle = _mean_of(lambda y, p: (np.log1p(y) - np.log1p(np.maximum(p, 0))) ** 2)


def _r2(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    return 1 - _mse(y, p, w) / _mse(y, np.full((len(y), 1), y @ w / w.sum()), w) if np.ptp(y) else np.nan


def _symmetric_errors(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    size = abs(y) + abs(p)
    return 2 * abs(y - p) / np.where(size > 0, size, 1)


def _gini(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    """The normalised Gini coefficient, which for two classes is 2 AUC - 1."""
    if y.dtype.kind != "f":
        return 2 * c.auc(y, p, w) - 1
    excess = w * (y - y @ w / w.sum())
    return (excess @ mid_ranks(p[:, 0], w)) / (excess @ mid_ranks(y, w)) if np.ptp(y) else np.nan


def _f_score(name: str, beta: float, meaning: str) -> Metric:
    return Metric(name, meaning, CLASSES, True, merit=lambda counts: counts.f_score(beta))


def _size_of_error(name: str, meaning: str, formula: Formula, loss: Loss = "squared") -> Metric:
    return Metric(name, meaning, REGRESSION, False, formula, loss=loss, bounds=(0, np.inf))


METRICS = {
    metric.name: metric
    for metric in [
        Metric("auc", "The chance that a positive row ranks above a negative one.", CLASSES, True, c.auc),
        Metric(
            "gini",
            "How well the rows are ranked: 0 by chance, 1 at best.",
            BINARY + REGRESSION,
            True,
            _gini,
            bounds=(-1, 1),
        ),
        Metric("aucpr", "The average precision at each positive row.", BINARY, True, c.average_precision),
        Metric("ks", "The widest gap between the two classes' score distributions.", BINARY, True, c.ks),
        Metric(
            "logloss",
            "How surprised the model is by the true class.",
            CLASSES,
            False,
            lambda y, p, w: c.log_losses(y, p) @ w / w.sum(),
            bounds=(0, np.inf),
        ),
        Metric(
            "brier",
            "The mean squared error of the probabilities.",
            CLASSES,
            False,
            lambda y, p, w: c.brier_losses(y, p) @ w / w.sum(),
            bounds=(0, np.inf),
        ),
        Metric(
            "accuracy",
            "The share of rows labelled correctly.",
            CLASSES,
            True,
            merit=c.Counts.accuracy,
            overall=lambda matrix: matrix.trace() / matrix.sum(),
        ),
        Metric(
            "balanced_accuracy",
            "The mean over the classes of the share of their rows labelled correctly.",
            CLASSES,
            True,
            merit=c.Counts.balanced_accuracy,
            overall=c.mean_recall,
        ),
        _f_score("f1", 1, "Precision and recall in equal parts."),
        _f_score("f05", 0.5, "Like F1, favouring precision."),
        _f_score("f2", 2, "Like F1, favouring recall."),
        Metric(
            "mcc",
            "The correlation between predicted and actual labels.",
            CLASSES,
            True,
            merit=c.Counts.mcc,
            overall=c.multiclass_mcc,
            bounds=(-1, 1),
        ),
        _size_of_error("rmse", "The typical error, with large ones counting more.", _root(_mse)),
        _size_of_error("mse", "The mean squared error.", _mse),
        _size_of_error("mae", "The mean size of an error.", _mean_of(lambda y, p: abs(y - p)), "absolute"),
        _size_of_error("rmsle", "The typical error as a ratio.", _root(_msle), "log"),
        _size_of_error(
            "mape", "The mean error as a share of the value.", _mean_of(lambda y, p: abs(1 - p / y)), "relative"
        ),
        _size_of_error(
            "smape",
            "The mean error as a share of the mean size of value and prediction.",
            _mean_of(_symmetric_errors),
            "absolute",
        ),
        Metric("r2", "The share of the variance that is explained.", REGRESSION, True, _r2, bounds=(-np.inf, 1)),
    ]
}
_ALIASES = {"macroauc": "auc", "macrof1": "f1", "f0.5": "f05", "log_loss": "logloss"}


def metrics_for(task: str) -> list[Metric]:
    return [metric for metric in METRICS.values() if task in metric.tasks]


def find_metric(name: Any, task: str) -> Metric:
    spelling = str(name).strip().lower()
    metric = METRICS.get(_ALIASES.get(spelling, spelling))
    if metric is None:
        raise unknown("metric", name, METRICS)
    if task not in metric.tasks:
        suitable = listed([metric.name for metric in metrics_for(task)], 30)
        raise TabpilotError(f"The metric {metric.name!r} does not apply to a {task} task. Choose from {suitable}.")
    return metric
