"""From whatever the user hands over to a polars table. Columns of a text file stay text here."""

import csv
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError, listed


def is_pandas(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def load_table(source: Any) -> pl.DataFrame:
    """Take a path, a pandas or polars frame, a dict of columns or a list of rows."""
    if isinstance(source, str | os.PathLike):
        return _read_file(Path(source))
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if is_pandas(source):
        _refuse_repeats([str(name) for name in source.columns])
        return pl.DataFrame([_from_pandas(column).alias(str(name)) for name, column in source.items()])
    if isinstance(source, Mapping) or (isinstance(source, list) and all(isinstance(r, Mapping) for r in source)):
        return pl.DataFrame(source, strict=False, infer_schema_length=None)
    raise TabpilotError(f"Rows must be a path or a pandas or polars DataFrame, not {type(source).__name__}.")


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype == np.dtype(object) or column.dtype == "category":
        values = column.astype(object).where(column.notna(), None).tolist()
        mixed = len({type(value) for value in values} - {type(None)}) > 1
        return pl.Series([None if value is None else str(value) for value in values] if mixed else values)
    return pl.Series(column)


def _read_file(path: Path) -> pl.DataFrame:
    if not path.is_file():
        raise TabpilotError(f"There is no file {path}.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return pl.read_parquet(path, glob=False)
        with path.open(encoding="utf-8-sig", newline="") as file:
            _refuse_repeats(next(csv.reader(file), []))
        return pl.read_csv(path, infer_schema=False, glob=False)
    except (OSError, UnicodeError, csv.Error, pl.exceptions.PolarsError) as error:
        raise TabpilotError(f"Cannot read {path}: {str(error).splitlines()[0]}") from error


def _refuse_repeats(names: list[str]) -> None:
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise TabpilotError(f"More than one column is named {listed(repeated)}. Give each its own name.")
