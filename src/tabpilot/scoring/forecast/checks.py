"""What is refused or remarked on in the rows that a forecaster is given, in training and afterwards."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError, counted, listed
from tabpilot.findings import Finding
from tabpilot.scoring.forecast.layout import Layout, spoken
from tabpilot.scoring.forecast.panel import Entries, Panel, at
from tabpilot.scoring.forecast.question import Question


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
            f"{counted(repeats.sum(), 'row repeats', 'rows repeat')} a period of their series (first: row "
            f"{repeats.argmax() + 1}), and each period's rows are averaged. If they are different series, name what "
            "tells them apart in series_columns. If they should add up, total them first."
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


def history_findings(question: Question) -> list[Finding]:
    layout, latest = question.layout, question.latest
    counts = (~np.isnan(question.context(max(3, layout.season), latest))).sum(axis=1)
    stale = (latest >= 0) & (question.origins - latest > max(layout.horizon, 3))
    kinds = [
        ("new-series", latest < 0, "no history, so the forecast is a fallback: what is typical of similar series"),
        ("short-series", (latest >= 0) & (counts < 3), "too little recent history for more than a rough forecast"),
        ("stale-series", stale, "no recent values, so older ones are carried on as if nothing had ended"),
    ]
    findings = []
    for code, rows, what in kinds:
        if names := [spoken(question.panel.names[series]) for series in np.unique(question.series[rows])]:
            message = f"{counted(len(names), 'series has', 'series have')} {what}: {listed(names, 5)}."
            findings.append(Finding(code, tuple(key.name for key in layout.keys), message))
    return findings


def known_findings(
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


def skipped_findings(layout: Layout, panel: Panel, trained: int) -> list[Finding]:
    """A model forgets each call's history, so it is easy to give only the latest rows. `trained` is a tick."""
    since = trained + 1 - panel.first
    empty = np.flatnonzero(np.isnan(panel.y[:, since : panel.end]).all(axis=0))
    if not len(empty):
        return []
    message = (
        f"No series has a value in {len(empty):,} of the periods since training (first: "
        f"{layout.clock.spell(trained + 1 + empty[0])}). A model keeps no history from earlier calls, so give "
        f"every row after {layout.clock.spell(trained)}."
    )
    return [Finding("skipped-periods", (layout.clock.column.name,), message)]
