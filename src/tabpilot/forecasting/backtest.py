"""Rolling windows of the real horizon: earlier ones to choose on, and the last for the score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tabpilot.errors import TabpilotError, counted
from tabpilot.forecasting.periods import describe_period
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.newcomers import newcomers, recent_values, typical
from tabpilot.scoring.forecast.panel import Panel, at
from tabpilot.scoring.forecast.question import Question

_FEWEST_BEFORE, _MOST_WINDOWS, _MOST_PATHS, _MOST_ROWS = 4, 40, 30_000, 400_000


def plan_origins(layout: Layout, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The origins of the search windows and of the audit windows, in order."""
    count, periods, horizon = len(panel.names), panel.end + 1, layout.horizon
    filled = (~np.isnan(panel.y)).any(axis=0)
    if filled[: max(periods - layout.reach, 0)].sum() < _FEWEST_BEFORE + layout.gap:
        raise TabpilotError(
            f"The series span {counted(periods, 'period')} of {describe_period(layout.clock)}. To be tested, a horizon "
            f"of {horizon:,}{f' after a gap of {layout.gap:,}' * bool(layout.gap)} needs at least "
            f"{layout.reach + layout.gap + _FEWEST_BEFORE:,} with values. Give more history or a shorter horizon."
        )
    most = int(np.clip(min(_MOST_PATHS / count, _MOST_ROWS / count / horizon), 2, _MOST_WINDOWS))
    # One window of a few series is too little to score on.
    audits = int(np.clip(min(max(1000 / count / horizon, 6 / count), 0.12 * periods / horizon), 1, most))
    audit = panel.end - layout.reach - horizon * np.arange(audits)[::-1]
    earliest, latest = int(0.6 * (audit[0] - layout.gap)), audit[0] - layout.reach
    search = np.arange(latest, earliest - 1, -horizon)
    search = search[filled[search[:, None] + layout.steps].any(axis=1)]
    if len(search) > 1:
        return search[:most][::-1], audit
    # Short series get windows that overlap, and that stop where the audit starts.
    latest = max(latest, (earliest + audit[0] - layout.gap) // 2)
    return np.unique(np.linspace(earliest, latest, 3).astype(int)), audit


@dataclass(frozen=True)
class Backtest:
    """Each series of `question` is a *path* in one `window`. The first `searched` windows guide choices.

    `actual` is (paths, horizon), with NaN where there is nothing to score.
    """

    question: Question
    origins: np.ndarray
    searched: int
    window: np.ndarray
    actual: np.ndarray

    @classmethod
    def of(cls, layout: Layout, panel: Panel, search: np.ndarray, audit: np.ndarray) -> Self:
        origins = np.concatenate([search, audit])
        window, series = np.divmod(np.arange(len(origins) * len(panel.names)), len(panel.names))
        places = origins[window][:, None] + layout.steps
        actual = at(panel.y, series[:, None], places)
        actual[(window < len(search))[:, None] & (places > audit[0])] = np.nan
        paths = ~np.isnan(actual).all(axis=1)
        question = Question(layout, panel, series[paths], origins[window[paths]])
        backtest = cls(question, origins, len(search), window[paths], actual[paths])
        if not backtest.choosing.any():
            times = " to ".join(layout.clock.spell(panel.first + place) for place in (search[0], audit[0]))
            raise TabpilotError(f"No series has values from {times} and before, so models cannot be compared there.")
        return backtest

    @cached_property
    def audit(self) -> np.ndarray:
        return self.window >= self.searched

    @cached_property
    def choosing(self) -> np.ndarray:
        """The paths of the search that have a history, which are those on which candidates differ."""
        return ~self.audit & (self.question.latest >= 0)

    @cached_property
    def newcomers(self) -> np.ndarray:
        """For each path, what a series with no history would be given."""
        layout, panel = self.question.layout, self.question.panel
        by_window = np.array([typical(recent_values(layout, panel, origin)) for origin in self.origins])
        return newcomers(self.question, by_window[self.window])

    def stages(self, refits: int) -> list[np.ndarray]:
        """The paths that each fit forecasts. A fit sees nothing after the earliest of their origins."""
        groups = [*np.array_split(np.arange(self.searched), refits), np.arange(self.searched, len(self.origins))]
        return [paths for group in groups if len(paths := np.flatnonzero(np.isin(self.window, group)))]

    def describe(self) -> str:
        audits, horizon = len(self.origins) - self.searched, self.question.layout.horizon
        last = "the latest is" if audits == 1 else f"the latest {audits} are"
        return f"{counted(len(self.origins), 'rolling window')} of {counted(horizon, 'period')}; {last} the audit"
