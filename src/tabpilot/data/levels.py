"""The levels of a category, and matching values to them."""

from collections.abc import Sequence

import polars as pl

from tabpilot.data.text import BLANKS, NEVER_LEVELS, as_text

TRUTHS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero"], "1"),
    **dict.fromkeys(["0", "false", "f", "no", "n", "falsch", "faux", "falso"], "0"),
}


def folded(text: pl.Series) -> pl.Series:
    """What is left of a name without its letter case, spacing and Unicode form."""
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\x00]+", " ").str.strip_chars()


def find_levels(series: pl.Series) -> pl.Series:
    """The levels, commonest first, each in its commonest spelling and without the spellings of "missing"."""
    return levels_among(count_spellings(series)).alias(series.name)


def count_spellings(series: pl.Series) -> pl.DataFrame:
    counts = (series if series.dtype == pl.String else as_text(series)).alias("level").value_counts()
    return counts.with_columns(as_text(counts["level"])).drop_nulls().group_by("level").sum()


def levels_among(counts: pl.DataFrame) -> pl.Series:
    counts = counts.with_columns(key=_without_stop(folded(counts["level"]))).filter(~_means_missing(counts["level"]))
    counts = counts.sort("count", "key", "level", descending=[True, False, False])
    if counts["key"].is_duplicated().any() and not _case_matters(counts):
        counts = counts.group_by("key").agg(pl.first("level"), pl.sum("count"))
        counts = counts.sort("count", "key", descending=[True, False])
    return counts["level"]


def level_codes(series: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Each value's place in `levels`: null if it is blank, and `len(levels)` if it is not there.

    Levels match exactly first, and loosely only where that points to one level.
    """
    known = pl.Enum(levels)
    text = series if series.dtype == pl.String else as_text(series)
    codes = text.cast(known, strict=False).to_physical().cast(pl.Int64)
    if codes.null_count() == text.null_count():
        return codes
    strangers = text.filter(codes.is_null()).drop_nulls().unique()
    found = _nearest(as_text(strangers), pl.Series(levels, dtype=pl.String))
    return codes.fill_null(text.replace_strict(strangers, found, default=None, return_dtype=pl.Int64))


def loose_spelling(label: str) -> str:
    """What is left of one label without its case, spacing and number format. True and false are 1 and 0."""
    return _as_loose_number(pl.Series([label])).replace({"true": "1", "false": "0"}).item()


def _nearest(values: pl.Series, levels: pl.Series) -> pl.Series:
    codes = pl.Series(dtype=pl.Int64).extend_constant(None, len(values))
    spellings = [as_text, folded, _as_loose_number]
    if folded(levels).is_in(list(TRUTHS)).all():
        spellings.append(lambda text: _as_loose_number(text).replace(TRUTHS))
    for spell in spellings:
        keys = spell(levels)
        single = keys.is_unique() & keys.is_not_null()
        match = spell(values).replace_strict(keys.filter(single), single.arg_true(), default=None)
        codes = codes.fill_null(match.cast(pl.Int64))
    missing = _means_missing(pl.concat([values, levels.alias(values.name)])).head(len(values))
    return codes.fill_null(len(levels)).set(codes.is_null() & missing.fill_null(True), None)


def _without_stop(text: pl.Series) -> pl.Series:
    return text.str.replace(r"(\p{L})\.$", "${1}")


def _as_loose_number(text: pl.Series) -> pl.Series:
    """Folded, without a closing full stop, and with 007, 7.0 and 7,0 as 7."""
    text = _without_stop(folded(text)).str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
    return text.str.replace(r"^0+(\d[\d.]*)$", "${1}").str.replace(r"^(-?\d+)(?:(\.\d*[1-9])0*|\.0+)$", "${1}${2}")


def _means_missing(levels: pl.Series) -> pl.Series:
    """NA is a level among codes like US and EMEA, and missing elsewhere. None, ? and - can always be levels."""
    lower = levels.str.to_lowercase()
    among_codes = (levels.str.contains(r"^[A-Z]{2,5}$") & ~lower.is_in([*BLANKS, *TRUTHS])).any()
    among_codes |= (levels.str.contains(r"^[a-z]{2}$") & ~lower.is_in([*BLANKS, *TRUTHS])).sum() > len(levels) / 2
    return lower.is_in(NEVER_LEVELS) | (levels.is_in(["NA", "na"]) & (not among_codes))


def _case_matters(counts: pl.DataFrame) -> bool:
    """Whether case tells levels apart, as in a and A, Aa and AA, or xK3 and Xk3, and not as in Red and RED."""
    level, count = pl.col("level"), pl.col("count")
    short = (pl.col("key").str.len_chars() <= 2) & ~pl.col("key").is_in(["no", "ok"])
    erratic = level.str.contains(r"\p{Ll}\p{Lu}")
    rivals = counts.filter(pl.len().over("key") > 1, count >= 0.1 * count.max().over("key"))
    return bool(rivals.select(((pl.len().over("key") > 1) & (short | erratic)).any()).item())
