"""Steps of dense linear algebra: scaling, embeddings, layers and distances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabpilot.archive import require, require_array, require_indices
from tabpilot.kernels import kernel
from tabpilot.scoring.steps.base import MOST_WIDTH, Block, Step, by_feature
from tabpilot.scoring.steps.dense_kernel import LINKS, forward, link_rows, measure, pack_layers, panels, strided
from tabpilot.scoring.steps.vectors import LANES, aligned, count_at_most, load, multiply_add, spread, store, subtract
from tabpilot.tasks.base import Link

SCALED, EQUALS, MISSING, RAMP = range(4)
_REALS = {False: np.float32, True: np.float64}


@kernel
def _expand(x: np.ndarray, columns: np.ndarray, shapes: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> Block:
    out = np.empty((len(columns), x.shape[1]), np.float32)
    for j in range(len(columns)):
        values, shape, centre, scale = x[columns[j]], shapes[j], centres[j], scales[j]
        if shape == SCALED:
            for row in range(len(values)):
                z = min(max((values[row] - centre) * scale, -1e6), 1e6)
                out[j, row] = z / np.sqrt(1 + z * z * 0.04) if values[row] == values[row] else 0
        elif shape == RAMP:
            for row in range(len(values)):
                out[j, row] = min(max((values[row] - centre) * scale, 0.0), 1.0) if values[row] == values[row] else 0
        else:
            for row in range(len(values)):
                out[j, row] = values[row] == centre if shape == EQUALS else values[row] != values[row]
    return out


@dataclass(frozen=True, eq=False)
class Basis(Step):
    """Outputs with no missing values, each a simple shape of one of the input `columns`.

    With z = (value - centre) * scale: SCALED is z, eased so that it never passes 5, and RAMP is z cut to [0, 1].
    EQUALS marks the value `centre` and MISSING a missing one, for which every other shape is 0.
    """

    columns: np.ndarray
    shapes: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    def check(self) -> None:
        require_indices(self.shapes, "shapes", RAMP + 1)
        for name, dtype in (("columns", np.integer), ("centres", np.floating), ("scales", np.floating)):
            require_array(getattr(self, name), name, dtype, len(self.shapes))

    def width(self, inputs: int) -> int:
        require_indices(self.columns, "columns", inputs)
        return len(self.columns)

    def apply(self, x: Block) -> Block:
        return _expand(by_feature(x), self.columns, self.shapes, self.centres, self.scales).T

    def reads(self) -> np.ndarray:
        return self.columns


@kernel
def locate(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Where each value lies among its feature's knots, as (rows, features): 2.5 is halfway from knot 2 to knot 3."""
    last = knots.shape[1] - 1
    positions = np.empty((x.shape[1], x.shape[0]), np.float32)
    inner = np.full(last + LANES, np.nan, np.float32)
    for feature in range(x.shape[0]):
        for k in range(1, last):
            inner[k - 1] = knots[feature, k]
        for row in range(x.shape[1]):
            value, low = x[feature, row], 0
            for k in range(0, last - 1, LANES):
                low += count_at_most(load(inner, k, LANES), spread(x, feature * x.shape[1] + row, LANES))
            start, end = knots[feature, np.uint64(low)], knots[feature, np.uint64(low + 1)]
            share = min(max((value - start) / (end - start), np.float32(0)), np.float32(1))
            positions[row, feature] = np.float32(low) + share if value == value else last + 1
    return positions


@kernel
def interpolate(positions: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table` is contiguous float32. Its depth goes four at a time."""
    features, length, depth = table.shape
    out, share = np.empty((len(positions), features * depth), np.float32), np.empty(1, np.float32)
    for row in range(len(positions)):
        for feature in range(features):
            low = max(min(int(positions[row, feature]), length - 2), 0)
            share[0] = positions[row, feature] - np.float32(low)
            at, to = (feature * length + low) * depth, (row * features + feature) * depth
            for k in range(0, depth - 3, 4):
                start, end = load(table, at + k, 4), load(table, at + depth + k, 4)
                store(out, to + k, multiply_add(spread(share, 0, 4), subtract(end, start), start))
            for k in range(depth - depth % 4, depth):
                first, second = table[feature, low, k], table[feature, low + 1, k]
                out[row, feature * depth + k] = first + share[0] * (second - first)
    return out


@dataclass(frozen=True, eq=False)
class Curves(Step):
    """Embeds each input by straight lines through `table[input, knot]`, level beyond the ends.

    `knots` rise, and are padded with infinity. Each input's table has one more row, for a missing value.
    """

    knots: np.ndarray
    table: np.ndarray

    def check(self) -> None:
        require_array(self.knots, "knots", np.floating, None, None)
        require(self.knots.shape[1] > 1, "there are too few knots")
        require_array(self.table, "table", np.floating, len(self.knots), self.knots.shape[1] + 1, None)

    def width(self, inputs: int) -> int:
        require(inputs == len(self.knots), "the knots do not match them")
        return inputs * self.table.shape[2]

    @cached_property
    def _table(self) -> np.ndarray:
        return np.ascontiguousarray(self.table, np.float32)

    def apply(self, x: Block) -> Block:
        return interpolate(locate(by_feature(x), self.knots), self._table)


@dataclass(frozen=True, eq=False)
class Network(Step):
    """Affine layers with a ReLU between them. With one layer this is a linear model or a projection.

    A sum in float32 depends on its order, and so on the processor. `double` is for where that would show: in a feature
    that a tree splits on, or under large weights that all but cancel.
    """

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    link: Link = "identity"
    ceiling: float | None = None
    double: bool = False

    @classmethod
    def linear(
        cls, weights: np.ndarray, bias: np.ndarray, link: Link = "identity", ceiling: float | None = None
    ) -> "Network":
        return cls((weights.astype(np.float32),), (bias.astype(np.float32),), link, ceiling)

    def check(self) -> None:
        require(0 < len(self.weights) == len(self.biases), "the weights and biases do not match")
        inputs = None
        for weights, bias in zip(self.weights, self.biases, strict=True):
            require_array(bias, "a bias", np.floating, None)
            require(0 < len(bias) <= MOST_WIDTH, "a layer is empty or too wide")
            require_array(weights, "a layer", np.floating, inputs, len(bias))
            inputs = len(bias)

    def width(self, inputs: int) -> int:
        require(inputs == len(self.weights[0]), "the first layer does not match them")
        return len(self.biases[-1])

    @cached_property
    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        return pack_layers(self.weights, self.biases, _REALS[self.double])

    def apply(self, x: Block) -> Block:
        self.width(x.shape[1])
        x = link_rows(forward(*strided(x, _REALS[self.double]), *self._layers), LINKS.index(self.link)).T
        return x if self.ceiling is None else np.minimum(x, self.ceiling)

    @classmethod
    def mean(cls, steps: Sequence["Network"]) -> Step | None:
        if any(len(step.weights) > 1 for step in steps):
            return None
        weights, biases = (np.mean([getattr(s, part)[0] for s in steps], axis=0) for part in ("weights", "biases"))
        return replace(steps[0], weights=(weights,), biases=(biases,))


@dataclass(frozen=True, eq=False)
class Distances(Step):
    """The Euclidean distance d to each centre or, with a `smoothness` of 0, 1 or 2, a Matérn kernel of it.

    The kernels are exp(-d) times 1, 1 + d and 1 + d + d²/3. Inputs are first multiplied by `scales`.
    With `double`, the work and the result are in float64, as a `Network` of that kind needs.
    """

    centres: np.ndarray
    smoothness: int | None = None
    scales: np.ndarray | float = 1.0
    double: bool = False
    microseconds_a_megabyte = 0

    def cost(self) -> float:
        return super().cost() + 0.004 * len(self.centres)

    def check(self) -> None:
        require_array(self.centres, "centres", np.floating, None, None)
        require(len(self.centres), "there are no centres")
        require(self.smoothness in (None, 0, 1, 2), "the smoothness is unknown")
        if isinstance(self.scales, np.ndarray):
            require_array(self.scales, "scales", np.floating, self.centres.shape[1])

    def width(self, inputs: int) -> int:
        require(inputs == self.centres.shape[1], "the centres do not match them")
        return len(self.centres)

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray, int, int]:
        count, inputs = self.centres.shape
        scales, order = np.full(inputs, self.scales, float), -1 if self.smoothness is None else int(self.smoothness)
        return scales, aligned(panels(self.centres.T, np.zeros(count, np.float32)), _REALS[self.double]), count, order

    def apply(self, x: Block) -> Block:
        self.width(x.shape[1])
        return measure(*strided(x, _REALS[self.double]), *self._packed)
