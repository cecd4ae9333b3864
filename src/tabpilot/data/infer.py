"""Deciding what kind of thing each column holds."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import polars as pl

from tabpilot.data.dates import read_dates
from tabpilot.data.levels import find_levels
from tabpilot.data.numbers import read_numbers
from tabpilot.data.schema import CategoryColumn, Column, DateColumn, NumberColumn, Schema, TextColumn, unreadable
from tabpilot.data.sources import load_table
from tabpilot.data.text import as_text, filled_sample, is_text, unread_rows
from tabpilot.data.values import natural_dates, natural_type
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding, warn

T = TypeVar("T")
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
    """Each column in its own type. With `strays`, the odd word among numbers or dates becomes a blank and a finding."""
    typed = _each(lambda series: _typed(series, strays), table)
    for series, parsed in zip(table, typed, strict=True):
        findings += unreadable(series, parsed, "date" if parsed.dtype.is_temporal() else "number")
    return pl.DataFrame(typed)


def infer_schema(table: pl.DataFrame, kinds: Mapping[str, str], keep: Collection[str]) -> tuple[Schema, list[Finding]]:
    """The schema of every column but the identifiers. `kinds` and `keep` overrule what is inferred."""

    def infer(series: pl.Series) -> tuple[Column | None, list[Finding]]:
        name, kind = series.name, kinds.get(series.name)
        typed = series if kind else _typed(series)
        guessing = kind is None and name not in keep and table.width > 1
        if kind == "identifier" or (guessing and _is_identifier(typed)):
            message = f"Column {name!r} identifies rows, so it is left out. To use it, name it in keep_columns."
            return None, [Finding("identifier", (name,), message)]
        column = _column(series, typed, kind or _kind(typed))
        return column, _respelled(typed, column) if isinstance(column, CategoryColumn) else []

    inferred = _each(infer, table)
    findings = [finding for _, noticed in inferred for finding in noticed]
    return Schema(tuple(column for column, _ in inferred if column)), findings


def infer_column(series: pl.Series, kind: str | None = None) -> Column:
    typed = series if kind else _typed(series)
    return _column(series, typed, kind or _kind(typed))


def _each(work: Callable[[pl.Series], T], columns: Iterable[pl.Series]) -> list[T]:
    """polars works on a column with one thread, and lets go of the interpreter meanwhile."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, columns))


def _typed(series: pl.Series, strays: bool = True) -> pl.Series:
    dates = natural_dates(series, strays)
    return natural_type(series, strays) if dates is None else dates


def _kind(typed: pl.Series) -> str:
    if typed.dtype.is_numeric() or typed.dtype == pl.Duration:
        return "number"
    if typed.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "text" if _is_prose(typed) else "category"


def _column(series: pl.Series, typed: pl.Series, kind: str) -> Column:
    if kind == "number":
        return _number_column(series, typed)
    if kind == "date":
        return _date_column(series, typed)
    return TextColumn(series.name) if kind == "text" else CategoryColumn(series.name, tuple(find_levels(typed)))


def _number_column(series: pl.Series, typed: pl.Series) -> NumberColumn:
    plain = not is_text(series) or (
        typed.dtype.is_numeric() and not filled_sample(series, 2000).str.contains("[,%]|[.].*[.]").any()
    )
    numbers, spelling = read_numbers(typed if plain else series)
    finite = numbers.filter(numbers.is_finite()) if numbers.is_infinite().any() else numbers
    low, high = (float(end or 0) for end in (finite.min(), finite.max()))  # type: ignore[arg-type]
    crowded = min(abs(low), abs(high)) > 1000 * (high - low) > 0
    return NumberColumn(series.name, low if crowded else 0.0, spelling)


def _date_column(series: pl.Series, typed: pl.Series) -> DateColumn:
    year_first = typed.dtype.is_temporal() and filled_sample(series).str.contains(r"^\d{4}").all()
    dates, order = read_dates(typed if year_first else series)
    if not dates.count() and len(rows := unread_rows(series, dates)):
        raise TabpilotError(f"Column {series.name!r} cannot be read as dates (first value: {series[rows[0]]!r}).")
    return DateColumn(series.name, order, getattr(series.dtype, "time_zone", None) or "UTC")


def _respelled(typed: pl.Series, column: CategoryColumn) -> list[Finding]:
    """Say which spellings did not become levels of their own."""
    spellings = as_text(typed.drop_nulls().unique(maintain_order=True) if is_text(typed) else typed.clear())
    others = spellings.filter(~spellings.is_in(column.levels))
    if others.is_empty():
        return []
    codes = column.encode(others)[0]
    changes = [
        f"{old} → {'missing' if k != k else column.levels[int(k)]}" for old, k in zip(others, codes, strict=True)
    ]
    row = (typed.cast(pl.String).str.strip_chars() == others[0]).arg_true()[0] + 1
    message = f"In column {column.name!r}, some spellings are read as others: {listed(changes, 5)} (first: row {row})."
    return [Finding("merged-spellings", (column.name,), message, "note")]


def _is_prose(typed: pl.Series) -> bool:
    """Many different values of several words each. A Chinese or Japanese character counts as a word."""
    sample = filled_sample(typed, 2000)
    if sample.n_unique() <= max(20, 0.3 * len(sample)):
        return False
    words = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\s\p{Han}]+")
    return words.sum() >= 4 * len(sample)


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
