"""A model that forecasts series."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import polars as pl

from tabpilot.archive import require, require_array
from tabpilot.data.frames import is_pandas
from tabpilot.data.names import match_columns
from tabpilot.data.schema import one_row_table
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError, counted, listed
from tabpilot.findings import Finding, warn
from tabpilot.metrics.score import Score
from tabpilot.scoring.forecast.checks import (
    history_findings,
    known_findings,
    refuse_strays,
    skipped_findings,
    usable_entries,
)
from tabpilot.scoring.forecast.intervals import Intervals
from tabpilot.scoring.forecast.layout import BETWEEN, Layout
from tabpilot.scoring.forecast.learnt import recipe_rows
from tabpilot.scoring.forecast.newcomers import newcomers
from tabpilot.scoring.forecast.panel import Entries, Panel
from tabpilot.scoring.forecast.question import Member, Question
from tabpilot.scoring.forecast.smoothing import TopDown
from tabpilot.scoring.model import Model
from tabpilot.scoring.steps import Step
from tabpilot.tasks.regression import Regression

_YEAR_10000 = np.datetime64("10000", "us").astype(float)


@dataclass(frozen=True, eq=False)
class Forecast(Regression):
    name, default_metric = "forecast", "mae"

    def describe(self) -> str:
        return f"forecast of {self.target!r}"

    def bands(self, values: np.ndarray, widths: np.ndarray, newcomers: np.ndarray) -> np.ndarray:
        """The forecast, lower and upper bound, stacked. A series with no values has its row of `newcomers`."""
        values = self._floored(values)
        bands = np.stack([values, values - widths, values + widths], axis=-1)
        return self._floored(np.where(np.isnan(values)[..., None], newcomers[:, None], bands))

    def answer(self, p: np.ndarray) -> dict[str, Any]:
        return dict(zip([self.target, f"{self.target}.lower", f"{self.target}.upper"], p.T, strict=True))


@dataclass(frozen=True)
class ForecastScore(Score):
    """The baseline is the seasonal naive forecast."""

    def __str__(self) -> str:
        return super().__str__().replace("a constant guess", "the seasonal naive")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Forecaster(Model):
    """Blends `members` by `weights`. `history` is each series' recent past, and its own `graph` is empty.

    `newcomer` is the forecast and interval for a series with no history and no peers.
    """

    layout: Layout
    history: Panel
    members: tuple[Step, ...]
    weights: np.ndarray
    intervals: Intervals
    coverage: float
    newcomer: np.ndarray

    def check(self) -> None:
        layout, history = self.layout, self.history
        require(len(self.heads) == 1 and isinstance(self.heads[0].task, Forecast), "the task is not a forecast")
        require(self.members and all(isinstance(one, Member) for one in self.members), "a member cannot forecast")
        require_array(self.weights, "weights", np.floating, len(self.members))
        require_array(self.intervals.reaches, "reaches", np.floating, layout.horizon)
        require_array(self.newcomer, "newcomer", np.floating, 3)
        for part in ("known", "past", "static"):
            require(len(getattr(layout, part)) == len(getattr(history, part)), f"the {part} columns do not match")
        require(all(name.count(BETWEEN) >= len(layout.keys) - 1 for name in history.names), "a name lacks a key")
        groupings = [one.by for one in self.members if isinstance(one, TopDown) and one.by is not None]
        require(all(0 <= by < len(layout.static) for by in groupings), "a member groups by a column that is not there")
        ends = layout.clock.moments_at(history.first + np.array([0, history.end + layout.reach], np.int64))
        require(
            (np.abs(ends) < (2**63 if layout.clock.unit == "number" else _YEAR_10000)).all(), "a time is too far off"
        )

    def forecast(self, future: Any = None, history: Any = None) -> Any:
        """The next `horizon` periods, as series, time and prediction columns.

        `future` holds the known columns' values, and says which series and times are wanted. `history` holds rows
        since training, or rows of new series; it is added to what the model keeps, for this call only.
        """
        layout, findings = self.layout, list[Finding]()
        panel = self.history if history is None else self._with(load_table(history), findings)
        findings += skipped_findings(layout, panel, self.history.first + self.history.end)
        if future is None:
            if layout.known:
                raise TabpilotError(
                    f"This forecast needs the future values of {listed(column.name for column in layout.known)}. "
                    f"Give future, a table of {listed(self.columns)} for {self._span(panel)}."
                )
            series = np.flatnonzero(panel.latest[:, -1] >= 0)
            places = np.tile(panel.end + layout.steps, len(series))
            rows = layout.cells(panel, np.repeat(series, layout.horizon), places)
        else:
            rows = self._for_each_series(load_table(future), panel)
        entries = self._future(rows, findings)
        wanted = np.isin(entries.ticks - panel.first - panel.end, layout.steps)
        if not wanted.any():
            raise TabpilotError(f"No row of the future is for {self._span(panel)}. To move on, give newer history.")
        if not wanted.all():
            message = f"Left out of the future, as not for {self._span(panel)}: {counted(int((~wanted).sum()), 'row')}."
            findings.append(Finding("rows-dropped", (layout.clock.column.name,), message, "note"))
        entries = entries.take(wanted)
        answers = self.tabulate([self._ahead(panel, entries, findings)])
        answers = pl.DataFrame([*layout.key_table(entries.names), layout.clock.times(entries.ticks), *answers])
        warn(findings)
        return answers.to_pandas() if is_pandas(future) or is_pandas(history) else answers

    def predict_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if not hasattr(row, "items"):
            return super().predict_row(row)  # It says what is wrong.
        return self.predict(one_row_table({str(name): value for name, value in row.items()})).row(0, named=True)

    def score_table(self, table: pl.DataFrame) -> tuple[list[np.ndarray], list[Finding]]:
        findings: list[Finding] = []
        return [self._ahead(self.history, self._future(table, findings), findings)], findings

    def replay(self, table: pl.DataFrame, findings: list[Finding], origin: int | None = None) -> np.ndarray:
        """Forecast labelled rows as if they arrived one horizon at a time. Rows that were trained on get NaN.

        With an `origin`, the first forecast is made at that tick, and not at the end of training.
        """
        layout, entries, panel = self.layout, self.layout.read(table, "future", findings), self._with(table, findings)
        end = (self.history.first + self.history.end if origin is None else origin) - panel.first
        places, out = entries.ticks - panel.first, np.full((len(table), 3), np.nan)
        if not (later := places > end).any():
            last = layout.clock.spell(panel.first + end)
            raise TabpilotError(f"The model was trained up to {last}, and no row is later. Evaluate it on later rows.")
        origins = end + (places - end - layout.gap - 1) // layout.horizon * layout.horizon
        rows = Question(layout, panel, panel.find(entries.names)[later], origins[later].astype(np.intp))
        out[later] = self._bands(rows, places[later].astype(np.intp), findings)
        return out

    def example_rows(self, count: int) -> pl.DataFrame:
        """Rows that `predict` can answer: the periods ahead, with each series' last values of the known columns."""
        history, layout = self.history, self.layout
        series, step = np.divmod(np.arange(count), layout.horizon)
        series = np.resize(np.flatnonzero(history.latest[:, -1] >= 0), count)[series]
        rows = recipe_rows(layout, history, series, history.latest[series, -1])
        return rows.with_columns(layout.clock.times(history.first + history.end + layout.steps[step]))

    def score_block(self, block: Any, parsed: Any) -> NoReturn:
        raise TabpilotError(
            "This does not apply to a forecaster, which reads history. Use forecast, predict or evaluate."
        )

    def _with(self, table: pl.DataFrame, findings: list[Finding]) -> Panel:
        entries = self.layout.read(table, "history", findings)
        positions = np.flatnonzero(~np.isnan(entries.ticks))
        entries, kept = usable_entries(self.layout, entries, findings), np.arange(self.history.end + 1)
        refuse_strays(
            self.layout, np.append(entries.ticks, self.history.first + kept), np.pad(positions, (0, len(kept)))
        )
        return self.history.updated(entries)

    def _future(self, table: pl.DataFrame, findings: list[Finding]) -> Entries:
        entries, name = self.layout.read(table, "future", findings), self.layout.clock.column.name
        for row in np.flatnonzero(np.isnan(entries.ticks))[:1].tolist():
            raise TabpilotError(
                f"Row {row + 1} has {match_columns(table, [name])[name][row]!r} in {name!r}, which is not a time, "
                "or falls on a day or hour that the series never have."
            )
        return replace(entries, ticks=entries.ticks.astype(np.int64))

    def _for_each_series(self, future: pl.DataFrame, panel: Panel) -> pl.DataFrame:
        """A future that names no series, such as a calendar, holds for them all."""
        future = match_columns(future, self.columns)
        if not self.layout.keys or any(key.name in future for key in self.layout.keys):
            return future
        keys = pl.DataFrame(self.layout.key_table(pl.Series(panel.names)))
        return keys.join(future, how="cross", maintain_order="left_right")

    def _span(self, panel: Panel) -> str:
        first, last = (self.layout.clock.spell(panel.first + panel.end + step) for step in self.layout.steps[[0, -1]])
        return first if first == last else f"{first} to {last}"

    def _ahead(self, panel: Panel, entries: Entries, findings: list[Finding]) -> np.ndarray:
        if not len(entries.ticks):
            return np.empty((0, 3))
        layout, series, places, end = self.layout, panel.find(entries.names), entries.ticks - panel.first, panel.end
        past = places <= np.where(series < 0, -1, panel.latest[series, -1])
        for wrong, why in [
            (past, "the history already reaches that far. For backtests, see holdout_predictions"),
            (
                places > end + layout.reach,
                "that is past the horizon. Give forecast newer history, or train with a longer one",
            ),
        ]:
            if wrong.any():
                raise TabpilotError(
                    f"Row {wrong.argmax() + 1} is for {layout.clock.spell(entries.ticks[wrong][0])}, and the model "
                    f"forecasts {self._span(panel)}: {why}."
                )
        cells = pl.DataFrame({"series": entries.names, "tick": entries.ticks})
        if layout.known and cells.n_unique() < cells.hstack(pl.from_numpy(entries.known, orient="row")).n_unique():
            raise TabpilotError(
                f"Two rows for one series and period differ in {listed(column.name for column in layout.known)}. "
                "Ask for each scenario in a call of its own."
            )
        origins = np.minimum(end, places - layout.gap - 1)
        asked = panel.take(np.unique(series[series >= 0])).updated(entries)
        shift = panel.first - asked.first
        rows = Question(layout, asked, asked.find(entries.names), origins + shift, panel)
        return self._bands(rows, places + shift, findings)

    def _bands(self, rows: Question, places: np.ndarray, findings: list[Finding]) -> np.ndarray:
        """The forecast for one of `places` from each of `rows`, many of which share a series and an origin."""
        series, origins = rows.series, rows.origins
        span = np.ptp(origins) + 1
        pairs, pair = np.unique(series * span + origins - origins.min(), return_inverse=True)
        question = replace(rows, series=pairs // span, origins=pairs % span + origins.min())
        values: Any = sum(w * question.answered_by(one) for w, one in zip(self.weights, self.members, strict=True))
        task: Any = self.heads[0].task
        findings += history_findings(question) + known_findings(self.layout, rows.panel, series, origins, places)
        bands = task.bands(values, self.intervals.widths(question, values), newcomers(question, self.newcomer))
        return bands[pair, places - origins - self.layout.gap - 1]
