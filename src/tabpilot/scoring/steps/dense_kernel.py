"""The kernels of networks and distances. Rows go six at a time through every layer, and so never leave the cache."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from tabpilot.kernels import inlined, kernel
from tabpilot.scoring.steps.base import Block
from tabpilot.scoring.steps.vectors import LANES, aligned, at_least, load, multiply_add, spread, store, subtract, total
from tabpilot.tasks.base import Link

LINKS = get_args(Link)
_EXP, _SIGMOID, _SOFTMAX = map(LINKS.index, ("exp", "sigmoid", "softmax"))
_TILE, _MOST_NARROW = 6, 8
_DOUBLE_SERIES = tuple(1 / math.factorial(power) for power in range(7, -1, -1))
_EXP_SERIES = tuple(map(np.float32, _DOUBLE_SERIES))


def strided(x: Block, dtype: type) -> tuple[np.ndarray, int, int, int]:
    """A block's values, its rows, and the steps from row to row and column to column. Either order needs no copy."""
    if x.flags.c_contiguous:
        return x.astype(dtype, copy=False).ravel(), len(x), x.shape[1], 1
    return x.astype(dtype, copy=False).ravel("F"), len(x), 1, len(x)


def panels(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """For each `LANES` outputs in turn: their bias, and then their weights from each input."""
    padded = np.pad(np.vstack([bias, weights]), ((0, 0), (0, -len(bias) % LANES)))
    return padded.reshape(len(padded), -1, LANES).transpose(1, 0, 2).ravel()


def pack_layers(
    weights: Sequence[np.ndarray], biases: Sequence[np.ndarray], dtype: type
) -> tuple[np.ndarray, np.ndarray]:
    """The widths, from the inputs on, and all the parameters. A narrow last layer is laid out output by output."""
    parts = list(map(panels, weights, biases))
    if len(biases[-1]) <= _MOST_NARROW:
        parts[-1] = np.append(np.pad(weights[-1].T, ((0, 0), (0, -len(weights[-1]) % LANES))), biases[-1])
    return np.array([len(weights[0]), *map(len, biases)]), aligned(np.concatenate(parts), dtype)


@kernel
def link_rows(margin: np.ndarray, link: int) -> Block:
    """`apply_link` for a margin of (outputs, rows), in one call, and with each row summed in the same order."""
    out = np.empty(margin.shape, np.float32)
    for row in range(margin.shape[1]):
        top, odds = -np.inf, 0.0
        if link == _SOFTMAX:
            for k in range(len(margin)):
                top = max(top, margin[k, row])
            for k in range(len(margin)):
                margin[k, row] = math.exp(max(margin[k, row] - top, -60.0))
                odds += margin[k, row]
        for k in range(len(margin)):
            value = margin[k, row]
            if link == _EXP:
                value = math.exp(min(value, 30.0))
            elif link == _SIGMOID:
                value = 1 / (1 + math.exp(min(-value, 60.0)))
            out[k, row] = value / odds if link == _SOFTMAX else value
    return out


@inlined
def _padded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@inlined
def _term(x: np.ndarray, at: int, weights: np.ndarray, sums: np.ndarray, squares: bool) -> np.ndarray:
    value = spread(x, at, LANES)
    if squares:
        gap = subtract(value, weights)
        return multiply_add(gap, gap, sums)
    return multiply_add(value, weights, sums)


@inlined
def _layer(
    x: np.ndarray, inputs: int, packed: np.ndarray, at: int, out: np.ndarray, outputs: int, floor: float, squares: bool
) -> int:
    """Sum products, or `squares` of differences, for a tile of rows. Gives the place where the panels end."""
    step = len(x) // _TILE
    for first in range(0, outputs, LANES):
        a = b = c = d = e = f = load(packed, at, LANES)
        for k in range(inputs):
            w = load(packed, at + (k + 1) * LANES, LANES)
            a, b = _term(x, k, w, a, squares), _term(x, k + step, w, b, squares)
            c, d = _term(x, k + 2 * step, w, c, squares), _term(x, k + 3 * step, w, d, squares)
            e, f = _term(x, k + 4 * step, w, e, squares), _term(x, k + 5 * step, w, f, squares)
        for row, sums in enumerate((a, b, c, d, e, f)):
            store(out, row * step + first, at_least(sums, floor))
        at += (inputs + 1) * LANES
    return at


@kernel
def forward(x: np.ndarray, rows: int, down: int, across: int, widths: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """A network's margin, as (outputs, rows)."""
    layers, outputs, step = len(widths) - 1, widths[-1], 0
    for width in widths:
        step = max(step, _padded(width))
    wide_layers = layers - (outputs <= _MOST_NARROW)
    margin, floors = np.empty((outputs, rows)), np.zeros(2, x.dtype)
    now, then = np.zeros(_TILE * step, x.dtype), np.zeros(_TILE * step, x.dtype)
    floors[1] = -np.inf
    for start in range(0, rows, _TILE):
        count, at = min(_TILE, rows - start), 0
        for row in range(count):
            for k in range(widths[0]):
                now[np.uint64(row * step + k)] = x[np.uint64((start + row) * down + k * across)]
        for i in range(wide_layers):
            at = _layer(now, widths[i], packed, at, then, widths[i + 1], spread(floors, i == layers - 1, LANES), False)
            now, then = then, now
        length = _padded(widths[-2])
        for row in range(count):
            for k in range(outputs):
                if wide_layers == layers:
                    margin[k, start + row] = now[row * step + k]
                    continue
                sums = spread(floors, 0, LANES)
                for j in range(0, length, LANES):
                    sums = multiply_add(
                        load(now, row * step + j, LANES), load(packed, at + k * length + j, LANES), sums
                    )
                margin[k, start + row] = total(sums) + packed[at + outputs * length + k]
    return margin


@inlined
def _decay(d: np.float32) -> np.float32:
    """exp(-d), for d from 0 to 60, in arithmetic that compiles to vector instructions."""
    halvings = np.floor(d * np.float32(1 / math.log(2)) + np.float32(0.5))
    rest = (halvings * np.float32(0.693359375) - d) + halvings * np.float32(math.log(2) - 0.693359375)
    value = np.float32(0)
    for coefficient in _EXP_SERIES:
        value = value * rest + coefficient
    return value * np.int32(np.int32(np.float32(127) - halvings) << np.int32(23)).view(np.float32)


@inlined
def _decay_in_double(d: float) -> float:
    """exp(-d) to 1e-12, as the 64th power of exp(-d / 64)."""
    value = 0.0
    for coefficient in _DOUBLE_SERIES:
        value = value * (d * (-1 / 64)) + coefficient
    for _ in range(6):
        value *= value
    return value


@kernel
def measure(
    x: np.ndarray, rows: int, down: int, across: int, scales: np.ndarray, packed: np.ndarray, centres: int, order: int
) -> Block:
    """The distance of each row to each centre, or with an `order` of 0 or more, the Matérn kernel of it."""
    step = _padded(max(len(scales), centres))
    scaled, squares = np.zeros(_TILE * step, x.dtype), np.zeros(_TILE * step, x.dtype)
    out, zero = np.empty((rows, centres), x.dtype), spread(squares, 0, LANES)
    linear, square, double = x.dtype.type(order > 0), x.dtype.type((order > 1) / 3), x.itemsize == 8
    for start in range(0, rows, _TILE):
        count = min(_TILE, rows - start)
        for row in range(count):
            for k in range(len(scales)):
                scaled[np.uint64(row * step + k)] = x[np.uint64((start + row) * down + k * across)] * scales[k]
        _layer(scaled, len(scales), packed, 0, squares, centres, zero, True)
        for row in range(count):
            for k in range(step):
                at = np.uint64(row * step + k)
                d = np.sqrt(squares[at])
                near = min(d, np.float32(60))
                decay = x.dtype.type(_decay_in_double(near) if double else _decay(np.float32(near)))
                squares[at] = d if order < 0 else decay * (np.float32(1) + near * (linear + near * square))
            for k in range(centres):
                out[start + row, k] = squares[np.uint64(row * step + k)]
    return out
