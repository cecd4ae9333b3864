"""The base of every transformer that averages something within groups of rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tabpilot.recipes.contracts import Rows, Transformer
from tabpilot.scoring.steps import Block, Lookup, LookupTable, Step
from tabpilot.scoring.steps.lookup import number_rows
from tabpilot.splits.scheme import InnerFolds


@dataclass(frozen=True)
class GroupStatistic(Transformer):
    """Subclasses say what to add up in each group (`amounts`) and what to make of the sums (`statistic`).

    Sums can be taken apart by fold, so cross-fitting costs one pass and not one for each fold.
    """

    cross_fitted = True
    relative: ClassVar[bool] = False

    def amounts(self, rows: Rows) -> np.ndarray:
        """An array of (amounts, rows)."""
        raise NotImplementedError

    def statistic(self, sums: np.ndarray, totals: np.ndarray, rows: Rows) -> np.ndarray:
        """From each group's sums and those of all groups, as (amounts, groups), to (outputs, groups)."""
        raise NotImplementedError

    def keys(self, rows: Rows) -> Block | None:
        return None if self.relative else rows.x

    def fit(self, rows: Rows) -> Step:
        keys = self._key_columns(rows)
        group = number_rows(keys)
        count = int(group.max()) + 1
        sums = np.array([np.bincount(group, amount, count + 1) for amount in self.amounts(rows)])  # The last is unseen.
        values = self.statistic(sums, sums.sum(axis=1, keepdims=True), rows).astype(np.float32).T
        example = np.empty(count, np.intp)
        example[group] = np.arange(len(group))
        order = np.lexsort(keys[example].T)  # Sorted keys compress well, and say nothing of the order of the rows.
        return Lookup((LookupTable(keys[example[order]], values[order], values[-1], self.relative),))

    def cross_fit(self, rows: Rows, folds: InnerFolds) -> Block:
        group = number_rows(self._key_columns(rows)).astype(np.intp)
        groups, count = int(group.max()) + 1, int(folds.fold.max()) + 1
        cell = folds.fold.astype(np.intp) * groups + group
        sums, totals = [], []
        for amount in self.amounts(rows):
            own = np.bincount(cell, amount, count * groups).reshape(count, groups)
            others = (own.cumsum(axis=0) if folds.ordered else own.sum(axis=0)) - own
            sums.append(others.ravel()[cell])
            totals.append(others.sum(axis=1)[folds.fold])
        with np.errstate(invalid="ignore", divide="ignore"):
            values = self.statistic(np.array(sums), np.array(totals), rows).astype(np.float32).T
        return rows.x[:, -1:] - values if self.relative else values

    def _key_columns(self, rows: Rows) -> Block:
        return rows.x[:, :-1] if self.relative else rows.x
