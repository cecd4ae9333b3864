"""The schema: how each of the user's columns becomes float32 features. Stored with the model; never guessed twice."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tabpilot.archive import Stored, require
from tabpilot.data.dates import (
    DAY,
    EPOCH,
    Order,
    as_date,
    looks_like_date,
    read_day,
    read_time,
    shown_order,
    split_date,
)
from tabpilot.data.levels import Levels
from tabpilot.data.limits import check_width
from tabpilot.data.names import match_columns, refuse_patterns, respellings
from tabpilot.data.numbers import PLAIN, NumberSpelling, as_number
from tabpilot.data.text import as_text, is_text, unread_rows
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding

LARGEST = 1e30  # Beyond this a number counts as missing, as infinity does. float32 ends at 3e38.
MOST_NAMED = 4
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_MIDNIGHT = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Column(Stored):
    name: str
    kind: ClassVar[str]

    def check(self) -> None:
        require(hasattr(self, "kind"), "the kind of column is not given")
        refuse_patterns([self.name])
        pl.Series(self.name)  # polars refuses what is not Unicode.

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name,)

    def parse(self, series: pl.Series) -> pl.Series:
        """The column in its own type, with null for what cannot be read."""
        return as_text(series)

    def parse_one(self, value: Any) -> pl.Series:
        """`parse` for one value. Plain ones skip polars' parsing, which costs as much for one as for thousands."""
        if self.kind in ("category", "text") and type(value) is str and value and value == value.strip():
            return pl.Series(self.name, [value], pl.String)
        return self.parse(one_row_table({self.name: value}).to_series())

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        """One array for each of `features`, with NaN for missing."""
        raise NotImplementedError

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        """A shortcut for one value that needs no parsing. None sends it the long way."""
        return (math.nan,) * len(self.features) if _is_missing(value) else None

    def findings(self, series: pl.Series, parsed: pl.Series, encoded: list[np.ndarray]) -> list[Finding]:
        return unreadable(series, parsed, self.kind)


@dataclass(frozen=True)
class NumberColumn(Column):
    """`origin` is taken off first where float32 could not tell the values apart, as with Unix times."""

    origin: float = 0.0
    spelling: NumberSpelling = PLAIN
    kind = "number"

    def parse(self, series: pl.Series) -> pl.Series:
        return as_number(series, self.spelling)

    def parse_one(self, value: Any) -> pl.Series:
        if type(value) in (int, float):
            return pl.Series(self.name, [float(value) if value == value else None], pl.Float64)
        return super().parse_one(value)

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        values = parsed.to_numpy() - self.origin
        values[np.abs(values) > LARGEST] = np.nan
        return [values]

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        if not isinstance(value, int | float):
            written = isinstance(value, str) and self.spelling == PLAIN and _PLAIN_NUMBER.fullmatch(value)
            if not (written or isinstance(value, np.integer | np.floating)):
                return super().encode_plain(value)
            value = float(value)
        return (value - self.origin if abs(value) <= LARGEST else math.nan,)

    def findings(self, series: pl.Series, parsed: pl.Series, encoded: list[np.ndarray]) -> list[Finding]:
        findings = super().findings(series, parsed, encoded)
        if series.dtype == pl.String and not self.spelling.percent and series.str.ends_with("%").any():
            message = f"Column {self.name!r} has percent signs, which it had not in training. 5% is read as 0.05."
            findings.append(Finding("changed-spelling", (self.name,), message))
        return findings


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A level's code is its place in `levels`, commonest first. An unseen level gets the next code."""

    levels: tuple[str, ...]
    kind = "category"

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.levels)

    def check(self) -> None:
        super().check()
        require(len(set(self.levels)) == len(self.levels), "a level is listed twice")
        "".join(self.levels).encode()

    def parse(self, series: pl.Series) -> pl.Series:
        return series if self._levels.hold(series) else as_text(series)

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        return [self._levels.codes(parsed).to_numpy()]

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        if isinstance(value, str | int | np.integer) and value != "":
            code = self._levels.exact.get(str(value).lower() if isinstance(value, bool) else str(value))
            return None if code is None else (code,)
        return super().encode_plain(value)

    def findings(self, series: pl.Series, parsed: pl.Series, encoded: list[np.ndarray]) -> list[Finding]:
        if not (rows := encoded[0] == len(self.levels)).any():
            return []
        unseen = parsed.filter(pl.Series(rows))
        return [
            unseen_finding(self.name, unseen.unique(maintain_order=True).head(MOST_NAMED), len(unseen), len(series))
        ]


@dataclass(frozen=True)
class DateColumn(Column):
    """Days since 1970 and hours into the day, in `zone`. Apart, both are exact enough in float32."""

    spelling: Order | None = None
    zone: str = "UTC"
    kind = "date"

    def check(self) -> None:
        super().check()
        try:
            pl.Series(dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(self.zone)
        except pl.exceptions.PolarsError:
            raise ValueError(f"the time zone {self.zone!r} is unknown") from None

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name, f"{self.name} (time of day)")

    def parse(self, series: pl.Series) -> pl.Series:
        return as_date(series, self.spelling, self.zone)

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        clock = parsed.to_physical()
        return [(clock // DAY).to_numpy(), (clock % DAY).to_numpy() * (24 / DAY)]

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        clock = self._clock(value)
        return super().encode_plain(value) if clock is None else (clock // DAY, clock % DAY * (24 / DAY))

    def findings(self, series: pl.Series, parsed: pl.Series, encoded: list[np.ndarray]) -> list[Finding]:
        findings = super().findings(series, parsed, encoded)
        if (
            self.spelling
            and is_text(series)
            and (order := shown_order(as_text(series.unique()))) not in (None, self.spelling)
        ):
            message = f"The dates in column {self.name!r} were {self.spelling} in training, but are {order} here."
            findings.append(Finding("changed-spelling", (self.name,), message))
        return findings

    def _clock(self, value: Any) -> int | None:
        """Microseconds since 1970 on the wall clock of `zone`."""
        if isinstance(value, str):
            day_text, time_text = split_date(value)
            day, time = read_day(day_text, self.spelling), read_time(time_text)
            if day is None or time is None:
                return None
            if time[1] is None:
                return day * DAY + time[0]
            value = _MIDNIGHT.replace(tzinfo=UTC) + (day * DAY + time[0] - time[1]) * _MICROSECOND
        if not isinstance(value, date) or _is_missing(value):
            return None
        if not isinstance(value, datetime):
            return (value.toordinal() - EPOCH) * DAY
        if value.tzinfo:
            value = value.astimezone(UTC if self.zone == "UTC" else ZoneInfo(self.zone)).replace(tzinfo=None)
        return (value - _MIDNIGHT) // _MICROSECOND


@dataclass(frozen=True)
class TextColumn(Column):
    """Free text. Its own feature is its length; a step that reads the table gets the words."""

    kind = "text"

    def encode(self, parsed: pl.Series) -> list[np.ndarray]:
        return [parsed.str.len_chars().fill_null(0).to_numpy()]

    def encode_plain(self, value: Any) -> tuple[float, ...] | None:
        if isinstance(value, str):
            return (len(value.strip()),)
        return (0,) if _is_missing(value) else None


@dataclass(frozen=True)
class Encoded:
    """Rows as steps take them: a float32 block of (rows, features), and the parsed columns behind it."""

    block: np.ndarray
    table: pl.DataFrame
    findings: list[Finding]


@dataclass(frozen=True)
class Schema(Stored):
    columns: tuple[Column, ...]

    def check(self) -> None:
        check_width(len(self.columns))

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(name for column in self.columns for name in column.features)

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(column.name for column in self.columns)

    def require(self, present: Any) -> None:
        absent = [name for name in self._names if name not in present]
        if absent:
            raise TabpilotError(f"The rows lack columns that the model uses: {listed(absent, 30)}.")

    def encode(self, table: pl.DataFrame) -> Encoded:
        table = match_columns(table, self._names)
        self.require(set(table.columns))
        block = np.empty((table.height, len(self.features)), np.float32, order="F")
        slots = iter(block.T)
        parsed, findings = [], []
        for column in self.columns:
            series = table.get_column(column.name)
            parsed.append(column.parse(series))
            encoded = column.encode(parsed[-1])
            findings += column.findings(series, parsed[-1], encoded)
            for values in encoded:
                next(slots)[:] = values
        return Encoded(block, pl.DataFrame(parsed), findings)

    def match_row(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row, with a value under each column's own name."""
        if not self._names.keys() <= row.keys():
            row = row | {name: row[written] for written, name in respellings(row, self._names).items()}
            self.require(row)
        return row

    def encode_row(self, row: dict[str, Any]) -> tuple[np.ndarray, list[Finding]]:
        """The same block as `encode` gives for a table of this one row, without building the table."""
        row = self.match_row(row)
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


def unreadable(series: pl.Series, parsed: pl.Series, kind: str) -> list[Finding]:
    """Say where parsing turned a value into a blank."""
    if parsed.null_count() == series.null_count() or (rows := unread_rows(series, parsed)).is_empty():
        return []
    return [unreadable_finding(series.name, kind, series[rows[0]], rows[0], len(rows), len(series))]


def unreadable_finding(name: str, kind: str, first: Any, row: int, count: int, rows: int) -> Finding:
    message = (
        f"Column {name!r} holds no readable {kind} in {count:,} of {rows:,} rows, which count "
        f"as missing (first: {first!r} in row {row + 1})."
    )
    return Finding("unreadable-value", (name,), message + date_advice(kind, first))


def date_advice(kind: str, value: Any) -> str:
    """A sentence for a date that is found where numbers are expected, and otherwise nothing."""
    if kind != "number" or not looks_like_date(str(value)):
        return ""
    return " If the numbers in training stood for dates, train with the column's kind set to date in column_kinds."


def unseen_finding(name: str, values: Iterable[str], count: int, rows: int) -> Finding:
    """`values` are the first `MOST_NAMED` different ones."""
    *named, last = values
    examples = f"{listed(named)} and others" if len(named) + 1 == MOST_NAMED else listed([*named, last])
    message = (
        f"Column {name!r} has values not seen in training in {count:,} of {rows:,} rows: {examples}. "
        "They are scored as a new, rare level."
    )
    return Finding("unseen-category", (name,), message)


def one_row_table(row: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: [None if _is_missing(value) else value] for name, value in row.items()})


def _is_missing(value: Any) -> bool:
    """None, NaN, empty text, and pandas' own spellings of a missing value."""
    if isinstance(value, str | float):
        return value == "" or value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")
