"""Working out a time column's period, and the days and hours that it skips."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.dates import DAY, as_date
from tabpilot.data.infer import infer_column
from tabpilot.data.schema import DateColumn, NumberColumn
from tabpilot.data.text import as_text
from tabpilot.data.values import natural_dates
from tabpilot.errors import TabpilotError
from tabpilot.scoring.forecast.clock import HOUR, LONGEST_MONTH, Clock, Form, spell_months, spell_weeks

_SECOND, _MINUTE, _MONTH = HOUR // 3600, HOUR // 60, 30.436875 * DAY
_USUAL = np.array(
    [
        *(unit * count for unit in (_SECOND, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
        *(HOUR * count for count in (1, 2, 3, 4, 6, 12, 24, 7 * 24, 14 * 24)),
        *(_MONTH * count for count in (1, 2, 3, 4, 6, 12)),
    ]
)


def infer_clock(times: pl.Series, names: pl.Series) -> Clock:
    """`names` says which series each time belongs to."""
    clock = _reader(times)
    moments = clock.moments(times)
    frame = pl.DataFrame({"name": names, "moment": moments}).drop_nans("moment").unique().sort("name", "moment")
    gaps = frame.select(pl.col("moment").diff().filter(pl.col("name") == pl.col("name").shift()))["moment"].to_numpy()
    if not len(gaps):
        raise TabpilotError(f"No series has two different times in {times.name!r}. Check series_columns.")
    moments = np.unique(moments[~np.isnan(moments)])
    if clock.unit == "number":
        return replace(clock, step=_commonest(gaps.round(9)), origin=float(moments[-1]))

    step = _period(gaps)
    if step < DAY:
        wall = _anchored(replace(clock, unit="time", step=step), moments)
        instant = replace(wall, unit="instant")
        instants = np.unique(instant.moments(times.drop_nulls()))
        instant = _anchored(instant, instants[~np.isnan(instants)])
        wall = _with_closures(wall, moments)
        # Counting real hours keeps the two that share a time when the clocks go back.
        steady = wall.cycle == 1 and instant.off_grid(instants).mean() <= wall.off_grid(moments).mean()
        return instant if steady and clock.form == "zoned" else wall
    slack = HOUR if set(np.unique(moments % DAY)) == {0, DAY - HOUR} else 0
    clock = replace(
        clock, slack=slack, form="date" if clock.form == "datetime" and not (moments % DAY).any() else clock.form
    )
    if _twice_monthly(gaps / DAY, moments + slack):
        return _half_months(clock, moments)
    if step % DAY == 0:
        return _with_closures(_anchored(replace(clock, unit="day", step=step // DAY), moments), moments)
    days = (moments + slack) // DAY
    numbers, next_numbers = _days_of_month(days), _days_of_month(days + 1)
    usual = moments[numbers == np.bincount(numbers).argmax()][-1]
    return replace(
        clock,
        unit="month",
        step=round(step / _MONTH),
        origin=float(usual),
        month_end=bool((next_numbers == 0).mean() > 0.5),
    )


def describe_period(clock: Clock) -> str:
    if clock.unit == "number":
        return f"{clock.step:g} of {clock.column.name!r}"
    if clock.unit == "half-month":
        return "half a month"
    sizes = {"day": {"week": 7, "day": 1}, "month": {"year": 12, "quarter": 3, "month": 1}}.get(
        clock.unit, {"hour": HOUR, "minute": _MINUTE, "second": _SECOND, "microsecond": 1}
    )
    name = next(name for name, size in sizes.items() if clock.step % size == 0)
    count = int(clock.step // sizes[name])
    skipped = f", skipping {clock.cycle - len(clock.open)} in every {clock.cycle}" * (clock.cycle > 1)
    zone = f"; hours and weekdays are taken in {clock.zone}" * (clock.form == "zoned")
    return f"{count} {name}{'s' * (count > 1)}{skipped}{zone}"


def _reader(times: pl.Series) -> Clock:
    """A clock that can read the column, and has no period yet."""
    spelt, column = spell_months(times), infer_column(times)
    if spelt is times and (form := _week_form(times)):
        return Clock(DateColumn(times.name), form, "day", 7)
    if isinstance(column, NumberColumn):
        numbers = column.parse(times).drop_nulls()
        coded = DateColumn(times.name)
        if spelt is not times:
            return Clock(coded, "%Y%m", "month")
        if len(numbers) and numbers.is_between(18e6, 22e6).all() and as_date(times).count() == len(numbers):
            return Clock(coded, "%Y%m%d", "day")
        return Clock(column, "number" if (numbers % 1).sum() else "whole", "number")
    if spelt is not times:
        return Clock(DateColumn(times.name), "date", "month")
    if not isinstance(column, DateColumn):
        example = times.drop_nulls().first()
        raise TabpilotError(f"Time column {times.name!r} must hold dates or numbers, not values like {example!r}.")
    typed: Any = times if times.dtype.is_temporal() else natural_dates(times, strays=True)
    form = "date" if typed.dtype == pl.Date else "zoned" if typed.dtype.time_zone else "datetime"
    return Clock(column, form, "time")


def _week_form(times: pl.Series) -> Form | None:
    """If the times name weeks. 202403 could be a month, so that takes a W, or more than the odd number past 12."""
    distinct = times.drop_nulls().unique()
    if (mondays := spell_weeks(distinct)) is distinct:
        return None
    text = as_text(distinct)
    if (text.str.contains("(?i)w") | (mondays.str.to_date().dt.week() > 12)).sum() <= 0.1 * len(text):
        return None
    return "%G%V" if text.str.contains(r"^\d{6}$").any() else "date"


def _commonest(gaps: np.ndarray) -> float:
    """The shortest that is common, since absent rows make longer ones."""
    values, counts = np.unique(gaps, return_counts=True)
    return float(values[counts >= counts.max() / 3][0])


def _twice_monthly(days: np.ndarray, moments: np.ndarray) -> bool:
    """`days` lie between a series' times. Fortnights, even with a few moved, keep to one day of the week."""
    halves = days[(days >= 12) & (days <= 19)]
    weekdays = np.bincount((moments // DAY % 7).astype(int))
    return bool(
        len(halves) > max(3, len(days) / 3)
        and 14.6 < halves.mean() < 15.9
        and np.ptp(halves) >= 1
        and weekdays.max() < 0.7 * len(moments)
        and (days < 12).mean() < 0.1
    )


def _half_months(clock: Clock, moments: np.ndarray) -> Clock:
    """On the commonest day of the month, and the commonest of those that lie about half a month from it."""
    days = ((moments + clock.slack) // DAY).astype(np.int64)
    numbers = _days_of_month(days)
    counts = np.bincount(np.where(_days_of_month(days + 1) == 0, LONGEST_MONTH - 1, numbers), minlength=LONGEST_MONTH)
    one = int(counts.argmax())
    other = int((counts * np.isin(np.abs(np.arange(LONGEST_MONTH) - one), range(12, 20))).argmax())
    origin = float(moments[-1] - days[-1] * DAY)
    return replace(clock, unit="half-month", origin=origin, cycle=LONGEST_MONTH, open=tuple(sorted({one, other})))


def _days_of_month(days: np.ndarray) -> np.ndarray:
    """From 0, for days since 1970."""
    dates = days.astype(np.int64).astype("datetime64[D]")
    return (dates - dates.astype("datetime64[M]")).astype(int)


def _period(gaps: np.ndarray) -> float:
    values, counts = np.unique(gaps, return_counts=True)
    exact = float(values[counts.argmax()])
    if (
        counts.max() > 0.9 * len(gaps)
        and len(gaps) > 5
        and exact / DAY not in (31, 365)
        and (exact < DAY or exact % DAY == 0)
    ):
        return exact
    nearest = _USUAL[np.abs(np.log(values[:, None] / _USUAL)).argmin(axis=1)]
    snapped = np.repeat(np.where(np.abs(values / nearest - 1) < 0.11, nearest, values), counts)
    step = _commonest(snapped)
    if (snapped == step).mean() > 0.1 and (step in _USUAL or step % _MINUTE == 0):
        return step if step < DAY or step in _USUAL else round(step / DAY) * DAY
    return float(_USUAL[min(np.searchsorted(_USUAL, np.median(gaps)), len(_USUAL) - 1)])  # Times that keep no beat.


def _anchored(clock: Clock, moments: np.ndarray) -> Clock:
    """With its origin at the latest time that is at the usual point of a period."""
    phases = moments % clock.step if clock.within_day else (moments + clock.slack) // DAY % clock.step
    values, counts = np.unique(phases, return_counts=True)
    if counts.max() < len(moments) / 3 and clock.within_day:
        return replace(clock, origin=float(round(moments[-1] / clock.step) * clock.step))
    return replace(clock, origin=float(moments[phases == values[counts.argmax()]][-1]))


def _with_closures(clock: Clock, moments: np.ndarray) -> Clock:
    """Periods of the week or day that never occur are closed, unless chance could have left them out."""
    slots = np.unique(clock.slots(moments)).astype(np.int64)
    for days in (7, 1):
        cycle = days * (DAY if clock.within_day else 1) / clock.step
        if cycle % 1 or not 1 < cycle <= np.ptp(slots) / 2:
            continue
        counts = np.bincount(slots % int(cycle), minlength=int(cycle))
        cycles = np.ptp(slots) // cycle
        missed = 1 - min(counts[counts > 0].mean() / (cycles + 1), 0.95)
        if not counts.all() and missed**cycles * cycle < 0.05 * (counts == 0).sum():
            return replace(clock, cycle=int(cycle), open=tuple(np.flatnonzero(counts).tolist()))
    return clock
