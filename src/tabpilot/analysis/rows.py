"""Labelled rows, with the columns that have a role, in the forms that tabpilot and other libraries take."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl

from tabpilot.analysis.arrays import as_columns
from tabpilot.data.frames import is_pandas
from tabpilot.data.names import match_columns
from tabpilot.data.sources import Source, as_source, load_table
from tabpilot.data.text import as_text, is_blank
from tabpilot.data.typed import load_typed
from tabpilot.data.values import natural_type
from tabpilot.errors import TabpilotError, unknown
from tabpilot.experiment.checks import parse_times, read_times, read_weights
from tabpilot.findings import Finding, warn


@dataclass(frozen=True, eq=False)
class Rows:
    """`roles` names the weight, group and time columns. `native` is the user's own pandas frame or matrix."""

    table: pl.DataFrame
    targets: tuple[str, ...]
    roles: Mapping[str, str]
    native: Any = None

    @classmethod
    def of(cls, source: Any, target: Any = None, **columns: str | None) -> Self:
        """`target` is a column's name, or the actual values themselves. The keywords are roles."""
        is_matrix = isinstance(source, np.ndarray) or hasattr(source, "tocsr")
        if is_matrix:
            table = pl.DataFrame(as_columns(source, "x") if isinstance(source, np.ndarray) else [])
            source = source if isinstance(source, np.ndarray) else source.tocsr()
        else:
            table = load_table(source)
        targets: tuple[str, ...]
        if target is None or isinstance(target, str | int):
            targets = () if target is None else (str(target),)
        else:
            actual, count = as_columns(target, "target"), source.shape[0] if is_matrix else len(table)
            if len(actual[0]) != count:
                raise TabpilotError(f"There are {count:,} rows but {len(actual[0]):,} values of the target.")
            targets = tuple(column.name for column in actual)
            table = table.with_columns(actual) if table.width else pl.DataFrame(actual)
        roles = {role: name for role, name in columns.items() if name is not None}
        table = match_columns(table, [*targets, *roles.values()])
        for name in [*targets, *roles.values()]:
            if name not in table:
                raise unknown("column", name, table.columns)
        if table.is_empty():
            raise TabpilotError("The table has no rows.")
        return cls(table, targets, roles, source if is_matrix or is_pandas(source) else None)

    @classmethod
    def to_divide(cls, source: Any, target: Any = None, **columns: str | None) -> Self:
        """A file's text gets its types first, since a part of it may not show how 1,234 or 01/02/2024 is meant."""
        if isinstance(source, str | os.PathLike | Source):
            findings: list[Finding] = []
            source = load_typed(as_source(source), findings)
            warn(findings)
        return cls.of(source, target, **columns)

    def with_defaults(self, roles: Mapping[str, str]) -> Self:
        """Also use those of a model's roles that these rows have a column for."""
        table = match_columns(self.table, [*self.targets, *self.roles.values(), *roles.values()])
        found = {role: name for role, name in roles.items() if name in table}
        return replace(self, table=table, roles=found | {**self.roles})

    def take(self, rows: np.ndarray) -> Self:
        native = None if self.native is None else getattr(self.native, "iloc", self.native)[rows]
        return replace(self, table=self.table[rows], native=native)

    @property
    def actual(self) -> pl.Series:
        if len(self.targets) != 1:
            raise TabpilotError("Name the one column of actual values with target.")
        return self.table[self.targets[0]]

    @property
    def inputs(self) -> pl.DataFrame:
        return self.table.drop(*{*self.targets, *(name for role, name in self.roles.items() if role != "time")})

    def weights(self) -> np.ndarray:
        return read_weights(self.table, self.roles.get("weight"))

    def groups(self) -> np.ndarray | None:
        """A number for each group. A row with none is a group of its own."""
        if "group" not in self.roles:
            return None
        codes = as_text(self.table[self.roles["group"]]).rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        return np.where(codes > 0, codes, -np.arange(len(codes)))

    def times(self) -> pl.Series | None:
        if "time" not in self.roles or is_blank(self.table[self.roles["time"]]).all():
            return None
        return parse_times(self.table[self.roles["time"]])

    def moments(self) -> np.ndarray:
        """The times as numbers, with NaN for a blank."""
        return read_times(self.table[self.roles["time"]])

    def features(self, estimator: Any) -> Any:
        """What a scikit-learn estimator takes: the columns that it was fitted on, or else all that have no role."""
        if self.native is not None and not is_pandas(self.native):
            return self.native
        known = getattr(estimator, "feature_names_in_", None)
        named = known is not None and not str(known[0]).startswith("Column_")  # LightGBM makes up such names.
        names = list(map(str, known)) if known is not None and named else self.inputs.drop(self.clock).columns
        for name in set(names) - set(self.table.columns):
            raise unknown("column", name, self.table.columns)
        if self.native is not None:
            frame = self.native.iloc[:, [self.table.get_column_index(name) for name in names]]
        else:
            frame = pl.DataFrame([natural_type(self.table[name]) for name in names])
            frame = frame.to_pandas() if find_spec("pandas") else frame
        return frame.to_numpy() if hasattr(estimator, "n_features_in_") and not named else frame

    @property
    def clock(self) -> list[str]:
        return [self.roles["time"]] if "time" in self.roles else []
