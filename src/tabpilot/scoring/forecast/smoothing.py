"""Exponential smoothing and the Theta method, on seasonally adjusted series.

Both fit each series as they forecast it, so newer history needs no training. In place of an optimiser they run a grid
of settings side by side, and average the forecasts by Akaike weights.
"""

from dataclasses import dataclass

import numpy as np

from tabpilot.archive import require
from tabpilot.kernels import kernel
from tabpilot.scoring.forecast.panel import Panel, Running, at, mean_present, otherwise, ratio
from tabpilot.scoring.forecast.question import Member, Question

_ALPHAS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
_TRENDS = ((0.0, 0.0, 0), (0.0, 1.0, 4), (0.1, 0.9, 5), (0.05, 0.98, 5), (0.3, 0.95, 5))
"""How fast the slope learns, how much of it lasts a period, and the charge for its parameters."""
_LONG_SEASON, LONGEST_SEASON = 60, 2_100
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
class Smoothing(Member):
    """ETS with no trend, a drift or a damped trend. With `theta`, simple smoothing plus half the mean slope."""

    season: int
    theta: bool = False

    def check(self) -> None:
        require(0 < self.season <= LONGEST_SEASON, "the season is out of range")

    def apply(self, x: Question) -> np.ndarray:
        parts = np.array_split(np.arange(len(x.series)), len(x.series) * context_periods(self.season) // 500_000 + 1)
        return np.concatenate([self._forecast(x.take(part)) for part in parts if len(part)])

    def _forecast(self, x: Question) -> np.ndarray:
        return self.extend(x.context(context_periods(self.season), x.latest), x.places - x.latest[:, None])

    def extend(self, y: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        """Each row's values so many periods `ahead` of its end. A row is a whole number of seasons, with a value."""
        factors, offsets = _seasonal(y, self.season)
        cycles = y.shape[1] // self.season
        y = (y - np.tile(offsets, cycles)) / np.tile(factors, cycles)

        # A slope that is learnt from one period to the next says nothing of the far future.
        trends = _TRENDS[: 1 if self.theta else 2 if self.season > _LONG_SEASON else None]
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
        out = (weights * level).sum(axis=1, keepdims=True) + np.zeros((len(y), ahead.shape[1]))
        if self.theta:
            lag = (weights * (1 - (1 - alpha) ** count) / alpha).sum(axis=1, keepdims=True)
            out += drift / 2 * (ahead - 1 + lag) * (count > 4)
        for lasting in np.unique(phi[phi > 0]):
            periods = ahead if lasting == 1 else lasting * (1 - lasting**ahead) / (1 - lasting)
            out += (weights * slope)[:, phi == lasting].sum(axis=1, keepdims=True) * periods
        phase = (ahead - 1) % self.season
        return out * factors[rows, phase] + offsets[rows, phase]


@dataclass(frozen=True, eq=False)
class TopDown(Smoothing):
    """A group's forecast times that of each series' share of it, since a total shows a trend or season more clearly.

    Series are grouped `by` one of the static columns, or else all together.
    """

    by: int | None = None

    def _forecast(self, x: Question) -> np.ndarray:
        out, periods, whole = super()._forecast(x), context_periods(self.season), x.whole or x.panel
        for origin in np.unique(x.origins):
            rows, places = np.flatnonzero(x.origins == origin), origin + np.arange(1 - periods, 1)
            peers = at(whole.y, np.arange(len(whole.y))[:, None], places + x.panel.first - whole.first)
            groups, group = np.unique(self._groups(x.panel)[x.series[rows]], return_inverse=True)
            totals = np.array([_index(peers[self._groups(whole) == one]) for one in groups])
            shares = ratio(at(x.panel.y, x.series[rows, None], places), totals[group])
            if (usable := (~np.isnan(shares)).sum(axis=1) > 3).any():
                used, group = np.unique(group[usable], return_inverse=True)
                ahead = x.layout.steps[None]
                out[rows[usable]] = self.extend(totals[used], ahead)[group] * self.extend(shares[usable], ahead)
        return out

    def _groups(self, panel: Panel) -> np.ndarray:
        return np.zeros(len(panel.y)) if self.by is None else otherwise(panel.static[self.by], -1)


def _index(y: np.ndarray) -> np.ndarray:
    """The total of some series over what those that are present usually add up to. Newcomers are left out."""
    counts = (~np.isnan(y)).sum(axis=1)
    y = y[counts > counts.max(initial=0) / 2]
    return ratio(np.nansum(y, axis=0), mean_present(y, 1) @ ~np.isnan(y))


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
