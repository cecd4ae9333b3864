"""Deciding what kind of thing each column holds."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.schema import CategoryColumn, Column, DateColumn, NumberColumn, Schema, TextColumn
from tabpilot.data.sources import load_table
from tabpilot.data.values import as_date, as_number, as_text, is_blank, natural_type
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

_DAYS = [mark.join(order) for mark in "/-." for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))] + ["%Y/%m/%d"]
_SPELLINGS = [day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")]
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|uuid|guid|key|row|unnamed: 0)$)|[a-z](Id|ID)$")


def read(source: Any) -> pl.DataFrame:
    """The table as `train` sees it: text that holds numbers, booleans or dates is given that type."""
    columns = []
    for series in map(natural_type, load_table(source)):
        dates = series.dtype == pl.String and _date_column(series)
        columns.append(dates.parse(series) if dates else series)
    return pl.DataFrame(columns)


def infer_schema(table: pl.DataFrame, kinds: Mapping[str, str], keep: Collection[str]) -> tuple[Schema, list[Finding]]:
    """The schema of every column but the identifiers. `kinds` and `keep` overrule what is inferred."""
    columns, findings = [], []
    for series in table:
        name, kind = series.name, kinds.get(series.name)
        if kind is None:
            series = natural_type(series)
        column = infer_column(series, kind)
        guessing = kind is None and name not in keep and table.width > 1
        if kind == "identifier" or (guessing and _is_identifier(series, column)):
            message = f"Column {name!r} identifies rows, so it is left out. To use it, name it in keep_columns."
            findings.append(Finding("identifier", (name,), message))
        else:
            columns.append(column)
    return Schema(tuple(columns)), findings


def infer_column(series: pl.Series, kind: str | None = None) -> Column:
    if kind == "number" or (kind is None and (series.dtype.is_numeric() or series.dtype == pl.Duration)):
        return _number_column(series)
    if kind in (None, "date") and (dates := _date_column(series, insist=kind == "date")):
        return dates
    text = as_text(series).drop_nulls().alias("level")
    if kind == "text" or (kind is None and _is_prose(text)):
        return TextColumn(series.name)
    counts = text.value_counts().sort("count", "level", descending=[True, False])
    return CategoryColumn(series.name, tuple(counts["level"]))


def _number_column(series: pl.Series) -> NumberColumn:
    values = as_number(series).to_numpy()
    values = values[np.isfinite(values)]
    crowded = len(values) > 0 and np.abs(values).min() > 1000 * np.ptp(values) > 0
    return NumberColumn(series.name, float(values.min()) if crowded else 0.0)


def _date_column(series: pl.Series, insist: bool = False) -> DateColumn | None:
    if series.dtype in (pl.Date, pl.Datetime):
        return DateColumn(series.name, zone=getattr(series.dtype, "time_zone", None) or "UTC")
    text = as_text(series).drop_nulls()
    if not insist and not text.head(50).str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d").any():
        return None
    text = text.filter(~is_blank(text)).unique(maintain_order=True)
    if not as_date(text, None, "UTC").has_nulls():
        return DateColumn(series.name)
    fitting = [s for s in _SPELLINGS if not text.head(20).str.to_datetime(s, strict=False).has_nulls()]
    fitting = [s for s in fitting if not text.str.to_datetime(s, strict=False).has_nulls()]
    if len(fitting) > 1:
        raise TabpilotError(
            f"The dates in column {series.name!r}, such as {text[0]!r}, could have the day or the month first. "
            "Write them as year-month-day, or make the column a category with column_kinds."
        )
    if insist and not fitting:
        raise TabpilotError(f"Column {series.name!r} cannot be read as dates (first value: {text[0]!r}).")
    return DateColumn(series.name, fitting[0]) if fitting else None


def _is_prose(text: pl.Series) -> bool:
    """Many different values of several words each. A Chinese or Japanese character counts as a word."""
    sample = text.gather_every(len(text) // 2000 + 1)
    words = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\s\p{Han}]+").to_numpy()
    return sample.n_unique() > max(20, 0.3 * len(sample)) and bool(words.mean() >= 4)


def _is_identifier(series: pl.Series, column: Column) -> bool:
    """All values differ, and they are labels, a counter, or whole numbers under a name like "id"."""
    if isinstance(column, CategoryColumn):
        return len(column.levels) >= max(20, 0.98 * series.count())
    if not isinstance(column, NumberColumn):
        return False
    values = as_number(series).drop_nulls().to_numpy()
    if len(values) < 20 or (values != np.floor(values)).any() or series.drop_nulls().n_unique() < len(values):
        return False
    return bool(np.ptp(values) < 2 * len(values) or _ID_NAME.search(series.name))
