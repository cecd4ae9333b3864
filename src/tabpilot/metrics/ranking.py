"""The one sort from which every ranking metric and curve follows. Tied scores always move together."""

import numpy as np

Running = tuple[np.ndarray, np.ndarray, np.ndarray]
_ONE = np.uint64(1)


def running_counts(positive: np.ndarray, score: np.ndarray, w: np.ndarray) -> Running:
    """Each distinct score from the top down, with the weight of positive and of other rows at or above it."""
    if score.min() >= 0 and w.min() == w.max():
        return _equally_weighted(positive, score, float(w[0]))
    order = _ascending(score)[::-1]
    score, w = score[order], w[order]
    ends, gained = _run_ends(score), w * positive[order]
    return score[ends], np.cumsum(gained)[ends], np.cumsum(w - gained)[ends]


def _equally_weighted(positive: np.ndarray, score: np.ndarray, weight: float) -> Running:
    """Sorting values is several times faster than `argsort`, so the label rides in the bit that the sign frees."""
    keys = np.asarray(score, np.float64).view(np.uint64) << _ONE
    keys |= positive
    np.invert(keys, out=keys)
    keys.sort()
    np.invert(keys, out=keys)
    tp = np.cumsum((keys & _ONE).view(np.int64))
    keys >>= _ONE
    ends, fp = _run_ends(keys), np.arange(1, len(keys) + 1)
    fp -= tp
    return keys.view(np.float64)[ends], tp[ends] * weight, fp[ends] * weight


def _ascending(score: np.ndarray) -> np.ndarray:
    """`argsort`, by sorting the scores with each row's number in place of their last bits, then mending the order."""
    if len(score) < 2000 or not score.min() >= 0:
        return np.argsort(score)
    low = np.uint64((1 << len(score).bit_length()) - 1)
    keys = np.asarray(score, np.float64).view(np.uint64) << _ONE
    keys &= ~low
    keys |= np.arange(len(score), dtype=np.uint64)
    keys.sort()
    keys &= low
    order = keys.view(np.int64)
    nearly = score[order]
    return order if (nearly[1:] >= nearly[:-1]).all() else order[np.argsort(nearly, kind="stable")]


def _run_ends(ordered: np.ndarray) -> np.ndarray | slice:
    changes = ordered[1:] != ordered[:-1]
    return slice(None) if changes.all() else np.flatnonzero(np.append(changes, True))


def steps(running: np.ndarray) -> np.ndarray:
    """What each entry adds to a running total."""
    added = running.copy()
    added[1:] -= running[:-1]
    return added


def area(tp: np.ndarray, fp: np.ndarray) -> float:
    """The area under the ROC curve."""
    return (tp[0] * fp[0] + (fp[1:] - fp[:-1]) @ (tp[1:] + tp[:-1])) / (2 * tp[-1] * fp[-1])


def precision_area(tp: np.ndarray, fp: np.ndarray) -> float:
    """Average precision, with no interpolation."""
    return steps(tp) @ (tp / np.maximum(tp + fp, 1e-300)) / tp[-1]


def widest_gap(tp: np.ndarray, fp: np.ndarray) -> float:
    """The Kolmogorov-Smirnov statistic."""
    return np.abs(tp / tp[-1] - fp / fp[-1]).max()


def mid_ranks(values: np.ndarray, w: np.ndarray) -> np.ndarray:
    """For each row, the weight of the rows with a lower value, and half that of those with the same."""
    order = _ascending(values)
    ordered = values[order]
    runs = np.cumsum(np.append(False, ordered[1:] != ordered[:-1]))
    weights = np.bincount(runs, w[order])
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(weights) - weights / 2)[runs]
    return ranks
