"""Series on a common grid of periods."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tabpilot.archive import Stored, require, require_array
from tabpilot.errors import TabpilotError

MOST_CELLS = 100_000_000


@dataclass(frozen=True)
class Entries:
    """A table's rows in a panel's terms. The blocks have a column for each known, past or static column."""

    names: pl.Series
    ticks: np.ndarray
    y: np.ndarray
    known: np.ndarray
    past: np.ndarray
    static: np.ndarray

    def take(self, rows: np.ndarray) -> "Entries":
        return Entries(*(part[np.flatnonzero(rows)] for part in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Panel(Stored):
    """`y` is (series, periods) with NaN for a gap, and its first period is the tick `first`.

    `known` and `past` are (columns, series, periods), and `static` is (columns, series). A *place* counts periods
    from `first`.
    """

    names: tuple[str, ...]
    first: int
    y: np.ndarray
    known: np.ndarray
    past: np.ndarray
    static: np.ndarray

    def check(self) -> None:
        require_array(self.y, "y", np.float64, len(self.names), None)
        require_array(self.known, "known", np.float32, None, *self.y.shape)
        require_array(self.past, "past", np.float32, None, *self.y.shape)
        require_array(self.static, "static", np.float32, None, len(self.names))
        require(np.isfinite(self.y).any(), "there are no values")

    @classmethod
    def of(cls, entries: Entries) -> Self:
        known, past = (np.empty((block.shape[1], 0, 0), np.float32) for block in (entries.known, entries.past))
        static = np.empty((entries.static.shape[1], 0), np.float32)
        return cls((), int(entries.ticks.min()), np.empty((0, 0)), known, past, static).updated(entries)

    @cached_property
    def latest(self) -> np.ndarray:
        """For each cell, the place of its series' last value up to then, or -1."""
        places = np.arange(self.y.shape[1], dtype=np.int32)
        return np.maximum.accumulate(np.where(np.isnan(self.y), np.int32(-1), places), axis=1)

    @property
    def end(self) -> int:
        """The place of the last value of any series."""
        return int(self.latest[:, -1].max())

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def find(self, names: pl.Series) -> np.ndarray:
        """Each name's row, or -1."""
        distinct = names.unique().sort()
        numbers = np.array([self._numbers.get(name, -1) for name in distinct], np.intp)
        return numbers[names.rank("dense").to_numpy() - 1]

    def updated(self, entries: Entries) -> Self:
        """With these entries' values in place of any that it had. Entries for one cell are averaged."""
        if not len(entries.ticks):
            return self
        added = [name for name in entries.names.unique(maintain_order=True) if name not in self._numbers]
        first = min(self.first, int(entries.ticks.min()))
        count, width = len(self.names) + len(added), max(self.first + self.y.shape[1], entries.ticks.max() + 1) - first
        if (cells := int(count) * int(width) * (1 + len(self.known) + len(self.past))) > MOST_CELLS:
            raise TabpilotError(
                f"{count:,} series over {width:,} periods take {cells:,} cells, and the limit is {MOST_CELLS:,}. "
                "Look for a mistyped time, or give fewer periods, series or columns."
            )

        def grown(old: np.ndarray) -> np.ndarray:
            new = np.full((*old.shape[:-2], count, width), np.nan, old.dtype)
            new[..., : len(self.names), self.first - first : self.first - first + old.shape[-1]] = old
            return new

        static = np.pad(self.static, ((0, 0), (0, len(added))), constant_values=np.nan)
        panel = type(self)((*self.names, *added), first, grown(self.y), grown(self.known), grown(self.past), static)
        series = panel.find(entries.names)
        cells_given, cell = np.unique(series * width + entries.ticks - first, return_inverse=True)
        layers = zip([panel.y, *panel.known, *panel.past], [entries.y, *entries.known.T, *entries.past.T], strict=True)
        for layer, values in layers:
            counts, sums = np.bincount(cell, ~np.isnan(values)), np.bincount(cell, otherwise(values, 0))
            layer.flat[cells_given[counts > 0]] = sums[counts > 0] / counts[counts > 0]
        # A series' attributes are those of its earliest row, so that no later row can change a forecast.
        order = np.argsort(entries.ticks, kind="stable")
        for layer, values in zip(static, entries.static.T, strict=True):
            rows = order[(series[order] >= len(self.names)) & ~np.isnan(values[order])]
            new, earliest = np.unique(series[rows], return_index=True)
            layer[new] = values[rows[earliest]]
        return panel

    def take(self, series: np.ndarray) -> Self:
        names = tuple(self.names[number] for number in series)
        return type(self)(
            names, self.first, self.y[series], self.known[:, series], self.past[:, series], self.static[:, series]
        )

    def recent(self, periods: int) -> Self:
        """Only each series' last `periods`."""
        starts = self.latest[:, -1:] - periods + 1
        start, old = max(int(starts.min()), 0), np.arange(self.y.shape[1]) < starts
        y, known, past = (np.where(old, np.nan, layers)[..., start:] for layers in (self.y, self.known, self.past))
        return replace(self, first=self.first + start, y=y, known=known, past=past)


def at(values: np.ndarray, series: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The cells of a (series, periods) array, with NaN for a place outside it."""
    inside = (places >= 0) & (places < values.shape[1])
    return np.where(inside, values.take(series * values.shape[1] + places, mode="clip"), np.nan)


class Running:
    """The mean of any stretch of any series in constant time, passing over gaps."""

    def __init__(self, values: np.ndarray) -> None:
        present = ~np.isnan(values)
        self._width = values.shape[1]
        self._sums, self._counts = np.zeros((2, len(values), self._width + 1))
        np.cumsum(np.where(present, values, 0), axis=1, dtype=float, out=self._sums[:, 1:])
        np.cumsum(present, axis=1, dtype=float, out=self._counts[:, 1:])

    def totals(self, series: np.ndarray, last: np.ndarray, periods: int) -> tuple[np.ndarray, np.ndarray]:
        """The sum and the count of the values in the `periods` that end at `last`."""
        row = series * (self._width + 1)
        high, low = (row + np.minimum(np.maximum(edge, 0), self._width) for edge in (last + 1, last + 1 - periods))
        return self._sums.take(high) - self._sums.take(low), self._counts.take(high) - self._counts.take(low)

    def mean(self, series: np.ndarray, last: np.ndarray, periods: int) -> np.ndarray:
        return ratio(*self.totals(series, last, periods))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where `below` is zero."""
    return above / np.where(below == 0, np.nan, below)


def mean_present(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing is present."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def otherwise(values: np.ndarray, fallback: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)
