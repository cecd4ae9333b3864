"""One file has one decimal mark and one order of day and month, so its plain columns settle its doubtful ones."""

import polars as pl

from tabpilot.data.dates import Order, looks_like_date, read_dates, shown_order
from tabpilot.data.numbers import NumberSpelling, doubtful, looks_numeric, plain_spellings, shown_marks
from tabpilot.data.text import filled_sample


def sample_step(rows: int) -> int:
    return rows // 1000 + 1


def settle_doubts(
    table: pl.DataFrame, decimal: str | None, order: Order | None, sample: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Rewrite plainly each column of text that could by itself be read in two ways.

    Where the table is a part of a file, `sample` is the whole file's columns of text, at every `sample_step` rows.
    """
    if sample is None:
        sample = table.select(pl.col(pl.String)).gather_every(sample_step(table.height))
    numbers, dates = columns_in_doubt(sample, decimal)
    table = _settle_numbers(table, {name: filled_sample(sample[name]) for name in numbers}, decimal)
    return _settle_dates(table, dates, order)


def columns_in_doubt(sample: pl.DataFrame, decimal: str | None) -> tuple[list[str], list[str]]:
    """Those that may hold numbers with either decimal mark, and those that may hold dates in either order."""
    few = sample.gather_every(sample.height // 200 + 1)
    numbers = _columns_with(few, r"\d[.,]\d") if decimal or _columns_with(few, r"\d,\d") else []
    dates = _columns_with(few, r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d")
    return numbers, [name for name in dates if any(map(looks_like_date, filled_sample(sample[name], 20)))]


def _columns_with(sample: pl.DataFrame, pattern: str) -> list[str]:
    found = sample.select(pl.all().str.contains(pattern).any())
    return [series.name for series in found if series[0]]


def _settle_numbers(table: pl.DataFrame, samples: dict[str, pl.Series], decimal: str | None) -> pl.DataFrame:
    marks = {name: shown_marks(one) for name, one in samples.items() if looks_numeric(one).sum() >= 0.8 * len(one)}
    shown = {decimal} if decimal else set().union(*marks.values())
    if len(shown) != 1:
        return table
    usual = NumberSpelling(shown.pop(), grouped=True)
    rewritten = []
    for name in (name for name in marks if not marks[name] and len(doubtful(samples[name]))):
        plain = plain_spellings(table[name], usual)[0]
        rewritten.append(plain.zip_with(looks_numeric(table[name]), table[name]).alias(name))
    return table.with_columns(rewritten)


def _settle_dates(table: pl.DataFrame, names: list[str], order: Order | None) -> pl.DataFrame:
    if len(names) < (1 if order else 2):
        return table
    orders = {name: shown_order(table[name].unique().str.strip_chars()) for name in names}
    shown = {order} if order else set(orders.values()) - {None}
    if len(shown) != 1:
        return table
    usual = shown.pop()
    return table.with_columns(_year_first(table[name], usual) for name in names if not orders[name])


def _year_first(text: pl.Series, order: Order | None) -> pl.Series:
    """Only the day is rewritten, so that a time keeps its zone."""
    days = text.str.extract(r"^\s*(\d\d?[-/.]\d\d?[-/.]\d{2,4})")
    return (read_dates(days, order)[0].dt.to_string("%F") + text.str.replace(r"^\s*[\d/.-]+", "")).fill_null(text)
