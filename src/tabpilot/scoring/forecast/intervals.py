"""Prediction intervals, from the errors of backtests."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabpilot.archive import Stored
from tabpilot.scoring.forecast.features import scale_periods
from tabpilot.scoring.forecast.panel import Running, mean_present, otherwise, ratio
from tabpilot.scoring.forecast.question import Question

_AMOUNTS_GROWTH = 0.75
"""Between counts, whose noise is the square root of their size, and amounts that vary by a share."""


@dataclass(frozen=True, eq=False)
class Intervals(Stored):
    """An interval reaches `reaches[step]` times its series' recent noise to either side.

    Until a series shows its own noise, that is taken to be `share` of its size. It is never under `least`.
    The noise grows as the forecast over that size, to the power `growth`, so a peak has a wider interval than a lull.
    """

    reaches: np.ndarray
    share: float = 0.0
    least: float = 0.0
    growth: float = 0.0

    @classmethod
    def of(cls, question: Question, values: np.ndarray, actual: np.ndarray, coverage: float, amounts: bool) -> Self:
        """From the errors of `values`, which answer the `question`. `actual` has NaN where it is not known.

        Their size is a power of the step, which a few windows can settle where a quantile for each step could not.
        """
        noise, size = cls(np.empty(0))._noise(question)
        shown = noise > 0
        share, typical = np.median([ratio(noise, size)[shown], noise[shown]], axis=1) if shown.any() else (0.1, 1e-9)
        unit = cls(np.ones(values.shape[1]), float(share), float(1e-3 * typical), _AMOUNTS_GROWTH * amounts)
        ratios, steps = ratio(np.abs(actual - values), unit.widths(question, values)), np.log(question.layout.steps)
        if not (ratios > 0).any():
            return replace(unit, reaches=np.zeros(len(steps)))
        sizes = mean_present(np.minimum(ratios, np.nanquantile(ratios, 0.99)))
        seen, paths = sizes > 0, int((~np.isnan(ratios)).any(axis=1).sum())
        power = np.polyfit(steps[seen], np.log(sizes[seen]), 1)[0] if seen.sum() > 1 else 0.25
        shape = np.exp(steps * np.clip((paths * power + 0.25) / (paths + 1), 0, 1))
        # The errors along one path move together, so it is the number of paths that says how sure the quantile is.
        reach = np.nanquantile(ratios / shape, coverage, method="higher") * (1 + 1.5 / paths)
        return replace(unit, reaches=reach * shape)

    def widths(self, question: Question, values: np.ndarray) -> np.ndarray:
        """Wider for a series whose last value is older than its origin."""
        stale = (question.places - question.latest[:, None]) / question.layout.steps
        noise, size = (part[:, None] for part in self._noise(question))
        height = otherwise(ratio(np.maximum(values, 0) + noise, size + noise), 1)
        return noise * height**self.growth * self.reaches * stale**0.25

    def _noise(self, question: Question) -> tuple[np.ndarray, np.ndarray]:
        """The mean change over a period or over a season, whichever is less, and the mean size."""
        y, series, latest = question.panel.y, question.series, question.latest
        periods = max(60, scale_periods(question.layout))
        size, changes = Running(np.abs(y)).mean(series, latest, periods), []
        for lag in {1, question.layout.season}:
            sums, counts = Running(np.abs(y[:, lag:] - y[:, :-lag])).totals(series, latest - lag, periods)
            doubt = np.maximum(4 - counts, 0)
            changes.append(
                np.where((counts > 3) | (lag == 1), (sums + doubt * self.share * size) / (counts + doubt), np.nan)
            )
        return np.maximum(otherwise(np.fmin.reduce(changes), 0), self.least), size
