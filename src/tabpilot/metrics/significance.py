"""Tests of whether a difference is more than chance. Each gives a two-sided p-value."""

import math

import numpy as np

from tabpilot.metrics.intervals import auc_influence

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def z_test(difference: float, error: float) -> float:
    if error == 0:
        return float(abs(difference) < 1e-12)
    return math.erfc(abs(difference) / error / math.sqrt(2))


def t_test(difference: float, error: float, freedom: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(difference) / error)) if error else z_test(difference, error)


def mcnemar(right_a: np.ndarray, right_b: np.ndarray) -> float:
    """The exact test, on the rows that only one of two models labels correctly."""
    from scipy.special import bdtr

    only_a, only_b = int((right_a & ~right_b).sum()), int((right_b & ~right_a).sum())
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)))


def delong(y: np.ndarray, score_a: np.ndarray, score_b: np.ndarray, w: np.ndarray) -> float:
    (auc_a, influence_a), (auc_b, influence_b) = auc_influence(y, score_a, w), auc_influence(y, score_b, w)
    return z_test(auc_a - auc_b, float(np.linalg.norm(influence_a - influence_b)))


def corrected_error(values: np.ndarray, held_over_trained: float) -> float:
    """The standard error of a mean over splits that share training rows (Nadeau and Bengio, 2003)."""
    return math.sqrt((1 / len(values) + held_over_trained) * values.var(ddof=1))


def corrected_t(differences: np.ndarray, held_over_trained: float) -> float:
    return t_test(differences.mean(), corrected_error(differences, held_over_trained), len(differences) - 1)


def five_by_two(differences: np.ndarray) -> float:
    """Dietterich's 5x2cv t-test, on the differences of five repeats (down) of two folds (across)."""
    return t_test(differences[0, 0], math.sqrt(differences.var(axis=1, ddof=1).mean()), 5)


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values raised so that the chance of any false claim among them is at most the level they are held to."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def same_shares(before: np.ndarray, after: np.ndarray, ordered: bool) -> float:
    """Whether two samples, counted in the same bins, share a distribution. Valid for samples of any size.

    Each bin, and each run of bins from the first if they are `ordered`, gets Fisher's exact test. The least p-value
    is multiplied by their number.
    """
    rows, drawn = before.sum() + after.sum(), after.sum()
    if ordered:
        before, after = (np.append(counts, np.cumsum(counts)[1:-1]) for counts in (before, after))
    marked = before + after
    varies = (marked > 0) & (marked < rows)
    if not varies.any():
        return 1.0
    marked, after = marked[varies], after[varies]
    above = after * rows >= marked * drawn
    tails = _upper_tail(np.where(above, after, drawn - after), np.where(above, marked, rows - marked), drawn, rows)
    return min(1.0, 2 * len(tails) * float(tails.min()))


def _upper_tail(hits: np.ndarray, marked: np.ndarray, drawn: int, rows: int) -> np.ndarray:
    """A tight bound on the hypergeometric tail, whose terms fall at least as fast as a geometric series."""
    log_term = _log_choose(marked, hits) + _log_choose(rows - marked, drawn - hits) - _log_choose(rows, drawn)
    ratio = (marked - hits) / (hits + 1) * (drawn - hits) / (rows - marked - drawn + hits + 1)
    return np.exp(log_term) / (1 - ratio)


def _log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    return _log_gamma(n + 1) - _log_gamma(k + 1) - _log_gamma(n - k + 1)
