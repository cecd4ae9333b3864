"""From the user's table to a layout and a panel, with what was noticed on the way."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from tabpilot.data.infer import infer_column, infer_schema
from tabpilot.data.schema import Column, NumberColumn, Schema
from tabpilot.data.text import unread_rows
from tabpilot.data.values import natural_type
from tabpilot.errors import TabpilotError, counted, listed
from tabpilot.findings import Finding
from tabpilot.forecasting.periods import infer_clock
from tabpilot.scoring.forecast.checks import refuse_strays, usable_entries
from tabpilot.scoring.forecast.layout import Layout, series_names
from tabpilot.scoring.forecast.panel import Panel
from tabpilot.settings import Settings


@dataclass(frozen=True)
class Series:
    """`rows` holds, for each cell of the panel, a row of the table that it came from."""

    layout: Layout
    panel: Panel
    rows: np.ndarray

    @classmethod
    def of(cls, table: pl.DataFrame, settings: Settings, findings: list[Finding]) -> Self:
        layout = _layout(table, settings, findings)
        entries = layout.read(table, "history", findings)
        positions = np.flatnonzero(~np.isnan(entries.ticks))
        entries = usable_entries(layout, entries, findings)
        if (blank := np.isnan(entries.y)).all():
            raise TabpilotError(f"Target {layout.target.name!r} has no values: it is blank in every row with a time.")
        if blank.any():
            message = (
                f"The target {layout.target.name!r} is blank or infinite in {blank.sum():,} of {len(blank):,} rows, "
                f"which count as gaps (first: row {positions[blank][0] + 1})."
            )
            findings.append(Finding("rows-dropped", (layout.target.name,), message))
        inside = (entries.ticks >= entries.ticks[~blank].min()) & (entries.ticks <= entries.ticks[~blank].max())
        entries, positions = entries.take(inside), positions[inside]
        refuse_strays(layout, entries.ticks, positions)
        panel = Panel.of(entries)
        rows = np.zeros(panel.y.shape, np.int64)
        rows[panel.find(entries.names), entries.ticks - panel.first] = positions
        findings += _shape_findings(layout, panel)
        return cls(layout, panel, rows)


def _layout(table: pl.DataFrame, settings: Settings, findings: list[Finding]) -> Layout:
    assert settings.time_column and settings.horizon
    keys: Any = tuple(infer_column(table[name], "category") for name in settings.series_columns)
    names = series_names(table, keys)
    clock = infer_clock(table[settings.time_column], names)
    inputs = table.drop(*{*settings.target, settings.time_column, *settings.series_columns, *settings.drop_columns})
    schema, noticed = infer_schema(inputs, settings.column_kinds, [*settings.keep_columns, *settings.known_columns])
    findings += noticed
    columns = [column for column in schema.columns if column.kind in ("number", "category")]
    if unused := tuple(column.name for column in schema.columns if column not in columns):
        message = f"A forecast reads no text and no other dates, so these are left out: {listed(unused)}."
        findings.append(Finding("unused-column", unused, message, "note"))
    known = tuple(column for column in columns if column.name in settings.known_columns)
    others = [column for column in columns if column not in known]
    static = _constant_within(others, table, names)
    past = tuple(column for column in others if column not in static)
    if past:
        message = (
            f"Only the past of {listed(column.name for column in past)} is used. If you will know a column's future "
            "values when you forecast, name it in known_columns."
        )
        findings.append(Finding("past-only", tuple(column.name for column in past), message, "note"))
    whole = tuple(key.name for key in keys if natural_type(table[key.name]).dtype.is_integer())
    target = _target(table[settings.target[0]])
    return Layout(target, clock, keys, whole, (*keys, *static), known, past, settings.horizon, settings.gap)


def _target(values: pl.Series) -> NumberColumn:
    if values.dtype.is_temporal() or values.dtype.is_nested():
        raise TabpilotError(f"Target {values.name!r} holds {values.dtype} values. A forecast needs numbers.")
    column: Any = infer_column(values, "number")
    if len(wrong := unread_rows(values, column.parse(values))):
        raise TabpilotError(
            f"Target {values.name!r} must hold numbers for a forecast, but row {wrong[0] + 1} has {values[wrong[0]]!r}."
        )
    return replace(column, origin=0.0)


def _constant_within(columns: list[Column], table: pl.DataFrame, names: pl.Series) -> list[Column]:
    def constant(column: Column) -> bool:
        # A blank counts as a value, or a flag that is set late would be known from the start.
        frame = pl.DataFrame({"name": names, "value": Schema((column,)).encode(table).block[:, 0]})
        return frame.n_unique() == frame["name"].n_unique()

    return list(filter(constant, columns))


def _shape_findings(layout: Layout, panel: Panel) -> list[Finding]:
    present, target, findings = ~np.isnan(panel.y), (layout.target.name,), []
    seen = present.any(axis=1)
    starts, ends = present.argmax(axis=1)[seen], panel.latest[seen, -1]
    if gaps := int((spans := (ends - starts + 1).sum()) - present.sum()):
        message = (
            f"{gaps:,} of {spans:,} periods have no value. They count as unknown, not as zero, and lags count periods, "
            "not rows. If an absent row means zero, add it."
        )
        findings.append(Finding("gaps", target, message, "warning" if gaps > spans / 4 else "note"))
    if starts.any() or np.ptp(ends):
        message = (
            f"Of {len(starts):,} series, {np.count_nonzero(starts):,} start late and {(ends < panel.end).sum():,} end "
            f"early. All are forecast for the periods after {layout.clock.spell(panel.first + panel.end)}, unless "
            "you give a future that names only some."
        )
        findings.append(Finding("unequal-series", tuple(key.name for key in layout.keys), message, "note"))
    if sparse := int(((panel.y == 0).sum(axis=1) > present.sum(axis=1) / 3).sum()):
        message = (
            f"{counted(sparse, 'series is', 'series are')} zero in over a third of all periods. Under an absolute "
            "error such as mae, the best forecast is often zero. For the rate of demand, which adds up over periods, "
            "set metric to rmse."
        )
        findings.append(Finding("intermittent", target, message, "note"))
    return findings
