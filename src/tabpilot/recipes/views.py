"""The dense view of features: scaled, one-hot encoded and free of missing values."""

from collections.abc import Sequence

import numpy as np

from tabpilot.kernels import kernel
from tabpilot.recipes.contracts import Feature, Rows
from tabpilot.scoring.steps import Basis
from tabpilot.scoring.steps.base import by_feature
from tabpilot.scoring.steps.dense import EQUALS, MISSING, RAMP, SCALED
from tabpilot.splits.folds import spaced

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
    sample = spaced(len(rows), 20_000)
    terms: list[Term] = []
    for column in range(len(rows.features)) if columns is None else columns:
        values = rows.x[sample, column]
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
    """The positions of the `most` features whose groups of values explain most of the target, beyond chance.

    A number has five ranges, and a category its 30 commonest levels. Missing values are a group of their own.
    """
    if len(rows.features) <= most:
        return np.arange(len(rows.features))
    sample = rows.take(spaced(len(rows), 10_000)) if len(rows) > 10_000 else rows
    ideal = rows.task.ideal(sample.y).T
    ideal = ideal[np.argsort(-ideal.var(axis=1), kind="stable")[:10]]
    ideal = ideal - ideal.mean(axis=1, keepdims=True)

    few = np.sort(sample.x[spaced(len(sample), 200)].T, axis=1)
    edges = np.take_along_axis(few, (~np.isnan(few)).sum(axis=1, keepdims=True) * np.arange(1, 5) // 5, axis=1)
    categories = np.array([feature.kind == "category" for feature in rows.features])
    explained, groups = _between_groups(by_feature(sample.x), np.ascontiguousarray(edges), categories, ideal)
    freedom = np.maximum(groups - 1, 1)
    strength = (explained - freedom * ideal.var(axis=1).sum()) / freedom**0.5
    return np.sort(np.argsort(-strength, kind="stable")[:most])


@kernel
def _between_groups(x: np.ndarray, edges: np.ndarray, categories: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each feature, the sum of squares of centred `targets` that lies between its groups, and their number."""
    out = np.zeros((2, len(x)))
    for feature in range(len(x)):
        counts, sums, edge = np.zeros(32), np.zeros((32, len(targets))), edges[feature]
        for row in range(x.shape[1]):
            value = x[feature, row]
            ranged = (value > edge[0]) + (value > edge[1]) + (value > edge[2]) + (value > edge[3])
            group = 31 if value != value else int(min(max(value, 0), 30)) if categories[feature] else ranged
            counts[group] += 1
            for k in range(len(targets)):
                sums[group, k] += targets[k, row]
        for group in range(32):
            out[1, feature] += counts[group] > 0
            for k in range(len(targets)):
                out[0, feature] += sums[group, k] ** 2 / max(counts[group], 1)
    return out
