"""Tables that are already in memory: pandas and Arrow frames, dicts of columns and lists of rows."""

import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.limits import check_width
from tabpilot.data.names import refuse_repeats
from tabpilot.errors import TabpilotError

_NATIVE = (str, bool, int, float, date, time, timedelta, Decimal, bytes, list, tuple, np.ndarray, np.generic)


def is_pandas(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def from_memory(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if is_pandas(source):
        names = _checked(source.columns)
        columns = zip(names, source.items(), strict=True)
        return pl.DataFrame([_from_pandas(name, column) for name, (_, column) in columns])
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    if isinstance(source, Mapping):
        columns = [v if hasattr(v, "__len__") and not isinstance(v, str) else [v] for v in source.values()]  # type: ignore[assignment]
        return from_columns(list(source), list(columns))
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        keys = list(dict.fromkeys(key for row in source for key in row))
        return from_columns(keys, [[row.get(key) for row in source] for key in keys])
    raise TabpilotError(
        f"Rows must be a path, a database's URL or a pandas or polars DataFrame, not {type(source).__name__}."
    )


def from_columns(names: Sequence[Any], columns: Sequence[Any]) -> pl.DataFrame:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise TabpilotError(f"The columns have from {min(lengths):,} to {max(lengths):,} values. They must be equal.")
    return pl.DataFrame([_from_values(name, values) for name, values in zip(_checked(names), columns, strict=True)])


def _checked(labels: Any) -> list[str]:
    names = [str(label) for label in labels]
    check_width(len(names))
    refuse_repeats(names)
    return names


def _from_pandas(name: str, column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if dtype.name == "category":
        codes = column.array.codes
        return _from_pandas(name, dtype.categories).extend_constant(None, 1).gather(codes.astype(np.int64))
    if hasattr(column.array, "__arrow_array__") and dtype.name.partition("[")[0] not in ("period", "interval"):
        return pl.Series(name, column.array.__arrow_array__())
    if dtype.kind in "mM":
        return pl.Series(name, column)
    return _from_values(name, column.to_numpy(object, na_value=None).tolist())


def _from_values(name: str, values: Any) -> pl.Series:
    """Values of one type keep it. A mixture becomes text, which is then read like a file's, so none is lost."""
    if isinstance(values, pl.Series) or (isinstance(values, np.ndarray) and values.dtype != object):
        return pl.Series(name, values)
    values = list(values)
    types = set(map(type, values)) - {type(None)}
    if types == {int, float}:
        return pl.Series(name, values, pl.Float64)
    if types == {Decimal}:
        places = {value.as_tuple().exponent for value in values if value is not None}
        types = types if len(places) == 1 and places.isdisjoint("nNF") else {object}
    if any(issubclass(kind, datetime) for kind in types) and len({getattr(v, "tzinfo", 0) for v in values if v}) > 1:
        types = {object}
    if len(types) <= 1 and all(issubclass(kind, _NATIVE) for kind in types):
        return pl.Series(name, values, strict=False)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
