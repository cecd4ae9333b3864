"""Choosing a forecast's blend on few windows."""

from collections.abc import Callable

import numpy as np

_DRAWS, _STEPS, _LEAST, _MOST_ROWS = 16, 8, 0.04, 20_000


def choose_weights(
    forecasts: np.ndarray, windows: np.ndarray, series: np.ndarray, error: Callable[[np.ndarray, np.ndarray], float]
) -> np.ndarray:
    """A weight for each of `forecasts`, which is (methods, rows). `error` takes some rows and a forecast of them.

    Greedy selection fits the luck of a few windows. So it is run on many resamples of the windows and series, each
    offered only some of the methods, and the results are averaged (Caruana and others, 2004).
    """
    rng, totals = np.random.default_rng(0), np.zeros(len(forecasts))
    everything = np.arange(forecasts.shape[1])
    alone = np.nan_to_num([error(everything, forecast) for forecast in forecasts], nan=np.inf)
    # In later windows the methods have learnt from nearly as much as the model that ships.
    recency = 4.0 ** (windows / max(windows.max(), 1))
    for draw in range(_DRAWS):
        chances = np.prod([rng.exponential(size=units.max() + 1)[units] for units in (windows, series)], axis=0)
        chances *= recency
        rows = rng.choice(everything, min(2 * len(everything), _MOST_ROWS), p=chances / chances.sum())
        # The best is always on offer, or a draw could be left with only methods that are far worse.
        offered = np.flatnonzero((rng.random(len(alone)) < 0.7) | (alone == alone.min()) | (draw % 2 == 0))
        values, total = forecasts[:, rows][offered], np.zeros(len(rows))
        for size in range(1, _STEPS + 1):
            best = int(np.nan_to_num([error(rows, (total + one) / size) for one in values], nan=np.inf).argmin())
            total += values[best]
            totals[offered[best]] += 1
    totals[totals < min(_LEAST * totals.sum(), totals.max())] = 0
    return totals / totals.sum()
