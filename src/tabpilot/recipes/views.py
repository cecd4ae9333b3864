"""The dense view of features: scaled, one-hot encoded and free of missing values."""

from collections.abc import Sequence

import numpy as np

from tabpilot.recipes.contracts import Feature, Rows
from tabpilot.scoring.steps import Basis
from tabpilot.scoring.steps.dense import EQUALS, MISSING, RAMP, SCALED

Term = tuple[int, int, float, float]


def make_basis(terms: Sequence[Term]) -> Basis:
    """From (column, shape, centre, scale) for each output."""
    columns, shapes, centres, scales = np.array(terms, float).reshape(-1, 4).T
    return Basis(columns.astype(np.int32), shapes.astype(np.int8), centres.astype(np.float32), scales.astype(float))


def dense_view(
    rows: Rows, levels: int = 32, ramps: int = 0, columns: Sequence[int] | None = None, ranks: bool = False
) -> Basis:
    """Scale each number and mark each category's commonest `levels`, which groups the rare ones.

    With `ramps`, a number also gets that many pieces, so that a linear model of them draws a curve. With `ranks`,
    a skewed number also gets one piece over its lower half, which scaling alone would squeeze.
    """
    sample = rows.x[:: len(rows) // 20_000 + 1]
    terms: list[Term] = []
    for column in range(len(rows.features)) if columns is None else columns:
        values = sample[:, column]
        known = values[~np.isnan(values)].astype(float)
        if len(known) < len(values):
            terms.append((column, MISSING, 0, 1))
        if rows.features[column].kind == "category":
            terms += [(column, EQUALS, code, 1) for code in range(min(levels, rows.features[column].distinct))]
        elif len(known) and np.ptp(known) > 0:
            terms.append((column, SCALED, known.mean(), 1 / known.std()))
            low, middle = np.quantile(known, [0.01, 0.6])
            if ranks and 0 < middle - low < 0.7 * known.std():
                terms.append((column, RAMP, low, 1 / (middle - low)))
            knots = np.unique(np.quantile(known, np.linspace(0, 1, ramps + 1), method="nearest"))
            if len(knots) > 2:
                terms += [(column, RAMP, low, 1 / span) for low, span in zip(knots, np.diff(knots), strict=False)]
    return make_basis(terms or [(0, MISSING, 0, 1)])


def dense_width(features: Sequence[Feature], levels: int = 32, ramps: int = 0) -> int:
    """About how many outputs `dense_view` gives."""
    return (
        sum(min(levels, f.distinct) if f.kind == "category" else 1 + min(ramps, f.distinct - 2) for f in features) + 1
    )


def strongest(rows: Rows, most: int) -> np.ndarray:
    """The positions of the `most` features that correlate best with the target on these rows."""
    if len(rows.features) <= most:
        return np.arange(len(rows.features))
    sample = rows.take(np.arange(0, len(rows), len(rows) // 5_000 + 1))
    basis = dense_view(sample, levels=8)
    x, ideal = basis.apply(sample.x), rows.task.ideal(sample.y)
    x = x - x.mean(axis=0)
    strength = np.zeros(len(rows.features))
    np.maximum.at(strength, basis.columns, np.linalg.norm(x.T @ ideal, axis=1) / (x.std(axis=0) + 1e-6))
    return np.sort(np.argsort(-strength, kind="stable")[:most])
