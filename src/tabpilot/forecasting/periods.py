"""Working out a time column's period, the days and hours that it skips, and its seasons."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.dates import DAY
from tabpilot.data.infer import infer_column
from tabpilot.data.schema import DateColumn, NumberColumn
from tabpilot.data.values import as_date, natural_dates
from tabpilot.errors import TabpilotError
from tabpilot.scoring.forecast.clock import HOUR, Clock, Form, spell_out
from tabpilot.scoring.forecast.panel import mean_present, otherwise, ratio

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

    _refuse_half_months(times.name, gaps / DAY)
    step = _period(gaps)
    if step < DAY:
        wall = _anchored(replace(clock, unit="time", step=step), moments)
        instant = replace(wall, unit="instant")
        instants = np.unique(instant.moments(times.drop_nulls()))
        instant = _anchored(instant, instants[~np.isnan(instants)])
        wall = _with_closures(wall, moments)
        # Counting real hours keeps the two that share a time when the clocks go back.
        steady = wall.cycle == 1 and off_grid(instant, instants).mean() <= off_grid(wall, moments).mean()
        return instant if steady and clock.form == "zoned" else wall
    slack = HOUR if set(np.unique(moments % DAY)) == {0, DAY - HOUR} else 0
    clock = replace(
        clock, slack=slack, form="date" if clock.form == "datetime" and not (moments % DAY).any() else clock.form
    )
    if step % DAY == 0:
        return _with_closures(_anchored(replace(clock, unit="day", step=step // DAY), moments), moments)
    days = ((moments + slack) // DAY).astype(np.int64).astype("datetime64[D]")
    numbers, next_numbers = ((day - day.astype("datetime64[M]")).astype(int) for day in (days, days + 1))
    usual = moments[numbers == np.bincount(numbers).argmax()][-1]
    return replace(
        clock,
        unit="month",
        step=round(step / _MONTH),
        origin=float(usual),
        month_end=bool((next_numbers == 0).mean() > 0.5),
    )


def off_grid(clock: Clock, moments: np.ndarray) -> np.ndarray:
    """Which moments lie well away from their period's own time."""
    slots = np.nan_to_num(clock.slots(moments)).astype(np.int64)
    own = replace(clock, cycle=1, open=(0,)).moments_at(slots)
    return np.abs(own - moments) > (HOUR if clock.unit in ("day", "month") else clock.step / 10)


def describe_period(clock: Clock) -> str:
    if clock.unit == "number":
        return f"{clock.step:g} of {clock.column.name!r}"
    sizes = {"day": {"week": 7, "day": 1}, "month": {"year": 12, "quarter": 3, "month": 1}}.get(
        clock.unit, {"hour": HOUR, "minute": _MINUTE, "second": _SECOND, "microsecond": 1}
    )
    name = next(name for name, size in sizes.items() if clock.step % size == 0)
    count = int(clock.step // sizes[name])
    skipped = f", skipping {clock.cycle - len(clock.open)} in every {clock.cycle}" * (clock.cycle > 1)
    zone = f"; hours and weekdays are taken in {clock.zone}" * (clock.form == "zoned")
    return f"{count} {name}{'s' * (count > 1)}{skipped}{zone}"


def infer_seasons(clock: Clock, y: np.ndarray) -> tuple[int, ...]:
    """The days, weeks and years that the series are long enough for or, with no calendar, what repeats in `y`."""
    lengths = np.array([1 / 24, 1, 7, 364]) * DAY / clock.step
    if clock.unit == "number":
        return _repeats(y)
    if clock.unit == "month":
        lengths = np.array([12 / clock.step])
    elif clock.unit == "day":
        lengths /= DAY
    lengths = lengths[1:] if clock.within_day and y.shape[1] > 3 * lengths[1] else lengths
    seasons = set()
    for length in lengths[(lengths % 1 == 0) & (lengths > 1)].astype(int).tolist():
        # The open periods of each stretch of this length, if those that are open at all agree.
        counts = np.bincount((np.array(clock.open) + _phase(clock)) % clock.cycle // length)
        if length >= clock.cycle:
            seasons.add(length // clock.cycle * len(clock.open))
        elif np.ptp(counts[counts > 0]) == 0:
            seasons.add(int(counts.max()))
    return tuple(season for season in sorted(seasons) if 1 < season < y.shape[1] / 1.2)


def _phase(clock: Clock) -> int:
    """How many periods of its day come before the origin."""
    return int(clock.origin % DAY // clock.step) if clock.within_day else 0


def _reader(times: pl.Series) -> Clock:
    """A clock that can read the column, and has no period yet."""
    spelt, column = spell_out(times), infer_column(times)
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
    form: Form = "date" if typed.dtype == pl.Date else "zoned" if typed.dtype.time_zone else "datetime"
    return Clock(column, form, "time")


def _commonest(gaps: np.ndarray) -> float:
    """The shortest that is common, since absent rows make longer ones."""
    values, counts = np.unique(gaps, return_counts=True)
    return float(values[counts >= counts.max() / 3][0])


def _refuse_half_months(name: str, days: np.ndarray) -> None:
    """Taken for fortnights, they would be forecast on the wrong dates."""
    halves = days[(days >= 12) & (days <= 19)]
    if len(halves) > max(3, len(days) / 2) and 14.8 < halves.mean() < 15.7 and np.ptp(halves) >= 1:
        raise TabpilotError(
            f"The times in {name!r} fall twice a month, and periods must be of one length or whole months. "
            "Number the periods 1, 2, 3 and so on, and give that column as time_column."
        )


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


def _repeats(y: np.ndarray) -> tuple[int, ...]:
    """The shortest lag at which the series' changes correlate about as well as at any, if that is beyond chance."""
    changes = np.diff(y[:: len(y) // 200 + 1, -2000:], axis=1)
    changes = changes - mean_present(changes, 1)[:, None]
    z, length = otherwise(ratio(changes, np.sqrt(mean_present(changes**2, 1))[:, None]), 0), changes.shape[1]
    if length < 12 or not z.any():
        return ()
    power = np.abs(np.fft.rfft(z, 2 * length)) ** 2
    correlations = np.fft.irfft(power.sum(axis=0))[: length // 3 + 1] / (z**2).sum()
    peaks = np.flatnonzero((correlations[1:-1] > correlations[:-2]) & (correlations[1:-1] >= correlations[2:])) + 1
    best = correlations[peaks].max(initial=0)
    if best < max(0.1, 4.5 / np.sqrt(np.count_nonzero(z))):
        return ()
    return (int(peaks[correlations[peaks] > 0.8 * best][0]),)
