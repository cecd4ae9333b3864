"""Whether a number's histogram has more than one peak, and the same number with only one."""

import numpy as np

from tabpilot.unsupervised.view import FEW_VALUES

_DEPTHS = {5: 2.1, 10: 2.5, 20: 2.9}
"""By number of bins, the depth of valley that uniform noise reaches about once in a thousand times."""


def has_valley(values: np.ndarray, rng: np.random.Generator) -> bool:
    """Depths are in square roots of counts, whose noise is the same at any size."""
    if len(np.unique(values)) <= FEW_VALUES:
        return False
    smooth = _smoothed(values, rng)
    histograms = (np.histogram(smooth, bins)[0] for bins in _DEPTHS if len(values) >= 7 * bins)
    return any((np.sqrt(_flooded(counts)) - np.sqrt(counts)).max() > _DEPTHS[len(counts)] for counts in histograms)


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
