"""Dates and times as people write them.

ISO 8601 goes through polars. Any other text is split into its day and its time of day, and each different one is
read once in Python, so a column and a single value share one set of rules.
"""

import re
from datetime import date, datetime
from functools import lru_cache
from typing import Literal

import polars as pl

from tabpilot.data.text import as_text, unread_rows
from tabpilot.errors import TabpilotError

Order = Literal["day-first", "month-first"]
ORDERS: tuple[Order, Order] = ("day-first", "month-first")
DAY = 86_400_000_000
EPOCH = date(1970, 1, 1).toordinal()

_SPLIT = r"^(?P<day>.*?)(?:[T, ]+(?P<time>\d\d?:\d\d.*))?$"
_TIME = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?\s*(z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?",
    re.I,
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?|([12]\d{3})-(\d\d)()")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_NAMED = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:(\d\d?)(?:st|nd|rd|th|\.)?[- ]?([a-z]{3,9})|([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?\b|([a-z]{3,9})(?=.\d{4}))"
    r"\.?,?[- ]?(\d{4}|\d\d)"
)
_SECONDS = {16: "", 19: ":%S", 20: ":%SZ", 23: ":%S.%3f", 24: ":%S.%3fZ", 26: ":%S.%6f", 27: ":%S.%6fZ"}
_ISO = {10: "%Y-%m-%d"} | {length: "%Y-%m-%d{}%H:%M" + seconds for length, seconds in _SECONDS.items()}
"""By the length of the text."""
_SPREADSHEET_EPOCH = 25_569


@lru_cache(maxsize=4096)
def read_day(text: str, order: Order | None) -> int | None:
    """Days since 1970. With no `order`, 01/02/2024 is not read, but 01.02.2024 is: only day-first places use dots."""
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = (part or "1" for part in found.groups() if part is not None)
    elif found := _YEAR_LAST.fullmatch(text):
        day, mark, month, year = found.groups()
        if (mark == "." and len(text) < 8) or (mark != "." and order is None):
            return None
        if order == "month-first" and (mark != "." or int(month) > 12):
            day, month = month, day
    elif found := _NAMED.fullmatch(text.lower()):
        name, day, year = found[2] or found[3] or found[5], found[1] or found[4] or "1", found[6]
        month = next((str(number) for number, full in enumerate(_MONTHS, 1) if full.startswith(name)), "0")
    else:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return date(century + int(year), int(month), int(day)).toordinal() - EPOCH
    except ValueError:
        return None


def read_time(text: str) -> tuple[int, int | None] | None:
    """Microseconds into the day, and those by which the clock is ahead of UTC if the text says."""
    if not (found := _TIME.fullmatch(text)):
        return None
    hours, minutes, seconds, fraction, half, utc, sign, ahead_hours, ahead_minutes = found.groups("")
    hour = int(hours) % 12 + 12 * (half in "pP") if half else int(hours)
    if hour > 24:
        return None
    time = ((hour * 60 + int(minutes)) * 60 + int(seconds or 0)) * 10**6 + int(fraction[:6].ljust(6, "0"))
    ahead = int(f"{sign}1") * (int(ahead_hours or 0) * 60 + int(ahead_minutes or 0)) * 60 * 10**6
    return time, ahead if utc or sign else None


def split_date(text: str) -> tuple[str, str]:
    found = re.match(_SPLIT, text.strip())
    return (found["day"], found["time"] or "0:00") if found else ("", "")


def looks_like_date(text: str) -> bool:
    day, time = split_date(text)
    return any(read_day(day, order) is not None for order in ORDERS) and read_time(time) is not None


def shown_order(text: pl.Series) -> Order | None:
    """The order that makes dates of more of these values, if one does."""
    days = _numbered_days(text.unique()).drop_nulls().unique().to_list()
    day_first, month_first = (sum(read_day(day, order) is not None for day in days) for order in ORDERS)
    return None if day_first == month_first else ORDERS[month_first > day_first]


def order_clues(text: pl.Series) -> pl.Series:
    """One value for each day that is a date in one order only. Together they show the order that all the values do."""
    values = as_text(text.filter(text.str.contains(r"^\s*\d\d?[-/.]")).unique())  # ISO dates are spared the search.
    days = _numbered_days(values)
    first = days.is_first_distinct()
    by_day = dict(zip(days.filter(first), values.filter(first), strict=True))
    telling = (day for day in by_day if day and sum(read_day(day, order) is None for order in ORDERS) == 1)
    return pl.Series(text.name, [by_day[day] for day in telling], pl.String)


def as_date(series: pl.Series, usual: Order | None = None, zone: str = "UTC") -> pl.Series:
    """Wall-clock times in `zone`, with null for what is blank or unreadable."""
    return read_dates(series, usual, zone)[0]


def read_dates(series: pl.Series, usual: Order | None = None, zone: str = "UTC") -> tuple[pl.Series, Order | None]:
    """The dates, and the order of day and month that the column shows. `usual` settles it where it shows none."""
    if series.dtype in (pl.Date, pl.Datetime):
        return _in_zone(series, zone), None
    text = series if series.dtype == pl.String else as_text(series)
    dates = _read_iso(text, zone)
    rows = unread_rows(text, dates)
    if rows.is_empty():
        return dates, None
    rest = as_text(text[rows])
    order = shown_order(rest)
    distinct = rest.unique(maintain_order=True)
    read = _read_written(distinct, order or usual, zone)
    read = read.fill_null(_read_counted(distinct)) if read.has_nulls() else read
    return dates.scatter(rows, rest.replace_strict(distinct, read)), order


def _read_iso(text: pl.Series, zone: str) -> pl.Series:
    """The values that are in the same common ISO form as the first."""
    first = text.first(ignore_nulls=True) or ""
    assert isinstance(first, str)
    form = _ISO.get(len(first), _ISO[10]).format("T" if "T" in first else " ")
    dates = text.str.to_datetime(form, time_unit="us", strict=False, cache=form == _ISO[10])
    if (early := dates < datetime(100, 1, 1)).any():  # polars puts 05-01-24 in the year 5.
        dates = dates.set(early.fill_null(False), None)
    return _in_zone(dates.dt.replace_time_zone("UTC"), zone) if form.endswith("Z") else dates


def _read_written(text: pl.Series, order: Order | None, zone: str) -> pl.Series:
    parts = _parts(text)
    days = {day: read_day(day, order) for day in parts["day"].drop_nulls().unique()}
    for day in [day for day, number in days.items() if number is None and order is None]:
        readings = {read_day(day, either) for either in ORDERS} - {None}
        if len(readings) > 1:
            raise TabpilotError(
                f"The dates in column {text.name!r}, such as {day!r}, could have the day or the month first. Write "
                "them as year-month-day, or set date_order to day-first or month-first for the file."
            )
        days[day] = next(iter(readings), None)
    times = {time: read_time(time) or (None, None) for time in parts["time"].unique()}

    def looked_up(part: str, numbers: dict[str, int | None]) -> pl.Series:
        return parts[part].replace_strict(numbers, default=None, return_dtype=pl.Int64)

    clock = looked_up("day", days) * DAY + looked_up("time", {time: read[0] for time, read in times.items()})
    ahead = looked_up("time", {time: read[1] for time, read in times.items()})
    instants = _in_zone((clock - ahead).cast(pl.Datetime("us", "UTC")), zone)
    return instants.fill_null(clock.cast(pl.Datetime("us")))


def _read_counted(text: pl.Series) -> pl.Series:
    """20240131, and a spreadsheet's count of days, for a column that is known to hold dates."""
    serial = text.str.extract(r"^([1-7]\d{4}([.,]\d+)?)$").str.replace(",", ".").cast(pl.Float64)
    counted = (((serial - _SPREADSHEET_EPOCH) * 86_400).round().cast(pl.Int64) * 10**6).cast(pl.Datetime("us"))
    return counted.fill_null(text.str.extract(r"^(\d{8})$").str.to_datetime("%Y%m%d", time_unit="us", strict=False))


def _numbered_days(text: pl.Series) -> pl.Series:
    """The day of each value that starts with its day or month in figures."""
    return text.str.extract(r"^(\d\d?[-/.]\d\d?[-/.].*?)(?:[T, ]+\d\d?:\d\d.*)?$")


def _parts(text: pl.Series) -> pl.DataFrame:
    return text.str.extract_groups(_SPLIT).struct.unnest().with_columns(pl.col("time").fill_null("0:00"))


def _in_zone(dates: pl.Series, zone: str) -> pl.Series:
    if getattr(dates.dtype, "time_zone", None):
        dates = dates.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return dates.cast(pl.Datetime("us"))
