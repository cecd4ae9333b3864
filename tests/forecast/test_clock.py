import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import tabpilot as tp
from tabpilot.forecasting.periods import describe_period, infer_clock
from tabpilot.forecasting.seasons import infer_seasons

BERLIN = ZoneInfo("Europe/Berlin")


def clock_of(times):
    times = pl.Series("t", times)
    clock = infer_clock(times, pl.repeat("", len(times), eager=True))
    return clock, clock.ticks(clock.moments(times))


def dates(start, end, every):
    return pl.date_range(start, end, every, eager=True)


def moments(start, end, every, zone=None):
    return pl.datetime_range(start, end, every, eager=True, time_zone=zone)


DAYS = dates(date(2028, 1, 3), date(2031, 1, 3), "1d")
HOURS = moments(datetime(2030, 3, 4), datetime(2030, 4, 5, 23), "1h")
WEEKS = DAYS.gather_every(7)
MONTHS = dates(date(2024, 1, 1), date(2030, 1, 1), "1mo")
QUARTERS = dates(date(2024, 1, 1), date(2030, 10, 1), "3mo")
ZONED_DAYS = moments(datetime(2030, 1, 1), datetime(2030, 10, 27), "1d", "Europe/London")
CASES = {
    "minutes": (
        moments(datetime(2030, 1, 1), datetime(2030, 1, 5), "15m"),
        (96,),
        datetime(2030, 1, 5, 0, 15),
    ),
    "hours": (HOURS, (24, 168), datetime(2030, 4, 6)),
    "office hours": (
        HOURS.filter(HOURS.dt.hour().is_between(9, 16) & (HOURS.dt.weekday() < 6)),
        (8, 40),
        datetime(2030, 4, 8, 9),
    ),
    "days": (DAYS, (7, 364), date(2031, 1, 4)),
    "days as text": (DAYS.dt.strftime("%d/%m/%Y"), (7, 364), date(2031, 1, 4)),
    "days as numbers": (DAYS.dt.strftime("%Y%m%d").cast(int), (7, 364), 20310104),
    "business days": (DAYS.filter(DAYS.dt.weekday() < 6), (5, 260), date(2031, 1, 6)),
    "weeks": (WEEKS, (52,), date(2031, 1, 6)),
    **{
        f"weeks as {form}": (WEEKS.dt.strftime(form), (52,), date(2031, 1, 6))
        for form in ["%G-W%V", "%Gw%V", "%G-%V", "KW %-V/%G", "%V.%G", "Week %V, %G", "%G.%V", "%-V/%G"]
    },
    "weeks as numbers": (WEEKS.dt.strftime("%G%V").cast(int), (52,), 203102),
    "weeks of a long year": (dates(date(2025, 1, 6), date(2026, 12, 21), "1w").dt.strftime("%G%V"), (52,), 202653),
    "four weeks": (DAYS.gather_every(28), (13,), date(2031, 1, 27)),
    "months": (MONTHS, (12,), date(2030, 2, 1)),
    "month ends": (MONTHS.dt.month_end(), (12,), date(2030, 2, 28)),
    "months as numbers": (MONTHS.dt.strftime("%Y%m").cast(int), (12,), 203002),
    "months with a point": (MONTHS.dt.strftime("%Y.%m"), (12,), 203002),
    "fractions of years": (np.arange(2020, 2030, 0.25), (), 2030),
    "months by name": (MONTHS.dt.strftime("%b %Y"), (12,), date(2030, 2, 1)),
    "quarters": (QUARTERS, (4,), date(2031, 1, 1)),
    "quarters by name": ([f"{day.year}Q{day.month // 3 + 1}" for day in QUARTERS], (4,), date(2031, 1, 1)),
    "years": (dates(date(2010, 1, 1), date(2030, 1, 1), "1y"), (), date(2031, 1, 1)),
    "year numbers": (list(range(2000, 2031)), (), 2031),
    "hours as the clocks go back": (
        moments(datetime(2030, 10, 1), datetime(2030, 10, 28), "1h", "Europe/Berlin"),
        (24, 168),
        datetime(2030, 10, 28, 1, tzinfo=BERLIN),
    ),
    "local midnights": (ZONED_DAYS, (7,), datetime(2030, 10, 28, tzinfo=ZoneInfo("Europe/London"))),
    "local midnights written in UTC": (
        ZONED_DAYS.head(200).dt.to_string("%+"),
        (7,),
        datetime(2030, 7, 19, 23, tzinfo=UTC),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_periods_are_counted_and_continued(case):
    times, seasons, following = CASES[case]
    clock, ticks = clock_of(times)
    assert (np.diff(ticks) == 1).all()
    assert infer_seasons(clock, np.zeros((1, len(ticks)))) == seasons
    assert clock.times(ticks[-1:].astype(int) + 1)[0] == following


@pytest.mark.parametrize("absent", [0.1, 0.6])
def test_absent_days_do_not_change_the_period(absent):
    kept = np.flatnonzero(np.random.default_rng(0).random(120) > absent)
    clock, ticks = clock_of(DAYS[kept])
    assert describe_period(clock) == "1 day" and (np.diff(ticks) == np.diff(kept)).all()


def test_readings_a_little_off_the_hour_are_hourly():
    jitter = np.random.default_rng(0).integers(-90, 90, len(HOURS))
    clock, ticks = clock_of([hour + timedelta(seconds=int(s)) for hour, s in zip(HOURS, jitter, strict=True)])
    assert describe_period(clock) == "1 hour" and (np.diff(ticks) == 1).all()


def test_a_season_is_found_without_a_calendar_but_not_in_noise():
    clock, noise = clock_of(range(300))[0], np.random.default_rng(0).normal(size=(1, 300))
    assert infer_seasons(clock, noise + 4 * np.sin(np.arange(300) * 2 * np.pi / 12)) == (12,)
    assert infer_seasons(clock, noise) == infer_seasons(clock, noise.cumsum(axis=1)) == ()


def test_offsets_name_one_instant_and_the_machines_zone_changes_nothing(forecast, monkeypatch):
    hours = moments(datetime(2031, 2, 24), datetime(2031, 3, 5, 9), "1h").dt.strftime("%Y-%m-%dT%H:%MZ").to_list()
    experiment = forecast([*hours, None], [*(np.arange(len(hours)) % 24), 5], horizon=24)
    assert "taken in UTC" in " ".join(experiment.record["plan"])
    assert any(f.code == "rows-dropped" and "'t'" in f.message for f in experiment.findings)
    rows = pl.DataFrame({"t": ["2031-03-05T10:00Z", "2031-03-05T12:00+02:00"]})
    assert experiment.model.predict(rows)["y"].to_list() == pytest.approx([10, 10])
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        assert experiment.model.predict(rows)["y"].to_list() == pytest.approx([10, 10])
    time.tzset()


def test_a_zoned_column_keeps_its_zone_across_a_change_of_clocks(forecast):
    hours = moments(datetime(2030, 10, 10), datetime(2030, 10, 26, 23), "1h", "Europe/Berlin")
    experiment = forecast(hours, hours.dt.hour(), horizon=6)
    assert "taken in Europe/Berlin" in " ".join(experiment.record["plan"])
    ahead = experiment.model.forecast()
    assert ahead["t"].dtype.time_zone == "Europe/Berlin" and ahead["t"].dt.hour().to_list() == [0, 1, 2, 2, 3, 4]
    assert experiment.model.predict(ahead[["t"]]).equals(ahead.drop("t"))
    assert experiment.model.predict_row({"t": "2030-10-27 01:00"})["y"] == ahead["y"][1]


def test_times_that_are_not_times_are_refused():
    with pytest.raises(tp.TabpilotError, match="'t' must hold dates or numbers, not values like 'spring'"):
        clock_of(["spring", "summer"])
    with pytest.raises(tp.TabpilotError, match="two different times"):
        clock_of([date(2030, 1, 1)] * 3)


def test_a_week_that_its_year_lacks_is_refused():
    with pytest.raises(tp.TabpilotError, match="the week '202453'"):
        clock_of(range(202430, 202454))


def test_the_first_weeks_of_a_year_are_not_taken_for_months(forecast):
    weeks = WEEKS[:-1].dt.strftime("%G%V").cast(int)
    model = forecast(weeks, np.arange(len(weeks)), models="naive").model
    assert model.forecast(history=pl.DataFrame({"t": [203101], "y": [7]}))["t"].to_list() == [*range(203102, 203106)]


@pytest.mark.parametrize("days", [(0, 14), (0, 15), (-1, 14), (4, 19)])
def test_twice_monthly_times_are_continued_on_their_own_days(days):
    halves = [month + timedelta(day) for month in MONTHS for day in days]
    clock, ticks = clock_of(halves[:-9])
    assert describe_period(clock) == "half a month" and infer_seasons(clock, np.zeros((1, len(ticks)))) == (24,)
    assert clock.times(int(ticks[0]) + np.arange(len(halves))).to_list() == halves
    assert (np.diff(ticks) == 1).all() and not clock.off_grid(clock.moments(pl.Series(halves))).any()


def test_paydays_moved_off_weekends_are_twice_monthly_and_fortnights_are_not(forecast):
    halves = [month + timedelta(day) for month in MONTHS for day in (0, 14)]
    paydays = [day - timedelta(max(day.weekday() - 4, 0)) for day in halves]
    ahead = forecast(paydays, np.resize([10, 30], len(paydays)), models=[]).model.forecast()
    assert ahead["t"].dt.day().to_list() == [1, 15, 1, 15] and ahead["y"].to_list() == pytest.approx(
        [10, 30] * 2, abs=1
    )
    assert describe_period(clock_of(DAYS.gather_every(14))[0]) == "2 weeks"
