"""The cleaning that needs no code."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tabpilot.data.dates import as_date
from tabpilot.data.levels import TRUTHS, find_levels, level_codes
from tabpilot.data.text import as_text, is_text
from tabpilot.data.values import natural_type
from tabpilot.errors import TabpilotError, unknown

Columns = bool | str | Sequence[str]
"""True for every column, False for none, or their names."""


def without_duplicates(table: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """Keep the first of the rows that agree in `columns`."""
    return table.unique(_names(table, columns), keep="first", maintain_order=True)


def without_missing(table: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    return table.filter(~pl.any_horizontal(_is_missing(table[name]) for name in _names(table, columns)))


def with_filled(table: pl.DataFrame, fills: Any) -> pl.DataFrame:
    """`fills` is a fill for each named column, or one for every column that it suits."""
    if isinstance(fills, Mapping):
        return table.with_columns(_filled(table[name], fills[name], True) for name in _names(table, list(fills)))
    return table.with_columns(_filled(series, fills, False) for series in table)


def _names(table: pl.DataFrame, columns: Columns) -> list[str]:
    names = table.columns if isinstance(columns, bool) else [columns] if isinstance(columns, str) else list(columns)
    for name in names:
        if name not in table:
            raise unknown("column", name, table.columns)
    return names


def _is_missing(series: pl.Series) -> pl.Series:
    """What training would take for missing."""
    if is_text(series):
        return level_codes(series, find_levels(series).to_list()).is_null()
    return series.is_nan().fill_null(True) if series.dtype.is_float() else series.is_null()


def _filled(series: pl.Series, fill: Any, insist: bool) -> pl.Series:
    missing = _is_missing(series)
    if not missing.any():
        return series
    present = series.filter(~missing)
    if fill == "previous":
        return series.gather(pl.select(pl.when(~missing).then(pl.int_range(len(series))).forward_fill()).to_series())
    if fill == "mode":
        value = present.mode().sort().head(1)
    elif fill in ("mean", "median"):
        value = pl.Series([getattr(present, fill)()]) if series.dtype.is_numeric() else present.clear()
    else:
        value = _constant(fill, series, insist)
    if value.count():
        return pl.select(pl.when(missing).then(pl.lit(value).first()).otherwise(series).alias(series.name)).to_series()
    if insist:
        raise TabpilotError(
            f"Column {series.name!r}, of type {series.dtype}, cannot be filled with {fill!r}. "
            "Give a value of its own kind, or mean, median, mode or previous."
        )
    return series


def _constant(fill: Any, series: pl.Series, insist: bool) -> pl.Series:
    """The value in the column's own type, or nothing if it has no such meaning."""
    text = as_text(pl.Series(series.name, [fill]))
    value = natural_type(text)
    if series.dtype.is_numeric():
        whole = series.dtype.is_integer() and value.dtype.is_float() and value[0].is_integer()
        return value.cast(pl.Int64) if whole else value if value.dtype.is_numeric() else series.clear()
    if value.dtype.is_numeric() and not insist:
        return series.clear()
    if series.dtype in (pl.Date, pl.Datetime):
        zone = getattr(series.dtype, "time_zone", None)
        return as_date(text, zone=zone or "UTC").dt.replace_time_zone(zone).cast(series.dtype)
    if series.dtype == pl.Boolean:
        return text.str.to_lowercase().replace_strict(TRUTHS, default=None) == "1"
    return text if is_text(series) else series.clear()
