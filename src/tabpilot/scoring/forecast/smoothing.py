"""Exponential smoothing and the Theta method, on seasonally adjusted series.

Both fit each series as they forecast it, so newer history needs no training. In place of an optimiser they run a grid
of settings side by side, and average the forecasts by Akaike weights.
"""

from dataclasses import dataclass

import numpy as np

from tabpilot.kernels import kernel
from tabpilot.scoring.forecast.panel import Running, mean_present, otherwise, ratio
from tabpilot.scoring.forecast.question import Question
from tabpilot.scoring.steps import Step

_ALPHAS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
_TRENDS = ((0.0, 0.0, 0), (0.0, 1.0, 4), (0.1, 0.9, 5), (0.05, 0.98, 5), (0.3, 0.95, 5))
"""How fast the slope learns, how much of it lasts a period, and the charge for its parameters."""
_FADING = 0.9
"""What a cycle counts for in the seasonal pattern, beside the next."""


def context_periods(season: int) -> int:
    return season * max(8, -(-200 // season))


@kernel
def _smooth(y: np.ndarray, grid: np.ndarray, level: np.ndarray, slope: np.ndarray, squares: np.ndarray) -> None:
    alpha, beta, phi = grid[0], grid[1], grid[2]
    for row in range(len(y)):
        levels, slopes, sums, begun = level[row], slope[row], squares[row], False
        for value in y[row]:
            begun = begun or value == value
            for k in range(len(alpha) if begun else 0):
                expected = levels[k] + phi[k] * slopes[k]
                error = value - expected if value == value else 0.0
                levels[k] = expected + alpha[k] * error
                slopes[k] = phi[k] * slopes[k] + alpha[k] * beta[k] * error
                sums[k] += error * error


@dataclass(frozen=True, eq=False)
class Smoothing(Step):
    """ETS with no trend, a drift or a damped trend. With `theta`, simple smoothing plus half the fitted line's slope."""

    season: int
    theta: bool = False

    def apply(self, x: Question) -> np.ndarray:
        parts = np.array_split(np.arange(len(x.series)), len(x.series) * context_periods(self.season) // 500_000 + 1)
        return np.concatenate([self._forecast(x.take(part)) for part in parts if len(part)])

    def _forecast(self, x: Question) -> np.ndarray:
        latest = x.latest
        y, ahead = x.context(context_periods(self.season), latest), x.places - latest[:, None]
        factors, offsets = _seasonal(y, self.season)
        cycles = y.shape[1] // self.season
        y = (y - np.tile(offsets, cycles)) / np.tile(factors, cycles)

        trends = _TRENDS[:1] if self.theta else _TRENDS
        grid = np.array([(alpha, *trend) for alpha in _ALPHAS for trend in trends]).T.copy()
        alpha, _, phi, charge = grid
        present, drift = ~np.isnan(y), _slope(y)[:, None]
        count, start = present.sum(axis=1, keepdims=True), present.argmax(axis=1)[:, None]
        # A slow smoother starts from the mean of about as many values as it remembers.
        running, rows = Running(y), np.arange(len(y))[:, None]
        spans = np.rint(1 / alpha).astype(np.intp)
        slope = drift * (phi > 0)
        level = running.mean(rows, start + spans - 1, spans) - slope * (np.minimum(spans, count) + 1) / 2
        squares = np.zeros_like(level)
        _smooth(y, grid, level, slope, squares)

        fit = count * np.log(squares + 1e-12 * squares.max(axis=1, keepdims=True) + 1e-300)
        fit += charge * (1 + 6 / np.maximum(count - 4, 0.01) * (1 + 100 * (count < 5)))
        weights = np.exp((fit.min(axis=1, keepdims=True) - fit) / 2)
        weights /= weights.sum(axis=1, keepdims=True)
        out = (weights * level).sum(axis=1, keepdims=True) + np.zeros(ahead.shape)
        if self.theta:
            lag = (weights * (1 - (1 - alpha) ** count) / alpha).sum(axis=1, keepdims=True)
            out += drift / 2 * (ahead - 1 + lag) * (count > 4)
        for lasting in np.unique(phi[phi > 0]):
            periods = ahead if lasting == 1 else lasting * (1 - lasting**ahead) / (1 - lasting)
            out += (weights * slope)[:, phi == lasting].sum(axis=1, keepdims=True) * periods
        phase = (ahead - 1) % self.season
        return out * factors[rows, phase] + offsets[rows, phase]


def _slope(y: np.ndarray) -> np.ndarray:
    """Of each row's least-squares line."""
    t = np.where(np.isnan(y), np.nan, np.arange(y.shape[1]))
    t -= mean_present(t, 1)[:, None]
    return otherwise(ratio(np.nansum(t * (y - mean_present(y, 1)[:, None]), 1), np.nansum(t * t, 1)), 0)


def _seasonal(y: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """Factors for a row that keeps well above zero, and offsets for any other. Both shrink as far as they are noise."""
    if season == 1:
        return np.ones((len(y), 1)), np.zeros((len(y), 1))
    places, start = np.arange(y.shape[1]), (~np.isnan(y)).argmax(axis=1)[:, None]
    ends = np.minimum(np.maximum(places + season // 2, start + season - 1), y.shape[1] - 1)
    trend = Running(y).mean(np.arange(len(y))[:, None], ends, season)
    trend += _slope(np.where(ends == places + season // 2, trend, np.nan))[:, None] * (places - ends + (season - 1) / 2)
    multiplies = (np.fmin.reduce(np.fmin(y, trend), axis=1) > 0.1 * np.abs(mean_present(y, 1)))[:, None]
    swings = ((y - trend) / np.where(multiplies, trend, 1)).reshape(len(y), -1, season)

    weights = np.where(np.isnan(swings), 0, _FADING ** np.arange(swings.shape[1])[::-1, None])
    pattern = otherwise(ratio(np.nansum(weights * swings, 1), weights.sum(axis=1)), 0)
    counts = (weights > 0).sum(axis=1)
    noise = ratio(np.nansum((swings - pattern[:, None]) ** 2, (1, 2)), np.maximum(counts - 1, 0).sum(axis=1))
    noise *= mean_present(ratio((weights**2).sum(axis=1), weights.sum(axis=1) ** 2), 1)
    pattern -= pattern.mean(axis=1, keepdims=True)
    pattern *= otherwise(1 - ratio(noise, pattern.var(axis=1)), 0).clip(0, 1)[:, None]
    return np.where(multiplies, np.maximum(1 + pattern, 0.02), 1), np.where(multiplies, 0, pattern)
