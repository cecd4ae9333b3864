"""Partial dependence and ICE: how predictions follow one column while the others stay as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.reportable import Reportable
from tabpilot.data.names import unused_name
from tabpilot.data.schema import Column, Encoded
from tabpilot.errors import TabpilotError
from tabpilot.explaining.background import background_rows, spell
from tabpilot.explaining.importance import Importance, movement
from tabpilot.explaining.subject import Output, Pool, Subject, check_count, take
from tabpilot.findings import Finding
from tabpilot.scoring.sketches import some_rows

MOST_ROWS, POINTS, SHOWN = 500, 20, 6


@dataclass(frozen=True, eq=False, repr=False)
class Dependence(Reportable):
    """Tables by column. One of `curves` has the column's values, then the mean of each output at that value.

    One of `individual` has the same for each `row`, counted from 0 in the user's table.
    """

    rows: int
    outputs: list[Output]
    curves: dict[str, pl.DataFrame]
    individual: dict[str, pl.DataFrame]
    findings: list[Finding]

    template = "dependence.html"
    exported = ("rows", "verdict", "curves", "individual", "findings")

    @property
    def verdict(self) -> str:
        lines = [(name, one, curve[one.name].to_numpy()) for name, curve in self.curves.items() for one in self.outputs]
        if not lines:
            return "The model has no column to vary."
        name, output, means = max(lines, key=lambda line: np.ptp(line[2]))
        low, high = (
            f"{output.amount(means[k])} where {name} is {spell(self.curves[name][name][int(k)])}"
            for k in (means.argmin(), means.argmax())
        )
        return f"With the other columns as they are, {output.words} averages {low}, and {high}."

    def __repr__(self) -> str:
        return f"<dependence: {self.verdict}>"


def dependence(
    model: Any,
    rows: Any = None,
    columns: str | Sequence[str] = (),
    *,
    output: Any = None,
    points: int = POINTS,
    trust: bool = False,
) -> Dependence:
    """Set each of `columns` to about `points` values in turn, in every row. By default, the six most important.

    With no `rows`, the model's made-up ones are used. The values span the rows', or training's if the rows are few.
    """
    check_count("points", points, 2, 1000)
    subject = Subject.of(model, trust)
    typical = background_rows(subject)
    given = typical if rows is None else subject.read(rows)
    spread = given if len(given.block) > len(typical.block) else typical
    outputs, names = subject.choose(output), [columns] if isinstance(columns, str) else list(columns or ())
    names = names or variable(subject, movement(subject, take(spread, some_rows(len(spread.block), 200)), outputs))
    return measure_dependence(subject, given, spread, names, outputs, points)


def variable(subject: Subject, ranking: Importance) -> list[str]:
    """The most important columns that have values to step through."""
    return [name for name in ranking.columns["column"] if subject.columns[subject.place(name)].kind != "text"][:SHOWN]


def measure_dependence(
    subject: Subject, rows: Encoded, spread: Encoded, names: list[str], outputs: list[int], points: int = POINTS
) -> Dependence:
    """The columns' values are taken from the rows of `spread`."""
    places, shown = some_rows(len(rows.block), MOST_ROWS), [subject.outputs[k] for k in outputs]
    sample, curves, individual = take(rows, places), {}, {}
    for name in names:
        j = subject.place(name)
        grid = take(spread, _grid(subject.columns[j], spread.block[:, subject.starts[j]], points))
        pool, values, lines = Pool(subject, sample, grid), grid.table[name], []
        for batch in subject.batches(len(places), len(values)):
            sources = np.tile(np.repeat(batch, len(values)), (len(subject.columns), 1))
            sources[j] = len(places) + np.tile(np.arange(len(values)), len(batch))
            lines.append(pool.score(sources)[:, outputs])
        each = pl.DataFrame(np.vstack(lines), [one.name for one in shown], orient="row")
        means = {series.name: series.to_numpy().reshape(len(places), -1).mean(axis=0) for series in each}
        curves[name] = pl.DataFrame({name: values, **means})
        row = pl.Series(unused_name("row", [name, *means], "_"), np.repeat(places, len(values)))
        individual[name] = pl.DataFrame([row, values.gather(np.tile(np.arange(len(values)), len(places))), *each])
    return Dependence(len(places), shown, curves, individual, rows.findings)


def _grid(column: Column, values: np.ndarray, points: int) -> np.ndarray:
    """Rows that hold the commonest levels or evenly spaced quantiles, and then a missing value if there is one."""
    if column.kind == "text":
        raise TabpilotError(f"Column {column.name!r} is free text, which has no range of values. Use what_if on it.")
    known, missing = np.flatnonzero(~np.isnan(values)), np.flatnonzero(np.isnan(values))
    if column.kind != "category" and len(np.unique(values[known])) > points:
        known = known[np.argsort(values[known])][(2 * np.arange(points) + 1) * len(known) // (2 * points)]
    return np.concatenate([known[np.unique(values[known], return_index=True)[1]][:points], missing[:1]])
