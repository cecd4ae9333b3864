"""The MLP while it trains: its parameters, and backpropagation by hand."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tabpilot.builtin.models.optimiser import Optimiser
from tabpilot.kernels import kernel
from tabpilot.scoring.steps import Network
from tabpilot.scoring.steps.dense import interpolate
from tabpilot.tasks.base import Link, apply_link


class Backprop:
    """`shapes` is (features, knots, shapes), and `steps` the length of a full run."""

    def __init__(
        self,
        shapes: np.ndarray,
        depth: int,
        sizes: Sequence[int],
        start: np.ndarray,
        link: Link,
        absolute: bool,
        dropout: float,
        steps: int,
        rng: np.random.Generator,
    ) -> None:
        self.shapes, self.link, self.absolute, self.rng = shapes, link, absolute, rng
        self.start = start.astype(np.float32)
        layers = list(pairwise([len(shapes) * depth, *sizes]))
        self.layout = [(len(shapes), shapes.shape[2], depth), *layers, *((width,) for width in sizes)]
        self.optimiser = Optimiser(sum(map(math.prod, self.layout)), lambda flat: self._views(flat)[1][:-1], steps)
        self.now, self.gradient = self._views(self.optimiser.now), self._views(self.optimiser.gradient)
        mixes, weights, _ = self.now
        mixes[:] = rng.normal(0, 0.4, mixes.shape)
        for matrix in weights[:-1]:
            matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
        self.keeps = ((rng.random(1 << 17) >= dropout) / (1 - dropout)).astype(np.float32)

    def _views(self, flat: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        parts = np.split(flat, np.cumsum([math.prod(shape) for shape in self.layout[:-1]]))
        mixes, *rest = (part.reshape(shape) for part, shape in zip(parts, self.layout, strict=True))
        return mixes, rest[: len(rest) // 2], rest[len(rest) // 2 :]

    def learn(self, positions: np.ndarray, ideal: np.ndarray, weight: np.ndarray, rate: float, decay: float) -> None:
        """One step on one batch."""
        (mixes, weights, biases), (mix_slopes, weight_slopes, bias_slopes) = self.now, self.gradient
        table = self.shapes @ mixes
        inputs, gates = [interpolate(positions, table)], []
        for matrix, bias in zip(weights[:-1], biases, strict=False):
            inputs.append(inputs[-1] @ matrix)
            gates.append(_activate(inputs[-1], bias, self.keeps[self.rng.integers(1 << 16) :]))

        slope = apply_link(self.link, inputs[-1] @ weights[-1] + (biases[-1] + self.start)) - ideal
        slope = np.sign(slope) if self.absolute else slope.clip(-20, 20)
        slope *= weight[:, None] / np.float32(len(weight))
        ones, slopes = np.ones(len(weight), np.float32), []
        for layer in reversed(range(len(weights))):
            slopes.append(slope)
            np.dot(inputs[layer].T, slope, out=weight_slopes[layer])
            np.dot(ones, slope, out=bias_slopes[layer])
            slope = np.dot(slope, weights[layer].T)
            if layer:
                slope *= gates[layer - 1]
        np.matmul(self.shapes.transpose(0, 2, 1), _scatter(positions, slope, table), out=mix_slopes)
        self.optimiser.step(inputs, slopes[::-1], rate, decay)

    def averaged(self) -> tuple[np.ndarray, Network]:
        """The embedding table and the layers, from the moving average."""
        mixes, weights, biases = self._views(self.optimiser.average.copy())
        return self.shapes @ mixes, Network(tuple(weights), (*biases[:-1], biases[-1] + self.start), self.link)


@kernel
def _activate(values: np.ndarray, bias: np.ndarray, keeps: np.ndarray) -> np.ndarray:
    """Add the bias and apply ReLU and dropout, in place. Gives the slope of each output."""
    gates = np.empty_like(values)
    for row in range(values.shape[0]):
        line, gate, keep = values[row], gates[row], keeps[row * len(bias) % 60_000 :]
        for k in range(len(bias)):
            value = line[k] + bias[k]
            gate[k] = keep[k] * np.float32(value > 0)
            line[k] = value * gate[k]
    return gates


@kernel
def _scatter(positions: np.ndarray, slope: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The transpose of `interpolate`: slopes of its output become slopes of its table."""
    features, length, depth = table.shape
    out = np.zeros_like(table)
    for row in range(len(positions)):
        for feature in range(features):
            low = min(int(positions[row, feature]), length - 2)
            share = positions[row, feature] - np.float32(low)
            for k in range(depth):
                value = slope[row, np.uint32(feature * depth + k)]
                out[feature, np.uint32(low), k] += value - share * value
                out[feature, np.uint32(low + 1), k] += share * value
    return out
