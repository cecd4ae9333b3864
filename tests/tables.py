"""Small made-up tables and rows for the tests."""

import numpy as np
import polars as pl

from tabpilot.recipes.contracts import Rows
from tabpilot.search.problem import describe
from tabpilot.tasks.classification import Binary, Multiclass
from tabpilot.tasks.regression import Regression


def numbers(rows, columns=3, seed=0):
    """A table of normal columns x0, x1 and so on, and the generator that made it."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(rng.normal(size=(rows, columns)), schema=[f"x{i}" for i in range(columns)], orient="row"), rng


def with_target(table, values, name="y"):
    return table.with_columns(pl.Series(name, values))


def codes(experiment):
    return {finding.code for finding in experiment.findings}


def finding(experiment, code):
    return next(finding for finding in experiment.findings if finding.code == code)


def awkward_block(rows, seed, levels=40):
    """Many distinct values, ties, zeros with missing values, and category codes with missing values."""
    rng = np.random.default_rng(seed)
    x = np.column_stack(
        [
            rng.normal(size=rows),
            rng.integers(-3, 4, rows),
            rng.normal(size=rows).round(1),
            rng.integers(levels, size=rows),
        ]
    )
    x[rng.random(rows) < 0.15, 2] = np.nan
    x[rng.random(rows) < 0.05, 3] = np.nan
    return np.asfortranarray(x, np.float32)


def learning_rows(kind, rows=600, seed=0):
    x = awkward_block(rows, seed, levels=10)
    signal = x[:, 0] + 0.4 * x[:, 1] + np.isnan(x[:, 2]) + (x[:, 3] % 3 == 0)
    signal += np.random.default_rng(seed + 1).normal(0, 0.3, rows)
    task, y = {
        "binary": (Binary("y", (0, 1), ("0", "1")), (signal > 0.5).astype(int)),
        "multiclass": (Multiclass("y", (0, 1, 2), ("0", "1", "2")), np.digitize(signal, [-0.2, 1.0])),
        "regression": (Regression("y"), signal.astype(float)),
        "skewed": (Regression("y"), np.exp(signal.astype(float) / 2) / 2),
    }[kind]
    kinds = ["number", "number", "number", "category"]
    features = tuple(describe(f"x{i}", x[:, i], kind=kinds[i], sources=(f"x{i}",)) for i in range(4))
    return Rows(x, y, np.ones(rows), features, task)
