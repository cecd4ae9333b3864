"""Whether new rows still look like the training rows, judged from the sketches in the model file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.predictors import open_model
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.rows import Rows
from tabpilot.data.schema import CategoryColumn, Column, Schema
from tabpilot.errors import TabpilotError, counted, listed
from tabpilot.findings import Finding
from tabpilot.metrics.divergence import binned_ks, divergences
from tabpilot.metrics.significance import holm, same_shares, z_test
from tabpilot.scoring.model import Model
from tabpilot.scoring.sketches import Sketch, Sketches, column_values

LEVEL = 0.04
"""The most that unchanged batches may alarm. `monitor` spends the rest of its 5% on the labels."""
LEAST_PSI = 0.1
LEAST_MOVE = 0.1
"""How far the mean prediction must move, in deviations of the target."""


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Reportable):
    """`columns` and `predictions` have a row each, most shifted first. `bins` holds the histograms behind them."""

    rows: int
    columns: pl.DataFrame
    predictions: pl.DataFrame
    bins: pl.DataFrame
    findings: list[Finding]

    template = "drift.html"
    exported = ("rows", "verdict", "alarm", "columns", "predictions", "findings")

    @property
    def drifted(self) -> list[str]:
        return pl.concat([self.columns, self.predictions]).filter("drifted")["column"].to_list()

    @property
    def alarm(self) -> bool:
        return bool(self.drifted)

    @property
    def verdict(self) -> str:
        if self.alarm:
            return f"{counted(self.rows, 'row has', 'rows have')} drifted from training in {listed(self.drifted)}."
        caution = " So few rows can show only a very large shift." if self.rows < 100 else ""
        return f"{counted(self.rows, 'row shows', 'rows show')} no drift from training.{caution}"

    def __repr__(self) -> str:
        return f"<drift: {self.verdict}>"


@dataclass(frozen=True)
class _Shift:
    """One column or prediction in the new rows. It can raise an alarm only if it `matters`."""

    sketch: Sketch
    kind: str
    counts: np.ndarray
    labels: list[str]
    p_value: float
    matters: bool


def drift(model: Any, rows: Any, *, trust: bool = False) -> Drift:
    """Compare rows, which need no labels, with the model's training rows: each column it uses, and its predictions."""
    model = open_model(model, trust)
    encoded = model.schema.encode(Rows.of(rows).table)
    predictions = model.score_block(encoded.block, encoded.table)
    return measure_drift(model.schema, sketches_of(model), encoded.block, predictions, encoded.findings)


def sketches_of(model: Model) -> Sketches:
    if model.sketches is None:
        raise TabpilotError("This model file holds no sketches of its training rows. Train or refit it again.")
    return model.sketches


def measure_drift(
    schema: Schema,
    sketches: Sketches,
    block: np.ndarray,
    predictions: Sequence[np.ndarray] = (),
    findings: Sequence[Finding] = (),
) -> Drift:
    """A shift must be both beyond chance, with Holm's correction over all columns, and large enough to matter."""
    shifts = [
        _column_shift(column, sketch, values)
        for (column, values), sketch in zip(column_values(schema, block), sketches.columns, strict=True)
    ]
    shifts += [
        _prediction_shift(sketch, scale, values)
        for outcomes, p in zip(sketches.outcomes, predictions, strict=True)
        for sketch, scale, values in zip(outcomes.predictions, outcomes.scales, p.T, strict=False)
    ]
    table = pl.DataFrame([_summary(shift) for shift in shifts], schema_overrides={"ks": pl.Float64})
    table = table.with_columns(p_value=holm(np.array([shift.p_value for shift in shifts])))
    moved = ((table["p_value"] < LEVEL) & (table["psi"] >= LEAST_PSI)).to_numpy()
    table = table.with_columns(drifted=moved & [shift.matters for shift in shifts])
    noticed = [
        _finding(shift, psi)
        for shift, psi, shifted in zip(shifts, table["psi"], moved, strict=True)
        if shifted and (shift.matters or shift.kind == "date")
    ]
    table, is_prediction = table.sort("drifted", "psi", descending=True), pl.col("kind") == "prediction"
    columns, outputs = table.filter(~is_prediction), table.filter(is_prediction)
    return Drift(len(block), columns, outputs, _histograms(shifts), [*noticed, *findings])


def mean_shift(sketch: Sketch, values: np.ndarray) -> tuple[float, float]:
    """How far the mean has risen, and the chance of so large a change with nothing changed."""
    rise = float(values.mean()) - sketch.mean
    return rise, z_test(rise, sketch.deviation * math.sqrt(1 / len(values) + 1 / sum(sketch.counts)))


def _column_shift(column: Column, sketch: Sketch, values: np.ndarray) -> _Shift:
    """Dates move on as a matter of course, so they raise no alarm."""
    counts = sketch.count(values)
    if isinstance(column, CategoryColumn):
        labels = [*column.levels[: len(sketch.edges)], "(other levels)", "(missing)"]
    elif column.kind == "date":
        labels = _ranges([str(np.datetime64(math.floor(edge), "D")) for edge in sketch.edges])
    else:
        labels = _ranges([f"{edge + getattr(column, 'origin', 0):.6g}" for edge in sketch.edges])
    p_value = same_shares(np.array(sketch.counts), counts, column.kind != "category")
    return _Shift(sketch, column.kind, counts, labels, p_value, column.kind != "date")


def _prediction_shift(sketch: Sketch, scale: float, values: np.ndarray) -> _Shift:
    """The sketch is of single folds' predictions, which vary more than the shipped average, so the mean must move."""
    counts, (rise, p_mean) = sketch.count(values), mean_shift(sketch, values)
    p_value = max(p_mean, same_shares(np.array(sketch.counts), counts, True))
    labels = _ranges([f"{edge:.3g}" for edge in sketch.edges])
    return _Shift(sketch, "prediction", counts, labels, p_value, abs(rise) > LEAST_MOVE * scale)


def _ranges(edges: list[str]) -> list[str]:
    """Two edges that read the same enclose one common value."""
    labels = []
    for before, edge, after in zip([None, *edges], edges, [*edges[1:], None], strict=False):
        lower, sign = f"> {before} and " if before else "", "<" if edge == after else "≤"
        labels.append(f"= {edge}" if edge == before else f"{lower}{sign} {edge}")
    return [*labels, f"> {edges[-1]}" if edges else "(any value)", "(missing)"]


def _summary(shift: _Shift) -> dict[str, Any]:
    before, after = np.array(shift.sketch.counts), shift.counts
    return {
        "column": shift.sketch.name,
        "kind": shift.kind,
        **divergences(before, after),
        "ks": None if shift.kind == "category" else binned_ks(before[:-1], after[:-1]),
        "missing_before": before[-1] / before.sum(),
        "missing_now": after[-1] / after.sum(),
    }


def _histograms(shifts: list[_Shift]) -> pl.DataFrame:
    rows = [
        (shift.sketch.name, label, before / sum(shift.sketch.counts), float(after / shift.counts.sum()))
        for shift in shifts
        for label, before, after in zip(shift.labels, shift.sketch.counts, shift.counts, strict=True)
        if before or after
    ]
    return pl.DataFrame(rows, schema=["column", "bin", "training", "now"], orient="row")


def _finding(shift: _Shift, psi: float) -> Finding:
    before, after = np.array(shift.sketch.counts) / sum(shift.sketch.counts), shift.counts / shift.counts.sum()
    name, most = shift.sketch.name, int(np.argmax(after - before))
    message = (
        f"{'The prediction' if shift.kind == 'prediction' else 'Column'} {name!r} has shifted from training (PSI "
        f"{psi:.2f}). The bin {shift.labels[most]!r} went from {before[most]:.0%} of rows to {after[most]:.0%}."
    )
    if shift.kind == "date":
        return Finding("new-dates", (name,), f"{message} Dates are expected to move on, so this is no alarm.", "note")
    return Finding("drift", (name,), message)
