"""A column's natural type, so that a value means the same whatever type or spelling carries it."""

import re

import polars as pl

from tabpilot.data.dates import DAY, as_date, looks_like_date
from tabpilot.data.levels import find_levels, level_codes
from tabpilot.data.names import name_words
from tabpilot.data.numbers import CURRENCY, as_number, looks_numeric
from tabpilot.data.text import as_text, filled_sample, is_text, unread_rows

_STRAY_SHARE, _FEWEST_VALUES = 0.05, 20
_CODE = r"^\s*(0\d|\+\d{9,}\s*$)"  # Such as 007, or a telephone number.
_FRACTION = r"[.,]\d\d?\D*$|\d[eE]"
_BOOLEANS = {"true": True, "false": False}
_DAY_COUNT = r"^[1-5]\d{4}([.,]\d+)?$"  # A spreadsheet's dates from 1927 to 2064.
_DATE_NAME = re.compile(  # A whole name, since longer ones, such as "mileage at sale date", are often of amounts.
    r"((first|last) )?(\w+ )?(date|datetime|dob|birthdate|birthday|timestamp)|date (of \w+|\w+ed)|day|\w*datum"
    r"|fecha( de)?( \w+)?|(created|updated|modified|deleted|signed|joined|posted|submitted|published) (at|on)"
)


def natural_type(series: pl.Series) -> pl.Series:
    """Turn text into booleans, integers or floats if the whole column reads as one of them. Codes like 007 stay."""
    values = natural_numbers(series)
    return values if values is not None else as_text(series) if is_text(series) else series


def natural_numbers(series: pl.Series, strays: bool = False) -> pl.Series | None:
    """The column as numbers or booleans, if that is what its text holds. With `strays`, a few words become null."""
    if not is_text(series) or (sample := filled_sample(series)).is_empty():
        return None
    series = series.cast(pl.String)
    if all(value.lower() in _BOOLEANS for value in sample):
        truths = as_text(series).str.to_lowercase().replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)
        return truths if unread_rows(series, truths).is_empty() else None
    numbers = _plain_numbers(series, sample)
    return _written_numbers(series, sample, strays) if numbers is None else numbers


def natural_dates(series: pl.Series, strays: bool = False) -> pl.Series | None:
    """The column as dates, if that is what it holds. Only with `strays` are numbers guessed to be counts of days."""
    named = strays and bool(_DATE_NAME.fullmatch(name_words(series.name)))
    if not (is_text(series) or (named and series.dtype.is_numeric())):
        return None
    sample = filled_sample(series, 60)
    if not (named or any(map(looks_like_date, sample[:13]))):
        return None
    written = sum(map(looks_like_date, sample))
    shown = strays and written >= 0.2 * len(sample)
    if written + (named or shown) * _likely_days(sample) <= 0.8 * len(sample):
        return None
    dates = as_date(series)
    if not _reads_well(series, dates, shown):  # On the word of a name alone, no value is given up.
        return None
    if sample.str.contains(r"(?i):\d\d.*(z|utc|gmt|[-+]\d\d:?(\d\d)?)$").any():
        return dates.dt.replace_time_zone("UTC")
    timed = sample.str.contains(":").any() or (dates.to_physical() % DAY).max()
    return dates if timed else dates.cast(pl.Date)


def as_labels(series: pl.Series) -> pl.Series:
    """The column in its natural type, with one spelling for each label. For targets, groups and folds."""
    values = natural_type(series)
    if values.dtype != pl.String:
        return values
    levels = find_levels(values)
    codes = level_codes(values, levels.to_list())
    return levels.extend_constant(None, 1).gather(codes)


def day_counts(sample: pl.Series) -> pl.Series:
    """The values that could be a spreadsheet's dates, such as 45123."""
    return sample.filter(sample.str.contains(_DAY_COUNT))


def _likely_days(sample: pl.Series) -> int:
    """Some must be after 1982, since smaller ones are as likely to count from 1960 or 1970, as in other programs."""
    counts = day_counts(sample)
    return len(counts) if (counts >= "3").any() else 0


def _plain_numbers(series: pl.Series, sample: pl.Series) -> pl.Series | None:
    """The fast way, for a column that polars can cast as it stands."""
    dtype = pl.Float64 if sample.str.contains("[.eE]").any() else pl.Int64
    if sample.cast(dtype, strict=False).has_nulls() or sample.str.contains(_CODE).any():
        return None
    numbers = series.cast(dtype, strict=False)
    zero_led = (series >= "00") & (series < "0:")  # Comparing text is much faster than matching it.
    if zero_led.any() or len(unread_rows(series, numbers)):
        return None
    return as_number(numbers) if dtype == pl.Float64 else numbers


def _written_numbers(series: pl.Series, sample: pl.Series, strays: bool) -> pl.Series | None:
    numeric = sample.cast(pl.Float64, strict=False).is_not_null() | looks_numeric(sample)
    if numeric.sum() < 0.8 * len(sample) or series.str.contains(_CODE).any():
        return None
    numbers = as_number(series)
    currencies = series.unique().str.extract(f"({CURRENCY})").drop_nulls().n_unique()
    if currencies > 1 or not _reads_well(series, numbers, strays):
        return None
    if (numbers != numbers.round()).any() or numbers.is_infinite().any() or sample.str.contains(_FRACTION).any():
        return numbers
    if (numbers.abs() < 2**53).all():
        return numbers.cast(pl.Int64)
    whole = as_text(series).cast(pl.Int64, strict=False)  # Floats would merge such large neighbours.
    return whole if whole.count() == numbers.count() else None


def _reads_well(series: pl.Series, parsed: pl.Series, strays: bool) -> bool:
    lost = len(unread_rows(series, parsed))
    return not lost or (strays and lost <= _STRAY_SHARE * parsed.count() and parsed.n_unique() > _FEWEST_VALUES)
