"""Mistakes that can be caught before the long run starts."""

import numpy as np
import polars as pl

from tabpilot.data.infer import infer_column
from tabpilot.data.names import match_columns
from tabpilot.data.numbers import as_number
from tabpilot.data.schema import DateColumn, NumberColumn
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.settings import Settings


def named_columns(settings: Settings) -> list[str]:
    named = [*settings.role_columns, *settings.drop_columns, *settings.keep_columns, *settings.column_kinds]
    named += [*settings.series_columns, *settings.known_columns]
    return [*named, *settings.monotonic, *filter(None, [settings.time_column])]


def check_columns(table: pl.DataFrame, settings: Settings) -> None:
    for name in named_columns(settings):
        if name not in table:
            raise unknown("column", name, table.columns)
    if table.is_empty():
        raise TabpilotError("The training table has no rows.")


def check_companion(role: str, table: pl.DataFrame, needed: list[str]) -> None:
    """A validation or test table must have the training table's inputs and target."""
    if absent := [name for name in needed if name not in table]:
        raise TabpilotError(f"The {role} table lacks columns that the training table has: {listed(absent, 30)}.")
    if table.is_empty():
        raise TabpilotError(f"The {role} table has no rows.")


def read_weights(table: pl.DataFrame, column: str | None) -> np.ndarray:
    """A table that lacks the column weighs every row the same."""
    if column is None or column not in (table := match_columns(table, [column])):
        return np.ones(table.height)
    weights = as_number(table[column]).to_numpy()
    for fault, rows in [("negative", weights < 0), ("blank, infinite or not a number", ~np.isfinite(weights))]:
        if rows.any():
            raise TabpilotError(
                f"Weight column {column!r} is {fault} in {rows.sum():,} of {len(rows):,} rows (first: row "
                f"{rows.argmax() + 1}). Weights must be zero or more; use 0 to leave a row out."
            )
    return weights


def read_times(series: pl.Series) -> np.ndarray:
    """Numbers in time order, with NaN for a blank."""
    return parse_times(series).to_physical().cast(pl.Float64).to_numpy()


def parse_times(series: pl.Series) -> pl.Series:
    column = infer_column(series)
    if not isinstance(column, DateColumn | NumberColumn):
        example = series.first(ignore_nulls=True)
        raise TabpilotError(f"Time column {series.name!r} must hold dates or numbers, not values like {example!r}.")
    return column.parse(series)


def check_binary_settings(settings: Settings, tasks: list[str]) -> None:
    given = [name for name in ("positive_class", "threshold", "costs") if getattr(settings, name) is not None]
    if given and "binary" not in tasks:
        raise TabpilotError(f"The setting {given[0]} applies only to a binary task, and this one is {tasks[0]}.")
    if settings.monotonic and "multiclass" in tasks:
        raise TabpilotError(
            "The setting monotonic needs one prediction that can rise or fall, so not a multiclass task."
        )
