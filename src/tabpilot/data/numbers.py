"""Numbers as people write them: 1,234.5 and 1.234,5 and $12 and 7% and (3) are all understood.

Almost every value says by itself which mark is the decimal one. Only those like 1,234 and 1.234 do not, and they
follow the rest of their column.
"""

import math
from dataclasses import dataclass

import polars as pl

from tabpilot.archive import Stored, require
from tabpilot.data.levels import TRUTHS
from tabpilot.data.text import as_text, is_blank, unread_rows
from tabpilot.errors import TabpilotError

CURRENCY = r"(?:US|R|A|C|HK|NZ)?\p{Sc}|USD|EUR|GBP|CHF|JPY|kr\.?|zł|Kč"
_UNIT = rf"(?:{CURRENCY}|%)"
_DOUBTFUL = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SHORT, _PADDED, _MONEY = r"^[-+]?\d{1,3}$", r",\d\d0$", "^[-(]?[$£¥₹]"
_FORMS = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$",
}
_OTHER = {".": ",", ",": "."}


@dataclass(frozen=True)
class NumberSpelling(Stored):
    """How a column wrote its numbers. `decimal` is empty for plain ones, and `grouped` means it marked thousands."""

    decimal: str = ""
    grouped: bool = False
    percent: bool = False

    def check(self) -> None:
        require(self.decimal in ("", *_FORMS), "the decimal mark is unknown")

    @property
    def points_may_group(self) -> bool:
        return self.decimal == "," and self.grouped


PLAIN = NumberSpelling()


def as_number(series: pl.Series, usual: NumberSpelling = PLAIN) -> pl.Series:
    """Float64, with null for what is blank or unreadable. `usual` settles what the column itself leaves in doubt."""
    return read_numbers(series, usual)[0]


def read_numbers(series: pl.Series, usual: NumberSpelling = PLAIN) -> tuple[pl.Series, NumberSpelling]:
    if series.dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6, PLAIN
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return _without_nan(series.cast(pl.Float64)), PLAIN
    text = series if series.dtype == pl.String else as_text(series)
    numbers = text.cast(pl.Float64, strict=False)
    if unread_rows(text, numbers).is_empty() and not usual.points_may_group:
        return _without_nan(numbers), PLAIN

    distinct = text.drop_nulls().unique(maintain_order=True)
    plain, spelling = plain_spellings(distinct, usual)
    return _without_nan(text.replace_strict(distinct, plain.cast(pl.Float64, strict=False), default=None)), spelling


def plain_spellings(text: pl.Series, usual: NumberSpelling = PLAIN) -> tuple[pl.Series, NumberSpelling]:
    """Each value as Python would write it, and how the column did. What is no number comes out as no number."""
    truths = as_text(text).str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.String)
    if unread_rows(text, truths).is_empty():
        return truths, PLAIN
    digits = _bare(text)
    decimal = _decimal_mark(text, digits, usual)
    # A value that can be read in only one way is read in that way, whatever the others do.
    plain = _with_point(digits, decimal).fill_null(_with_point(digits, _OTHER[decimal])).fill_null(digits)
    percent = text.str.contains("%", literal=True) & plain.str.contains(r"\d$")
    grouped, marked = digits.str.contains(_OTHER[decimal], literal=True), digits.str.contains(",", literal=True)
    spelling = NumberSpelling(decimal if marked.any() or decimal == "," else "", grouped.any(), percent.any())
    return (plain + "e-2").zip_with(percent, plain), spelling


def is_plain(series: pl.Series, usual: NumberSpelling) -> bool:
    """Whether each value of this text is read by itself, with no help from the others."""
    text = series.cast(pl.String)
    return not usual.points_may_group and unread_rows(text, text.cast(pl.Float64, strict=False)).is_empty()


def number_clues(text: pl.Series) -> pl.Series:
    """One value of each sort that bears on how a column is read. Beside them, any value is read as in the whole."""
    values = text.drop_nulls().unique(maintain_order=True)
    digits = _bare(values)
    sorts = [
        *(digits.str.contains(form) for form in (*_FORMS.values(), _DOUBTFUL, _SHORT, _PADDED, ",")),
        *(values.str.contains(form) for form in (",", "%", _MONEY)),
        values.cast(pl.Float64, strict=False).is_null(),
        as_text(values).str.to_lowercase().is_in(list(TRUTHS)),
        is_blank(values),
    ]
    return values.filter(pl.DataFrame({str(i): sort for i, sort in enumerate(sorts)}).to_struct().is_first_distinct())


def shown_marks(text: pl.Series) -> set[str]:
    """The decimal marks that these values prove."""
    digits = _bare(text)
    point, comma = (digits.str.contains(form) for form in _FORMS.values())
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def doubtful(text: pl.Series) -> pl.Series:
    """The values that could be a thousand times more or less."""
    return text.filter(_bare(text).str.contains(_DOUBTFUL))


def looks_numeric(text: pl.Series) -> pl.Series:
    digits = _bare(text)
    return (digits.str.contains("|".join(_FORMS.values())) & digits.str.contains(r"\d")).fill_null(False)


def _bare(text: pl.Series) -> pl.Series:
    """Without units and the spaces between thousands, and with the sign in front."""
    value = pl.first().str.normalize("NFKC").str.strip_chars().str.replace("[−–]", "-")
    value = value.str.replace(rf"^([-+(]?)\s*{_UNIT}\s*", "${1}").str.replace(rf"\s*{_UNIT}([-)]?)$", "${1}")
    value = value.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")
    spaced = value.str.contains(r"^[-+]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?$")
    return text.to_frame().select(pl.when(spaced).then(value.str.replace_all("[ '’]", "")).otherwise(value)).to_series()


def _with_point(digits: pl.Series, decimal: str) -> pl.Series:
    plain = digits.str.replace_all(_OTHER[decimal], "", literal=True).str.replace(",", ".", literal=True)
    return plain.set(~digits.str.contains(_FORMS[decimal]).fill_null(False), None)


def _decimal_mark(text: pl.Series, digits: pl.Series, usual: NumberSpelling) -> str:
    shown = shown_marks(digits)
    if len(shown) == 1:
        return shown.pop()
    doubts = doubtful(text)
    commas = doubts.filter(doubts.str.contains(",", literal=True))
    if commas.is_empty():
        return "," if usual.points_may_group and not shown else "."
    if usual.decimal:
        return usual.decimal
    # Whoever writes 900 beside 52,000 is not padding decimals with zeros; nor are dollars and pounds split by commas.
    unpadded = digits.str.contains(_SHORT).any() and digits.str.contains(_PADDED).any()
    if not shown and (unpadded or commas.str.contains(_MONEY).all()):
        return "."
    raise TabpilotError(
        f"In column {text.name!r}, the comma in {commas[0]!r} could mark decimals or thousands. "
        "Write the numbers without it, or set decimal to ',' or '.' for the file."
    )


def _without_nan(numbers: pl.Series) -> pl.Series:
    return numbers.fill_nan(None) if math.isnan(numbers.sum()) else numbers
