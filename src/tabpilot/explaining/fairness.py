"""How a model treats the groups of protected columns, and which of its inputs stand in for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.mistakes import slices_of
from tabpilot.analysis.predictors import score_rows
from tabpilot.analysis.profile_relations import association
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import Scored
from tabpilot.data.infer import infer_column
from tabpilot.data.names import match_columns
from tabpilot.data.schema import CategoryColumn, Encoded
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.explaining.group_measures import group_measures
from tabpilot.explaining.subject import Subject, figure, take
from tabpilot.findings import Finding
from tabpilot.metrics.intervals import Z
from tabpilot.metrics.significance import z_test
from tabpilot.scoring.sketches import column_values, some_rows

LEAST_SHOWN, LEAST_COMPARED, MOST_LEVELS = 5, 30, 30
LEAST_RATIO, LEAST_PROXY, STRONG_PROXY = 0.8, 0.1, 0.5
_NAMES = dict.fromkeys(["target", "column", "group"], pl.String)
_GROUPS = _NAMES | {"rows": pl.Int64, "measure": pl.String} | dict.fromkeys(["value", "low", "high"], pl.Float64)
_GAPS: dict[str, Any] = dict.fromkeys(["target", "column", "measure", "lowest", "highest"], pl.String)
_GAPS |= dict.fromkeys(["lowest_value", "highest_value", "p_value"], pl.Float64)
_PROXIES = {"column": pl.String, "proxy": pl.String, "strength": pl.Float64}


@dataclass(frozen=True, eq=False, repr=False)
class Fairness(Reportable):
    """`groups` has a line for each group and measure, with a 95% interval. Under 5 rows, a group has no values.

    `gaps` has the clear differences: beyond chance, and with one value under four fifths of the other. `proxies` has
    the model's columns that are tied to a protected one, with Cramér's V as the `strength`.
    """

    rows: int
    groups: pl.DataFrame
    gaps: pl.DataFrame
    proxies: pl.DataFrame
    findings: list[Finding]

    template = "fairness.html"
    exported = ("rows", "verdict", "groups", "gaps", "proxies", "findings")

    @property
    def alarm(self) -> bool:
        return len(self.gaps) > 0

    @property
    def verdict(self) -> str:
        if self.alarm:
            columns, measures = (self.gaps[name].unique(maintain_order=True) for name in ("column", "measure"))
            return (
                f"On these {self.rows:,} rows, the groups of {listed(columns)} clearly differ in {', '.join(measures)}."
            )
        if self.groups.filter(pl.col("rows") >= LEAST_COMPARED).select("column", "group").n_unique() < 2:
            return f"These {self.rows:,} rows are too few to compare groups: that takes two of {LEAST_COMPARED} rows."
        return (
            f"These {self.rows:,} rows show no clear gap between the groups of "
            f"{listed(self.groups['column'].unique(maintain_order=True))}. The intervals show what they could hide."
        )

    def summaries(self) -> Iterator[tuple[str, str, pl.DataFrame]]:
        """For each target and column, a table to read: a line for each group, with values and intervals as text."""
        for (target, column), part in self.groups.group_by("target", "column", maintain_order=True):
            cells = part.select("measure", "value", "low", "high").rows()
            texts = [v if v is None else f"{_shown(m, v)} ({_shown(m, a)} to {_shown(m, b)})" for m, v, a, b in cells]
            part = part.with_columns(value=pl.Series(texts, dtype=pl.String))
            yield target, column, part.pivot("measure", index=["group", "rows"], values="value")

    def __repr__(self) -> str:
        return f"<fairness: {self.verdict}>"


def fairness(model: Any, rows: Any, columns: str | Sequence[str] = (), *, trust: bool = False) -> Fairness:
    """Compare the groups of `columns`, by default the model's `protected_columns`, on labelled rows it never saw."""
    subject, given = Subject.of(model, trust), Rows.of(rows)
    names = [columns] if isinstance(columns, str) else list(columns or subject.model.about.get("protected", ()))
    if not names:
        raise TabpilotError("This model has no protected_columns. Name the columns whose groups are to be compared.")
    table = match_columns(given.table, names)
    for name in set(names) - set(table.columns):
        raise unknown("column", name, table.columns)
    findings: list[Finding] = []
    scored = score_rows(subject.model, given, findings)
    protected = table[list(dict.fromkeys(names))]
    return measure_fairness(subject, scored, protected, subject.model.schema.encode(given.table), findings)


def measure_fairness(
    subject: Subject, scored: list[Scored], protected: pl.DataFrame, inputs: Encoded, findings: Sequence[Finding] = ()
) -> Fairness:
    """The `positions` of what was `scored` are places in `protected` and in `inputs`."""
    grouped = {series.name: _groups_of(series) for series in protected}
    lines = [line for one in scored for name, groups in grouped.items() for line in _lines(one, name, *groups)]
    groups = pl.DataFrame(lines, _GROUPS, orient="row").fill_nan(None)
    gaps, proxies = _gaps(groups), _proxies(subject, inputs, {name: codes for name, (codes, _) in grouped.items()})
    return Fairness(len(protected), groups, gaps, proxies, [*_findings(groups, gaps, proxies), *findings])


def _groups_of(series: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's group, and the groups' names: levels, or fifths of a number or date with many values."""
    column = infer_column(series)
    if column.kind in ("number", "date") and column.parse(series).n_unique() > 20:
        return slices_of(column.parse(series))
    column = infer_column(series, "category")
    assert isinstance(column, CategoryColumn)
    levels, codes = column.levels[:MOST_LEVELS], column.encode(column.parse(series))[0]
    codes = np.where(np.isnan(codes), len(levels) + 1, np.minimum(codes, len(levels)))
    return codes.astype(np.intp), [*levels, "(other levels)", "(missing)"]


def _lines(scored: Scored, column: str, codes: np.ndarray, names: list[str]) -> Iterator[tuple[Any, ...]]:
    """A rate over a handful of rows says nothing, and would give their outcomes away."""
    codes = codes[scored.positions]
    for code in np.unique(codes):
        part = scored.take(np.flatnonzero(codes == code))
        for measure, estimate in group_measures(part):
            values = estimate if len(part.y) >= LEAST_SHOWN else (None,) * 3
            yield scored.target, column, names[code], len(part.y), measure, *values


def _gaps(groups: pl.DataFrame) -> pl.DataFrame:
    """The surest wide gap in each measure of the model, with Bonferroni's correction for all the pairs compared."""
    about_model = ~pl.col("measure").is_in(["actual_rate", "mean_actual", "mean_error"])
    compared = groups.filter(about_model, pl.col("rows") >= LEAST_COMPARED).drop_nulls().sort("value", "group")
    found, pairs = [], 0
    for key, part in compared.group_by("target", "column", "measure", maintain_order=True):
        wide = []
        for (lowest, a, _, a_high), (highest, b, b_low, _) in combinations(
            part["group", "value", "low", "high"].rows(), 2
        ):
            pairs += 1
            # Being selected can be the good outcome or the bad one, and chance is an AUC of a half.
            ends = [(a, b), (1 - b, 1 - a)] if key[2] == "selection_rate" else [(a, b)]
            ends = [(a - 0.5, b - 0.5)] if key[2] == "auc" else ends
            if any(large - small > (1 - LEAST_RATIO) * max(abs(small), abs(large)) for small, large in ends):
                wide.append((*key, lowest, highest, a, b, z_test(b - a, float(np.hypot(a_high - a, b - b_low)) / Z)))
        found += sorted(wide, key=lambda gap: gap[-1])[:1]
    gaps = pl.DataFrame(found, _GAPS, orient="row").with_columns(pl.col("p_value") * pairs)
    return gaps.filter(pl.col("p_value") < 0.05).sort("p_value", "measure")


def _proxies(subject: Subject, inputs: Encoded, grouped: dict[str, np.ndarray]) -> pl.DataFrame:
    rows = some_rows(len(inputs.block), 5000)
    least = max(LEAST_PROXY, 3 / len(rows) ** 0.5)  # On few rows, unrelated columns reach this by chance.
    found = [
        (name, column.name, association(column.kind, values, codes[rows]))
        for column, values in column_values(subject.model.schema, take(inputs, rows).block)
        for name, codes in grouped.items()
        if len(rows) >= LEAST_COMPARED
    ]
    table = pl.DataFrame(found, _PROXIES, orient="row")
    return table.filter(pl.col("strength") >= least).sort("strength", descending=True, maintain_order=True)


def _findings(groups: pl.DataFrame, gaps: pl.DataFrame, proxies: pl.DataFrame) -> Iterator[Finding]:
    for (target, column), part in gaps.group_by("target", "column", maintain_order=True):
        cases = "; ".join(
            f"{measure} is {_shown(measure, a)} for {lowest!r} and {_shown(measure, b)} for {highest!r}"
            for _, _, measure, lowest, highest, a, b, _ in part.head(3).rows()
        )
        yield Finding("disparity", (column,), f"The model of {target!r} differs by {column!r}: {cases}.")
    for column, proxy, strength in proxies.filter(pl.col("strength") >= STRONG_PROXY).head(10).rows():
        message = f"The model uses {proxy!r}, which largely gives away {column!r} (Cramér's V {strength:.2f})."
        yield Finding("proxy", (proxy, column), message)
    for (column,), part in groups.filter(pl.col("rows") < LEAST_COMPARED).group_by("column", maintain_order=True):
        message = (
            f"These groups of {column!r} have under {LEAST_COMPARED} rows, too few to compare: "
            f"{listed(part['group'].unique(maintain_order=True))}. Those under {LEAST_SHOWN} are only counted."
        )
        yield Finding("small-group", (column,), message, "note")


def _shown(measure: str, value: float) -> str:
    return f"{value:.1%}" if "_rate" in measure else figure(value)
