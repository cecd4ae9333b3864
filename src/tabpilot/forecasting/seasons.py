"""The seasons of some series: from the calendar where there is one, and otherwise from what repeats."""

import numpy as np

from tabpilot.data.dates import DAY
from tabpilot.scoring.forecast.clock import Clock
from tabpilot.scoring.forecast.panel import mean_present, otherwise, ratio
from tabpilot.splits.folds import spaced


def infer_seasons(clock: Clock, y: np.ndarray) -> tuple[int, ...]:
    """The days, weeks and years that the series are long enough for or, with no calendar, what repeats in `y`."""
    lengths = np.array([1 / 24, 1, 7, 364]) * DAY / clock.step
    if clock.unit == "number":
        return _repeats(y)
    if clock.unit == "half-month":
        return (24,) if y.shape[1] > 24 * 1.2 else ()
    if clock.unit == "month":
        lengths = np.array([12 / clock.step])
    elif clock.unit == "day":
        lengths /= DAY
    lengths = lengths[1:] if clock.within_day and y.shape[1] > 3 * lengths[1] else lengths
    seasons = set()
    for length in lengths[(lengths % 1 == 0) & (lengths > 1)].astype(int).tolist():
        # The open periods of each stretch of this length, if those that are open at all agree.
        counts = np.bincount((np.array(clock.open) + _phase(clock)) % clock.cycle // length)
        if length >= clock.cycle:
            seasons.add(length // clock.cycle * len(clock.open))
        elif np.ptp(counts[counts > 0]) == 0:
            seasons.add(int(counts.max()))
    return tuple(season for season in sorted(seasons) if 1 < season < y.shape[1] / 1.2)


def _phase(clock: Clock) -> int:
    """How many periods of its day come before the origin."""
    return int(clock.origin % DAY // clock.step) if clock.within_day else 0


def _repeats(y: np.ndarray) -> tuple[int, ...]:
    """The shortest lag at which the series' changes correlate about as well as at any, if that is beyond chance."""
    changes = np.diff(y[spaced(len(y), 200), -2000:], axis=1)
    changes = changes - mean_present(changes, 1)[:, None]
    z, length = otherwise(ratio(changes, np.sqrt(mean_present(changes**2, 1))[:, None]), 0), changes.shape[1]
    if length < 12 or not z.any():
        return ()
    power = np.abs(np.fft.rfft(z, 2 * length)) ** 2
    correlations = np.fft.irfft(power.sum(axis=0))[: length // 3 + 1] / (z**2).sum()
    peaks = np.flatnonzero((correlations[1:-1] > correlations[:-2]) & (correlations[1:-1] >= correlations[2:])) + 1
    best = correlations[peaks].max(initial=0)
    if best < max(0.1, 4.5 / np.sqrt(np.count_nonzero(z))):
        return ()
    return (int(peaks[correlations[peaks] > 0.8 * best][0]),)
