"""An interval for a measure of agreement, which lies between -1 and 1."""

from collections.abc import Callable

import numpy as np

from tabpilot.metrics.intervals import resampled_weights, student_reach


def bootstrapped(measure: Callable[[np.ndarray], float], rows: int) -> tuple[float, float, float]:
    """The value of a `measure` of row weights, and the ends of its 95% interval."""
    ones = np.ones(rows)
    value, draws = measure(ones), np.array([measure(w) for w in resampled_weights(ones, np.arange(rows), 60)])
    draws = draws[np.isfinite(draws)]
    reach = student_reach(min(rows, len(draws)) - 1) * draws.std() if len(draws) > 1 else np.inf
    low, high = np.clip([value - reach, value + reach], -1, 1)
    return float(value), float(low), float(high)
