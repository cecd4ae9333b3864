"""A first look at a table: what each column holds, and what is worth knowing before training on it."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.profile_relations import Relation, related_columns
from tabpilot.data.dates import as_date
from tabpilot.data.infer import infer_column, infer_schema, typed_table
from tabpilot.data.names import match_columns
from tabpilot.data.numbers import as_number
from tabpilot.data.schema import CategoryColumn, Column, Schema, unreadable
from tabpilot.data.sources import as_source, load_table
from tabpilot.data.text import as_text
from tabpilot.errors import TabpilotError, unknown
from tabpilot.findings import Finding, explaining_errors
from tabpilot.tasks.base import Task
from tabpilot.tasks.classification import Classification
from tabpilot.tasks.infer import infer_task
from tabpilot.tasks.tags import Tags, tags_of

_BARS, _COMMONEST, _SAMPLE = 20, 10, 10_000


@dataclass(frozen=True)
class ColumnProfile:
    """`missing` is a share of the rows. `histogram` holds each bar's lower edge and count, and leaves out `outliers`:
    the values more than three interquartile ranges beyond the quartiles."""

    name: str
    kind: str
    missing: float
    distinct: int
    commonest: list[tuple[str, int]]
    summary: dict[str, Any] = field(default_factory=dict)
    histogram: list[tuple[Any, int]] = field(default_factory=list)
    outliers: int = 0


@dataclass(frozen=True)
class TargetProfile:
    """`balance` is each class's or tag's share of the labelled rows, and is empty for a regression."""

    name: str
    task: str
    balance: dict[str, float]
    leaks: list[str]


@dataclass(frozen=True)
class Profile:
    source: str
    rows: int
    duplicates: int
    columns: dict[str, ColumnProfile]
    related: list[Relation]
    target: TargetProfile | None
    findings: list[Finding]


def profile_table(data: Any, target: str | None = None, kinds: dict[str, str] | None = None) -> Profile:
    """Counts and distributions are of every row. Related columns and leaks come from a sample of 10,000.

    `kinds` overrules what is inferred, as the setting column_kinds does.
    """
    findings: list[Finding] = []
    with explaining_errors(findings):
        read = match_columns(load_table(data, findings), [target] if target else [])
        return _profile(as_source(data).name, read, target, kinds or {}, findings)


def _profile(
    source: str, read: pl.DataFrame, target: str | None, kinds: dict[str, str], findings: list[Finding]
) -> Profile:
    told = [infer_column(read[name], kind).parse(read[name]) for name, kind in kinds.items() if kind != "identifier"]
    findings += [finding for one in told for finding in unreadable(read[one.name], one, kinds[one.name])]
    table = read.with_columns(*typed_table(read.drop(*kinds, strict=False), findings), *told)
    if table.is_empty():
        raise TabpilotError("The table has no rows.")
    if target is not None and target not in table:
        raise unknown("column", target, table.columns)
    schema, noticed = infer_schema(table, kinds, [target or ""])
    findings += noticed
    by_name = {column.name: column for column in schema.columns}
    columns = {series.name: _profile_column(series, by_name.get(series.name)) for series in table}
    duplicates = table.height - table.n_unique()
    if duplicates:
        findings.append(
            Finding("duplicate-rows", (), f"{duplicates:,} of {table.height:,} rows repeat an earlier row.")
        )

    sample = table.sample(min(table.height, _SAMPLE), seed=0)
    coded = _coded(schema, sample)
    about_target = None
    if target is not None:
        tags = tags_of(read[target], None, kinds.get(target), findings)
        about_target = _profile_target(table[target], sample[target], tags, kinds, coded, findings)
    return Profile(source, len(table), duplicates, columns, related_columns(coded), about_target, findings)


def _profile_column(series: pl.Series, column: Column | None) -> ColumnProfile:
    kind = column.kind if column else "identifier"
    if kind in ("number", "date"):
        values = (as_number(series) if kind == "number" else series).drop_nulls()
    elif isinstance(column, CategoryColumn):
        codes = pl.Series(column.encode(series)[0], nan_to_null=True).drop_nulls().cast(pl.UInt32)
        values = pl.Series(column.levels, dtype=pl.String).gather(codes)
    else:
        values = (series if series.dtype.is_integer() else as_text(series)).drop_nulls()
    counts = values.alias("value").value_counts()
    top = counts.top_k(_COMMONEST, by=["count", "value"], reverse=[False, True]).sort(
        -pl.col("count").cast(int), "value"
    )
    commonest = [(value[:200], count) for value, count in zip(as_text(top["value"]), top["count"], strict=True)]
    shape = _shape(values) if kind in ("number", "date") and len(values) else {}
    return ColumnProfile(series.name, kind, 1 - len(values) / len(series), len(counts), commonest, **shape)


def _shape(values: pl.Series) -> dict[str, Any]:
    """A date is measured in days since 1970, and shown as a date again."""
    dated = values.dtype.is_temporal()
    numbers = (as_date(values).dt.epoch("s") / 86_400 if dated else values).to_numpy()
    finite = np.sort(numbers[np.isfinite(numbers)])
    if not len(finite):
        return {"outliers": len(numbers)}

    def shown(number: float) -> Any:
        return str(date(1970, 1, 1) + timedelta(int(number // 1))) if dated else float(number)

    low, first, median, third, high = np.interp(np.linspace(0, len(finite) - 1, 5), np.arange(len(finite)), finite)
    reach = 3 * (third - first) or np.inf
    usual = finite[np.searchsorted(finite, first - reach) : np.searchsorted(finite, third + reach, "right")]
    few_whole = usual[-1] - usual[0] < 2 * _BARS and (usual == np.floor(usual)).all()
    edges = np.unique(
        np.arange(usual[0], usual[-1] + 1) if few_whole else np.linspace(usual[0], usual[-1], _BARS, False)
    )
    edges = edges if len(edges) else usual[:1]
    counts = np.diff(np.searchsorted(usual, edges), append=len(usual))
    summary = {"min": low, "25%": first, "median": median, "75%": third, "max": high, "mean": finite.mean()}
    return {
        "summary": {name: shown(number) for name, number in summary.items()},
        "histogram": [(shown(edge), int(count)) for edge, count in zip(edges, counts, strict=True)],
        "outliers": len(numbers) - len(usual),
    }


def _coded(schema: Schema, sample: pl.DataFrame) -> list[tuple[str, str, np.ndarray]]:
    """The name, kind and values of each column but free text, as a model would get them."""
    columns = [column for column in schema.columns if column.kind != "text"]
    return [(c.name, c.kind, c.encode(c.parse(sample[c.name]))[0].astype(float)) for c in columns]


def _profile_target(
    series: pl.Series,
    sample: pl.Series,
    tags: Tags | None,
    kinds: dict[str, str],
    coded: list[tuple[str, str, np.ndarray]],
    findings: list[Finding],
) -> TargetProfile:
    from tabpilot.search.leaks import suspects_among

    targets, samples = (tags.spread(one.to_frame()) if tags else one.to_frame() for one in (series, sample))
    tasks, leaks = [infer_task(target, kind=kinds.get(target.name)) for target in targets], {}
    for task in tasks:
        y, usable = task.encode(samples[task.target])
        for name in suspects_among(task, y, np.flatnonzero(usable), [one for one in coded if one[0] != series.name]):
            message = f"Column {name!r} alone predicts {task.target!r} almost perfectly, so it may hold the answer."
            leaks[name] = Finding("leak", (name,), message)
    findings += leaks.values()
    shares = dict(zip(tags.names, targets.mean().row(0), strict=True)) if tags else _class_shares(tasks[0], series)
    balance = dict(sorted(shares.items(), key=lambda pair: -pair[1]))
    return TargetProfile(series.name, (tags or tasks[0]).describe(), balance, list(leaks))


def _class_shares(task: Task, series: pl.Series) -> dict[str, float]:
    if not isinstance(task, Classification):
        return {}
    y, usable = task.encode(series)
    shares = np.bincount(y[usable], minlength=len(task.classes)) / usable.sum()
    return dict(zip(task.spellings, shares.tolist(), strict=True))
