"""The levels of a category, and matching values to them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from tabpilot.data.text import BLANKS, NEVER_LEVELS, as_text

TRUTHS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero"], "1"),
    **dict.fromkeys(["0", "false", "f", "no", "n", "falsch", "faux", "falso"], "0"),
}
_VOUCHED_BY = {"t": {"f", "true"}, "f": {"t", "false"}, "y": {"n", "yes", "no"}, "n": {"y", "yes", "no"}}
_MOST_REMEMBERED, _MOST_FOR_PYTHON = 2000, 250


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
    missing = _means_missing(counts["level"], _are_codes(counts["level"]))
    counts = counts.with_columns(key=_without_stop(folded(counts["level"]))).filter(~missing)
    counts = counts.sort("count", "key", "level", descending=[True, False, False])
    if answers := _are_answers(counts["key"]):
        counts = counts.with_columns(pl.col("key").replace(TRUTHS))
    if counts["key"].is_duplicated().any() and (answers or not _case_matters(counts)):
        counts = counts.group_by("key").agg(pl.first("level"), pl.sum("count"))
        counts = counts.sort("count", "key", descending=[True, False])
    return counts["level"]


class Levels:
    """Matches values to `names`: exactly first, and loosely only where that points to one level."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._type = pl.Series(names, dtype=pl.String), pl.Enum(names)
        self._remembered: dict[str, int | None] = {}

    def hold(self, series: pl.Series) -> bool:
        """Whether the series is text with nothing in it but the levels, exactly as they are spelt."""
        return series.dtype == pl.String and series.cast(self._type, strict=False).null_count() == series.null_count()

    def codes(self, series: pl.Series) -> pl.Series:
        """Each value's place among the levels: null if it is blank, and the next place if it is not there."""
        text = series if series.dtype == pl.String else as_text(series)
        if len(text) <= _MOST_FOR_PYTHON:
            exact, values = self.exact, text.to_list()
            loose = self._loosely(set(values).difference(exact))
            return pl.Series(text.name, [exact[v] if v in exact else loose[v] for v in values], pl.Int64)
        codes = text.cast(self._type, strict=False).to_physical().cast(pl.Int64)
        if codes.null_count() == text.null_count():
            return codes
        rows = (codes.is_null() & text.is_not_null()).arg_true()
        return codes.scatter(rows, self._loose_codes(text[rows]))

    def _loose_codes(self, strangers: pl.Series) -> pl.Series:
        if len(strangers) > _MOST_REMEMBERED:
            distinct = strangers.unique()
            return strangers.replace_strict(distinct, self._nearest(distinct), return_dtype=pl.Int64)
        loose = self._loosely(set(values := strangers.to_list()))
        return pl.Series([loose[value] for value in values], dtype=pl.Int64)

    def _loosely(self, strangers: set[Any]) -> dict[Any, int | None]:
        """Loose matching takes milliseconds however few the values, and a feed tends to repeat its odd ones."""
        known = self._remembered
        if new := list(strangers.difference(known)):
            known = known | dict(zip(new, self._nearest(pl.Series(new, dtype=pl.String)), strict=True))
            short = sum(map(len, known)) < 100 * _MOST_REMEMBERED
            self._remembered = known if short and len(known) <= _MOST_REMEMBERED else {}
        return known

    def _nearest(self, values: pl.Series) -> pl.Series:
        values, codes = as_text(values), pl.Series(dtype=pl.Int64).extend_constant(None, len(values))
        for spell, keys, places in self._spellings:
            codes = codes.fill_null(spell(values).replace_strict(keys, places, default=None, return_dtype=pl.Int64))
        missing = values.is_null() | _means_missing(values, self._are_codes)
        return codes.fill_null(len(self._names)).set(codes.is_null() & missing, None)

    @cached_property
    def exact(self) -> dict[str | None, int | None]:
        return {None: None, **{name: code for code, name in enumerate(self._names.to_list())}}

    @cached_property
    def _are_codes(self) -> bool:
        return _are_codes(self._names)

    @cached_property
    def _spellings(self) -> list[tuple[Callable[[pl.Series], pl.Series], pl.Series, pl.Series]]:
        """Ever looser ways to spell, each with the spellings that belong to one level only, and their codes."""
        ways = [as_text, folded, _as_loose_number]
        if len(self._names) <= 2 and _without_stop(folded(self._names)).is_in(list(TRUTHS)).all():
            ways.append(lambda text: _as_loose_number(text).replace(TRUTHS))
        spellings = []
        for spell in ways:
            keys = spell(self._names)
            single = keys.is_unique() & keys.is_not_null()
            spellings.append((spell, keys.filter(single), single.arg_true()))
        return spellings


def level_codes(series: pl.Series, levels: Sequence[str]) -> pl.Series:
    return Levels(levels).codes(series)


def loose_spelling(label: str) -> str:
    """What is left of one label without its case, spacing and number format. True and false are 1 and 0."""
    return _as_loose_number(pl.Series([label])).replace({"true": "1", "false": "0"}).item()


def _without_stop(text: pl.Series) -> pl.Series:
    return text.str.replace(r"(\p{L})\.$", "${1}")


def _as_loose_number(text: pl.Series) -> pl.Series:
    """Folded, without a closing full stop, and with 007, 7.0 and 7,0 as 7."""
    text = _without_stop(folded(text)).str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
    return text.str.replace(r"^0+(\d[\d.]*)$", "${1}").str.replace(r"^(-?\d+)(?:(\.\d*[1-9])0*|\.0+)$", "${1}${2}")


def _means_missing(values: pl.Series, among_codes: bool) -> pl.Series:
    """NA is a level among codes like US and EMEA, and missing elsewhere. None, ? and - can always be levels."""
    return values.str.to_lowercase().is_in(NEVER_LEVELS) | (values.is_in(["NA", "na"]) & (not among_codes))


def _are_codes(levels: pl.Series) -> bool:
    named = ~levels.str.to_lowercase().is_in([*BLANKS, *TRUTHS])
    capitals, pairs = (levels.str.contains(form) & named for form in (r"^[A-Z]{2,5}$", r"^[a-z]{2}$"))
    return capitals.any() or pairs.sum() > len(levels) / 2


def _are_answers(keys: pl.Series) -> bool:
    """Whether there is only yes and no, in several spellings.

    A letter without its partner or its word may be a code, as T for temporary is beside Y and N.
    """
    if not keys.is_in(list(TRUTHS)).all() or not keys.replace(TRUTHS).is_duplicated().any():
        return False
    present = {*keys}
    vouched = all(present & others for letter, others in _VOUCHED_BY.items() if letter in present)
    return vouched and (max(map(len, present)) > 1 or {"y", "n"} <= present)


def _case_matters(counts: pl.DataFrame) -> bool:
    """Whether case tells levels apart, as in a and A, Aa and AA, or xK3 and Xk3, and not as in Red and RED."""
    level, count = pl.col("level"), pl.col("count")
    short = (pl.col("key").str.len_chars() <= 2) & ~pl.col("key").is_in(["no", "ok"])
    erratic = level.str.contains(r"\p{Ll}\p{Lu}")
    rivals = counts.filter(pl.len().over("key") > 1, count >= 0.1 * count.max().over("key"))
    return bool(rivals.select(((pl.len().over("key") > 1) & (short | erratic)).any()).item())
