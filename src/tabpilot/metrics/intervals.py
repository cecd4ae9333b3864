"""95% intervals: for proportions, for AUC, and by the bootstrap for anything else."""

import math
from collections.abc import Iterator

import numpy as np

from tabpilot.metrics.ranking import mid_ranks

Interval = tuple[float, float]
Z = 1.959963984540054


def normal_interval(share: float, rows: float) -> Interval:
    """The textbook interval. It is too narrow near 0 and 1 and on few rows, where Wilson's is not."""
    reach = Z * math.sqrt(share * (1 - share) / rows)
    return max(0.0, share - reach), min(1.0, share + reach)


def wilson_interval(share: float, rows: float) -> Interval:
    pull = Z**2 / rows
    reach = math.sqrt(pull * max(0.0, share * (1 - share)) + pull**2 / 4)
    return max(0.0, (share + pull / 2 - reach) / (1 + pull)), min(1.0, (share + pull / 2 + reach) / (1 + pull))


def effective_rows(w: np.ndarray) -> float:
    """How many equally weighted rows would be as informative (Kish)."""
    return float(w.sum() ** 2 / (w @ w))


def auc_influence(y: np.ndarray, score: np.ndarray, w: np.ndarray) -> tuple[float, np.ndarray]:
    """AUC, and each row's part in its error. The sum of their squares is DeLong's variance."""
    positive = y == 1
    ones, zeros = w * positive, w * ~positive
    placement = np.where(positive, mid_ranks(score, zeros) / zeros.sum(), 1 - mid_ranks(score, ones) / ones.sum())
    value = float(placement @ ones / ones.sum())
    counts = np.array([len(y) - positive.sum(), positive.sum()])
    scale = np.sqrt(counts / np.maximum(counts - 1, 1)) / [zeros.sum(), ones.sum()]
    return value, (placement - value) * w * scale[positive.astype(np.intp)]


def delong_interval(y: np.ndarray, score: np.ndarray, w: np.ndarray) -> Interval:
    """On the logit scale, which keeps its coverage near 1. Perfect ranking has no variance, so it gets Wilson's."""
    value, influence = auc_influence(y, score, w)
    if not 1e-12 < value < 1 - 1e-12:
        return wilson_interval(round(value), min(effective_rows(w[y == k]) for k in (0, 1)))
    reach = Z * math.sqrt(influence @ influence) / (value * (1 - value))
    odds = math.exp(min(reach, 50))
    return value / (value + (1 - value) * odds), value / (value + (1 - value) / odds)


def units_of(groups: np.ndarray | None, rows: int) -> np.ndarray:
    """What is resampled, numbered from 0: each group, or else each row."""
    return np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]


def resampled_weights(w: np.ndarray, units: np.ndarray, draws: int) -> Iterator[np.ndarray]:
    """Bootstrap samples, each as the rows' weights times how often their unit was drawn."""
    rng, count = np.random.default_rng(0), int(units.max()) + 1
    for _ in range(draws):
        yield w * np.bincount(rng.integers(count, size=count), minlength=count)[units]


def student_reach(count: int) -> float:
    """Student's 97.5% point, near enough, for a standard error from `count` values."""
    return 1.96 + 2.5 / count
