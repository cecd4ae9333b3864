"""Deciding what kind of thing each column holds."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.dates import as_date, read_dates
from tabpilot.data.levels import count_spellings, levels_among
from tabpilot.data.numbers import read_numbers
from tabpilot.data.schema import CategoryColumn, Column, DateColumn, NumberColumn, Schema, TextColumn, unreadable
from tabpilot.data.sources import load_table
from tabpilot.data.text import as_text, filled_sample, is_text, unread_rows
from tabpilot.data.values import day_counts, natural_dates, natural_numbers, natural_type
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding, warn

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|uuid|guid|key|row|unnamed: 0)$)|[a-z](Id|ID)$")


def read(source: Any, **options: Any) -> pl.DataFrame:
    """The table as `train` sees it: text that holds numbers, booleans or dates is given that type.

    The keywords are those of `Source`, such as `sheet`, `query` or `encoding`.
    """
    findings: list[Finding] = []
    table = typed_table(load_table(source, findings, **options), findings)
    warn(findings)
    return table


def typed_table(table: pl.DataFrame, findings: list[Finding], strays: bool = True) -> pl.DataFrame:
    """Each column in its own type.

    With `strays`, the odd word among numbers or dates becomes a blank, and counts of days become dates, each with a
    finding. Without, nothing is lost or guessed, as befits a table that will be rewritten.
    """

    def tidy(series: pl.Series) -> pl.Series:
        typed = _typed(series, strays)
        return as_text(typed) if is_text(typed) else typed

    typed = _each(tidy, table)
    for series, parsed in zip(table, typed, strict=True):
        findings += unreadable(series, parsed, "date" if parsed.dtype.is_temporal() else "number")
        findings += _counted_days(series, parsed)
    return pl.DataFrame(typed)


def infer_schema(
    table: pl.DataFrame, kinds: Mapping[str, str], keep: Collection[str], whole: pl.DataFrame | None = None
) -> tuple[Schema, list[Finding]]:
    """The schema of every column but the identifiers. `kinds` and `keep` overrule what is inferred.

    Where `table` is some rows of a `whole` one, a counter shows only there.
    """

    def identifies(typed: pl.Series) -> bool:
        if whole is None or len(whole) == len(table) or not typed.dtype.is_numeric():
            return _is_identifier(typed)
        differ = typed.head(1000).drop_nulls().is_unique().all()
        return _is_identifier(typed) or (differ and _is_identifier(_typed(whole[typed.name])))

    def infer(series: pl.Series) -> tuple[Column | None, list[Finding]]:
        name, kind = series.name, kinds.get(series.name)
        typed = series if kind else _typed(series)
        guessing = kind is None and name not in keep and table.width > 1
        if kind == "identifier" or (guessing and identifies(typed)):
            return None, [identifier_finding(name)]
        return _column(series, typed, kind or _kind(typed))

    inferred = _each(infer, table)
    findings = [finding for _, noticed in inferred for finding in noticed]
    return Schema(tuple(column for column, _ in inferred if column)), findings


def identifier_finding(name: str) -> Finding:
    message = f"Column {name!r} identifies rows, so it is left out. To use it, name it in keep_columns."
    return Finding("identifier", (name,), message)


def counters(table: pl.DataFrame) -> list[str]:
    """The columns of numbers that only identify rows."""
    return [typed.name for typed in _each(_typed, table) if typed.dtype.is_numeric() and _is_identifier(typed)]


def infer_column(series: pl.Series, kind: str | None = None) -> Column:
    typed = series if kind else _typed(series)
    return _column(series, typed, kind or _kind(typed))[0]


def merged_spellings(series: pl.Series) -> list[Finding]:
    """Say which spellings `as_labels` reads as others."""
    values = natural_type(series)
    return _column(values, values, "category")[1] if values.dtype == pl.String else []


def _each[T](work: Callable[[pl.Series], T], columns: Iterable[pl.Series]) -> list[T]:
    """polars works on a column with one thread, and lets go of the interpreter meanwhile."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, columns))


def _typed(series: pl.Series, strays: bool = True) -> pl.Series:
    for read_as in (natural_dates, natural_numbers):
        if (typed := read_as(series, strays)) is not None:
            return typed
    return series


def _kind(typed: pl.Series) -> str:
    if typed.dtype.is_numeric() or typed.dtype == pl.Duration:
        return "number"
    if typed.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "text" if _is_prose(typed) else "category"


def _column(series: pl.Series, typed: pl.Series, kind: str) -> tuple[Column, list[Finding]]:
    if kind == "number":
        return _number_column(series, typed), []
    if kind == "date":
        return _date_column(series, typed), _counted_days(series, typed)
    if kind == "text":
        return TextColumn(series.name), []
    counts = count_spellings(typed)
    levels = levels_among(counts)
    column = CategoryColumn(series.name, tuple(levels))
    others = counts["level"].filter(~counts["level"].is_in(levels.implode())).sort()
    return column, [_respelled(typed, column, others)] if len(others) else []


def _number_column(series: pl.Series, typed: pl.Series) -> NumberColumn:
    plain = not is_text(series) or (
        typed.dtype.is_numeric()
        and not filled_sample(series, 2000).str.contains("[,%]|[.].*[.]").any()
        and not series.cast(pl.String).str.ends_with("%").any()
    )
    numbers, spelling = read_numbers(typed if plain else series)
    for part in (numbers.head(1000), numbers):  # The first rows usually show that the values are far enough apart.
        values = part.filter(part.is_finite()).to_numpy()
        if len(values) and np.abs(values).min() <= 1000 * np.ptp(values):
            return NumberColumn(series.name, 0.0, spelling)
    return NumberColumn(series.name, float(values.min()) if len(values) and np.ptp(values) else 0.0, spelling)


def _date_column(series: pl.Series, typed: pl.Series) -> DateColumn:
    year_first = typed.dtype.is_temporal() and filled_sample(series).str.contains(r"^\d{4}").all()
    dates, order = read_dates(typed if year_first else series)
    if not dates.count() and len(rows := unread_rows(series, dates)):
        raise TabpilotError(f"Column {series.name!r} cannot be read as dates (first value: {series[rows[0]]!r}).")
    return DateColumn(series.name, order, getattr(series.dtype, "time_zone", None) or "UTC")


def _counted_days(series: pl.Series, typed: pl.Series) -> list[Finding]:
    """Say where numbers were taken for dates."""
    if series.dtype.is_temporal() or not typed.dtype.is_temporal():
        return []
    if (counts := day_counts(filled_sample(series, 60))).is_empty():
        return []
    message = (
        f"Numbers in column {series.name!r} are read as a spreadsheet's dates: {counts[0]} is "
        f"{as_date(counts)[0]:%Y-%m-%d}. If they are not dates, set its kind to number in column_kinds."
    )
    return [Finding("spreadsheet-dates", (series.name,), message, "note")]


def _respelled(typed: pl.Series, column: CategoryColumn, others: pl.Series) -> Finding:
    """Say which spellings did not become levels of their own."""
    meanings = [column.levels[int(k)] if k < len(column.levels) else "missing" for k in column.encode(others)[0]]
    changes = listed((f"{old} as {new}" for old, new in zip(others, meanings, strict=True)), 5)
    row = as_text(typed).is_in(others.implode()).arg_true()[0] + 1
    message = f"In column {column.name!r}, some spellings are read as others: {changes} (first: row {row})."
    return Finding("merged-spellings", (column.name,), message, "note")


def _is_prose(typed: pl.Series) -> bool:
    """Many different values of several words each. A Chinese or Japanese character counts as a word.

    Titles and queries are shorter, and differ from names in having words in lower case.
    """
    sample = filled_sample(typed, 2000)
    if sample.n_unique() <= max(20, 0.3 * len(sample)):
        return False
    words = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\s\p{Han}]+")
    short_phrases = words.sum() >= 2.5 * len(sample) and sample.str.count_matches(r" \p{Ll}").sum() >= len(sample)
    return words.sum() >= 4 * len(sample) or short_phrases


def _is_identifier(typed: pl.Series) -> bool:
    """All values differ, and they are labels, a counter, or whole numbers under a name like "id"."""
    kind, count = _kind(typed), typed.count()
    if kind not in ("category", "number") or count < 20:
        return False
    values = typed if kind == "number" or typed.dtype == pl.String else as_text(typed)
    head = values.head(10_000).drop_nulls()
    if len(head) - head.n_unique() > (0.02 * count if kind == "category" else 0) or head.n_unique() < len(head) / 2:
        return False
    if kind == "category":
        return values.drop_nulls().n_unique() >= max(20, 0.98 * count)
    if (read_numbers(head)[0] % 1).sum():
        return False
    numbers = read_numbers(typed)[0]
    counter = (numbers - numbers.min()).max() < 2 * count  # type: ignore[operator]
    if not (counter or _ID_NAME.search(typed.name)) or (numbers != numbers.floor()).any():
        return False
    return typed.drop_nulls().n_unique() == count
