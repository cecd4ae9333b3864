"""The MLP's optimiser: AdamW along the principal axes of each hidden layer, after SOAP (Vyas and others, 2024).

A layer's inputs are correlated, so plain Adam zigzags. Along their principal axes they are not, and a network gets as
far in half the steps.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tabpilot.kernels import kernel

BAND = 128
"""A layer with more inputs is turned in bands of this many, which keeps the cost in proportion to its size."""
_EARLY_TURNS, _LEAST_WAIT, _MOST_TURNS = (1, 10, 25), 50, 30
_TINY = np.float32(1e-20)
"""Keeps the moments of dead units out of the slow subnormal range."""


def turns(steps: int) -> int:
    """How often the axes are found again in a run of this length."""
    return len(_EARLY_TURNS) + min(steps // _LEAST_WAIT, _MOST_TURNS)


class Band:
    """Some `inputs` of one layer, with views of their `gradient` and of Adam's moments, which lie along the axes."""

    def __init__(self, layer: int, inputs: slice, gradient: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
        self.layer, self.inputs, self.gradient, self.first, self.second = layer, inputs, gradient, first, second
        self.spreads = [np.zeros((size, size), np.float32) for size in gradient.shape]
        self.left, self.right = (np.eye(size, dtype=np.float32) for size in gradient.shape)

    def observe(self, inputs: np.ndarray, slopes: np.ndarray) -> None:
        for spread, values in zip(self.spreads, (inputs[:, self.inputs], slopes), strict=True):
            spread *= np.float32(0.9)
            spread += values.T @ values + _TINY

    def turn(self) -> None:
        """Find the axes again, and carry the moments over to them."""
        from scipy.linalg import eigh  # Unlike numpy's, it stays in float32.

        left, right = (eigh(spread, driver="evd")[1] for spread in self.spreads)
        down, across = left.T @ self.left, self.right.T @ right
        self.first[:] = down @ self.first @ across
        self.second[:] = down**2 @ self.second @ across**2
        self.left, self.right = left, right


class Optimiser:
    """All parameters lie in one vector, so that an update is few calls. `hidden` cuts the hidden layers out of one."""

    def __init__(self, size: int, hidden: Callable[[np.ndarray], Sequence[np.ndarray]], length: int) -> None:
        self.now, self.gradient, self.first, self.second, self.average = np.zeros((5, size), np.float32)
        self.length, self.steps = length, 0
        self.bands = []
        for layer, views in enumerate(zip(*map(hidden, (self.gradient, self.first, self.second)), strict=True)):
            size = math.ceil(len(views[0]) / math.ceil(len(views[0]) / BAND))
            for start in range(0, len(views[0]), size):
                inputs = slice(start, start + size)
                self.bands.append(Band(layer, inputs, *(view[inputs] for view in views)))

    def step(self, inputs: Sequence[np.ndarray], slopes: Sequence[np.ndarray], rate: float, decay: float) -> None:
        """Follow `gradient`, given each layer's inputs and the slopes of its outputs. `rate` is the peak of the run."""
        done = self.steps / self.length
        rate *= min(0.1 + 20 * done, 1) * max(0.02, min(1, 1.6 * (1 - done)))
        self.steps += 1
        for band in self.bands:
            if self.steps <= 10 or self.steps % 4 == 0:
                band.observe(inputs[band.layer], slopes[band.layer])
            if self.steps in _EARLY_TURNS or self.steps % max(_LEAST_WAIT, self.length // _MOST_TURNS) == 0:
                band.turn()
            np.dot(band.left.T @ band.gradient, band.right, out=band.gradient)
        _adam(self.gradient, self.first, self.second)
        for band in self.bands:
            np.dot(band.left @ band.gradient, band.right.T, out=band.gradient)
        unbiased = rate * math.sqrt(1 - 0.98**self.steps) / (1 - 0.9**self.steps)
        forget = 1 / min(self.steps, max(self.length / 25, 1))
        _move(self.now, self.gradient, self.average, *map(np.float32, (unbiased, 1 - rate * decay, forget)))


@kernel
def _adam(gradient: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Update the moments, and turn the gradient into the direction of the step."""
    for i in range(len(gradient)):
        first[i] += np.float32(0.1) * (gradient[i] + _TINY - first[i])
        second[i] += np.float32(0.02) * (gradient[i] * gradient[i] + _TINY - second[i])
        gradient[i] = first[i] / (np.sqrt(second[i]) + np.float32(1e-8))


@kernel
def _move(
    now: np.ndarray, direction: np.ndarray, average: np.ndarray, rate: np.float32, keep: np.float32, forget: np.float32
) -> None:
    for i in range(len(now)):
        now[i] = now[i] * keep - rate * direction[i]
        average[i] += forget * (now[i] - average[i])
