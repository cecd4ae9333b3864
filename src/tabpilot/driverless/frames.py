"""Between polars and datatable."""

import os
from typing import Any

import datatable as dt
import numpy as np
import polars as pl

from tabpilot.data.sources import load_table

DAY, MOMENT = "%Y-%m-%d", "%Y-%m-%d %H:%M:%S"


def date_formats(table: pl.DataFrame, with_time: bool = False) -> dict[str, str]:
    """Dates reach recipes as text, in these formats."""
    dates = [column.cast(pl.Datetime) for column in table if column.dtype in (pl.Date, pl.Datetime)]
    return {one.name: MOMENT if with_time or (one != one.dt.truncate("1d")).any() else DAY for one in dates}


def to_frame(table: pl.DataFrame, formats: dict[str, str], blank: str | None = None) -> dt.Frame:
    """A copy that the recipe may write to. Missing text becomes `blank`."""
    return dt.cbind(*(_column(column, formats.get(column.name), blank) for column in table))


def _column(column: pl.Series, spelling: str | None, blank: str | None) -> dt.Frame:
    names = [column.name]
    if column.dtype.is_float():
        return dt.Frame(column.to_numpy().copy(), names=names)
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return dt.Frame([column.to_list()], names=names, stype=dt.int64 if column.dtype.is_integer() else dt.bool8)
    text = column.dt.strftime(spelling) if spelling else column.cast(pl.String)
    return dt.Frame([(text if blank is None else text.fill_null(blank)).to_list()], names=names, stype=dt.str32)


def to_array(result: Any) -> Any:
    """A Frame as an array, even if it mixes text and numbers. Anything else is left as it is."""
    if not isinstance(result, dt.Frame):
        return result
    if any(kind.is_string for kind in result.types):
        return np.array(result.to_list(), object).T
    return result.to_numpy()


def to_table(made: Any, blank: str | None) -> pl.DataFrame:
    """Text that is `blank` becomes missing again."""
    if isinstance(made, str | os.PathLike):
        made = dt.fread(made)
    if isinstance(made, np.ndarray):
        made = dt.Frame(made)
    table = load_table(made.to_dict() if isinstance(made, dt.Frame) else made)
    return table if blank is None else table.with_columns(pl.col(pl.String).replace(blank, None))
