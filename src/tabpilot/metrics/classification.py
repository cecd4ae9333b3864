"""Metrics of class probabilities and of the decisions made from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabpilot.metrics.ranking import area, precision_area, running_counts, widest_gap

Threshold = float | np.ndarray


@dataclass(frozen=True)
class Counts:
    """Weighted true and false positives and negatives: one entry for each threshold, or for each class."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray

    @classmethod
    def along(cls, tp: np.ndarray, fp: np.ndarray) -> "Counts":
        """From running counts that end at the totals."""
        return cls(tp, fp, tp[-1] - tp, fp[-1] - fp)

    def accuracy(self) -> np.ndarray:
        return (self.tp + self.tn) / (self.tp + self.fp + self.fn + self.tn)

    def precision(self) -> np.ndarray:
        return self.tp / (self.tp + self.fp)

    def recall(self) -> np.ndarray:
        return self.tp / (self.tp + self.fn)

    def specificity(self) -> np.ndarray:
        return self.tn / (self.tn + self.fp)

    def balanced_accuracy(self) -> np.ndarray:
        return (self.recall() + self.specificity()) / 2

    def f_score(self, beta: float) -> np.ndarray:
        return (1 + beta**2) * self.tp / ((1 + beta**2) * self.tp + beta**2 * self.fn + self.fp)

    def mcc(self) -> np.ndarray:
        spread = (self.tp + self.fp) * (self.tp + self.fn) * (self.tn + self.fp) * (self.tn + self.fn)
        return (self.tp * self.tn - self.fp * self.fn) / np.sqrt(np.where(spread > 0, spread, 1))


def sweep(y: np.ndarray, score: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, Counts]:
    """Each distinct score from the top down, with the counts when rows at or above it are called positive."""
    scores, tp, fp = running_counts(y == 1, score, w)
    return scores, Counts.along(tp, fp)


def best_threshold(y: np.ndarray, p: np.ndarray, w: np.ndarray, merit: Callable[[Counts], np.ndarray]) -> float:
    """The threshold with the most merit, halfway between the scores on either side of it."""
    scores, counts = sweep(y, p[:, 0], w)
    with np.errstate(invalid="ignore", divide="ignore"):
        best = int(np.argmax(np.nan_to_num(merit(counts), nan=-np.inf)))
        if merit(Counts(np.zeros(1), np.zeros(1), counts.tp[-1:], counts.fp[-1:]))[0] > merit(counts)[best]:
            return float(scores[0] + 1) / 2
    return float(scores[best] + np.append(scores, 0)[best + 1]) / 2


def decide(p: np.ndarray, threshold: Threshold = 0.5) -> np.ndarray:
    """With a threshold for each of several classes, the label is the class that is furthest above its own."""
    if p.shape[1] == 1:
        return (p[:, 0] >= threshold).astype(np.intp)
    return (p / threshold if np.ndim(threshold) else p).argmax(axis=1)


def confusion(y: np.ndarray, p: np.ndarray, w: np.ndarray, threshold: Threshold = 0.5) -> np.ndarray:
    """Weighted rows by actual class (down) and predicted class (across)."""
    classes = max(2, p.shape[1])
    return np.bincount(y * classes + decide(p, threshold), w, classes**2).reshape(classes, classes)


def class_counts(matrix: np.ndarray) -> Counts:
    tp, actual, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    return Counts(tp, predicted - tp, actual - tp, matrix.sum() - actual - predicted + tp)


def multiclass_mcc(matrix: np.ndarray) -> float:
    actual, predicted, total = matrix.sum(axis=1), matrix.sum(axis=0), matrix.sum()
    spread = (total**2 - actual @ actual) * (total**2 - predicted @ predicted)
    return (matrix.trace() * total - actual @ predicted) / np.sqrt(spread) if spread > 0 else 0.0


def mean_recall(matrix: np.ndarray) -> float:
    actual = matrix.sum(axis=1)
    return (matrix.diagonal()[actual > 0] / actual[actual > 0]).mean()


def auc(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    """With several classes, the mean over those present of each against the rest."""
    if p.shape[1] > 1:
        return float(np.mean([auc(y == k, p[:, k : k + 1], w) for k in np.flatnonzero(np.bincount(y, w))]))
    return area(*running_counts(y == 1, p[:, 0], w)[1:])


def average_precision(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    return precision_area(*running_counts(y == 1, p[:, 0], w)[1:])


def ks(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    return widest_gap(*running_counts(y == 1, p[:, 0], w)[1:])


def brier_losses(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    """With several classes the squared errors of all their probabilities are added, so the worst is 2."""
    if p.shape[1] == 1:
        return (p[:, 0] - y) ** 2
    return np.einsum("ij,ij->i", p, p) - 2 * p[np.arange(len(y)), y] + 1


def log_losses(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    given = np.abs(p[:, 0] - (y != 1)) if p.shape[1] == 1 else p[np.arange(len(y)), y]
    np.log(np.maximum(given, 1e-15, out=given), out=given)
    return np.negative(given, out=given)
