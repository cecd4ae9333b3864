"""Steps of dense linear algebra, and those that put steps together."""

import numpy as np

from tabpilot.export.onnx.builder import Value, side_by_side
from tabpilot.export.onnx.functions import apply_link, exactly, locate
from tabpilot.export.onnx.registry import convert, converts
from tabpilot.scoring.steps import Basis, Blend, Chain, Curves, Distances, Mean, Network, Select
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
    first, *others = (convert(member, x) for member in step.steps)
    return sum(others, first) / len(step.steps)


@converts(Blend)
def _blend(step: Blend, x: Value) -> Value:
    members = x.reshape(0, len(step.weights), -1).cast(np.float64)
    return (members * step.weights[:, None]).reduce("Sum").reshape(0, -1).cast(np.float32)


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
    z = ((x.cast(centres.dtype) - centres) * scales).unless(x.is_nan(), 0)
    if shape != SCALED:
        return z.at_least(0).at_most(1).cast(np.float32)
    z = z.at_least(-1e6).at_most(1e6).cast(np.float64)
    return (z / (z * z / 25 + 1).op("Sqrt")).cast(np.float32)


@converts(Curves)
def _curves(step: Curves, x: Value) -> Value:
    inputs, _, depth = step.table.shape
    low, share = locate(x, step.knots)
    points = step.table[:, :-1].reshape(-1, depth)
    start, end = low.pick(points), (low + 1).pick(points)
    curves = start + share.reshape(0, inputs, 1) * (end - start)
    return curves.unless(x.is_nan().reshape(0, inputs, 1), step.table[:, -1]).reshape(0, inputs * depth)


@converts(Network)
def _network(step: Network, x: Value) -> Value:
    for layer, (weights, bias) in enumerate(zip(step.weights, step.biases, strict=True)):
        x = (x.op("Relu") if layer else x).cast(np.result_type(x.dtype, weights))
        x = x @ weights + bias if len(weights) else x.full(bias, x.dtype)
    x = apply_link(step.link, x)
    return (x if step.ceiling is None else x.at_most(step.ceiling)).cast(np.float32)


@converts(Distances)
def _distances(step: Distances, x: Value) -> Value:
    centres, x = step.centres.astype(np.float64), (x * step.scales).cast(np.float64)
    squares = x @ (-2 * centres.T) + (centres**2).sum(axis=1) + (x * x).reduce("Sum")
    if step.smoothness is None:
        return exactly("Sqrt", squares.cast(np.float32).op("Abs"))
    d = squares.op("Abs").op("Sqrt")  # It stays double, since the large weights that follow all but cancel.
    near = d.at_most(60).op("Neg").op("Exp")
    return near if step.smoothness == 0 else near * (d + 1) if step.smoothness == 1 else near * (d + 1 + d * d / 3)
