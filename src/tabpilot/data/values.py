"""Reading a column as numbers, dates or text, so that a value means the same whatever type carries it."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

_BLANKS = ["", "na", "n/a", "nan", "null", "none", "nat", "?", "-", "#n/a"]
_TRUTHS = {"true": "1", "false": "0"}


def as_text(series: pl.Series) -> pl.Series:
    """Each value's plain spelling: 1 and 1.0 are both "1". Blank text is missing."""
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(series.name, [None if value is None else str(value) for value in series.to_list()], pl.String)
    return series.cast(pl.String).str.strip_chars().replace("", None)


def is_blank(series: pl.Series) -> pl.Series:
    """Which values stand for "missing" in a column of numbers or dates."""
    if series.dtype.is_numeric() or series.dtype.is_temporal():
        return (series.fill_nan(None) if series.dtype.is_float() else series).is_null()
    return as_text(series).str.to_lowercase().is_in(_BLANKS).fill_null(True)


def as_number(series: pl.Series) -> pl.Series:
    """Float64, with null for what is blank or unreadable."""
    if series.dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        series = as_text(series).str.to_lowercase().replace(_TRUTHS)
    return series.cast(pl.Float64, strict=False).fill_nan(None)


def as_date(series: pl.Series, spelling: str | None, zone: str) -> pl.Series:
    """Wall-clock times in `zone`, with null for what is blank or unreadable. ISO 8601 is always understood."""
    if series.dtype not in (pl.Date, pl.Datetime):
        text = as_text(series).str.replace(r"^(\d{4}-\d\d-\d\d) ", "${1}T")
        dates = pl.Series(series.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
        for attempt in filter(None, [spelling, *ISO_SPELLINGS]):
            if dates.null_count() > text.null_count():
                dates = dates.fill_null(as_date(text.str.to_datetime(attempt, strict=False), None, zone))
        return dates
    if getattr(series.dtype, "time_zone", None):
        series = series.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return series.cast(pl.Datetime("us"))


ISO_SPELLINGS = ["%Y-%m-%d", *(f"%Y-%m-%dT%H:%M{seconds}{zone}" for seconds in (":%S%.f", "") for zone in ("%#z", ""))]


def natural_type(series: pl.Series) -> pl.Series:
    """Turn text into booleans, integers or floats if the whole column reads as one of them."""
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series
    text = as_text(series)
    for part in (text.head(200), text):
        filled = part.filter(~is_blank(part))
        if as_number(filled).has_nulls() or filled.str.contains(r"^0\d").any():
            return text
    if filled.is_empty():
        return text
    if filled.str.to_lowercase().is_in(list(_TRUTHS)).all():
        return as_number(text).cast(pl.Boolean)
    whole = not filled.cast(pl.Int64, strict=False).has_nulls()
    return text.cast(pl.Int64, strict=False) if whole else as_number(text)


def loose_spelling(text: str) -> str:
    """What is left of a level without its case, spacing and number format."""
    folded = " ".join(text.casefold().split())
    try:
        return str(int(folded))
    except ValueError:
        try:
            return repr(float(folded)).removesuffix(".0")
        except ValueError:
            return _TRUTHS.get(folded, folded)


def level_codes(series: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Each value's place in `levels`: null if it is blank, and `len(levels)` if it is not there.

    Levels match exactly first, and loosely only where that points to one level.
    """
    text = as_text(series)
    codes = text.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
    if codes.null_count() == text.null_count():
        return codes
    spellings = [loose_spelling(level) for level in levels]
    counts = Counter(spellings)
    loose = {spelling: code for code, spelling in enumerate(spellings) if counts[spelling] == 1}
    strangers = text.filter(codes.is_null()).drop_nulls().unique()
    found = {value: loose.get(loose_spelling(value), len(levels)) for value in strangers}
    return codes.fill_null(text.replace_strict(found, default=None, return_dtype=pl.Int64))
