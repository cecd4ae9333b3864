"""Steps that are fixed formulas of their inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabpilot.archive import require, require_array
from tabpilot.scoring.steps.base import Block, Step

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


def _finite(values: np.ndarray) -> np.ndarray:
    values[np.abs(values) > 1e30] = np.nan
    return values


@dataclass(frozen=True, eq=False)
class Arithmetic(Step):
    """Output `i` is input `2i`, then `operators[i]`, then input `2i + 1`. Division by zero gives a missing value."""

    operators: str

    def width(self, inputs: int) -> int:
        require(set(self.operators) <= _OPERATORS.keys(), "an operator is unknown")
        require(inputs == 2 * len(self.operators), "the operators do not match them")
        return len(self.operators)

    @cached_property
    def _places(self) -> list[tuple[np.ufunc, np.ndarray]]:
        signs = np.array(list(self.operators))
        return [(_OPERATORS[sign], np.flatnonzero(signs == sign)) for sign in set(self.operators)]

    def apply(self, x: Block) -> Block:
        left, right = x.T[::2], x.T[1::2]
        out = np.empty(left.shape, np.float32)
        with np.errstate(all="ignore"):
            for operator, places in self._places:
                out[places] = operator(left[places], right[places])
        return _finite(out).T

    @classmethod
    def side_by_side(cls, steps: Sequence["Arithmetic"]) -> Step:
        return cls("".join(step.operators for step in steps))


@dataclass(frozen=True, eq=False)
class Bins(Step):
    """The number of `edges` below the one input."""

    edges: np.ndarray

    def width(self, inputs: int) -> int:
        require_array(self.edges, "edges", np.floating, None)
        return inputs

    def apply(self, x: Block) -> Block:
        return np.where(np.isnan(x), x, np.searchsorted(self.edges, x).astype(np.float32))


@dataclass(frozen=True, eq=False)
class Calendar(Step):
    """`PARTS` of a date, from its day since 1970. Monday is weekday 0."""

    PARTS = ("year", "month", "day of month", "weekday", "day of year")

    def width(self, inputs: int) -> int:
        require(inputs, "there is no date")
        return len(self.PARTS)

    def apply(self, x: Block) -> Block:
        missing = np.isnan(x[:, 0])
        days = np.where(missing, 0, x[:, 0]).astype(np.int64)
        dates = days.astype("datetime64[D]")
        months, years = dates.astype("datetime64[M]"), dates.astype("datetime64[Y]")
        parts = [
            years.astype(int) + 1970,
            months.astype(int) % 12 + 1,
            (dates - months).astype(int) + 1,
            (days + 3) % 7,
            (dates - years).astype(int) + 1,
        ]
        return np.where(missing, np.float32(np.nan), np.array(parts, np.float32)).T


@dataclass(frozen=True, eq=False)
class RowSummary(Step):
    """`PARTS` of all the inputs of a row, passing over those that are missing."""

    PARTS = ("mean", "spread", "least", "greatest", "zeros", "blanks")

    def width(self, inputs: int) -> int:
        require(inputs, "there is nothing to summarise")
        return len(self.PARTS)

    def apply(self, x: Block) -> Block:
        x = x.astype(float)
        known = ~np.isnan(x)
        count = known.sum(axis=1)
        with np.errstate(all="ignore"):
            mean = x.sum(axis=1, where=known) / count
            spread = np.sqrt(((x - mean[:, None]) ** 2).sum(axis=1, where=known) / count)
        extremes = np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)
        return np.array([mean, spread, *extremes, (x == 0).sum(axis=1), x.shape[1] - count], np.float32).T
