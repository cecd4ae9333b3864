"""The schema: how each of the user's columns becomes float32 features. Stored with the model; never guessed twice."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from tabpilot.archive import Stored
from tabpilot.data.values import as_date, as_number, as_text, is_blank, level_codes
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding

LARGEST = 1e30  # Beyond this a number counts as missing, as infinity does. float32 ends at 3e38.
_DAY = 86_400_000_000


@dataclass(frozen=True)
class Column(Stored):
    name: str
    kind: ClassVar[str]

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name,)

    def parse(self, series: pl.Series) -> pl.Series:
        """The column in its own type, with null for what cannot be read."""
        return as_text(series)

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        """One array for each of `features`, with NaN for missing."""
        raise NotImplementedError

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        """A shortcut for one value that needs no parsing. None sends it the long way."""
        return (math.nan,) * len(self.features) if value is None else None

    def findings(self, series: pl.Series, parsed: pl.Series, encoded: list[np.ndarray]) -> list[Finding]:
        if parsed.null_count() == series.null_count():
            return []
        rows = (parsed.is_null() & ~is_blank(series)).arg_true()
        if rows.is_empty():
            return []
        message = (
            f"Column {self.name!r} holds no readable {self.kind} in {len(rows):,} of {len(series):,} rows, which count "
            f"as missing (first: {series[rows[0]]!r} in row {rows[0] + 1})."
        )
        return [Finding("unreadable-value", (self.name,), message)]


@dataclass(frozen=True)
class NumberColumn(Column):
    """`origin` is taken off first where float32 could not tell the values apart, as with Unix times."""

    origin: float = 0.0
    kind = "number"

    def parse(self, series: pl.Series) -> pl.Series:
        return as_number(series)

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        values = parsed.to_numpy() - self.origin
        values[np.abs(values) > LARGEST] = np.nan
        return [values]

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        if isinstance(value, int | float):
            return (value - self.origin if abs(value) <= LARGEST else math.nan,)
        return super().encode_plain(value)


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A level's code is its place in `levels`, commonest first. An unseen level gets the next code."""

    levels: tuple[str, ...]
    kind = "category"

    @cached_property
    def _codes(self) -> dict[str, tuple[float]]:
        return {level: (float(code),) for code, level in enumerate(self.levels)}

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        return [level_codes(parsed, self.levels).to_numpy()]

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        if isinstance(value, str | int):
            return self._codes.get(str(value).lower() if isinstance(value, bool) else str(value))
        return super().encode_plain(None if value != value else value)

    def findings(self, series: pl.Series, parsed: pl.Series, encoded: list[np.ndarray]) -> list[Finding]:
        unseen = parsed.filter(pl.Series(encoded[0] == len(self.levels)))
        if unseen.is_empty():
            return []
        message = (
            f"Column {self.name!r} has values not seen in training in {len(unseen):,} of {len(series):,} rows: "
            f"{listed(unseen.unique(maintain_order=True), 3)}. They are scored as a new, rare level."
        )
        return [Finding("unseen-category", (self.name,), message)]


@dataclass(frozen=True)
class DateColumn(Column):
    """Days since 1970 and hours into the day, in `zone`. Apart, both are exact enough in float32."""

    spelling: str | None = None
    zone: str = "UTC"
    kind = "date"

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name, f"{self.name} (time of day)")

    def parse(self, series: pl.Series) -> pl.Series:
        return as_date(series, self.spelling, self.zone)

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        days, rest = np.divmod(parsed.to_physical().cast(pl.Float64).to_numpy(), _DAY)
        return [days, rest * (24 / _DAY)]


@dataclass(frozen=True)
class TextColumn(Column):
    """Free text. Its own feature is its length; a step that reads the table gets the words."""

    kind = "text"

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        return [parsed.str.len_chars().fill_null(0).to_numpy()]


@dataclass(frozen=True)
class Encoded:
    """Rows as steps take them: a float32 block of (rows, features), and the parsed columns behind it."""

    block: np.ndarray
    table: pl.DataFrame
    findings: list[Finding]


@dataclass(frozen=True)
class Schema(Stored):
    columns: tuple[Column, ...]

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(name for column in self.columns for name in column.features)

    def require(self, present: Any) -> None:
        absent = [column.name for column in self.columns if column.name not in present]
        if absent:
            raise TabpilotError(f"The rows lack columns that the model uses: {listed(absent, 30)}.")

    def encode(self, table: pl.DataFrame) -> Encoded:
        self.require(set(table.columns))
        block = np.empty((table.height, len(self.features)), np.float32, order="F")
        slots = iter(block.T)
        parsed, findings = [], []
        for column in self.columns:
            parsed.append(column.parse(table[column.name]))
            encoded = column.encode(parsed[-1])
            findings += column.findings(table[column.name], parsed[-1], encoded)
            for values in encoded:
                next(slots)[:] = values
        return Encoded(block, pl.DataFrame(parsed), findings)

    def encode_row(self, row: dict[str, Any]) -> tuple[np.ndarray, list[Finding]]:
        """The same block as `encode` gives for a table of this one row, without building the table."""
        self.require(row)
        values: list[float] = []
        findings = []
        for column in self.columns:
            plain = column.encode_plain(row[column.name])
            if plain is None:
                encoded = Schema((column,)).encode(one_row_table({column.name: row[column.name]}))
                plain = tuple(encoded.block[0])
                findings += encoded.findings
            values += plain
        return np.array([values], np.float32), findings


def one_row_table(row: dict[str, Any]) -> pl.DataFrame:
    """pandas' own spellings of a missing value become None."""
    return pl.DataFrame({k: [None if type(v).__name__ in ("NAType", "NaTType") else v] for k, v in row.items()})
