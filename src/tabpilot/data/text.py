"""A column as plain text, and the spellings of a missing value."""

import polars as pl

NEVER_LEVELS = ["n/a", "#n/a", "#na", "nan", "null", "<na>", "\\n", "(null)", "#div/0!", "#value!", "#ref!", "#num!"]
"""Missing in every column. The rest of `BLANKS` are missing among numbers and dates, but can be categories."""
BLANKS = frozenset([*NEVER_LEVELS, "", "na", "n.a.", "none", "nil", "nat", "missing", "?", ".", "-", "--", "–", "—"])


def is_text(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def as_text(series: pl.Series) -> pl.Series:
    """Each value's plain spelling: 1 and 1.0 are both "1". Blank text is missing."""
    if series.dtype.is_float() or series.dtype.is_decimal():
        return series.cast(pl.String).replace("NaN", None).str.replace(r"(\.\d*[1-9])0+$|\.0+$", "${1}")
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(series.name, [None if value is None else str(value) for value in series.to_list()], pl.String)
    text = series.cast(pl.String).str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def is_blank(series: pl.Series) -> pl.Series:
    """Which values stand for "missing" in a column of numbers or dates."""
    if series.dtype.is_numeric() or series.dtype.is_temporal():
        return (series.fill_nan(None) if series.dtype.is_float() else series).is_null()
    return as_text(series).str.to_lowercase().is_in(BLANKS).fill_null(True)


def filled_sample(series: pl.Series, size: int = 200) -> pl.Series:
    """Some values from all along a column, as text and without blanks: enough to rule a kind out cheaply."""
    present = series.drop_nulls() if series.null_count() > len(series) / 2 else series
    spread = present.gather_every(len(present) // size + 1) if len(present) > size else present
    # For so few values Python is quicker than polars, which counts in a table of thousands of columns.
    values = (spread if spread.dtype == pl.String else as_text(spread)).to_list()
    if sample := [text for value in values if value and (text := value.strip()).lower() not in BLANKS]:
        return pl.Series(series.name, sample, pl.String)
    return as_text(series.filter(~is_blank(series)).head(size))


def unread_rows(series: pl.Series, parsed: pl.Series) -> pl.Series:
    """The places where parsing lost a value that was not blank."""
    if parsed.null_count() == series.null_count():
        return pl.Series(dtype=pl.UInt32)
    rows = (parsed.is_null() & series.is_not_null()).arg_true()
    return rows.filter(~is_blank(series[rows]))
