"""Steps of dense linear algebra: scaling, embeddings, layers and distances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabpilot.archive import require, require_array, require_indices
from tabpilot.kernels import kernel
from tabpilot.scoring.steps.base import MOST_WIDTH, Block, Step, by_feature
from tabpilot.tasks.base import Link, apply_link

SCALED, EQUALS, MISSING, RAMP = range(4)


@kernel
def _expand(x: np.ndarray, columns: np.ndarray, shapes: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> Block:
    out = np.empty((len(columns), x.shape[1]), np.float32)
    for j in range(len(columns)):
        values, shape, centre, scale = x[columns[j]], shapes[j], centres[j], scales[j]
        for row in range(len(values)):
            value = values[row]
            z = min(max((value - centre) * scale, -1e6), 1e6)
            if value != value:
                out[j, row] = shape == MISSING
            elif shape == SCALED:
                out[j, row] = z / np.sqrt(1 + z * z / 25)
            else:
                out[j, row] = min(max(z, 0.0), 1.0) if shape == RAMP else shape == EQUALS and value == centre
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
    for feature in range(x.shape[0]):
        line = knots[feature]
        for row in range(x.shape[1]):
            value, low, span = x[feature, row], 0, last
            while span > 1:
                half = span >> 1
                low += half * (line[np.uint32(low + half)] <= value)
                span -= half
            share = min(max((value - line[low]) / (line[low + 1] - line[low]), 0.0), 1.0)
            positions[row, feature] = low + share if value == value else last + 1
    return positions


@kernel
def interpolate(positions: np.ndarray, table: np.ndarray) -> np.ndarray:
    features, length, depth = table.shape
    out = np.empty((len(positions), features * depth), np.float32)
    for row in range(len(positions)):
        for feature in range(features):
            low = max(min(int(positions[row, feature]), length - 2), 0)
            share = positions[row, feature] - np.float32(low)
            for k in range(depth):
                start, end = table[feature, np.uint32(low), k], table[feature, np.uint32(low + 1), k]
                out[row, np.uint32(feature * depth + k)] = start + share * (end - start)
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

    def apply(self, x: Block) -> Block:
        return interpolate(locate(by_feature(x), self.knots), self.table)


@dataclass(frozen=True, eq=False)
class Network(Step):
    """Affine layers with a ReLU between them. With one layer this is a linear model or a projection."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    link: Link = "identity"
    ceiling: float | None = None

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

    def apply(self, x: Block) -> Block:
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = (np.maximum(x, 0, out=x) if layer else x) @ weights
            x += bias
        x = apply_link(self.link, x)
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
    """

    centres: np.ndarray
    smoothness: int | None = None
    scales: np.ndarray | float = 1.0

    def check(self) -> None:
        require_array(self.centres, "centres", np.floating, None, None)
        require(self.smoothness in (None, 0, 1, 2), "the smoothness is unknown")
        if isinstance(self.scales, np.ndarray):
            require_array(self.scales, "scales", np.floating, self.centres.shape[1])

    def width(self, inputs: int) -> int:
        require(inputs == self.centres.shape[1], "the centres do not match them")
        return len(self.centres)

    @cached_property
    def _expansion(self) -> np.ndarray:
        centres = self.centres.astype(float)
        return np.vstack([-2 * centres.T, (centres**2).sum(axis=1), np.ones(len(centres))])

    def apply(self, x: Block) -> Block:
        wide = np.ones((len(x), x.shape[1] + 2))  # In float32 the difference of squares would lose near neighbours.
        wide[:, :-2] = x * self.scales
        wide[:, -1] = (wide[:, :-2] ** 2).sum(axis=1)
        d = np.abs(wide @ self._expansion, dtype=np.float32, casting="same_kind")
        np.sqrt(d, out=d)
        if self.smoothness is None:
            return d
        near = np.exp(-np.minimum(d, 60))
        return near if self.smoothness == 0 else near * (1 + d) if self.smoothness == 1 else near * (1 + d + d * d / 3)
