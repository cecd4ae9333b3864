"""The ways to split rows on one column, and the words for each."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from tabpilot.data.schema import CategoryColumn, Column
from tabpilot.explaining.background import spell

_BINS = 32


@dataclass(frozen=True)
class Cut:
    """Rows whose bin is marked in `left` go one way. `gain` is the squared error that this removes."""

    gain: float
    column: "Binned"
    left: np.ndarray


@dataclass(frozen=True, eq=False)
class Binned:
    """A column as each row's bin. `marks` are the levels, or the values at which bins start. The last is missing."""

    name: str
    ordered: bool
    bins: np.ndarray
    marks: list[str]

    @classmethod
    def of(cls, column: Column, parsed: pl.Series, feature: np.ndarray) -> Self:
        missing, name = np.isnan(feature), f"the length of {column.name}" if column.kind == "text" else column.name
        if isinstance(column, CategoryColumn):
            marks = [spell(level) for level in column.levels[:_BINS]]
            bins = np.minimum(np.nan_to_num(feature), len(marks)).astype(np.intp)
        else:
            values = parsed.to_numpy() if column.kind == "number" else feature
            edges = _edges(values[~missing], whole=column.kind != "number")
            bins = np.searchsorted(edges, values, "right")
            marks = [spell(datetime(1970, 1, 1) + timedelta(edge) if column.kind == "date" else edge) for edge in edges]
        return cls(name, column.kind != "category", np.where(missing, len(marks) + 1, bins), marks)

    def best_cut(self, rows: np.ndarray, centred: np.ndarray, least: int) -> Cut:
        """`centred` holds these rows' outputs less their mean. Each side gets at `least` so many rows."""
        size, bins = len(self.marks) + 2, self.bins[rows]
        counts = np.bincount(bins, minlength=size)
        sums = np.column_stack([np.bincount(bins, values, size) for values in centred.T])
        if self.ordered:
            sides = np.tri(size - 1, size, dtype=bool)
            sides = np.vstack([sides, sides | (np.arange(size) == size - 1)])
        else:
            means = sums[:, np.square(sums).sum(axis=0).argmax()] / np.maximum(counts, 1)
            sides = (means <= means[:, None]) & (counts > 0)
        left, right = sides @ counts, ~sides @ counts
        gains = np.square(sides @ sums).sum(axis=1) * len(rows) / np.maximum(left * right, 1)
        gains[np.minimum(left, right) < least] = 0
        side = sides[gains.argmax()]
        if not self.ordered and (counts[side] > 0).sum() > (counts[~side] > 0).sum():
            side = ~side & (counts > 0)  # Name the fewer levels.
        return Cut(float(gains.max()), self, side)

    def words(self, left: np.ndarray) -> tuple[str, str]:
        """The condition for each side."""
        if not self.ordered:
            levels = " or ".join(np.array([*self.marks, "a rare level", "missing"])[left])
            return f"{self.name} is {levels}", f"{self.name} is not {levels}"
        if left[:-1].all():
            return f"{self.name} is known", f"{self.name} is missing"
        edge, blank = self.marks[left[:-1].sum() - 1], " or missing" * bool((self.bins == len(left) - 1).any())
        below, above = f"{self.name} is below {edge}", f"{self.name} is at least {edge}"
        return (below + blank, above) if left[-1] else (below, above + blank)


def _edges(values: np.ndarray, whole: bool) -> list[float]:
    """Round numbers near the quantiles. They read well, and are seldom any one row's value."""
    ordered = np.sort(values).astype(float)
    if not len(ordered):
        return []
    steps = np.unique(ordered[np.arange(_BINS + 1) * (len(ordered) - 1) // _BINS]).tolist()
    if len(distinct := np.unique(ordered)) <= _BINS:
        steps = distinct.tolist()
    return steps[1:] if whole else [_roundest(low, high) for low, high in pairwise(steps)]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    exact = Decimal(repr(high))
    for power in range(exact.adjusted() + 1, exact.adjusted() - 17, -1):
        if (rounded := float(exact.quantize(Decimal(f"1e{power}"), ROUND_FLOOR))) > low:
            return rounded
    return high
