"""Whether a number's histogram has more than one peak, and the same number with only one."""

import numpy as np

from tabpilot.unsupervised.view import FEW_VALUES


def has_valley(values: np.ndarray, rng: np.random.Generator) -> bool:
    """The square root of a count has a standard error of a half, so a valley must be over three errors deep."""
    if len(np.unique(values)) <= FEW_VALUES:
        return False
    histograms = (np.histogram(_smoothed(values, rng), bins)[0] for bins in (5, 10, 20))
    return any((np.sqrt(_flooded(counts)) - np.sqrt(counts)).max() > 2.4 for counts in histograms)


def with_one_peak(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many values, in order, with the same mean and deviation."""
    if not has_valley(values, rng):
        return np.sort(values)
    counts, edges = np.histogram(_smoothed(values, rng), 20)
    mass = np.cumsum([0, *_flooded(counts)])
    flat = np.interp(np.linspace(0, mass[-1], len(values)), mass, edges)
    return (flat - flat.mean()) * values.std() / flat.std() + values.mean()


def _smoothed(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each value spread halfway to its neighbours, so that rounding leaves no gaps."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.interp(places + rng.random(len(values)) - 0.5, np.arange(len(distinct)), distinct)


def _flooded(counts: np.ndarray) -> np.ndarray:
    """The histogram with its valleys filled, as water would fill them."""
    return np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
