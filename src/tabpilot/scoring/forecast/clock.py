"""Between the user's times and ticks, which count periods."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from tabpilot.archive import Stored, require
from tabpilot.data.dates import DAY, as_date
from tabpilot.data.schema import DateColumn, NumberColumn
from tabpilot.data.text import as_text, is_text
from tabpilot.errors import TabpilotError

Unit = Literal["number", "instant", "time", "day", "half-month", "month"]
Form = Literal["number", "whole", "date", "datetime", "zoned", "%Y%m%d", "%Y%m", "%G%V"]
HOUR, LONGEST_MONTH = DAY // 24, 31
_QUARTER = r"(?i)^(\d{4})\W?q([1-4])$|^q([1-4])\W?(\d{4})$"
_YEAR, _WORD, _TWO_DIGITS = r"((?:19|20)\d\d)", r"(?:[ck]?w|wk|week)\W?", r"(0[1-9]|[1-4]\d|5[0-3])"
_WEEKS = (
    rf"(?i)^(?:{_YEAR}(?:(?:\W?{_WORD}|[-/])(\d\d?)|\.?{_TWO_DIGITS})"
    rf"|(?:{_WORD}(\d\d?)\W+|(\d\d?)[-/]|{_TWO_DIGITS}\.){_YEAR})$"
)
"""The first and last groups are the year, and the others the week."""


def spell_months(series: pl.Series) -> pl.Series:
    """2024Q2, Q2 2024, 2024.04 and 202404 as 2024-04-01. Anything else is left as it is."""
    if not (is_text(series) or series.dtype.is_numeric()):
        return series
    text = as_text(series.unique())
    parts = text.str.extract_groups(_QUARTER).struct.unnest()
    month = parts[:, 1].fill_null(parts[:, 2]).cast(pl.Int8) * 3 - 2
    spelt = parts[:, 0].fill_null(parts[:, 3]) + "-" + month.cast(pl.String).str.zfill(2)
    spelt = spelt.fill_null(text.str.extract(r"^((19|20)\d\d\.?(0[1-9]|1[0-2]))$").str.replace(r"^(\d{4})\.?", "${1}-"))
    if not 0 < spelt.count() == text.count():
        return series
    dates = dict(zip(text.drop_nulls(), spelt.drop_nulls() + "-01", strict=True))
    return as_text(series).replace_strict(dates, default=None)


def spell_weeks(series: pl.Series) -> pl.Series:
    """2024-W05, KW 5/2024, 05.2024 and 202405 as the Monday of that ISO week, if nearly all the values are such."""
    if not (is_text(series) or (series.dtype.is_numeric() and not (series % 1).sum())):
        return series
    given = as_text(series)
    text = given.drop_nulls().unique()
    if text.str.contains(_WEEKS).sum() <= 0.9 * len(text):
        return series
    parts = text.str.extract_groups(_WEEKS).struct.unnest()
    weeks = parts.select(pl.coalesce("1", "7") + "-" + pl.coalesce(*"23456").str.zfill(2))[:, 0]
    mondays = (weeks + "-1").str.to_date("%G-%V-%u", strict=False)
    for week in text.filter(weeks.is_not_null() & mondays.is_null()).head(1):
        raise TabpilotError(
            f"{series.name!r} has the week {week!r}, which the ISO calendar does not. Give dates instead."
        )
    return given.replace_strict(text, mondays.cast(pl.String), default=None)


@dataclass(frozen=True)
class Clock(Stored):
    """A period is `step` of `unit`, and tick 0 is at the moment `origin`. `form` is how times are given back.

    A moment is a number, or microseconds since 1970: in UTC if the unit is "instant", and otherwise on the wall clock.
    Of each `cycle` of periods only the `open` ones count, as with business days. `slack` is added before a moment's
    day is taken, for local midnights that were written in UTC.

    With the unit "half-month", every month since 1970 has 31 slots, of which two are open. The last is the month's end.
    """

    column: DateColumn | NumberColumn
    form: Form
    unit: Unit
    step: float = 1
    origin: float = 0
    slack: int = 0
    month_end: bool = False
    cycle: int = 1
    open: tuple[int, ...] = (0,)

    def check(self) -> None:
        require(self.step > 0 and np.isfinite([self.step, self.origin]).all(), "the period is not a positive number")
        require(self.open and (np.diff([-1, *self.open, self.cycle]) > 0).all(), "the open periods are out of order")
        self.times(np.zeros(1, np.int64))

    @property
    def zone(self) -> str:
        return getattr(self.column, "zone", "UTC")

    @property
    def within_day(self) -> bool:
        return self.unit in ("instant", "time")

    def moments(self, series: pl.Series) -> np.ndarray:
        """NaN for what is blank or unreadable."""
        if isinstance(self.column, NumberColumn):
            return self.column.parse(series).to_numpy()
        if self.unit == "month":
            series = spell_months(series)
        elif self.unit == "day" and self.step % 7 == 0:
            series = spell_weeks(series)
        times = self.column.parse(series)
        if self.unit == "instant" and self.zone != "UTC":
            # A time that names no zone reads the same in any, and is taken to be on the clock of training's.
            utc, local = as_date(series, self.column.spelling), self._localised(times).dt.convert_time_zone("UTC")
            times = utc.zip_with((utc != times).fill_null(True), local.dt.replace_time_zone(None))
        return times.to_physical().cast(pl.Float64).to_numpy()

    def slots(self, moments: np.ndarray) -> np.ndarray:
        """Periods since the origin, closed ones included."""
        if self.unit == "number" or self.within_day:
            return np.rint((moments - self.origin) / self.step)
        days, first = (moments + self.slack) // DAY, np.array((self.origin + self.slack) // DAY)
        if self.unit == "day":
            return np.rint((days - first) / self.step)
        months = _months(np.nan_to_num(days))
        if self.unit == "month":
            return np.where(np.isnan(days), np.nan, months // self.step - _months(first) // self.step)
        near = (months[:, None, None] + np.array([[-1], [0], [1]])) * LONGEST_MONTH + np.array(self.open)
        near = near.reshape(len(days), 3 * len(self.open))
        nearest = np.abs(_slot_days(near) - days[:, None]).argmin(axis=1)
        return np.where(np.isnan(days), np.nan, near[np.arange(len(days)), nearest])

    def ticks(self, moments: np.ndarray) -> np.ndarray:
        """NaN for a blank, and for a time in a closed period."""
        cycles, place = np.divmod(self.slots(moments), self.cycle)
        return np.where(np.isin(place, self.open), cycles * len(self.open) + np.searchsorted(self.open, place), np.nan)

    def moments_at(self, ticks: np.ndarray) -> np.ndarray:
        cycles, place = np.divmod(ticks, len(self.open))
        steps = (cycles * self.cycle + np.array(self.open)[place]) * self.step
        if self.unit == "half-month":
            return self.origin + _slot_days(steps) * DAY
        if self.unit != "month":
            return self.origin + steps * (DAY if self.unit == "day" else 1)
        day = np.array((self.origin + self.slack) // DAY)
        month = _months(day)
        starts, ends = _first_days(month + steps), _first_days(month + steps + 1) - 1
        days = ends if self.month_end else np.minimum(starts + day - _first_days(month), ends)
        return self.origin + (days - day) * DAY

    def off_grid(self, moments: np.ndarray) -> np.ndarray:
        """Which moments lie well away from their period's own time."""
        slots = np.nan_to_num(self.slots(moments)).astype(np.int64)
        own = replace(self, cycle=1, open=(0,)).moments_at(slots)
        return np.abs(own - moments) > (self.step / 10 if self.unit == "number" or self.within_day else HOUR)

    def wall(self, ticks: np.ndarray) -> np.ndarray:
        """Microseconds since 1970 on the local clock, which is what people's habits follow."""
        moments = self.moments_at(ticks).astype(np.int64) + self.slack
        if self.unit != "instant" or self.zone == "UTC":
            return moments
        return self.times(ticks).dt.replace_time_zone(None).to_physical().to_numpy()

    def times(self, ticks: np.ndarray) -> pl.Series:
        """The times of these ticks, under the column's name and in its type."""
        moments = pl.Series(self.column.name, self.moments_at(ticks), pl.Float64)
        if self.unit == "number":
            return moments.cast(pl.Int64) if self.form == "whole" else moments.round(9)
        times = moments.cast(pl.Int64).cast(pl.Datetime("us"))
        if self.form == "zoned" and self.unit == "instant":
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
        if self.form == "zoned":
            return self._localised(times).fill_null(self._localised(times.dt.offset_by("1h")))
        if self.form in ("%Y%m%d", "%Y%m", "%G%V"):
            return times.dt.strftime(self.form).cast(pl.Int64)
        return times.cast(pl.Date) if self.form == "date" else times

    def spell(self, tick: int) -> str:
        return str(self.times(np.array([tick]))[0])

    def _localised(self, times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(self.zone, ambiguous="latest", non_existent="null")


def _months(days: np.ndarray) -> np.ndarray:
    return days.astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _slot_days(slots: np.ndarray) -> np.ndarray:
    months, day = np.divmod(slots, LONGEST_MONTH)
    return np.minimum(_first_days(months) + day, _first_days(months + 1) - 1)


def _first_days(months: np.ndarray) -> np.ndarray:
    return np.asarray(months).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
