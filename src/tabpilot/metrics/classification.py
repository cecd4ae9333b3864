"""Metrics of class probabilities and of the decisions made from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Threshold = float | np.ndarray


@dataclass(frozen=True)
class Counts:
    """Weighted true and false positives and negatives: one entry for each threshold, or for each class."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray

    def accuracy(self) -> np.ndarray:
        return (self.tp + self.tn) / (self.tp + self.fp + self.fn + self.tn)

    def precision(self) -> np.ndarray:
        return self.tp / (self.tp + self.fp)

    def recall(self) -> np.ndarray:
        return self.tp / (self.tp + self.fn)

    def specificity(self) -> np.ndarray:
        return self.tn / (self.tn + self.fp)

    def f_score(self, beta: float) -> np.ndarray:
        return (1 + beta**2) * self.tp / ((1 + beta**2) * self.tp + beta**2 * self.fn + self.fp)

    def mcc(self) -> np.ndarray:
        spread = (self.tp + self.fp) * (self.tp + self.fn) * (self.tn + self.fp) * (self.tn + self.fn)
        return (self.tp * self.tn - self.fp * self.fn) / np.sqrt(np.where(spread > 0, spread, 1))


def sweep(y: np.ndarray, score: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, Counts]:
    """Each distinct score from the top down, with the counts when rows at or above it are called positive."""
    order = np.argsort(-score)
    score, w = score[order], w[order]
    ends = np.flatnonzero(np.append(score[1:] != score[:-1], True))
    positive = w * (y[order] == 1)
    tp, fp = np.cumsum(positive)[ends], np.cumsum(w - positive)[ends]
    return score[ends], Counts(tp, fp, tp[-1] - tp, fp[-1] - fp)


def best_threshold(y: np.ndarray, p: np.ndarray, w: np.ndarray, merit: Callable[[Counts], np.ndarray]) -> float:
    """The threshold with the most merit, halfway between the scores on either side of it."""
    scores, counts = sweep(y, p[:, 0], w)
    with np.errstate(invalid="ignore", divide="ignore"):
        best = int(np.argmax(np.nan_to_num(merit(counts), nan=-np.inf)))
        if merit(Counts(np.zeros(1), np.zeros(1), counts.tp[-1:], counts.fp[-1:]))[0] > merit(counts)[best]:
            return float(scores[0] + 1) / 2
    return float(scores[best] + np.append(scores, 0)[best + 1]) / 2


def decide(p: np.ndarray, threshold: Threshold = 0.5) -> np.ndarray:
    return (p[:, 0] >= threshold).astype(np.intp) if p.shape[1] == 1 else p.argmax(axis=1)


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


def auc(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    """With several classes, the mean over those present of each against the rest."""
    if p.shape[1] > 1:
        return float(np.mean([auc(y == k, p[:, [k]], w) for k in np.unique(y)]))
    _, counts = sweep(y, p[:, 0], w)
    return np.trapezoid(np.append(0, counts.tp), np.append(0, counts.fp)) / (counts.tp[-1] * counts.fp[-1])


def average_precision(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    _, counts = sweep(y, p[:, 0], w)
    return np.diff(counts.recall(), prepend=0) @ np.nan_to_num(counts.precision())


def ks(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
    _, counts = sweep(y, p[:, 0], w)
    return np.abs(counts.recall() + counts.specificity() - 1).max()


def log_losses(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    given = np.where(y == 1, p[:, 0], 1 - p[:, 0]) if p.shape[1] == 1 else p[np.arange(len(y)), y]
    return -np.log(np.maximum(given, 1e-15))
