"""A small tree that imitates a model, and how well it does so."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.reportable import Reportable
from tabpilot.data.schema import Encoded
from tabpilot.errors import TabpilotError, counted
from tabpilot.explaining.cuts import Binned
from tabpilot.explaining.subject import Subject, check_count
from tabpilot.findings import Finding

LEAST_ROWS, MOST_ROWS, DEPTH = 30, 20_000, 3


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate(Reportable):
    """`tree` lists the nodes from the root down, and `rules` the leaves, each with the model's mean `prediction`.

    `fidelity` is the share of the variance of the model's predictions that the tree explains, on `held_out` rows
    that it was not fitted to. It is None if the predictions do not vary.
    """

    tree: pl.DataFrame
    rules: pl.DataFrame
    fidelity: float | None
    held_out: int
    findings: list[Finding]

    template = "surrogate.html"
    exported = ("verdict", "fidelity", "held_out", "rules", "tree", "findings")

    @property
    def verdict(self) -> str:
        if self.fidelity is None:
            return "The model predicts the same for all these rows, so there is nothing for a tree to imitate."
        worth = "a close copy" if self.fidelity >= 0.9 else "a rough guide" if self.fidelity >= 0.5 else "a poor guide"
        return (
            f"A tree of {counted(len(self.rules), 'rule')} explains {max(self.fidelity, 0):.0%} of the variance of the "
            f"model's predictions on {self.held_out:,} rows that the tree never saw, so it is {worth}."
        )

    def __repr__(self) -> str:
        return f"<surrogate: {self.verdict}>"


@dataclass(frozen=True)
class _Node:
    conditions: tuple[str, ...]
    rows: np.ndarray
    mean: np.ndarray
    leaf: bool


def surrogate(model: Any, rows: Any, *, depth: int = DEPTH, output: Any = None, trust: bool = False) -> Surrogate:
    """Fit a tree to the model's predictions for 70% of the rows, which need no labels, and test it on the rest."""
    check_count("depth", depth, 1, 8)
    subject = Subject.of(model, trust)
    encoded = subject.read(rows, MOST_ROWS)
    if len(encoded.block) < LEAST_ROWS:
        raise TabpilotError(f"A surrogate takes at least {LEAST_ROWS} rows, and the table has {len(encoded.block)}.")
    return fit_surrogate(subject, encoded, subject.model.columns, subject.choose(output), depth)


def fit_surrogate(
    subject: Subject, rows: Encoded, names: list[str], outputs: list[int], depth: int = DEPTH
) -> Surrogate:
    """With several `outputs`, a node gives the largest."""
    y = subject.score(rows.block, rows.table)[:, outputs]
    fitting = np.random.default_rng(0).permutation(len(y)) < 0.7 * len(y)
    places = map(subject.place, names)
    columns = [Binned.of(subject.columns[j], rows.table[:, j], rows.block[:, subject.starts[j]]) for j in places]
    nodes = list(_grow(columns, y, fitting, np.arange(len(y)), (), depth))

    imitated = np.empty_like(y)
    for node in nodes:  # Children come after their parents.
        imitated[node.rows] = node.mean
    held = y[~fitting]
    variance = held.var(axis=0).sum()
    missed = np.square(held - imitated[~fitting]).mean(axis=0).sum()
    fidelity = float(1 - missed / variance) if variance > 1e-13 * np.square(held).mean() else None
    table = pl.DataFrame(
        {
            "depth": len(node.conditions),
            "condition": node.conditions[-1] if node.conditions else "all rows",
            "rule": ", and ".join(node.conditions) or "all rows",
            "share": len(node.rows) / len(y),
            "output": subject.outputs[outputs[node.mean.argmax()]].name,
            "prediction": float(node.mean.max()),
            "leaf": node.leaf,
        }
        for node in nodes
    )
    rules = table.filter("leaf").drop("depth", "condition", "leaf").sort("prediction", descending=True)
    return Surrogate(table.drop("rule"), rules, fidelity, len(held), rows.findings)


def _grow(
    columns: list[Binned], y: np.ndarray, fitting: np.ndarray, rows: np.ndarray, conditions: tuple[str, ...], depth: int
) -> Iterator[_Node]:
    """Only the `fitting` rows among `rows` choose the cuts and the means."""
    learning = rows[fitting[rows]]
    mean, least = y[learning].mean(axis=0), max(5, len(y) // 200)
    cuts = [column.best_cut(learning, y[learning] - mean, least) for column in columns] if depth else []
    best = max(cuts, key=lambda cut: cut.gain, default=None)
    if best is None or best.gain <= 1e-4 * len(y) * y.var(axis=0).sum() + 1e-13 * np.square(y).sum():
        yield _Node(conditions, rows, mean, True)
        return
    yield _Node(conditions, rows, mean, False)
    left = best.left[best.column.bins[rows]]
    for side, condition in zip((left, ~left), best.column.words(best.left), strict=True):
        yield from _grow(columns, y, fitting, rows[side], (*conditions, condition), depth - 1)
