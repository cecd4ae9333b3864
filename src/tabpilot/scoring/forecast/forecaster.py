"""A model that forecasts series."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import polars as pl

from tabpilot.archive import require, require_array
from tabpilot.data.names import match_columns
from tabpilot.data.schema import one_row_table
from tabpilot.data.sources import is_pandas, load_table
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding, warn
from tabpilot.metrics.score import Score
from tabpilot.scoring.forecast.intervals import Intervals
from tabpilot.scoring.forecast.layout import BETWEEN, Layout, spoken
from tabpilot.scoring.forecast.learnt import recipe_rows
from tabpilot.scoring.forecast.panel import Entries, Panel, at
from tabpilot.scoring.forecast.question import Member, Question
from tabpilot.scoring.model import Model
from tabpilot.scoring.steps import Step
from tabpilot.tasks.regression import Regression


@dataclass(frozen=True, eq=False)
class Forecast(Regression):
    name, default_metric = "forecast", "mae"

    def describe(self) -> str:
        return f"forecast of {self.target!r}"

    def bands(self, values: np.ndarray, widths: np.ndarray, newcomer: np.ndarray) -> np.ndarray:
        """The forecast, lower and upper bound, stacked. Where there is no value they are those of a `newcomer`."""
        values = self._floored(values)
        bands = np.stack([values, values - widths, values + widths], axis=-1)
        return self._floored(np.where(np.isnan(values)[..., None], newcomer, bands))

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

    `newcomer` is the forecast and interval for a series with no history.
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

    def forecast(self, future: Any = None, history: Any = None) -> Any:
        """The next `horizon` periods, as series, time and prediction columns.

        `future` holds the known columns' values, and says which series and times are wanted. `history` holds rows
        since training, or rows of new series; it is added to what the model keeps, for this call only.
        """
        layout, findings = self.layout, list[Finding]()
        panel = self.history if history is None else self._with(load_table(history), findings)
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
            message = f"{(~wanted).sum():,} rows of the future are left out, as they are not for {self._span(panel)}."
            findings.append(Finding("rows-dropped", (layout.clock.column.name,), message))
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

    def replay(self, table: pl.DataFrame, findings: list[Finding]) -> np.ndarray:
        """Forecast labelled rows as if they arrived one horizon at a time. Rows that were trained on get NaN."""
        layout, entries, panel = self.layout, self.layout.read(table, "future", findings), self._with(table, findings)
        end = self.history.first + self.history.end - panel.first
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
        values = sum(w * question.answered_by(member) for w, member in zip(self.weights, self.members, strict=True))
        task: Any = self.heads[0].task
        findings += _history_findings(question) + _known_findings(self.layout, rows.panel, series, origins, places)
        return task.bands(values, self.intervals.widths(question), self.newcomer)[
            pair, places - origins - self.layout.gap - 1
        ]


def usable_entries(layout: Layout, entries: Entries, findings: list[Finding]) -> Entries:
    """Without the rows that have no period, and with a finding for those that share one."""
    name, lost = layout.clock.column.name, np.isnan(entries.ticks)
    if lost.any():
        message = (
            f"{lost.sum():,} of {len(lost):,} rows are left out because their time in {name!r} is blank, unreadable "
            f"or outside the days and hours of the series (first: row {lost.argmax() + 1})."
        )
        findings.append(Finding("rows-dropped", (name,), message))
    cells = pl.DataFrame({"series": entries.names, "tick": entries.ticks})
    repeats = ~cells.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy() & ~lost
    if repeats.any():
        message = (
            f"{repeats.sum():,} rows repeat a period of their series (first: row {repeats.argmax() + 1}), and each "
            "period's rows are averaged. If they are different series, name what tells them apart in series_columns. "
            "If they should add up, total them first."
        )
        findings.append(Finding("duplicate-times", (name,), message))
        # The mean of two levels' codes is neither, so a period has its first row's level.
        first = cells.with_row_index().select(pl.col("index").first().over("series", "tick")).to_series().to_numpy()
        for values, column in zip([*entries.known.T, *entries.past.T], (*layout.known, *layout.past), strict=True):
            if column.kind == "category":
                values[:] = values[first]
    entries = entries.take(~lost)
    return replace(entries, ticks=entries.ticks.astype(np.int64))


def refuse_strays(layout: Layout, ticks: np.ndarray, positions: np.ndarray) -> None:
    """A mistyped year would otherwise decide which periods are forecast, or leave the backtests empty."""
    used = np.unique(ticks)
    if len(used) < 2 or (voids := np.diff(used)).max() <= max(len(used), 3 * layout.reach):
        return
    later = ticks > used[voids.argmax()]
    strays = later if later.mean() < 0.5 else ~later
    if strays.sum() <= max(2, len(ticks) / 200):
        raise TabpilotError(
            f"Row {positions[strays][0] + 1} is for {layout.clock.spell(ticks[strays][0])}, which is {voids.max():,} "
            f"periods from the other times in {layout.clock.column.name!r}. Mend or remove it."
        )


def _history_findings(question: Question) -> list[Finding]:
    layout, latest = question.layout, question.latest
    counts = (~np.isnan(question.context(max(3, layout.season), latest))).sum(axis=1)
    stale = (latest >= 0) & (question.origins - latest > max(layout.horizon, 3))
    kinds = [
        ("new-series", latest < 0, "have no history, so they get a fallback: what is typical of the other series"),
        ("short-series", (latest >= 0) & (counts < 3), "have too little recent history for more than a rough forecast"),
        ("stale-series", stale, "have no recent values, so they are forecast from older ones"),
    ]
    findings = []
    for code, rows, what in kinds:
        if names := [spoken(question.panel.names[series]) for series in np.unique(question.series[rows])]:
            message = f"{len(names):,} series {what}: {listed(names, 5)}."
            findings.append(Finding(code, tuple(key.name for key in layout.keys), message))
    return findings


def _known_findings(
    layout: Layout, panel: Panel, series: np.ndarray, origins: np.ndarray, places: np.ndarray
) -> list[Finding]:
    """Within a day, a forecast also reads the known values of the hours before it."""
    findings = []
    before = np.where(layout.clock.within_day & (places - origins > layout.gap + 1), places - 1, places)
    for column, layer in zip(layout.known, panel.known, strict=True):
        if (blank := np.isnan(at(layer, series, places) + at(layer, series, before))).any():
            message = (
                f"{blank.sum():,} of {len(blank):,} forecasts lack the value of {column.name!r} for their period"
                f"{' or the one before' * layout.clock.within_day}, and are made without it."
            )
            findings.append(Finding("missing-values", (column.name,), message))
    return findings
