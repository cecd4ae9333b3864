"""Steps of dense linear algebra, and those that put steps together."""

from functools import reduce
from operator import add, mul

import numpy as np

from tabpilot.export.onnx.builder import Value, side_by_side
from tabpilot.export.onnx.functions import apply_link, locate
from tabpilot.export.onnx.registry import convert, converts
from tabpilot.scoring.steps import Basis, Blend, Chain, Curves, Distances, Mean, Network, Select, Sum
from tabpilot.scoring.steps.dense import EQUALS, MISSING, SCALED


@converts(Select)
def _select(step: Select, x: Value) -> Value:
    return x.columns(step.columns)


@converts(Chain)
def _chain(step: Chain, x: Value) -> Value:
    for link in step.steps:
        x = convert(link, x)
    return x


@converts(Mean)
def _mean(step: Mean, x: Value) -> Value:
    return reduce(add, (convert(member, x) for member in step.steps)) / len(step.steps)


@converts(Sum)
def _sum(step: Sum, x: Value) -> Value:
    margin = reduce(add, (convert(member, x) for member in step.steps))
    return apply_link(step.link, margin.cast(np.float64)).cast(np.float32)


@converts(Blend)
def _blend(step: Blend, x: Value) -> Value:
    return reduce(add, map(mul, x.split(len(step.weights)), step.weights))


@converts(Basis)
def _basis(step: Basis, x: Value) -> Value:
    if not len(step.columns):
        return x.columns([])
    places = {shape: np.flatnonzero(step.shapes == shape) for shape in np.unique(step.shapes)}
    blocks = [
        _shaped(shape, x.columns(step.columns[at]), step.centres[at], step.scales[at]) for shape, at in places.items()
    ]
    return side_by_side(blocks).columns(np.argsort(np.concatenate([*places.values()])))


def _shaped(shape: int, x: Value, centres: np.ndarray, scales: np.ndarray) -> Value:
    if shape in (MISSING, EQUALS):
        return (x.is_nan() if shape == MISSING else x.equals(centres)).cast(np.float32)
    z = ((x - centres).cast(scales.dtype) * scales).unless(x.is_nan(), 0)
    if shape != SCALED:
        return z.at_least(0).at_most(1).cast(np.float32)
    z = z.at_least(-1e6).at_most(1e6).cast(np.float64)
    return (z / (z * z * 0.04 + 1).op("Sqrt")).cast(np.float32)


@converts(Curves)
def _curves(step: Curves, x: Value) -> Value:
    """Like the step, it goes by way of a position in float32, so that a single curve rounds in the same way."""
    inputs, length, depth = step.table.shape
    low, share = locate(x, step.knots)
    position = ((low - np.arange(inputs) * (length - 1)).cast(np.float32) + share).unless(x.is_nan(), length - 1)
    knot = position.op("Floor").at_most(length - 2)
    places, points = knot.cast(np.int64) + np.arange(inputs) * length, step.table.reshape(-1, depth)
    start, end = places.pick(points, np.float32), (places + 1).pick(points, np.float32)
    return (start + (position - knot).reshape(0, inputs, 1) * (end - start)).reshape(0, inputs * depth)


@converts(Network)
def _network(step: Network, x: Value) -> Value:
    x = x.cast(np.float64 if step.double else np.float32)
    for layer, (weights, bias) in enumerate(zip(step.weights, step.biases, strict=True)):
        x = x.op("Relu") if layer else x
        x = x @ weights + bias if len(weights) else x.full(bias, x.dtype)
    x = apply_link(step.link, x.cast(np.float64))
    return (x if step.ceiling is None else x.at_most(step.ceiling)).cast(np.float32)


@converts(Distances)
def _distances(step: Distances, x: Value) -> Value:
    """A matrix product gives the squares, which only in double keeps near neighbours apart."""
    centres, x = step.centres.astype(np.float64), x.cast(np.float64) * step.scales
    d = (x @ (-2 * centres.T) + (centres**2).sum(axis=1) + (x * x).reduce("Sum")).op("Abs").op("Sqrt")
    if step.smoothness is not None:
        d = d.at_most(60)
        near = d.op("Neg").op("Exp")
        d = near if step.smoothness == 0 else near * (d + 1) if step.smoothness == 1 else near * (d + 1 + d * d / 3)
    return d if step.double else d.cast(np.float32)
