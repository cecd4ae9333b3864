"""From the methods' backtests to a blend, its intervals, and a score that no choice has flattered."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tabpilot.data.names import unused_name
from tabpilot.forecasting.backtest import Backtest
from tabpilot.forecasting.blend import choose_weights
from tabpilot.metrics.catalogue import Metric
from tabpilot.metrics.forecast import forecast_panel, measure, seasonal_scales
from tabpilot.metrics.intervals import resampled_weights, student_reach, units_of
from tabpilot.scoring.forecast.forecaster import Forecast, ForecastScore
from tabpilot.scoring.forecast.intervals import Intervals


@dataclass(frozen=True)
class Judge:
    """An *output* is a method's (paths, horizon) values for the backtest."""

    backtest: Backtest
    task: Forecast
    metric: Metric
    coverage: float

    @cached_property
    def scales(self) -> np.ndarray:
        """Each series' seasonal scale, from before the audit."""
        question = self.backtest.question
        return seasonal_scales(
            question.panel.y[:, : self.backtest.origins[self.backtest.searched] + 1], question.layout.season
        )

    def cells(self, paths: np.ndarray) -> tuple[np.ndarray, ...]:
        """The path and step of each value that can be scored."""
        return np.nonzero(paths[:, None] & ~np.isnan(self.backtest.actual))

    def value(self, values: np.ndarray, cells: tuple[np.ndarray, ...], w: np.ndarray | None = None) -> float:
        scales = self.scales[self.backtest.question.series[cells[0]]]
        return measure(self.metric, self.backtest.actual[cells], values[cells], scales, w)

    def search_score(self, output: np.ndarray) -> float:
        return self.value(self.task.finish(output), self.cells(self.backtest.choosing))

    def weights(self, outputs: list[np.ndarray]) -> np.ndarray:
        cells = self.cells(self.backtest.choosing)
        series, y = self.backtest.question.series[cells[0]], self.backtest.actual[cells]
        scales = self.scales[series]
        forecasts = np.array([output[cells] for output in outputs])

        def error(rows: np.ndarray, values: np.ndarray) -> float:
            return self.metric.error(measure(self.metric, y[rows], self.task.finish(values), scales[rows]))

        return choose_weights(forecasts, self.backtest.window[cells[0]], series, error)

    def intervals(self, output: np.ndarray, paths: np.ndarray) -> Intervals:
        paths = paths & (self.backtest.question.latest >= 0)
        question, values = self.backtest.question.take(paths), self.task.finish(output[paths])
        return Intervals.of(question, values, self.backtest.actual[paths], self.coverage, self.task.floor is not None)

    def bands(self, output: np.ndarray) -> np.ndarray:
        """(paths, horizon, 3), with intervals that the audit had no part in."""
        widths = self.intervals(output, self.backtest.choosing).widths(self.backtest.question, output)
        return self.task.bands(output, widths, self.backtest.newcomers)

    def panel(self, bands: np.ndarray) -> dict[str, float]:
        """Every metric on the audit."""
        cells = self.cells(self.backtest.audit)
        scales = self.scales[self.backtest.question.series[cells[0]]]
        return forecast_panel(self.backtest.actual[cells], bands[cells], scales, self.coverage)

    def score(self, values: np.ndarray, baseline: np.ndarray) -> tuple[ForecastScore, bool]:
        """The audit's score, and whether it beats the `baseline` by more than chance.

        Resampling paths cannot see what all series suffer at once, so the interval is at least as wide as the
        differences between the latest windows imply.
        """
        backtest, cells = self.backtest, self.cells(self.backtest.audit)
        value, naive = self.value(values, cells), self.value(baseline, cells)
        units = units_of(cells[0], len(cells[0]))
        draws = resampled_weights(np.ones(len(units)), units, 30)
        by_path = [(self.value(values, cells, w), self.value(baseline, cells, w)) for w in draws]
        audits = len(backtest.origins) - backtest.searched
        latest = np.unique(backtest.window)[-max(6, 2 * audits) :]
        windows = [self.cells(backtest.window == window) for window in latest]
        by_window = [(self.value(values, its), self.value(baseline, its)) for its in windows]

        def reaches(pairs: list[tuple[float, float]], count: int) -> np.ndarray:
            ours, theirs = np.array([pair for pair in pairs if np.isfinite(pair).all()] or [(np.nan, np.nan)]).T
            return student_reach(max(count - 1, 1)) * np.std([ours, ours - theirs], axis=1) * (1 + 1 / len(ours))

        reach, lead = np.fmax(reaches(by_path, units.max() + 1), reaches(by_window, len(windows)) / audits**0.5)
        low, high = np.clip([value - reach, value + reach], *self.metric.bounds).tolist()
        better = self.metric.error(naive) - self.metric.error(value) > lead + 1e-12
        return ForecastScore(self.metric.name, value, low, high, naive, len(units)), bool(better)

    def holdout(self, bands: np.ndarray, rows: np.ndarray) -> pl.DataFrame:
        """Every backtest forecast. `row` counts from 0 in the training table, and `fold` is the window."""
        question = self.backtest.question
        cells = self.cells(np.ones(len(bands), bool))
        series, places = question.series[cells[0]], question.places[cells]
        table = question.layout.cells(question.panel, series, places).with_columns(**self.task.answer(bands[cells]))
        own = {
            "row": rows[series, places],
            "fold": self.backtest.window[cells[0]],
            "step": question.layout.steps[cells[1]],
        }
        return pl.DataFrame({unused_name(name, table.columns, "_"): values for name, values in own.items()}).hstack(
            table
        )
